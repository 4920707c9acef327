"""Merge a run's bins into windows whose mean score is not biased towards short episodes.

Parallel environments time out together, so a fixed interval may hold only successes. A window
therefore lasts until a given number of episodes have failed.
"""

import numpy as np

_WINDOW_FAILURES = 16  # pooling F failures biases a success rate p by about -p (1 - p) / F
_MAX_EPISODES_PER_FAILURE = 32  # the episodes in progress move so large a window by at most 3%
_STALL_RATIO = 4
_TOLERANCE = 1e-9


def skip_leading_gap(start: int, first_step: int, later_spans: np.ndarray) -> int:
    """Return the step at which scoring starts: a first gap far longer than any other is warm-up."""
    if len(later_spans) >= 3 and first_step - start > 2 * later_spans.max():
        return int(first_step - later_spans.max())
    return start


def accumulate(values: np.ndarray) -> np.ndarray:
    """Return the cumulative sums of `values`, starting with 0."""
    return np.concatenate([[0], np.cumsum(values)])


class EpisodePooler:
    """Finds the windows of one run. `estimate_learning_curve` describes the arguments.

    Arrays are indexed by boundary: boundary 0 is the start, and boundary `i` ends bin `i - 1`.
    """

    def __init__(
        self,
        steps: np.ndarray,
        episode_counts: np.ndarray,
        score_sums: np.ndarray,
        start: int,
        budget: int,
        lowest_score: float,
        env_count: int,
    ) -> None:
        self.budget = budget
        self.lowest_score = lowest_score
        self.env_count = env_count
        self.bin_scores = score_sums / episode_counts
        self.episodes = accumulate(episode_counts)
        self.score_sums = accumulate(score_sums)
        # An episode counts as a fraction of a failure, by its distance from the run's best bin.
        best_score = self.bin_scores.max()
        shortfalls = (best_score - self.bin_scores) / (best_score - lowest_score or 1)
        self.failures = accumulate(episode_counts * shortfalls)
        self.window_size = max(env_count, min(_WINDOW_FAILURES, self.episodes[-1] // 4))

        # The steps in which the last and the next `window_size` episodes end.
        previous = np.searchsorted(self.episodes, self.episodes - self.window_size, "right") - 1
        self.following = np.searchsorted(self.episodes, self.episodes + self.window_size)
        times = np.r_[start, steps]
        later_spans = (times - times[previous])[previous > 0]
        self.start = skip_leading_gap(start, steps[0], later_spans)
        self.times = np.r_[self.start, steps]
        self.previous = np.maximum(previous, 0)
        self.backward_spans = self.times - self.times[self.previous]
        padded_times = np.append(self.times, budget)
        self.forward_spans = padded_times[self.following] - self.times

    def make_windows(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, bool]:
        """Return each window's last step, episode count and score, and `has_imputed_episodes`."""
        last = len(self.times) - 1
        if self._ends_before_first_timeout():
            boundaries = [0]
            is_imputed = True
        else:
            stalls = self._find_stalls()
            boundaries = self._find_boundaries(stalls)
            ends_in_stall = boundaries[-1] in stalls and self.following[boundaries[-1]] > last
            is_imputed = ends_in_stall and not self._long_episodes_score_higher()
        firsts, lasts = boundaries[:-1], boundaries[1:]
        stops = list(self.times[lasts])
        if is_imputed or not stops or stops[-1] < self.budget:
            firsts.append(boundaries[-1] if is_imputed else self._extend_last_window(boundaries))
            lasts.append(last)
            stops.append(self.budget)
        counts = self.episodes[lasts] - self.episodes[firsts]
        sums = self.score_sums[lasts] - self.score_sums[firsts]
        if len(boundaries) > 1:
            count, score = self._complete_first_window(boundaries[1])
            counts[0] += count
            sums[0] += count * score
        if is_imputed:
            counts[-1] += self.env_count
            sums[-1] += self.env_count * self.lowest_score
        return np.array(stops), counts, sums / counts, bool(is_imputed)

    def _find_boundaries(self, stalls: np.ndarray) -> list[int]:
        """Return the boundaries of the complete windows, starting with 0."""
        longest_span = max(self.backward_spans.max(), self.forward_spans.max())
        max_episodes = _MAX_EPISODES_PER_FAILURE * self.window_size
        boundary_count = len(self.times)
        next_stall = np.append(stalls, boundary_count)
        # A window ends with enough failures, enough episodes, enough steps, or before a stall.
        candidates = [
            np.searchsorted(self.failures, self.failures + self.window_size - _TOLERANCE),
            np.searchsorted(self.episodes, self.episodes + max_episodes),
            np.searchsorted(self.times, self.times + max(2 * longest_span, 1)),
            next_stall[np.searchsorted(stalls, np.arange(boundary_count), "right")],
        ]
        # The first window ends halfway through the first timeouts; see `_complete_first_window`.
        candidates[0][0] = np.searchsorted(
            self.failures, self.window_size - self.env_count // 2 - _TOLERANCE
        )
        window_ends = np.min(candidates, axis=0).tolist()
        boundaries = [0]
        while window_ends[boundaries[-1]] < boundary_count:
            boundaries.append(window_ends[boundaries[-1]])
        return boundaries

    def _complete_first_window(self, boundary: int) -> tuple[int, float]:
        """Return the number and score of the timeouts that the first window still lacks.

        Waiting for them would admit the successes that follow the first timeouts. Unlike later
        windows, the first inherits no episodes in progress that would offset those.
        """
        missing = round(self.window_size - self.failures[boundary])
        is_ended_by_failures = 0 < missing <= self.env_count // 2
        return missing if is_ended_by_failures else 0, self.bin_scores[:boundary].min()

    def _find_stalls(self) -> np.ndarray:
        """Return the boundaries after which episodes suddenly take far longer, as in a collapse."""
        stalls = []
        is_slower = self.forward_spans >= _STALL_RATIO * self.backward_spans
        # The preceding steps must have been fast for as long as the stall lasts. That excludes
        # the periodic wait for synchronised timeouts.
        lookback_starts = self.times - self.forward_spans
        is_candidate = is_slower & (lookback_starts > self.start) & (self.forward_spans > 0)
        for boundary in np.flatnonzero(is_candidate):
            first = np.searchsorted(self.times, lookback_starts[boundary])
            slowest = self.backward_spans[first : boundary + 1].max()
            if self.forward_spans[boundary] >= _STALL_RATIO * slowest:
                stalls.append(boundary)
        return np.setdiff1d(stalls, np.subtract(stalls, 1)).astype(int)  # the last of each series

    def _extend_last_window(self, boundaries: list[int]) -> int:
        """Return where the incomplete last window starts, to be as long as the one before it."""
        if len(boundaries) < 2:
            return 0
        duration = self.times[boundaries[-1]] - self.times[boundaries[-2]]
        if self.budget - self.times[boundaries[-1]] >= 2 * duration:
            return min(boundaries[-1], len(self.times) - 2)
        first = np.searchsorted(self.times, self.budget - duration, "right") - 1
        return int(min(first, boundaries[-1] - 1))

    def _ends_before_first_timeout(self) -> bool:
        """Whether few episodes failed, and the second half of the run ended few episodes."""
        midpoint = (self.start + self.budget) / 2
        late_episodes = self.episodes[-1] - self.episodes[self.times <= midpoint][-1]
        return bool(self.failures[-1] < self.env_count / 2 and late_episodes < self.env_count)

    def _long_episodes_score_higher(self) -> bool:
        """Whether this run suggests a survival task, where a long episode is no sign of failure."""
        episode_counts = self.episodes - self.episodes[self.previous]
        durations = self.backward_spans[1:] / episode_counts[1:]
        covariance = np.dot(durations - durations.mean(), self.bin_scores - self.bin_scores[0])
        return bool(covariance > 0)
