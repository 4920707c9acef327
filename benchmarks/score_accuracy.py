"""Measure the score estimator on simulated runs: python benchmarks/score_accuracy.py [--runs N]

Each case has a known success rate. A failure lasts until the episode limit.
"""

import argparse
import heapq
from collections.abc import Callable
from itertools import product

import numpy as np

from curiobench.analysis.learning_curve import estimate_learning_curve
from curiobench.arithmetic import round_up
from curiobench.formatting import format_table

BIN_STEPS = 2048


def simulate_bins(
    success_rate: Callable[[int], float],
    budget: int,
    rng: np.random.Generator,
    *,
    episode_limit: int = 2560,
    max_success_length: int = 100,
    env_count: int = 16,
    bin_steps: int = BIN_STEPS,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the `step`, `episodes` and `score_sum` columns of one run.

    An episode that starts at step t scores 1 with probability `success_rate(t)`, and else 0.
    """

    def start_episode(step: int) -> tuple[int, float]:
        if rng.random() < success_rate(step):
            return step + env_count * int(rng.integers(10, max_success_length + 1)), 1.0
        return step + env_count * episode_limit, 0.0

    in_progress = sorted(start_episode(0) for _ in range(env_count))
    finished = []
    while in_progress[0][0] <= budget:
        finished.append(heapq.heapreplace(in_progress, start_episode(in_progress[0][0])))
    end_steps, scores = np.reshape(finished, (-1, 2)).T
    bin_ends = np.minimum(round_up(end_steps.astype(int), bin_steps), budget)
    steps, bins = np.unique(bin_ends, return_inverse=True)
    return steps, np.bincount(bins), np.bincount(bins, scores)


def measure_scores(
    success_rate: Callable[[int], float],
    budget: int,
    run_count: int,
    *,
    is_imported: bool = False,
    env_count: int = 16,
    **options: int,
) -> np.ndarray:
    """Return the AUC, the final score and the highest point of each run, shape (3, runs)."""
    rng = np.random.default_rng(0)
    rows = []
    for _ in range(run_count):
        bins = simulate_bins(success_rate, budget, rng, env_count=env_count, **options)
        if not len(bins[0]):
            rows.append((0.0, 0.0, 0.0))
            continue
        known_env_count = None if is_imported else env_count
        curve = estimate_learning_curve(*bins, budget=budget, env_count=known_env_count)
        auc = float(curve.compute_mean(0, budget))
        rows.append((auc, curve.compute_final_score(), curve.scores.max()))
    return np.transpose(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    run_count = parser.parse_args().runs
    rates = (0.03, 0.3, 0.6, 0.9)
    sources = {
        "stored": {},
        "imported": {"is_imported": True, "bin_steps": 1},
        "1 env": {"is_imported": True, "bin_steps": 1, "env_count": 1},
    }
    rows = [["Source", "Budget", "Limit", "Success", *(f"p = {rate}" for rate in rates)]]
    for source, budget, limit in product(sources, (30_720, 61_440, 301_056), (270, 2560)):
        for length in (100, limit):
            options = sources[source] | {"episode_limit": limit, "max_success_length": length}
            means = [
                measure_scores(lambda _, p=rate: p, budget, run_count, **options).mean(axis=1)
                for rate in rates
            ]
            texts = [f"{auc:.3f} / {final:.3f}" for auc, final, _ in means]
            rows.append([source, budget, limit, f"10-{length}", *texts])
    print("Mean AUC / final score at a constant success rate p")
    print(format_table(rows))

    budget = 501_760
    rows = [["Limit", "Collapse at", "True AUC", "AUC", "Final score"]]
    for limit, fraction in product((270, 640, 2560), (0.5, 0.9, 0.95, 0.98)):
        auc, final, _ = measure_scores(
            lambda step, collapse=fraction * budget: float(step < collapse),
            budget,
            max(1, run_count // 10),
            episode_limit=limit,
            max_success_length=30,
        ).mean(axis=1)
        rows.append([limit, f"{fraction:.0%}", f"{fraction:.3f}", f"{auc:.3f}", f"{final:.3f}"])
    print(f"\nA success rate that falls from 1 to 0, in {budget:,} steps")
    print(format_table(rows))


if __name__ == "__main__":
    main()
