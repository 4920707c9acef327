"""The signals that ask a sweep to stop."""

import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

# The last is submitit's request to save and requeue.
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGUSR2)


@contextmanager
def block_stop_signals() -> Iterator[None]:
    """Delay `STOP_SIGNALS`. Threads and processes started meanwhile never receive them.

    Slurm and systemd signal every process of a job, and an engine must run until the checkpoint.
    """
    previous = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous)


@contextmanager
def catch_signals(numbers: Iterable[int], stop: Callable[[bool], None]) -> Iterator[list[int]]:
    """Yield a list of the signals received, and call `stop(is_repeated)` for each."""
    caught: list[int] = []

    def handle_signal(number: int, _: object) -> None:
        stop(bool(caught))
        caught.append(number)

    allowed = numbers if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, handle_signal) for number in allowed}
    try:
        yield caught
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


@contextmanager
def stop_on_signals(stop: Callable[[bool], None]) -> Iterator[None]:
    """Call `stop` on Ctrl-C or SIGTERM, and after the block exit as that signal would have."""
    with catch_signals((signal.SIGINT, signal.SIGTERM), stop) as caught:
        yield
    if caught:
        print("Stopped. The same command continues.", file=sys.stderr)
        raise KeyboardInterrupt if caught[0] == signal.SIGINT else SystemExit(128 + caught[0])
