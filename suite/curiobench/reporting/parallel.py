"""Build a report's sections or figures in forked processes, which share the loaded runs."""

import os
import threading
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import current_process, get_context
from typing import Any

_MAX_WORKERS = 4

_worker_jobs: list[Callable[[], Any]] = []  # filled only in a worker


def run_jobs[T](jobs: Sequence[Callable[[], T]]) -> list[T]:
    """Return the result of each of `jobs`, in order. The results must be picklable."""
    worker_count = min(len(jobs), os.process_cpu_count() or 1, _MAX_WORKERS)
    # Another thread could hold a lock during the fork, and a daemon may not have children.
    can_fork = threading.active_count() == 1 and not current_process().daemon
    if worker_count < 2 or _worker_jobs or not can_fork:
        return [job() for job in jobs]
    # Other start methods would pickle the runs, and import the caller's script again.
    pool = ProcessPoolExecutor(worker_count, get_context("fork"), _worker_jobs.extend, (jobs,))
    with pool, warnings.catch_warnings():
        # The remaining threads are idle native pools, such as Arrow's, which handle a fork.
        warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)
        return list(pool.map(_run_job, range(len(jobs))))


def _run_job(index: int) -> Any:
    return _worker_jobs[index]()
