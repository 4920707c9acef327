"""Private directories for ViZDoom engines, removed even if their owner is killed.

An engine outlives a killed parent, and so do its shared-memory files. A small process waits for
the owner's end of a pipe to close and then removes them. If that process is killed too, the
next sweep finds the directory unlocked and does the same.
"""

import fcntl
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil

_PREFIX = "curiobench-engines-"


class EngineDirectory:
    def __init__(self) -> None:
        while True:
            self.path = Path(tempfile.mkdtemp(prefix=_PREFIX)).resolve()
            # Another sweep may remove the directory as abandoned before it is locked.
            with suppress(FileNotFoundError):
                self._lock = os.open(self.path, os.O_RDONLY)
                fcntl.flock(self._lock, fcntl.LOCK_EX)
                if self.path.exists():
                    break
                os.close(self._lock)
        self._cleanup_process = subprocess.Popen(
            [sys.executable, "-P", __file__, str(self.path)],
            stdin=subprocess.PIPE,
            start_new_session=True,
        )

    def register(self, instance_id: str) -> None:
        (self.path / f"{instance_id}.engine").touch()

    def close(self) -> None:
        if self._cleanup_process.returncode is None:
            self._cleanup_process.communicate()
            os.close(self._lock)


def remove_abandoned_engines() -> None:
    for directory in Path(tempfile.gettempdir()).resolve().glob(f"{_PREFIX}*"):
        with suppress(OSError):  # in use, already gone, or another user's
            lock = os.open(directory, os.O_RDONLY | os.O_NOFOLLOW)
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                _remove_engines(directory)
            finally:
                os.close(lock)


def _remove_engines(directory: Path) -> None:
    instances = {marker.stem for marker in directory.glob("*.engine")}
    for process in psutil.process_iter(["name"]):
        with suppress(psutil.Error, ValueError):
            if process.info["name"] == "vizdoom" and process.cwd() == str(directory):
                arguments = process.cmdline()
                instances.add(arguments[arguments.index("+viz_instance_id") + 1])
                process.kill()
    for instance in instances:
        for prefix in ("SM", "MQCtr", "MQDoom"):
            Path(f"/dev/shm/ViZDoom{prefix}{instance}").unlink(missing_ok=True)
    shutil.rmtree(directory, ignore_errors=True)


if __name__ == "__main__":
    sys.stdin.buffer.read()
    _remove_engines(Path(sys.argv[1]))
