"""A worker process. Its arguments are the descriptors of its job pipe and its event pipe.

When the job pipe closes, because the sweep is stopping or was killed, it checkpoints and exits.
"""

import faulthandler
import os
import pickle
import queue
import signal
import sys
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection

from curiobench.runner.cpu_affinity import pin_to_least_loaded_core
from curiobench.runner.events import Event, JobStatus
from curiobench.runner.signals import STOP_SIGNALS, block_stop_signals

GRACE_SECONDS = 30  # to reach the end of a rollout and save
TRACE_SIGNAL = signal.SIGUSR1  # makes a worker write its stack trace to the run's log


class Worker:
    def __init__(self, job_descriptor: int, event_descriptor: int) -> None:
        for descriptor in (job_descriptor, event_descriptor):
            os.set_inheritable(descriptor, False)  # an engine must not keep a pipe open
        self._job_pipe = Connection(job_descriptor, writable=False)
        self._event_pipe = Connection(event_descriptor, readable=False)
        self._pickled_jobs: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._is_stopping = False
        self._is_ready = False

    def send_event(self, event: Event) -> None:
        with suppress(BrokenPipeError):
            self._event_pipe.send(event)

    def stop(self, *_: object) -> None:
        self._is_stopping = True
        self._pickled_jobs.put(None)

    def _receive_jobs(self) -> None:
        # The main thread unpickles, because that imports modules which it may be importing too.
        with suppress(EOFError, OSError):
            while True:
                self._pickled_jobs.put(self._job_pipe.recv_bytes())
        self.stop()
        time.sleep(GRACE_SECONDS if self._is_ready else 0)
        os._exit(1)

    def serve(self) -> None:
        for number in STOP_SIGNALS:
            signal.signal(number, self.stop)
        faulthandler.enable()
        faulthandler.register(TRACE_SIGNAL)
        with block_stop_signals():
            threading.Thread(target=self._receive_jobs, daemon=True).start()
            # Imported here, so that the signal handlers are set before the slow imports.
            from curiobench.runner.execute import configure_libraries, try_job

            configure_libraries()
        self._is_ready = True
        while (pickled := self._pickled_jobs.get()) is not None and not self._is_stopping:
            # The core is chosen for each run, because other sweeps start and end.
            with pin_to_least_loaded_core():
                result = try_job(pickle.loads(pickled), lambda: self._is_stopping, self.send_event)
            self.send_event(result)
            if result.status is JobStatus.CRASHED:
                break  # an engine or the GPU may be in any state


if __name__ == "__main__":
    Worker(*map(int, sys.argv[1:])).serve()
    os._exit(0)  # unloading torch takes half a second and saves nothing
