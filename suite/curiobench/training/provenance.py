"""Which code, libraries and hardware produced a run.

torch and cv2 are imported on use, so that recording another trainer's run loads neither.
"""

import json
import platform
import re
import subprocess
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

import curiobench

UNCOMMITTED = "+uncommitted"
_PACKAGE = Path(curiobench.__file__).parent
_LIBRARIES = ("torch", "numpy", "gymnasium", "minigrid", "vizdoom", "ale-py", "numba")


@cache
def get_commit() -> str:
    """Return the commit from `git archive`'s stamp, the checkout or pip's record, or "unknown"."""
    stamp = (_PACKAGE / "commit.txt").read_text().strip()
    if re.fullmatch("[0-9a-f]{40,}", stamp):
        return stamp
    with suppress(OSError, subprocess.CalledProcessError):
        _run_git("ls-files", "--error-unmatch", "commit.txt")  # not some other project's repository
        commit = _run_git("rev-parse", "HEAD")
        return commit + UNCOMMITTED if _run_git("status", "--porcelain", ".") else commit
    with suppress(metadata.PackageNotFoundError, KeyError):
        origin = metadata.distribution("curiobench").read_text("direct_url.json")
        return json.loads(origin or "{}")["vcs_info"]["commit_id"]
    return "unknown"


def _run_git(*arguments: str) -> str:
    command = ["git", "--no-optional-locks", "-C", str(_PACKAGE), *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


@cache
def get_versions(*, with_opencv: bool = True) -> str:
    """Return the versions of Python, curiobench and the installed libraries, as JSON."""
    versions = {"python": platform.python_version(), "curiobench": curiobench.__version__}
    for name in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    if with_opencv:
        import cv2  # several distributions provide it, so no metadata gives its version

        versions["opencv"] = cv2.__version__
    return json.dumps(versions, sort_keys=True)


@cache
def get_processor() -> str:
    with suppress(OSError, KeyError):
        info = dict(re.findall(r"^(.+?)\s*: (.+)$", Path("/proc/cpuinfo").read_text(), re.M))
        return f"{info['model name']} {info['cpu family']}/{info['model']}"
    return platform.processor() or platform.machine()


@cache
def get_hardware(device: str) -> str:
    """Return "PROCESSOR CAPABILITY", followed by ", GPU" if `device` is "cuda"."""
    import torch

    processor = f"{get_processor()} {torch.backends.cpu.get_cpu_capability()}"
    return f"{processor}, {torch.cuda.get_device_name()}" if device == "cuda" else processor
