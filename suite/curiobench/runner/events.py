"""The events that a worker sends to its pool."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum, auto


class JobStatus(StrEnum):
    DONE = auto()
    SKIPPED = auto()  # another sweep had finished the run
    STOPPED = auto()  # on request, after a checkpoint
    BUSY = auto()  # another sweep holds the run's lock
    FAILED = auto()  # a retry would fail too
    CRASHED = auto()  # a retry may succeed
    DISK_FULL = auto()


@dataclass(frozen=True)
class StepsReached:
    steps: int
    is_initial: bool = False  # from the checkpoint, if any, and not trained in this attempt


@dataclass(frozen=True)
class CheckpointSaved:
    pass


@dataclass(frozen=True)
class Notice:
    message: str


@dataclass(frozen=True)
class JobEnded:
    status: JobStatus
    message: str = ""


type Event = StepsReached | CheckpointSaved | Notice | JobEnded
type SendEvent = Callable[[Event], None]
