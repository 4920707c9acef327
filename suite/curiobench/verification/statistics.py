"""The two checks of `verify`: an exact comparison, and a test of equal distributions."""

from math import comb

import numpy as np
import pandas as pd
from scipy import stats

from curiobench.store.read import Results

SIGNIFICANCE_LEVEL = 0.01  # bounds the probability that correct code fails a verification
FIRST_SEED_COUNT = 3
MAX_SEED_COUNT = 30
# Early scores on a sparse task are all zero, whereas these two show the policy and the bonus.
MEASURES = ("score", "entropy", "bonus_mean")
# A lower p-value from the first seeds requires more seeds. Passing early adds no false positive.
SCREENING_LEVEL = 0.11


def select_prefix_rows(
    results: Results, steps: int, bin_steps: int, has_same_length: bool
) -> pd.DataFrame:
    """Return the curve and metric values that all runs of `steps` or more have in common.

    A run's end cuts its last bin and window, so those count only if every run `has_same_length`.
    """
    curves, metrics = results.curves, results.metrics
    curves = curves[curves["step"] <= (steps if has_same_length else steps - steps % bin_steps)]
    metrics = metrics[metrics["x_unit"] == results.runs["unit"].iloc[0]]
    metrics = metrics[metrics["x"] <= (steps if has_same_length else steps - 1)]
    bins = curves.rename(columns={"step": "x"}).melt(
        ["seed", "x"], ["episodes", "score_sum"], var_name="name"
    )
    return pd.concat([bins.assign(key=""), metrics[["seed", "x", "name", "key", "value"]]])


def describe_first_difference(stored: pd.DataFrame, rerun: pd.DataFrame) -> str | None:
    """Compare two runs' prefix rows, ignoring any newer metric that the stored run lacks."""
    rerun = rerun[rerun["name"].isin({"episodes", "score_sum", *stored["name"]})]
    both = stored.merge(rerun, "outer", ["x", "name", "key"], sort=True, indicator="side")
    old, new = both["value_x"], both["value_y"]
    differing = both[(both["side"] != "both") | ((old != new) & (old.notna() | new.notna()))]
    if differing.empty:
        return None
    row = differing.iloc[0]
    was = "absent" if row["side"] == "right_only" else repr(float(row["value_x"]))
    now = "absent" if row["side"] == "left_only" else repr(float(row["value_y"]))
    return f"{row['name']} {row['key']}".strip() + f" at {row['x']:,} was {was} and is {now}"


def compute_measures(rows: pd.DataFrame, seeds: list[int]) -> pd.DataFrame:
    """Return each seed's mean of each of `MEASURES` over its prefix rows, or NaN if it has none."""
    means = rows.groupby(["seed", "name"])["value"].mean().unstack()
    means = means.reindex(index=seeds, columns=["episodes", "score_sum", *MEASURES])
    means["score"] = means["score_sum"] / means["episodes"]
    # Rounded, so that a difference in the last digits does not order two runs.
    return means[list(MEASURES)].map(lambda value: float(f"{value:.5g}"))


def compute_corrected_level(cell_count: int) -> float:
    """Return the Bonferroni-corrected level for each measure of each of `cell_count` cells."""
    return SIGNIFICANCE_LEVEL / len(MEASURES) / max(1, cell_count)


def count_required_seeds(stored_count: int, level: float) -> int | None:
    """Return the minimum number of fresh seeds with which the test can reach `level`, if any."""
    counts = range(FIRST_SEED_COUNT, MAX_SEED_COUNT + 1)
    return next((n for n in counts if 2 / comb(stored_count + n, n) <= level), None)


def compute_p_values(stored: pd.DataFrame, fresh: pd.DataFrame, level: float) -> dict[str, float]:
    """Run a two-sided permutation test on ranks for each measure that varies.

    It assumes only that runs are exchangeable, which also holds with ties and bimodal scores.
    """
    p_values = {}
    for name in MEASURES:
        ranks = stats.rankdata(np.nan_to_num([*stored[name], *fresh[name]], nan=-np.inf))
        if stored[name].notna().any() and np.ptp(ranks):
            p_values[name] = float(
                stats.permutation_test(
                    (ranks[: len(stored)], ranks[len(stored) :]),
                    lambda _, new, axis: new.sum(axis),
                    n_resamples=int(50 / level),
                    batch=10_000,
                    rng=0,
                ).pvalue
            )
    return p_values
