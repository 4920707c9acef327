"""Run jobs on worker processes, and retry those whose worker crashes or hangs."""

import math
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from multiprocessing.connection import wait
from typing import assert_never

from curiobench.envs.doom_cleanup import remove_abandoned_engines
from curiobench.runner.events import CheckpointSaved, JobEnded, JobStatus, Notice, StepsReached
from curiobench.runner.job import Job
from curiobench.runner.progress import Progress
from curiobench.runner.signals import stop_on_signals
from curiobench.runner.worker import GRACE_SECONDS
from curiobench.runner.worker_process import WORKER_ENVIRONMENT as WORKER_ENVIRONMENT
from curiobench.runner.worker_process import WorkerProcess

MAX_RETRIES = 2  # after crashes, counted since the run's last checkpoint
HANG_SECONDS = 60.0
_TICK_SECONDS = 0.2
_LOCK_POLL_SECONDS = 1.0


def compute_stop_margin(deadline: float) -> float:
    """Return how many seconds before `deadline` the workers are asked to save and exit."""
    return min(GRACE_SECONDS, max(0.0, deadline - time.monotonic()) / 4)


@dataclass
class PoolResult:
    finished: list[Job] = field(default_factory=list)
    failed: dict[Job, str] = field(default_factory=dict)  # with the cause
    checkpoint_count: int = 0
    disk_full: bool = False


class Pool:
    def __init__(
        self,
        jobs: Sequence[Job],
        size: int,
        progress: Progress,
        hang_seconds: float = HANG_SECONDS,
        on_finish: Callable[[Job], None] | None = None,
    ) -> None:
        self._result = PoolResult()
        self._size = size
        self._progress = progress
        self._hang_seconds = hang_seconds
        self._on_finish = on_finish
        self._queue = deque(jobs)
        self._locked_jobs: list[Job] = []  # which another sweep is training
        self._has_logged_lock_wait = False
        self._crash_counts: Counter[Job] = Counter()
        self._workers: list[WorkerProcess] = []
        self._stop_at = math.inf
        self._grace_seconds: float = GRACE_SECONDS

    def stop(self, at: float | None = None, grace_seconds: float = GRACE_SECONDS) -> None:
        """Ask the workers to checkpoint and exit, now or `at` a `time.monotonic` value.

        Safe in a signal handler. Workers that take longer than `grace_seconds` are killed.
        """
        self._stop_at = min(self._stop_at, time.monotonic() if at is None else at)
        self._grace_seconds = min(self._grace_seconds, grace_seconds)

    def interrupt(self, is_repeated: bool) -> None:
        """Stop for a signal. A second signal does not wait for the checkpoints."""
        self.stop(grace_seconds=0 if is_repeated else GRACE_SECONDS)

    def run(self, deadline: float | None = None) -> PoolResult:
        """Train the jobs, and return by `deadline`, a `time.monotonic` value."""
        remove_abandoned_engines()
        if deadline is not None:
            margin = compute_stop_margin(deadline)
            self.stop(deadline - margin, grace_seconds=0.9 * margin)
        try:
            self._supervise()
        except BaseException:
            self.stop()
            self._supervise()
            raise
        finally:
            for worker in self._workers:
                worker.reap()
        return self._result

    def _supervise(self) -> None:
        ticked_at = polled_at = time.monotonic()
        while True:
            now = time.monotonic()
            is_training = any(worker.job for worker in self._workers)
            if (self._queue or self._locked_jobs or is_training) and now < self._stop_at:
                if not self._queue and now - polled_at > _LOCK_POLL_SECONDS:
                    self._queue.extend(self._locked_jobs)
                    self._locked_jobs.clear()
                    polled_at = now
                self._assign_jobs()
            elif not self._workers or now > self._stop_at + self._grace_seconds:
                return
            else:
                for worker in self._workers:
                    worker.request_stop()
            ready_pipes = wait([worker.event_pipe for worker in self._workers], _TICK_SECONDS)
            for worker in [worker for worker in self._workers if worker.event_pipe in ready_pipes]:
                self._handle_event(worker)
            for worker in self._workers:
                # Capped, so that a suspended machine does not look like a hang on resuming.
                worker.kill_if_hung(min(now - ticked_at, 1.0), self._hang_seconds)
            ticked_at = now
            self._progress.refresh()

    def _assign_jobs(self) -> None:
        for worker in self._workers:
            if self._queue and worker.job is None and not worker.is_exiting:
                worker.assign(self._queue.popleft())
        while self._queue and len(self._workers) < self._size:
            self._workers.append(WorkerProcess())
            self._workers[-1].assign(self._queue.popleft())

    def _handle_event(self, worker: WorkerProcess) -> None:
        event = worker.receive_event()
        if event is None:
            self._workers.remove(worker)
            event = JobEnded(JobStatus.CRASHED, worker.reap())
        if (job := worker.job) is None:
            return
        match event:
            case StepsReached():
                self._progress.advance(job, event.steps, is_trained=not event.is_initial)
            case CheckpointSaved():
                self._result.checkpoint_count += 1
                del self._crash_counts[job]
            case Notice():
                self._progress.log(event.message)
            case JobEnded():
                worker.job = None
                worker.is_exiting |= event.status in (JobStatus.CRASHED, JobStatus.STOPPED)
                self._handle_job_end(job, event)
            case _:
                assert_never(event)

    def _handle_job_end(self, job: Job, event: JobEnded) -> None:
        match event.status:
            case JobStatus.DONE | JobStatus.SKIPPED:
                self._result.finished.append(job)
                self._progress.finish(job, is_trained=event.status is JobStatus.DONE)
                if self._on_finish:
                    self._on_finish(job)
            case JobStatus.BUSY:
                self._locked_jobs.append(job)
                if not (self._queue or self._has_logged_lock_wait):
                    self._has_logged_lock_wait = True
                    self._progress.log("Waiting for runs that another sweep is training.")
            case JobStatus.STOPPED:
                self._queue.appendleft(job)
            case JobStatus.CRASHED if time.monotonic() >= self._stop_at:
                self._queue.appendleft(job)
            case JobStatus.CRASHED if self._crash_counts[job] < MAX_RETRIES:
                self._crash_counts[job] += 1
                self._queue.appendleft(job)
                self._progress.log(f"{job.files} crashed and is tried again. {event.message}")
            case JobStatus.CRASHED | JobStatus.FAILED | JobStatus.DISK_FULL:
                self._result.failed[job] = event.message
                self._progress.fail(job, event.message)
                job.files.record_failure(event.message)
                if event.status is JobStatus.DISK_FULL:
                    self._result.disk_full = True
                    self.stop()
            case _:
                assert_never(event.status)


def run_local(
    jobs: Sequence[Job],
    workers: int,
    *,
    deadline: float | None = None,
    hang_seconds: float = HANG_SECONDS,
    quiet: bool = False,
    on_finish: Callable[[Job], None] | None = None,
) -> PoolResult:
    progress = Progress(jobs, quiet)
    pool = Pool(jobs, workers, progress, hang_seconds, on_finish)
    with stop_on_signals(pool.interrupt), progress:
        return pool.run(deadline)
