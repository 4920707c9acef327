"""Protect this process's signal handlers from a simulator."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def preserve_signal_handlers() -> Iterator[None]:
    """ViZDoom replaces these handlers when an engine starts, and unsets them when it closes."""
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        if threading.current_thread() is threading.main_thread():
            for number, handler in handlers.items():
                signal.signal(number, handler)
