"""Train one run, from its checkpoint if it has one, and store its results."""

import errno
import json
import logging
import os
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import torch
from filelock import Timeout

from curiobench.config.cell import CellConfig, resolve_cell
from curiobench.config.method import ResolvedMethod, resolve_method
from curiobench.config.plugins import format_user_traceback
from curiobench.errors import CuriobenchError
from curiobench.registry import find_task
from curiobench.runner.events import (
    CheckpointSaved,
    Event,
    JobEnded,
    JobStatus,
    Notice,
    SendEvent,
    StepsReached,
)
from curiobench.runner.job import CHECKPOINT_SECONDS, Job
from curiobench.runner.resources import choose_device
from curiobench.runner.signals import block_stop_signals
from curiobench.store.index import Index
from curiobench.store.protocol import RunProtocol, check_protocol_matches
from curiobench.store.run_files import RunFiles
from curiobench.store.write import RunRecord, remove_run, write_run
from curiobench.training import provenance
from curiobench.training.base import Trainer
from curiobench.training.checkpoint import (
    Checkpoint,
    CorruptCheckpointError,
    load_checkpoint,
    save_checkpoint,
)

if TYPE_CHECKING:
    from torch.utils.tensorboard import SummaryWriter

_PROGRESS_SECONDS = 0.5
_MAX_CHECKPOINT_TIME_FRACTION = 0.01

_resolve_method = cache(resolve_method)  # an edit during a sweep does not reach a running worker


def configure_libraries() -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # Adam's decaying moments otherwise slow the CPU down
    torch.backends.cuda.matmul.allow_tf32 = True
    cv2.setNumThreads(0)


def try_job(job: Job, should_stop: Callable[[], bool], send_event: SendEvent) -> JobEnded:
    """Train the job under its run's lock, and return how it ended instead of raising."""
    files = job.files
    plugin_files: tuple[Path, ...] = ()
    try:
        with files.lock, _redirect_output(files.log):
            files.failure.unlink(missing_ok=True)
            method = _resolve_method(job.reference)
            plugin_files = method.plugin.files if method.plugin else ()
            cell = _resolve_planned_cell(job, method)
            return JobEnded(_train_job(job, cell, should_stop, send_event))
    except Timeout:
        return JobEnded(JobStatus.BUSY)
    except Exception as error:
        return _classify_error(error, plugin_files)


def run_in_process(jobs: Iterable[Job]) -> None:
    """Train `jobs` with this process's input and output, and let exceptions propagate."""
    thread_count, allow_tf32 = torch.get_num_threads(), torch.backends.cuda.matmul.allow_tf32
    configure_libraries()
    try:
        for job in jobs:
            with job.files.lock:
                job.files.failure.unlink(missing_ok=True)
                cell = _resolve_planned_cell(job, resolve_method(job.reference))
                _train_job(job, cell, lambda: False, _log_notice)
    except Timeout:
        raise CuriobenchError(f"Another sweep is training {job.files}.") from None
    finally:
        torch.set_num_threads(thread_count)
        torch.set_flush_denormal(False)
        torch.backends.cuda.matmul.allow_tf32 = allow_tf32


def _resolve_planned_cell(job: Job, method: ResolvedMethod) -> CellConfig:
    cell = resolve_cell(find_task(job.task), method, released=job.is_released)
    if method.label != job.method or job.protocol_digest not in ("", cell.protocol.digest):
        raise CuriobenchError(
            f"The code or settings of task={job.task}, method={job.method} changed during the "
            "sweep. Start it again."
        )
    return cell


def _log_notice(event: Event) -> None:
    if isinstance(event, Notice):
        logging.getLogger(__name__).warning(event.message)


def _classify_error(error: Exception, plugin_files: tuple[Path, ...]) -> JobEnded:
    if getattr(error.__cause__ or error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
        return JobEnded(JobStatus.DISK_FULL, f"The disk is full, so the sweep has stopped. {error}")
    if isinstance(error, CuriobenchError):
        return JobEnded(JobStatus.FAILED, str(error))
    frames = traceback.extract_tb(error.__traceback__)
    is_in_plugin = any(Path(frame.filename) in plugin_files for frame in frames)
    status = JobStatus.FAILED if is_in_plugin else JobStatus.CRASHED
    return JobEnded(status, format_user_traceback(error, plugin_files))


def _train_job(
    job: Job, cell: CellConfig, should_stop: Callable[[], bool], send_event: SendEvent
) -> JobStatus:
    directory = job.files.directory
    index = Index(directory, prefix=f"{job.files.name}_")
    earlier_copies = index.get_copies(job.task, job.method, job.seed)
    for stored in index.read_protocols(filter(index.is_complete, earlier_copies)):
        _check_protocol(stored.protocol, job, cell, directory)
    if index.get_completed_steps(job.task, job.method, job.seed) >= job.steps:
        return JobStatus.SKIPPED

    with ExitStack() as resources:
        attempt = _Attempt(job, cell, send_event, resources)
        if not attempt.train(should_stop):
            return JobStatus.STOPPED
        run_id = attempt.store_results()
    for entry in earlier_copies:
        if entry.id != run_id:
            remove_run(directory, entry.id)
    return JobStatus.DONE


class _Attempt:
    """A trainer, restored from the run's checkpoint, with the provenance of the run so far."""

    def __init__(
        self, job: Job, cell: CellConfig, send_event: SendEvent, resources: ExitStack
    ) -> None:
        self._job = job
        self._cell = cell
        self._send_event = send_event
        self._started_at = time.monotonic()
        self._has_unsaved_steps = False
        checkpoint = self._load_checkpoint()
        with block_stop_signals():
            device = choose_device(job.device, pixels=True)
            self._trainer: Trainer = cell.trainer(cell, job.seed, torch.device(device))
            resources.enter_context(closing(self._trainer))
        self._commits = [provenance.get_commit()]
        self._hardware = [provenance.get_hardware(device)]
        self._versions = [provenance.get_versions()]
        if checkpoint:
            self._trainer.restore(checkpoint.snapshot)
            self._started_at -= checkpoint.wall_seconds
            self._commits = list(dict.fromkeys(checkpoint.commits + self._commits))
            self._hardware = list(dict.fromkeys(checkpoint.hardware + self._hardware))
            earlier_versions = checkpoint.versions or ["{}"]  # release 0.5.1 saved none
            self._versions = list(dict.fromkeys(earlier_versions + self._versions))
        self._tensorboard = None
        if job.tensorboard:
            writer = _open_tensorboard(job.files, self._trainer.progress)
            self._tensorboard = resources.enter_context(writer)

    def train(self, should_stop: Callable[[], bool]) -> bool:
        """Return True at the job's budget, or save and return False once `should_stop`."""
        job, trainer = self._job, self._trainer
        reported_at = time.monotonic()
        checkpoint_at = reported_at + job.checkpoint_seconds
        self._send_event(StepsReached(trainer.progress, is_initial=True))
        while trainer.progress < job.steps:
            if should_stop():
                self._save_checkpoint()
                return False
            if (now := time.monotonic()) > checkpoint_at:
                self._save_checkpoint()
                saved_at = time.monotonic()
                interval = compute_checkpoint_interval(saved_at - now, job.checkpoint_seconds)
                checkpoint_at = saved_at + interval
            metrics = trainer.advance()
            self._has_unsaved_steps = True
            if self._tensorboard:
                for name, value in metrics.items():
                    self._tensorboard.add_scalar(name, value, trainer.progress)
            if time.monotonic() - reported_at > _PROGRESS_SECONDS:
                self._send_event(StepsReached(trainer.progress))
                reported_at = time.monotonic()
        return True

    def store_results(self) -> str:
        """Write the last checkpoint and the run's tables, and return the run's id."""
        try:
            self._save_checkpoint()  # for `watch`, and for a later, longer budget
        except CuriobenchError as error:  # the far smaller tables may still fit on the disk
            self._send_event(Notice(f"{error} The run is stored without its last checkpoint."))
        record = RunRecord(
            task=self._job.task,
            method=self._job.method,
            seed=self._job.seed,
            steps=self._trainer.progress,
            unit=self._cell.task.unit,
            protocol=self._cell.protocol,
            commit="; ".join(self._commits),
            versions=_merge_versions(self._versions),
            hardware="; ".join(self._hardware),
            wall_seconds=time.monotonic() - self._started_at,
        )
        write_run(self._job.files.directory, record, self._trainer.build_tables())
        return record.id

    def _load_checkpoint(self) -> Checkpoint | None:
        path = self._job.files.checkpoint
        if not path.exists():
            return None
        try:
            checkpoint = load_checkpoint(path)
        except CorruptCheckpointError as error:
            self._send_event(Notice(f"{error} The run starts again."))
            return None
        _check_protocol(RunProtocol.from_json(checkpoint.protocol), self._job, self._cell, path)
        return checkpoint

    def _save_checkpoint(self) -> None:
        # Only new steps are saved, because each checkpoint resets the run's crash count.
        if self._has_unsaved_steps and (snapshot := self._trainer.snapshot()) is not None:
            checkpoint = Checkpoint(
                snapshot=snapshot,
                protocol=self._cell.protocol.json,
                reference=self._job.reference,
                wall_seconds=time.monotonic() - self._started_at,
                commits=self._commits,
                hardware=self._hardware,
                versions=self._versions,
            )
            save_checkpoint(self._job.files.checkpoint, checkpoint)
            self._send_event(CheckpointSaved())
        self._has_unsaved_steps = False


def compute_checkpoint_interval(save_seconds: float, interval: float) -> float:
    """Return the seconds until the next checkpoint.

    Slow saves lengthen `interval`, unless the user has chosen one below the default.
    """
    if interval < CHECKPOINT_SECONDS:
        return interval
    return max(interval, save_seconds / _MAX_CHECKPOINT_TIME_FRACTION)


def _merge_versions(segments: list[str]) -> str:
    """Merge JSON objects of versions into one, such as {"torch": "2.13.0; 2.16.0"}."""
    objects = [json.loads(segment) for segment in segments]
    merged = {
        name: "; ".join(dict.fromkeys(versions.get(name, "unknown") for versions in objects))
        for name in set().union(*objects)
    }
    return json.dumps(merged, sort_keys=True)


def _check_protocol(stored: RunProtocol, job: Job, cell: CellConfig, path: Path) -> None:
    check_protocol_matches(stored, cell.protocol, task=job.task, method=job.method, path=path)


def _open_tensorboard(files: RunFiles, progress: int) -> "SummaryWriter":
    from torch.utils.tensorboard import SummaryWriter

    # Purging hides what a crashed attempt logged after its last checkpoint.
    return SummaryWriter(
        files.directory / "tensorboard" / files.name, purge_step=progress + 1, flush_secs=10
    )


@contextmanager
def _redirect_output(path: Path) -> Iterator[None]:
    """Send all output to `path`, that of engines and C code too. An empty log is removed."""
    path.parent.mkdir(exist_ok=True)
    with path.open("ab") as log:
        originals = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
        for descriptor in originals:
            os.dup2(log.fileno(), descriptor)
    try:
        yield
    except Exception:
        with suppress(OSError):
            traceback.print_exc()
        raise
    finally:
        for descriptor, original in originals.items():
            os.dup2(original, descriptor)
            os.close(original)
        with suppress(OSError):
            if not path.stat().st_size:
                path.unlink()
