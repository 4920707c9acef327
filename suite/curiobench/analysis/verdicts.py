"""A permutation test stratified by task, Holm's correction, and the resulting verdicts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from itertools import combinations, product
from math import comb, prod

import numpy as np
import pandas as pd

from curiobench.analysis.intervals import Samples, compute_mean

ALPHA = 0.05
BETTER = "better"
WORSE = "worse"
UNDECIDED = "not distinguishable"
TOO_FEW = "too few seeds"

_PERMUTATIONS = 10_000
_BATCH_VALUES = 2_000_000
_COLUMNS = ["difference", "difference_low", "difference_high", "p", "verdict", "smallest_effect"]


@dataclass(frozen=True)
class PermutationTest:
    """A difference of means, and its permutation distribution under any shift of the method.

    Attributes:
        difference: The method's mean minus the baseline's.
        crossings: For each permutation but the identity, the difference at which the observed
            statistic equals that permutation's, when a constant is added to the method's scores.
            This one array gives p-values, intervals and the smallest significant difference.
        permutation_count: The number of permutations, the identity included.
        tolerance: Differences up to this size count as ties, to absorb rounding errors.
    """

    difference: float
    crossings: np.ndarray
    permutation_count: int
    tolerance: float

    def compute_p_value(self, side: int) -> float:
        """Return the one-sided p that the method is higher (`side` 1) or lower (`side` -1)."""
        is_exceeded = side * (self.difference - self.crossings) > self.tolerance
        return 1 - int(is_exceeded.sum()) / self.permutation_count

    def compute_smallest_effect(self, side: int, level: float) -> float:
        """Return the difference to exceed for a one-sided p of `level`; inf if none suffices."""
        return max(0.0, self._compute_critical_value(side, level))

    def compute_interval(self, level: float) -> tuple[float, float]:
        """Return the range of true differences that a two-sided test at `level` does not reject."""
        return (
            self.difference - self._compute_critical_value(1, level / 2),
            self.difference + self._compute_critical_value(-1, level / 2),
        )

    def _compute_critical_value(self, side: int, level: float) -> float:
        identity_count = self.permutation_count - len(self.crossings)
        allowed_count = int(level * self.permutation_count + 1e-9) - identity_count
        return np.sort(side * self.crossings)[-1 - allowed_count] if allowed_count >= 0 else np.inf


def run_permutation_test(
    method_samples: Samples, baseline_samples: Samples | None, max_permutations: int = _PERMUTATIONS
) -> PermutationTest:
    """Permute the method labels within each task, exhaustively or as a seeded random sample.

    Without `baseline_samples`, `method_samples` is tested against 0 by flipping signs.
    """
    baseline_mean = compute_mean(baseline_samples) if baseline_samples else 0
    difference = float(compute_mean(method_samples) - baseline_mean)
    baseline_samples = baseline_samples or [np.empty(0)] * len(method_samples)
    sizes = tuple((len(x), len(y)) for x, y in zip(method_samples, baseline_samples, strict=True))
    is_exact, label_batches = _make_labels(sizes, max_permutations)
    strata = []
    for x, y, batches in zip(method_samples, baseline_samples, label_batches, strict=True):
        n, m = len(x), len(y)
        residuals_and_labels = np.c_[np.r_[x - difference, y], np.arange(n + m) < n]
        contrasts = (np.where(labels, 1 / n, -1 / (m or n)) for labels in batches)
        strata.append(np.concatenate([rows @ residuals_and_labels for rows in contrasts]))
    combine = (lambda a, b: (a[:, None] + b).reshape(-1, 2)) if is_exact else np.add
    # A permutation's statistic is residual + overlap * difference.
    residuals, overlaps = reduce(combine, strata).T / len(method_samples)
    is_permuted = overlaps < 1 - 1e-9
    scale = max(np.abs(sample).max(initial=0) for sample in (*method_samples, *baseline_samples))
    return PermutationTest(
        difference=difference,
        crossings=residuals[is_permuted] / (1 - overlaps[is_permuted]),
        permutation_count=len(overlaps) if is_exact else len(overlaps) + 1,
        tolerance=1e-9 * scale,
    )


def apply_holm_correction(p_values: Sequence[float]) -> tuple[np.ndarray, np.ndarray]:
    """Return the adjusted p-values, and the significance level that applied to each raw one."""
    p = np.asarray(p_values, float)
    order = np.argsort(p, kind="stable")
    remaining_counts = np.arange(len(p), 0, -1)
    adjusted = np.minimum(np.maximum.accumulate(p[order] * remaining_counts), 1).round(12)
    # The procedure stops at its first non-rejection, so later tests never get a higher level.
    levels = ALPHA / np.maximum(remaining_counts, (adjusted > ALPHA).sum())
    inverse_order = np.argsort(order)
    return adjusted[inverse_order], levels[inverse_order]


def compute_verdicts(pairs: Sequence[tuple[Samples, Samples]]) -> pd.DataFrame:
    """Test one family of (method samples, baseline samples), two-sided, with Holm's correction.

    Returns:
        A row for each pair. `difference_low` and `difference_high` invert the test at its
        corrected level, so they exclude 0 exactly when `verdict` is significant. They are NaN if
        there are too few seeds.
    """
    # A large family needs p-values fine enough to pass its strictest level.
    max_permutations = max(_PERMUTATIONS, int(8 * len(pairs) / ALPHA))
    tests = [run_permutation_test(*pair, max_permutations) for pair in pairs]
    sides = [1 if test.difference >= 0 else -1 for test in tests]
    adjusted, levels = apply_holm_correction(
        [2 * test.compute_p_value(side) for test, side in zip(tests, sides, strict=True)]
    )
    rows = []
    for test, side, p, level in zip(tests, sides, adjusted, levels, strict=True):
        smallest_effect = test.compute_smallest_effect(side, level / 2)
        if p <= ALPHA:
            verdict = BETTER if side > 0 else WORSE
        else:
            verdict = UNDECIDED if np.isfinite(smallest_effect) else TOO_FEW
        interval = (np.nan, np.nan) if verdict == TOO_FEW else test.compute_interval(level)
        rows.append((test.difference, *interval, p, verdict, smallest_effect))
    return pd.DataFrame(rows, columns=_COLUMNS)


@lru_cache(maxsize=1)  # the tests of one family usually have equal seed counts
def _make_labels(
    sizes: tuple[tuple[int, int], ...], max_permutations: int
) -> tuple[bool, list[list[np.ndarray]]]:
    """Return whether the permutations are exhaustive, and each task's batches of label masks."""
    if prod(comb(n + m, n) if m else 2**n for n, m in sizes) <= max_permutations:
        return True, [[_enumerate_labels(n, m)] for n, m in sizes]
    rng = np.random.default_rng(0)
    return False, [list(_sample_labels(n, m, max_permutations - 1, rng)) for n, m in sizes]


def _enumerate_labels(n: int, m: int) -> np.ndarray:
    """Return every mask with `n` of `n + m` entries true or, if `m` is 0, every mask."""
    if not m:
        return np.array(list(product((True, False), repeat=n)))
    indices = np.array(list(combinations(range(n + m), n)))
    labels = np.zeros((len(indices), n + m), bool)
    np.put_along_axis(labels, indices, True, axis=1)
    return labels


def _sample_labels(n: int, m: int, count: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Yield `count` random rows of `_enumerate_labels(n, m)`, in batches."""
    batch_size = max(1, _BATCH_VALUES // (n + m))
    for start in range(0, count, batch_size):
        draws = rng.random((min(batch_size, count - start), n + m))
        yield draws <= (np.sort(draws)[:, n - 1, None] if m else 0.5)
