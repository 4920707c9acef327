"""Measurement: from raw steps to a run's episodes, curve and metrics."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from curiobench.arithmetic import ceil_div
from curiobench.registry import Task
from curiobench.store.write import Columns

_BINS_PER_WINDOW = 16  # training statistics are kept more coarsely than scores
_EPISODE_COLUMNS = ("step", "env", "return", "bonus_return", "length", "places")
_METRIC_COLUMNS = ("name", "x", "x_unit", "key", "value")


class Recorder:
    """Counts every step of a run. Its attribute names are checkpoint keys."""

    def __init__(self, task: Task, num_envs: int = 1) -> None:
        self.task = task
        self.steps = 0
        self.episode_count = 0
        self.episodes = np.zeros((64, len(_EPISODE_COLUMNS)))  # doubles when full
        self.running = np.zeros((num_envs, 3))  # return, bonus and length so far
        self.seen: list[set[int]] = [set() for _ in range(num_envs)]
        self.visits: Counter[int] = Counter()
        self.first_visits: dict[int, int] = {}
        self.first_success: int | None = None
        self.windows: dict[tuple[str, int], list[float]] = {}  # sum and count
        self.extra: list[tuple[str, int, str, str, float]] = []

    @classmethod
    def from_measurements(
        cls,
        task: Task,
        *,
        steps: int,
        episodes: np.ndarray,
        visits: Counter[int],
        first_visits: dict[int, int],
        first_success: int | None,
    ) -> "Recorder":
        """Build the recorder of a finished run. `episodes` has the columns of `get_episodes`."""
        recorder = cls(task)
        recorder.steps = steps
        recorder.episodes = episodes
        recorder.episode_count = len(episodes)
        recorder.visits = visits
        recorder.first_visits = first_visits
        recorder.first_success = first_success
        return recorder

    @property
    def progress(self) -> int:
        """The budget spent so far, in the task's unit."""
        return self.episode_count if self.task.unit == "episodes" else self.steps

    def record(
        self,
        reward: np.ndarray,
        terminated: np.ndarray,
        truncated: np.ndarray,
        position_id: np.ndarray | None = None,
        bonus: np.ndarray | None = None,
    ) -> None:
        """Add T steps of N environments. Each array has shape (T, N); `bonus` is scaled."""
        length, num_envs = reward.shape
        bonus = np.zeros_like(reward) if bonus is None else bonus
        amounts = np.stack([reward, bonus, np.ones_like(reward)], -1, dtype=float)
        positions = [[]] * num_envs if position_id is None else position_id.T.tolist()
        starts = [0] * num_envs
        for t, env in np.argwhere(terminated | truncated).tolist():
            totals = self.running[env] + amounts[starts[env] : t + 1, env].sum(0)
            coverage = len(self.seen[env].union(positions[env][starts[env] : t + 1]))
            step = self.steps + (t + 1) * num_envs
            self.discard_episode(env)
            starts[env] = t + 1
            if np.isnan(totals[-1]):
                continue  # see `discard_running_episodes`
            if self.episode_count == len(self.episodes):
                self.episodes = np.concatenate([self.episodes, np.zeros_like(self.episodes)])
            self.episodes[self.episode_count] = (step, env, *totals, coverage)
            self.episode_count += 1
            succeeded = terminated[t, env] if self.task.success == "termination" else totals[0] > 0
            if succeeded and self.first_success is None:
                self.first_success = self.episode_count if self.task.unit == "episodes" else step
        for env, start in enumerate(starts):
            self.running[env] += amounts[start:, env].sum(0)
            self.seen[env].update(positions[env][start:])
        if position_id is not None:
            columns = np.unique(position_id, return_index=True, return_counts=True)
            for position, index, count in zip(*(c.tolist() for c in columns), strict=True):
                self.visits[position] += count
                step = self.steps + (index // num_envs + 1) * num_envs
                self.first_visits.setdefault(position, step)
        self.steps += length * num_envs

    def discard_episode(self, env_index: int) -> None:
        """Reset the totals of one environment's current episode. Its steps still count."""
        self.running[env_index] = 0
        self.seen[env_index] = set()

    def discard_running_episodes(self) -> None:
        """Record no score for the running episodes when they end. Their steps still count."""
        self.running[:, -1] = np.nan  # the length

    def get_episodes(self) -> np.ndarray:
        """Return one row per finished episode: step, env, return, bonus_return, length, places."""
        return self.episodes[: self.episode_count]

    def log_metrics(self, statistics: Mapping[str, float]) -> None:
        """Add training statistics, which are averaged over windows."""
        end = int(_compute_bin_end(self.progress, self._window_width))
        for name, value in statistics.items():
            total = self.windows.setdefault((name, end), [0.0, 0])
            total[0] += value
            total[1] += 1

    def compute_recent_score(self, first_episode: int) -> dict[str, float]:
        """Return the mean score of the episodes from index `first_episode` on, if there are any."""
        scores = self.get_episodes()[first_episode:, _EPISODE_COLUMNS.index(self.score_column)]
        return {"score": float(scores.mean())} if len(scores) else {}

    @property
    def score_column(self) -> str:
        return "places" if self.task.score == "coverage" else "return"

    @property
    def _window_width(self) -> int:
        return self.task.bin_steps * (1 if self.task.unit == "episodes" else _BINS_PER_WINDOW)

    def build_tables(self) -> dict[str, Columns]:
        episodes: dict[str, Any] = dict(zip(_EPISODE_COLUMNS, self.get_episodes().T, strict=True))
        for name in ("step", "env", "length", "places"):
            episodes[name] = episodes[name].astype(np.int64)
        unit = self.task.unit
        progress = self.progress
        end_times = np.arange(1, self.episode_count + 1) if unit == "episodes" else episodes["step"]

        def sum_by_bin(column: str, width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            ends, bin_indices = np.unique(
                _compute_bin_end(end_times, width).clip(max=progress), return_inverse=True
            )
            return (
                ends,
                np.bincount(bin_indices),
                np.bincount(bin_indices, episodes[column]).astype(float),
            )

        step, counts, sums = sum_by_bin(self.score_column, self.task.bin_steps)
        curves = {"step": step, "episodes": counts, "score_sum": sums}

        rows = [
            (name, min(end, progress), unit, "", total / count)
            for (name, end), (total, count) in self.windows.items()
        ]
        for name in ("places", "bonus_return"):
            if episodes[name].any():
                windows = zip(*sum_by_bin(name, self._window_width), strict=True)
                rows += [(name, end, unit, "", total / count) for end, count, total in windows]
        rows += [
            ("visits", self.steps, "steps", str(position), count)
            for position, count in self.visits.items()
        ]
        rows += [
            ("first_visit", step, "steps", str(position), step)
            for position, step in self.first_visits.items()
        ]
        if self.first_success is not None:
            rows.append(("first_success", self.first_success, unit, "", self.first_success))
        return {
            "curves": curves,
            "metrics": make_metric_columns(rows + self.extra),
            "episodes": episodes,
        }


def make_metric_columns(rows: list[tuple[str, int, str, str, float]]) -> Columns:
    """Build the `metrics` table from rows of name, x, x's unit, key and value."""
    return dict(zip(_METRIC_COLUMNS, map(list, zip(*rows, strict=True)), strict=False))


def _compute_bin_end(progress: Any, width: int) -> Any:
    return np.maximum(ceil_div(progress, width), 1) * width
