"""Record each environment of a run separately, and merge the recordings at the end."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from curiobench.registry import Task
from curiobench.training.recorder import Recorder

_BUFFER_STEPS = 1024  # `Recorder.record` has a high cost per call


@dataclass(frozen=True)
class Recording:
    """One environment's measurements, in its own steps. Every field is JSON data."""

    seed: int  # of the first reset, or -1
    steps: int
    episodes: list[list[float]]  # the rows of `Recorder.get_episodes`
    visits: list[tuple[int, int]]  # position and count
    first_visits: list[tuple[int, int]]  # position and step
    first_success: int | None
    failure: str | None  # why the training may not have finished


class EnvRecorder:
    """A `Recorder` for one environment, which takes one step at a time."""

    def __init__(self, task: Task, seed: int | None) -> None:
        self._recorder = Recorder(replace(task, unit="steps"))
        self._seed = -1 if seed is None else int(seed)
        self._buffer: list[tuple[float, bool, bool, int | None]] = []
        self._is_in_episode = False

    def add_step(
        self, reward: float, terminated: bool, truncated: bool, position_id: int | None
    ) -> None:
        self._buffer.append((reward, terminated, truncated, position_id))
        self._is_in_episode = not (terminated or truncated)
        if len(self._buffer) == _BUFFER_STEPS:
            self._flush_buffer()

    def discard_episode(self) -> None:
        """End the current episode without a score. Its steps still count."""
        if self._is_in_episode:
            self._flush_buffer()
            self._recorder.discard_episode(0)
            self._is_in_episode = False

    def get_recording(self, failure: str | None) -> Recording:
        self._flush_buffer()
        recorder = self._recorder
        return Recording(
            seed=self._seed,
            steps=recorder.steps,
            episodes=recorder.get_episodes().tolist(),
            visits=list(recorder.visits.items()),
            first_visits=list(recorder.first_visits.items()),
            first_success=recorder.first_success,
            failure=failure,
        )

    def _flush_buffer(self) -> None:
        if self._buffer:
            columns = [np.array(column)[:, None] for column in zip(*self._buffer, strict=True)]
            reward, terminated, truncated, position_id = columns
            has_positions = position_id[0, 0] is not None
            self._recorder.record(
                reward, terminated, truncated, position_id if has_positions else None
            )
            self._buffer = []


def merge_recordings(task: Task, recordings: list[Recording]) -> Recorder:
    """Return the recorder of a run whose environments stepped together, each until it stopped."""
    recordings = sorted(recordings, key=lambda recording: (recording.seed, recording.episodes))

    def to_run_step(env_step: Any) -> Any:
        return sum(np.minimum(env_step, recording.steps) for recording in recordings)

    # An episode's row starts with its step and its environment's index.
    rows = [
        (step, env_index, *totals)
        for env_index, recording in enumerate(recordings)
        for step, _, *totals in recording.episodes
    ]
    episodes = np.array(sorted(rows)) if rows else Recorder(task).get_episodes()
    episodes[:, 0] = to_run_step(episodes[:, 0])
    visits: Counter[int] = Counter()
    for recording in recordings:
        visits.update(dict(recording.visits))
    first_visits: dict[int, int] = {}
    for position, step in sorted(visit for r in recordings for visit in r.first_visits):
        first_visits.setdefault(position, int(to_run_step(step)))
    first_success = None
    if success_steps := [r.first_success for r in recordings if r.first_success]:
        first_success = int(to_run_step(min(success_steps)))
        if task.unit == "episodes":
            first_success = int(np.searchsorted(episodes[:, 0], first_success)) + 1
    return Recorder.from_measurements(
        task,
        steps=sum(recording.steps for recording in recordings),
        episodes=episodes,
        visits=visits,
        first_visits=first_visits,
        first_success=first_success,
    )
