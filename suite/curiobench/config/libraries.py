"""Distinguish the standard library and third-party libraries from the user's own code."""

import json
import sysconfig
from functools import cache
from importlib.metadata import Distribution, PathDistribution
from pathlib import Path

_SITE_DIRECTORY_NAMES = ("site-packages", "dist-packages")
_STDLIB_DIRECTORIES = (sysconfig.get_path("stdlib"), Path(json.__file__).parents[1])
# Libraries even in a source checkout: curiobench and the user's code must use the same modules.
FRAMEWORK_PACKAGES = frozenset(
    ("curiobench", "curiobench_baselines", "torch", "numpy", "gymnasium", "numba", "scipy", "cv2",
     "pandas", "ale_py", "vizdoom", "minigrid", "__main__", "__mp_main__")
)  # fmt: skip


@cache
def is_library_path(path: str) -> bool:
    """Whether `path` is in the standard library, or in site-packages and not a local project."""
    parts = Path(path).parts
    for index in reversed(range(len(parts))):
        if parts[index] in _SITE_DIRECTORY_NAMES:
            names = _list_local_projects(Path(*parts[: index + 1]))
            return index + 1 == len(parts) or parts[index + 1].partition(".")[0] not in names
    return any(Path(path).is_relative_to(directory) for directory in _STDLIB_DIRECTORIES)


def list_top_level_names(distribution: Distribution) -> set[str]:
    """Return the top-level modules and packages that `distribution` installed."""
    files = (file for file in distribution.files or () if file.suffix == ".py")
    return {file.parts[0].removesuffix(".py") for file in files}


@cache
def _list_local_projects(site_directory: Path) -> set[str]:
    """Return the top-level names that `pip install DIRECTORY` put in `site_directory`."""
    names = set()
    for path in site_directory.glob("*.dist-info/direct_url.json"):
        distribution = PathDistribution(path.parent)
        installer = (distribution.read_text("INSTALLER") or "").strip()
        # conda packages record the directory in which they were built.
        if "dir_info" in json.loads(path.read_bytes()) and installer != "conda":
            names |= list_top_level_names(distribution)
    return names
