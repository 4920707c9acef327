"""A run's working files in a results directory: its lock, checkpoint, log and failure marker."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import BaseFileLock

from curiobench.locks import is_lock_held, make_lock
from curiobench.store.files import format_run_name


@dataclass(frozen=True)
class RunFiles:
    directory: Path
    task: str
    method: str
    seed: int

    def __str__(self) -> str:
        return f"{self.task} {self.method} seed {self.seed}"

    @property
    def name(self) -> str:
        return format_run_name(self.task, self.method, self.seed)

    @property
    def checkpoint(self) -> Path:
        return self.directory / "checkpoints" / f"{self.name}.pt"

    @property
    def log(self) -> Path:
        return self.directory / "logs" / f"{self.name}.log"

    @property
    def failure(self) -> Path:
        return self.log.with_suffix(".failed")

    @property
    def lock(self) -> BaseFileLock:
        """Held while the run trains. It is released when its holder dies."""
        return make_lock(self.directory / "locks" / f"{self.name}.lock", blocking=False)

    def has_own_checkpoint(self) -> bool:
        """Return whether the checkpoint starts as curiobench's do, even if it is truncated."""
        with suppress(OSError), self.checkpoint.open("rb") as file:
            start = file.read(512)
            return start.startswith(b"PK") and b"\x08\0\0\0snapshot" in start  # the first key
        return False

    def record_failure(self, message: str) -> None:
        with suppress(OSError):  # the disk may be what failed
            self.log.parent.mkdir(exist_ok=True)
            with self.log.open("a") as log:
                print(message, file=log)
            self.failure.write_text(message)


def read_failures(directory: Path) -> dict[str, str]:
    """Return the cause of each run's last failure, by run name."""
    causes = {}
    for path in directory.glob("logs/*.failed"):
        with suppress(OSError):  # a new attempt may have just removed it
            causes[path.stem] = (
                path.read_text(errors="replace") or "The cause could not be written."
            )
    return causes


def describe_failures(causes: Mapping[RunFiles, str]) -> str:
    """List each cause once, followed by the runs that it ended and their logs."""
    lines: dict[str, list[str]] = {}
    for run, cause in causes.items():
        lines.setdefault(cause, [cause]).append(f"  {run}: log in {run.log}")
    return "\n\n".join(map("\n".join, lines.values()))


def list_running(directory: Path) -> set[str]:
    """Return the names of the runs whose lock is held. Writes nothing."""
    return {path.stem for path in directory.glob("locks/*.lock") if is_lock_held(path)}
