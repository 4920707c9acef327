"""The pool's handle on one worker process: start it, exchange messages, detect a hang, reap it."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from multiprocessing import Pipe
from pathlib import Path

import psutil

from curiobench.runner.events import Event
from curiobench.runner.job import Job
from curiobench.runner.worker import TRACE_SIGNAL

_BUSY_TIMEOUT_FACTOR = 60  # a worker that is still computing gets this many times the timeout
_IDLE_CPU_FRACTION = 0.04
_TRACE_SECONDS = 0.2  # for the worker to write its stack trace

WORKER_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # Reuse freed memory: mapping fresh pages for every activation costs a tenth of the time.
    "MALLOC_MMAP_THRESHOLD_": str(2**30),
    "MALLOC_TRIM_THRESHOLD_": str(2**31),
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",  # transparent huge pages, for fewer TLB misses
}


class WorkerProcess:
    def __init__(self) -> None:
        job_reader, self._job_pipe = Pipe(duplex=False)
        self.event_pipe, event_writer = Pipe(duplex=False)
        # The worker must import the same code, also if that was found in the working directory.
        search_path = os.pathsep.join(str(Path(entry).resolve()) for entry in sys.path)
        with job_reader, event_writer:
            descriptors = job_reader.fileno(), event_writer.fileno()
            command = [sys.executable, "-u", "-P", "-m", "curiobench.runner.worker"]
            self._process = subprocess.Popen(
                [*command, *map(str, descriptors)],
                stdin=subprocess.DEVNULL,
                stdout=2,  # this process's stderr
                pass_fds=descriptors,
                env=os.environ | WORKER_ENVIRONMENT | {"PYTHONPATH": search_path},
                process_group=0,  # Ctrl-C must not reach its engines before it has saved
            )
        self.job: Job | None = None
        self.is_exiting = False
        self._kill_reason = ""
        self._reset_timers()

    def _reset_timers(self) -> None:
        self._seconds_since_event = 0.0
        self._seconds_since_sample = 0.0
        self._sampled_cpu_seconds: float | None = None

    def assign(self, job: Job) -> None:
        self.job = job
        self._reset_timers()
        with suppress(BrokenPipeError):  # the event pipe reports that the worker has exited
            self._job_pipe.send(job)

    def request_stop(self) -> None:
        self._job_pipe.close()

    def receive_event(self) -> Event | None:
        """Return the next event, or None if the process has exited."""
        self._reset_timers()
        try:
            return self.event_pipe.recv()
        except (EOFError, OSError):
            return None

    def kill_if_hung(self, elapsed_seconds: float, timeout: float) -> None:
        """Kill the worker if it has sent no event for `timeout` seconds and is idle, or for
        60 times as long in any state."""
        self._seconds_since_event += elapsed_seconds
        self._seconds_since_sample += elapsed_seconds
        sample_interval = timeout / 2
        if self.job is None or self._seconds_since_sample < sample_interval:
            return
        self._seconds_since_sample = 0.0
        with suppress(psutil.Error):
            process = psutil.Process(self._process.pid)
            previous = self._sampled_cpu_seconds
            self._sampled_cpu_seconds = sum(process.cpu_times()[:2])
            is_idle = (
                previous is not None
                and self._sampled_cpu_seconds - previous < _IDLE_CPU_FRACTION * sample_interval
                # Waiting for a core or for the disk is not idle.
                and process.status() not in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)
            )
            if is_idle or self._seconds_since_event > _BUSY_TIMEOUT_FACTOR * timeout:
                self.is_exiting = True
                self._kill_reason = (
                    f"Worker {process.pid} sent no event for {self._seconds_since_event:.0f} s "
                    f"(--hang-timeout={timeout:g}s) and was killed. "
                    f"Stack trace: {self.job.files.log}."
                )
                process.send_signal(TRACE_SIGNAL)
                time.sleep(_TRACE_SECONDS)
                self._kill_process_group()

    def _kill_process_group(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)

    def reap(self) -> str:
        """Kill the worker and its engines, and return the reason for its exit."""
        self._kill_process_group()
        code = self._process.wait()
        self._job_pipe.close()
        self.event_pipe.close()
        cause = signal.Signals(-code).name if code < 0 else f"exit code {code}"
        return self._kill_reason or f"The worker process ended with {cause}."
