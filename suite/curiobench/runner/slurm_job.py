"""One job of a Slurm array: train its runs, and requeue it before its time limit."""

import os
import re
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress

from curiobench.errors import CuriobenchError
from curiobench.runner.job import Job, filter_unfinished_jobs
from curiobench.runner.pool import Pool
from curiobench.runner.progress import Progress
from curiobench.runner.signals import STOP_SIGNALS, catch_signals

_REQUEUE_SECONDS = 30  # reserved for the controller's response
_MAX_RESTARTS_WITHOUT_PROGRESS = 3


def run_slurm_command(*command: str) -> str:
    # A user's defaults could hide our jobs, or change what is printed.
    env_prefixes = ("SQUEUE_", "SCANCEL_", "SLURM_TIME_FORMAT")
    process = subprocess.run(
        command,
        capture_output=True,
        text=True,
        env={name: text for name, text in os.environ.items() if not name.startswith(env_prefixes)},
        start_new_session=True,  # Ctrl-C must not interrupt it
    )
    if process.returncode:
        raise CuriobenchError(f"{command[0]} failed: {process.stderr.strip()}")
    # With --clusters, squeue prints a heading for each cluster, also under --noheader.
    return re.sub(r"(?m)^CLUSTER: .*$", "", process.stdout).strip()


def run_slurm_job(jobs: Sequence[Job], workers: int, seconds: float, hang_seconds: float) -> None:
    seconds = min(seconds, _query_remaining_seconds())
    deadline = time.monotonic() + seconds - min(_REQUEUE_SECONDS, seconds / 10)
    jobs = _filter_pending_jobs(jobs)
    progress = Progress(jobs)
    pool = Pool(jobs, workers, progress, hang_seconds)
    # Slurm may send several signals at once, and none of them means "do not save".
    with catch_signals(STOP_SIGNALS, lambda _: pool.stop()) as caught, progress:
        result = pool.run(deadline)
        remaining_jobs = _filter_pending_jobs([job for job in jobs if job not in result.failed])
        if not remaining_jobs or result.disk_full:
            return
        made_progress = caught or result.checkpoint_count or result.finished or result.failed
        if not made_progress and _get_restart_count() >= _MAX_RESTARTS_WITHOUT_PROGRESS:
            for job in remaining_jobs:
                job.files.record_failure(
                    "The Slurm job saved no checkpoint before its time limit. Raise --time."
                )
        elif _needs_requeue():
            progress.log(f"Requeueing, with {len(remaining_jobs):,} of its runs left.")
            run_slurm_command("scontrol", "requeue", _get_job_id())


def _filter_pending_jobs(jobs: Sequence[Job]) -> list[Job]:
    return [job for job in filter_unfinished_jobs(jobs) if not job.files.failure.exists()]


def _get_restart_count() -> int:
    return int(os.environ.get("SLURM_RESTART_COUNT", 0))


def _needs_requeue() -> bool:
    """Return False if the job was cancelled, or if Slurm has already requeued it."""
    state, preempt_time, restart_count = _query_job("State:30,PreemptTime:30,RestartCnt").split()
    return int(restart_count) == _get_restart_count() and (
        state == "RUNNING" or preempt_time[0].isdecimal()
    )


def _get_job_id() -> str:
    """One element's SLURM_JOB_ID is also the array's id, which would select every element."""
    if "SLURM_ARRAY_TASK_ID" in os.environ:
        return "{SLURM_ARRAY_JOB_ID}_{SLURM_ARRAY_TASK_ID}".format_map(os.environ)
    return os.environ["SLURM_JOB_ID"]


def _query_job(fields: str) -> str:
    return run_slurm_command(
        "squeue", "--noheader", f"--jobs={_get_job_id()}", f"--Format={fields}"
    )


def _query_remaining_seconds() -> float:
    """Ask Slurm, whose clock has also counted Python's start-up."""
    with suppress(CuriobenchError, ValueError):  # UNLIMITED, or no response
        parts = reversed(_query_job("TimeLeft").replace("-", ":").split(":"))
        return sum(int(n) * size for n, size in zip(parts, (1, 60, 3600, 86400), strict=False))
    return float("inf")
