"""Collect the results of one run's environments, which may be in several processes."""

import shutil
import uuid
from pathlib import Path

from curiobench.errors import CuriobenchError
from curiobench.locks import is_lock_held, make_lock
from curiobench.store.files import open_atomic


class Rendezvous:
    """Register one environment as a participant of a run, with a lock file in `directory`.

    Call `__init__` and `leave` while holding the results directory's lock. The operating system
    releases a participant's lock if its process dies.
    """

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        if not self._is_active():
            shutil.rmtree(directory, ignore_errors=True)  # the files of a failed attempt
        elif (directory / "started").exists():
            raise CuriobenchError(
                f"The run {directory.name} is already being recorded. Close its environments "
                "first, and do not wrap evaluation environments."
            )
        self._result_path = directory / f"{uuid.uuid4().hex}.json"
        self._lock = make_lock(self._result_path.with_suffix(".lock"))
        self._lock.acquire()
        self._result_path.touch()
        self._is_started = False

    def mark_started(self) -> None:
        """Reject further participants: a vector environment resets all before it steps any."""
        if not self._is_started:
            (self._directory / "started").touch()
            self._is_started = True

    def leave(self, result: str) -> list[str]:
        """Submit `result`. Return all results to the last participant, and [] to the others.

        The result of a participant whose process ended without calling this is "".
        """
        try:
            with open_atomic(self._result_path) as file:
                file.write(result.encode())
        finally:
            self._lock.release()
        if self._is_active():
            return []
        results = [path.read_text() for path in self._directory.glob("*.json")]
        shutil.rmtree(self._directory)
        return results

    def _is_active(self) -> bool:
        return any(map(is_lock_held, self._directory.glob("*.lock")))
