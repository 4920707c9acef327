"""Detect that a training script has failed, which `Env.close` and `atexit` are not told.

A failure is an exception that ends a function of the training loop, a KeyboardInterrupt, a
non-zero exit, or an exception that is being handled at the time of `close`. `sys.monitoring`
reports the first three, even if they are then caught, and runs only when an exception is raised.

The worker of a vector environment cannot see its parent's exceptions. The parent therefore polls
for failures whenever it sends a message, such as "close", and writes them to a file for its
workers. That requires the parent to have imported this module.
"""

import atexit
import inspect
import json
import multiprocessing
import os
import sys
import tempfile
import time
import uuid
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from types import CodeType
from typing import NamedTuple

_TOOL_IDS = (3, 4)  # those that `sys.monitoring` assigns to no kind of tool
_ENVIRONMENT_VARIABLE = "CURIOBENCH_FAILURE_FILE"  # "PID:PATH_PREFIX", inherited by workers
_SEEN_ATTRIBUTE = "_seen_by_curiobench"  # a reference to an exception would keep its frames alive
_CONTROL_FLOW = (StopIteration, StopAsyncIteration, GeneratorExit)


class _Failure(NamedTuple):
    time_ns: int  # of `time.monotonic_ns`, which all processes of a machine have in common
    description: str


class FailureMonitor:
    """The failures of this process and of its parent. `MONITOR` is the only instance."""

    def __init__(self) -> None:
        self._watched_code: dict[int, CodeType] = {}  # by id, since hashing code is slow
        self._pending: str | None = None  # raised since the last poll
        self._latest: _Failure | None = None
        prefix = Path(tempfile.gettempdir(), f"curiobench-{uuid.uuid4().hex}")
        variable = os.environ.setdefault(_ENVIRONMENT_VARIABLE, f"{os.getpid()}:{prefix}")
        self._root_pid, _, self._path_prefix = variable.partition(":")
        self._tool_id = next((i for i in _TOOL_IDS if sys.monitoring.get_tool(i) is None), None)
        if self._tool_id is not None:
            events = sys.monitoring.events
            sys.monitoring.use_tool_id(self._tool_id, "curiobench")
            sys.monitoring.register_callback(self._tool_id, events.PY_START, self._handle_send)
            sys.monitoring.register_callback(self._tool_id, events.RAISE, self._handle_raise)
            sys.monitoring.register_callback(self._tool_id, events.PY_UNWIND, self._handle_unwind)
            sys.monitoring.set_local_events(
                self._tool_id, Connection.send.__code__, events.PY_START
            )
            atexit.register(self._stop_monitoring, self._tool_id)

    @property
    def is_complete(self) -> bool:
        """Whether this process and its `multiprocessing` parent, if any, are both monitored."""
        is_root = self._root_pid == str(os.getpid())
        return self._tool_id is not None and not (is_root and multiprocessing.parent_process())

    def watch_callers(self) -> None:
        """Count an exception that ends any function now on the call stack as a failure."""
        if not self._watched_code and self._tool_id is not None:
            events = sys.monitoring.events
            sys.monitoring.set_events(self._tool_id, events.RAISE | events.PY_UNWIND)
        frame = inspect.currentframe()
        while frame is not None:
            self._watched_code[id(frame.f_code)] = frame.f_code
            frame = frame.f_back

    def poll_failures(self) -> int:
        """Timestamp any new failure. Return the current time, to pass to `find_failure` later."""
        error = sys.exception()
        if error is not None and _is_failure(error) and _SEEN_ATTRIBUTE not in vars(error):
            vars(error)[_SEEN_ATTRIBUTE] = True
            self._pending = _describe_error(error)
        if self._pending is not None:
            self._latest = _Failure(time.monotonic_ns(), self._pending)
            self._pending = None
            if multiprocessing.active_children():
                with suppress(OSError):
                    self._get_path(os.getpid()).write_text(json.dumps(self._latest))
        return time.monotonic_ns()

    def find_failure(self, since_ns: int) -> str | None:
        """Describe a failure of this process or of its parent after `since_ns`, if there is one."""
        self.poll_failures()
        failures = [self._latest]
        if (parent := multiprocessing.parent_process()) and parent.pid:
            with suppress(FileNotFoundError, json.JSONDecodeError):
                failures.append(_Failure(*json.loads(self._get_path(parent.pid).read_text())))
        return next((f.description for f in failures if f and f.time_ns > since_ns), None)

    def _get_path(self, pid: int) -> Path:
        return Path(f"{self._path_prefix}-{pid}")

    def _handle_send(self, code: CodeType, offset: int) -> None:
        self.watch_callers()
        self.poll_failures()

    def _handle_raise(self, code: CodeType, offset: int, error: BaseException) -> None:
        if isinstance(error, KeyboardInterrupt | SystemExit) and _is_failure(error):
            self._pending = _describe_error(error)

    def _handle_unwind(self, code: CodeType, offset: int, error: BaseException) -> None:
        if id(code) in self._watched_code and _is_failure(error):
            self._pending = _describe_error(error)

    def _stop_monitoring(self, tool_id: int) -> None:
        sys.monitoring.set_events(tool_id, sys.monitoring.events.NO_EVENTS)
        self._get_path(os.getpid()).unlink(missing_ok=True)


def _is_failure(error: BaseException) -> bool:
    if isinstance(error, SystemExit):
        return error.code not in (None, 0)
    # Click and Typer exit with an exception that has `exit_code`.
    return not isinstance(error, _CONTROL_FLOW) and getattr(error, "exit_code", None) != 0


def _describe_error(error: BaseException) -> str:
    return f"exit status {error.code}" if isinstance(error, SystemExit) else type(error).__name__


MONITOR = FailureMonitor()
