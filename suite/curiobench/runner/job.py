"""The description of a run that is sent to a worker. Importing this does not load torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from curiobench.store.index import Index
from curiobench.store.run_files import RunFiles

CHECKPOINT_SECONDS = 120.0


@dataclass(frozen=True, kw_only=True)
class Job:
    directory: str
    task: str
    method: str  # its label
    reference: str  # the text from which a worker resolves the method
    seed: int
    steps: int
    protocol_digest: str = ""  # as planned; the worker must resolve the same protocol
    is_released: bool = False  # the cell has the tuned settings of release 0.5.1
    device: str = "cpu"  # "auto" is the GPU if the worker can use one
    checkpoint_seconds: float = CHECKPOINT_SECONDS
    tensorboard: bool = False

    @property
    def files(self) -> RunFiles:
        return RunFiles(Path(self.directory), self.task, self.method, self.seed)


def filter_unfinished_jobs(jobs: Sequence[Job]) -> list[Job]:
    indexes = {directory: Index(Path(directory)) for directory in {job.directory for job in jobs}}
    return [
        job
        for job in jobs
        if indexes[job.directory].get_completed_steps(job.task, job.method, job.seed) < job.steps
    ]
