"""Estimate the expected episode score at each step of one run, from the run's binned episodes.

The curve averages over episodes within a window, and over steps across windows, so that short
episodes carry no extra weight. docs/statistics.md gives the rules and their measured error.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from curiobench.analysis.episode_windows import EpisodePooler, accumulate, skip_leading_gap

FINAL_FRACTION = 0.1

_MIN_SERIES_POINTS = 16  # fewer points cannot show whether their spacing is regular
_MIN_THRESHOLD_EPISODES = 16
_MAX_GAP_RATIO = 4  # to the typical gap, in a series of evaluations
_COLLAPSE_FRACTION = 0.1
_COLLAPSE_SIGNIFICANCE = 1e-4
_TOLERANCE = 1e-9


@dataclass(frozen=True)
class LearningCurve:
    """A step function: window `i` covers the steps `edges[i]` to `edges[i + 1]`.

    Attributes:
        edges: Window boundaries, from 0 to the budget.
        scores: The mean raw episode score of each window.
        episode_counts: The number of episodes behind each score; 0 for a warm-up.
        lowest_score: The score of a failure: the task's lower bound, or the worst bin if lower.
        highest_score: The task's upper bound, or the best bin if higher.
        has_imputed_episodes: Whether episodes in progress at the budget counted as failures.
    """

    edges: np.ndarray
    scores: np.ndarray
    episode_counts: np.ndarray
    lowest_score: float
    highest_score: float
    has_imputed_episodes: bool = False

    @cached_property
    def _areas(self) -> np.ndarray:
        # Relative to the last score, so that a constant curve is exact in floating point.
        return accumulate((self.scores - self.scores[-1]) * np.diff(self.edges))

    def compute_mean(self, start: np.ndarray | float, stop: np.ndarray | float) -> np.ndarray:
        """Return the mean height of the curve from step `start` to step `stop`, elementwise."""
        area = np.interp(stop, self.edges, self._areas) - np.interp(start, self.edges, self._areas)
        return self.scores[-1] + area / np.subtract(stop, start)

    def compute_final_score(self) -> float:
        """Return the mean height over the last tenth or, after a collapse in it, since then."""
        end = self.edges[-1]
        start = end * (1 - FINAL_FRACTION)
        score = float(self.compute_mean(start, end))
        gain = score - self.lowest_score
        (intact,) = np.nonzero(self.scores - self.lowest_score > _COLLAPSE_FRACTION * gain)
        if gain <= 0 or not len(intact):
            return score
        first_collapsed = intact[-1] + 1
        success_rate = min(gain / (self.highest_score - self.lowest_score), 1.0)
        chance = (1 - success_rate) ** self.episode_counts[first_collapsed:].sum()
        if chance < _COLLAPSE_SIGNIFICANCE:
            return float(self.compute_mean(self.edges[first_collapsed], end))
        return score

    def find_threshold_step(self, threshold: float) -> float:
        """Return the first window end whose preceding tenth of steps averages `threshold`, or NaN.

        The averaging interval is proportional to the step, so a curve that is k times as fast
        reaches every threshold k times sooner. It is extended to hold 16 episodes, or a twentieth
        of the run's if that is fewer, so that one early success reaches no threshold.
        """
        episodes = accumulate(self.episode_counts)
        min_episodes = np.clip(episodes[-1] // 20, 1, _MIN_THRESHOLD_EPISODES)
        first_edges = np.searchsorted(episodes, episodes - min_episodes, "right") - 1
        stops = self.edges[first_edges >= 0]
        starts = np.minimum(stops * (1 - FINAL_FRACTION), self.edges[first_edges[first_edges >= 0]])
        means = self.compute_mean(starts, stops)
        reached = stops[means >= threshold - _TOLERANCE * max(1, abs(threshold))]
        return float(reached[0]) if len(reached) else np.nan


def estimate_learning_curve(
    steps: np.ndarray,
    episode_counts: np.ndarray,
    score_sums: np.ndarray,
    *,
    budget: int,
    bounds: tuple[float, float] = (0.0, 1.0),
    env_count: int | None = None,
    warmup_steps: int = 0,
) -> LearningCurve:
    """Estimate a run's learning curve from its rows of the `curves` table.

    Args:
        steps: The step at which each bin ends: at least one, increasing, and at most `budget`.
        episode_counts: The positive number of episodes that ended in each bin.
        score_sums: The sum of their scores.
        budget: The positive step at which the curve ends.
        bounds: The scores that the task normalises to 0 and 1.
        env_count: The number of parallel environments, or None if it is not known.
        warmup_steps: The initial steps that were taken on another task.
    """
    scores = score_sums / episode_counts
    lowest_score = min(bounds[0], float(scores.min()))
    highest_score = max(bounds[1], float(scores.max()))
    start = warmup_steps if warmup_steps < steps[0] else 0
    if _is_evaluation_series(steps, episode_counts, budget, env_count):
        start = skip_leading_gap(start, steps[0], np.diff(steps))
        stops = np.append(steps[:-1], budget)
        counts = episode_counts
        is_imputed = False
    else:
        pooler = EpisodePooler(
            steps, episode_counts, score_sums, start, budget, lowest_score, env_count or 1
        )
        start = pooler.start
        stops, counts, scores, is_imputed = pooler.make_windows()
    edges = np.r_[0, start, stops].astype(float)
    is_kept = np.diff(edges) > 0
    return LearningCurve(
        edges=edges[np.r_[True, is_kept]],
        scores=np.r_[lowest_score, scores][is_kept],
        episode_counts=np.r_[0, counts][is_kept],
        lowest_score=lowest_score,
        highest_score=highest_score,
        has_imputed_episodes=is_imputed,
    )


def _is_evaluation_series(
    steps: np.ndarray, episode_counts: np.ndarray, budget: int, env_count: int | None
) -> bool:
    """Whether the points are scheduled measurements, whose timing is independent of the score."""
    if (episode_counts != episode_counts[0]).any():
        return False
    if len(steps) < _MIN_SERIES_POINTS:
        return env_count is None
    gaps = np.diff(steps)
    typical_gap = np.median(gaps)
    # An evaluation at the very start or end of training may be off the schedule.
    has_short_gap = gaps[1:-1].min() < typical_gap / 2
    return not has_short_gap and max(gaps.max(), budget - steps[-1]) <= _MAX_GAP_RATIO * typical_gap
