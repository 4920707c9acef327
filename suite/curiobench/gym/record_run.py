"""`RecordRun`: measure another trainer's run as the runner does, and store it."""

import atexit
import json
import logging
import multiprocessing
import operator
import os
import sys
import time
from pathlib import Path
from typing import Any, SupportsFloat

import gymnasium
import pandas as pd

from curiobench import registry
from curiobench.errors import CuriobenchError
from curiobench.gym.env_recorder import EnvRecorder, Recording, merge_recordings
from curiobench.gym.failure_monitor import MONITOR
from curiobench.gym.rendezvous import Rendezvous
from curiobench.gym.task_env import TaskEnv
from curiobench.parsing import MAX_SEED
from curiobench.store.append import make_directory_lock, select_cells, write_cell_plans
from curiobench.store.files import format_run_name
from curiobench.store.protocol import RunProtocol, get_task_protocol
from curiobench.store.read import read
from curiobench.store.write import RunRecord, remove_run, write_run
from curiobench.training import provenance
from curiobench.training.recorder import Recorder, make_metric_columns

_logger = logging.getLogger(__name__)


class RecordRun(gymnasium.Wrapper):
    """Record a run of your own trainer, and store it when the environment is closed.

    Wrappers with the same `out`, task, `method` and `seed` are the environments of one run, in
    one process or several. If the script fails during training, nothing is stored.

    Args:
        env: A single environment, without wrappers that change rewards, steps or episode ends.
        out: The results directory.
        method: The name of the method.
        seed: The seed that labels the run. It does not seed anything.
        task: The name of an environment that has no Gymnasium id.
        overwrite: Replace the run if `out` already holds it.
        steps: The budget over all environments, in the task's unit. If given, the run is stored
            if and only if it reaches this length, however the script ends.

    Raises:
        CuriobenchError: An argument is invalid. `reset` raises it if `out` already holds the run.
    """

    def __init__(
        self,
        env: gymnasium.Env,
        out: str | Path,
        *,
        method: str,
        seed: int,
        task: str | None = None,
        overwrite: bool = False,
        steps: int | None = None,
    ) -> None:
        if not isinstance(env, gymnasium.Env):
            raise CuriobenchError("RecordRun wraps each single environment, not a vector of them.")
        super().__init__(env)
        if not 0 <= operator.index(seed) <= MAX_SEED:
            raise CuriobenchError(f"seed must be from 0 to {MAX_SEED}, got {seed}.")
        if not method.strip():
            raise CuriobenchError("RecordRun needs a name for the method.")
        if steps is not None and steps < 1:
            raise CuriobenchError(f"steps must be at least 1, got {steps}.")
        self._task = _get_task(env, task)
        self._directory = Path(out).resolve()
        self._key: dict[str, Any] = {"task": self._task.id, "method": method, "seed": int(seed)}
        self._description = f"{method} on {self._task.id}, seed {seed}"
        self._protocol = RunProtocol(get_task_protocol(self._task) | {"agent.trainer": "external"})
        self._overwrite = overwrite
        self._budget = steps
        self._simulator = env.unwrapped if isinstance(env.unwrapped, TaskEnv) else None
        self._rendezvous: Rendezvous | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if self._rendezvous is None:
            self._start_recording(seed)
        self._is_caller_watched = False
        result = self.env.reset(seed=seed, options=options)
        self._recorder.discard_episode()
        return result

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        if self._rendezvous is None:
            raise gymnasium.error.ResetNeeded("RecordRun takes steps from reset() until close().")
        if not self._is_caller_watched:
            MONITOR.watch_callers()
            self._is_caller_watched = True
        self._last_step_ns = MONITOR.poll_failures()
        simulator = self._simulator
        expected_steps = simulator.steps + 1 if simulator else 0
        result = self.env.step(action)
        outcome = float(result[1]), bool(result[2]), bool(result[3])
        if simulator and (simulator.outcome != outcome or simulator.steps != expected_steps):
            raise CuriobenchError(
                "A wrapper inside RecordRun changes the task's rewards, steps or episode ends. "
                "Apply RecordRun first, and that wrapper around it."
            )
        self._rendezvous.mark_started()
        self._recorder.add_step(*outcome, simulator.position_id if simulator else None)
        return result

    def close(self) -> None:
        """Close the environment. The run's last environment to close stores the run."""
        try:
            self._finish_recording()
        finally:
            super().close()

    def _start_recording(self, seed: int | None) -> None:
        with make_directory_lock(self._directory):
            self._read_stored_runs()  # reject a duplicate before the training, not after it
            name = format_run_name(**self._key)
            self._rendezvous = Rendezvous(self._directory / ".recording" / name)
        self._recorder = EnvRecorder(self._task, seed)
        self._start_time = time.monotonic()
        self._last_step_ns = MONITOR.poll_failures()
        atexit.register(self._close_at_exit)
        self._pid = os.getpid()

    def _close_at_exit(self) -> None:
        """Many trainers never close their environments."""
        if os.getpid() != self._pid:
            return  # a forked child inherited this handler
        if multiprocessing.parent_process():
            # A vector environment's worker exits like this when its parent dies.
            self._finish_recording("a worker process ended without close()")
        elif hasattr(sys, "last_exc") and not hasattr(sys, "ps1"):
            self._finish_recording(type(sys.last_exc).__name__)
        self.close()

    def _finish_recording(self, failure: str | None = None) -> None:
        rendezvous = self._rendezvous
        if rendezvous is None:
            return
        self._rendezvous = None
        atexit.unregister(self._close_at_exit)
        recording = self._recorder.get_recording(
            failure or MONITOR.find_failure(self._last_step_ns)
        )
        with make_directory_lock(self._directory):
            results = rendezvous.leave(json.dumps(vars(recording)))
            recordings = [Recording(**json.loads(result)) for result in results if result]
            if not any(recording.steps for recording in recordings):
                return
            recorder = merge_recordings(self._task, recordings)
            if cause := self._explain_unfinished(recorder, recordings):
                _logger.warning("RecordRun did not store %s: %s", self._description, cause)
            elif len(recordings) < len(results):
                raise CuriobenchError(
                    f"RecordRun did not store {self._description}: {results.count('')} of its "
                    f"{len(results)} environments ended without close()."
                )
            elif recorder.progress:
                self._store_run(recorder, env_count=sum(r.steps > 0 for r in recordings))

    def _explain_unfinished(self, recorder: Recorder, recordings: list[Recording]) -> str | None:
        progress = f"{recorder.progress:,} {self._task.unit}"
        if self._budget is not None:
            is_short = recorder.progress < self._budget
            return f"it stopped after {progress} of {self._budget:,}." if is_short else None
        failure = next((r.failure for r in recordings if r.failure), None)
        return failure and (
            f"the script failed after {progress} ({failure}). To store a run that reaches its "
            "budget however the script ends, pass steps= to RecordRun."
        )

    def _read_stored_runs(self) -> pd.DataFrame:
        results = read([self._directory], allow_empty=True)
        stored = select_cells(results, pd.DataFrame([self._key]), self._protocol)
        if not self._overwrite and (stored["seed"] == self._key["seed"]).any():
            raise CuriobenchError(
                f"{self._directory} already holds {self._description}. Use a different seed, "
                "method name or directory, or pass overwrite=True."
            )
        return stored

    def _store_run(self, recorder: Recorder, env_count: int) -> None:
        stored = self._read_stored_runs()
        record = RunRecord(
            **self._key,
            steps=recorder.progress,
            unit=self._task.unit,
            protocol=self._protocol,
            verified=False,
            commit=provenance.get_commit(),
            versions=provenance.get_versions(),
            hardware=provenance.get_hardware("cpu"),
            wall_seconds=time.monotonic() - self._start_time,
        )
        tables = recorder.build_tables()
        # Scores are estimated with the environment count, which an external protocol lacks.
        env_count_row = make_metric_columns([("num_envs", 0, "index", "", env_count)])
        tables["metrics"] = pd.concat(
            [pd.DataFrame(tables["metrics"]), pd.DataFrame(env_count_row)]
        )
        write_run(self._directory, record, tables)
        for replaced_id in set(stored["run"][stored["seed"] == record.seed]) - {record.id}:
            remove_run(self._directory, replaced_id)
        write_cell_plans(
            self._directory, stored, pd.DataFrame([self._key | {"steps": record.steps}])
        )
        if self._budget is None and not MONITOR.is_complete:
            _logger.warning(
                "RecordRun stored %s with %s %s, but cannot see whether the main process failed. "
                "Put `from curiobench import RecordRun` at the top of the script, or pass steps=.",
                self._description,
                f"{record.steps:,}",
                record.unit,
            )


def _get_task(env: gymnasium.Env, name: str | None) -> registry.Task:
    if isinstance(env.unwrapped, TaskEnv):
        task = env.unwrapped.task
        if name not in (None, task.id):
            raise CuriobenchError(f"This environment is {task.id}, not {name}.")
        return task
    if name in registry.TASKS:
        raise CuriobenchError(
            f"Runs on {name} come from gymnasium.make('curiobench.gym:curiobench/{name}-v0')."
        )
    spec = env.unwrapped.spec
    if not (name := name or (spec.id if spec else None)):
        raise CuriobenchError("This environment has no Gymnasium id. Name it with task=.")
    return registry.find_task(f"gym:{name.removeprefix('gym:')}")
