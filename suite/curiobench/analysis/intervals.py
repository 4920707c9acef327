"""rliable's estimators on whole batches of resamples, with 95% stratified-bootstrap intervals.

A method's samples are one array per task, with seeds on the last axis. Tasks may differ in their
number of seeds, and always have equal weight.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

Samples = Sequence[np.ndarray]

AGGREGATE_NAMES = ("iqm", "median", "mean", "optimality_gap")
RESAMPLES = 10_000
TABLE_RESAMPLES = 2_000  # for pairs of methods and table entries, of which a report has many
BAND_RESAMPLES = 1_000
_BATCH_VALUES = 2_000_000


class Estimate(NamedTuple):
    """A statistic and its interval. `low` and `high` are NaN if a task has only one seed."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray


def bootstrap(
    statistic: Callable[[Samples], np.ndarray], samples: Samples, resamples: int
) -> Estimate:
    """Return `statistic` with a percentile interval, resampling each task's seeds reproducibly."""
    value = statistic(samples)
    if min(sample.shape[-1] for sample in samples) < 2 or np.isnan(value).all():
        return Estimate(value, value * np.nan, value * np.nan)
    # scipy.stats.bootstrap gives the same interval, but its checks cost as much as a small call.
    rng = np.random.default_rng(0)
    batch_size = max(1, _BATCH_VALUES // sum(sample.size for sample in samples))
    batches = []
    for start in range(0, resamples, batch_size):
        count = min(batch_size, resamples - start)
        indices = (rng.integers(s.shape[-1], size=(count, s.shape[-1])) for s in samples)
        batches.append(statistic([s[..., i] for s, i in zip(samples, indices, strict=True)]))
    low, high = np.quantile(np.concatenate(batches, axis=-1), [0.025, 0.975], axis=-1)
    return Estimate(value, np.asarray(low), np.asarray(high))


def compute_mean(samples: Samples) -> np.ndarray:
    """Return the mean over tasks of each task's mean over seeds."""
    return _compute_task_means(samples).mean(axis=0)


def compute_iqm(samples: Samples) -> np.ndarray:
    """Return the interquartile mean: the mean of the middle half of all runs."""
    runs = np.concatenate(samples, axis=-1)
    run_count = runs.shape[-1]
    trimmed = run_count // 4
    sizes = np.array([sample.shape[-1] for sample in samples])
    if (sizes == sizes[0]).all():
        middle = np.sort(runs)[..., trimmed : run_count - trimmed].mean(axis=-1)
        return np.where(np.isnan(runs).any(axis=-1), np.nan, middle)
    weights = np.repeat(sizes.mean() / sizes, sizes)[np.argsort(runs)]
    cumulative_weights = np.clip(weights.cumsum(axis=-1), trimmed, run_count - trimmed)
    middle_weights = np.diff(cumulative_weights, prepend=trimmed)
    return (np.sort(runs) * middle_weights).sum(axis=-1) / (run_count - 2 * trimmed)


def estimate_aggregates(samples: Samples, resamples: int = RESAMPLES) -> Estimate:
    """Return the aggregates of `AGGREGATE_NAMES`, in that order."""

    def compute_aggregates(resampled: Samples) -> np.ndarray:
        means = _compute_task_means(resampled)
        gap = 1 - compute_mean([np.minimum(sample, 1) for sample in resampled])
        return np.stack([compute_iqm(resampled), np.median(means, axis=0), means.mean(axis=0), gap])

    return bootstrap(compute_aggregates, samples, resamples)


def estimate_profile(samples: Samples, thresholds: np.ndarray) -> Estimate:
    """Return the fraction of runs that score above each threshold."""
    is_above = [sample > thresholds[:, None] for sample in samples]
    return bootstrap(compute_mean, is_above, BAND_RESAMPLES)


def compute_probability_of_improvement(
    method_samples: Samples, baseline_samples: Samples, resamples: int = TABLE_RESAMPLES
) -> Estimate:
    """Return the probability that a method's run exceeds a baseline's; a tie counts half."""
    task_count = len(method_samples)

    def compute_probability(resampled: Samples) -> np.ndarray:
        pairs = zip(resampled[:task_count], resampled[task_count:], strict=True)
        return np.mean([_compute_win_rate(x, y) for x, y in pairs], axis=0)

    # Only the order matters, and dense ranks let a resample be counted instead of sorted.
    ranks = [
        np.split(np.unique(np.r_[x, y], return_inverse=True)[1], [len(x)])
        for x, y in zip(method_samples, baseline_samples, strict=True)
    ]
    ranks_by_side = [pair[side] for side in (0, 1) for pair in ranks]
    return bootstrap(compute_probability, ranks_by_side, resamples)


def _compute_win_rate(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return Mann-Whitney U over the number of pairs, from dense ranks `x` and `y`."""
    n, m = x.shape[-1], y.shape[-1]
    offsets = np.arange(x.size // n).reshape(*x.shape[:-1], 1) * (n + m)
    tie_counts = np.bincount((y + offsets).ravel(), minlength=offsets.size * (n + m))
    win_counts = tie_counts.reshape(-1, n + m).cumsum(axis=-1).ravel() - tie_counts / 2
    return win_counts[x + offsets].mean(axis=-1) / m


def _compute_task_means(samples: Samples) -> np.ndarray:
    return np.stack([sample.mean(axis=-1) for sample in samples])
