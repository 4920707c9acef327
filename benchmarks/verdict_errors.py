"""Measure the error rates of AUC verdicts: python benchmarks/verdict_errors.py [--trials N]

A trial draws the seeds of two methods from populations of runs. Either both populations are the
same, so that any verdict is false, or one learns twice as fast. The populations are simulated
runs, and the stored runs of some baselines.
"""

import argparse
from collections.abc import Sequence

import numpy as np

from curiobench.analysis.intervals import Samples
from curiobench.analysis.learning_curve import LearningCurve, estimate_learning_curve
from curiobench.analysis.selection import make_experiment_grids
from curiobench.analysis.verdicts import BETTER, WORSE, compute_verdicts
from curiobench.formatting import format_table
from curiobench.registry.tasks import KEYCORRIDOR
from curiobench.store.read import read

BUDGET = 301_056
BIN_STEPS = 2048
MEDIAN_RISE_STEPS = (50_000, 150_000, 250_000)  # of the simulated tasks
RISE_SPREAD = 0.4  # the standard deviation over seeds of the step's logarithm
STORED_METHODS = ("ppo+re3", "ppo+e3b", "ppo+noveld", "ppo+rnd")

SamplesBySpeed = dict[int, Samples]  # the AUC of each run on each task, at speeds 1 and 2


def simulate_auc_samples(
    run_count: int, failure_rates: Sequence[float] = (0, 0, 0)
) -> SamplesBySpeed:
    """Simulate success rates that rise at a random step, or with `failure_rates` never."""
    rng = np.random.default_rng(0)
    steps = np.arange(BIN_STEPS, BUDGET + 1, BIN_STEPS)

    def simulate_auc(median_step: float, failure_rate: float) -> float:
        rise_step = median_step * rng.lognormal(0, RISE_SPREAD)
        plateau = 0.0 if rng.random() < failure_rate else 0.95
        rates = plateau / (1 + np.exp(12 * (1 - steps / rise_step)))
        # 16 environments; a failure takes 270 steps and a success 20.
        counts = 1 + rng.poisson(BIN_STEPS / (270 - 250 * rates))
        sums = rng.binomial(counts, rates)
        curve = estimate_learning_curve(steps, counts, sums, budget=BUDGET, env_count=16)
        return float(curve.compute_mean(0, BUDGET))

    return {
        speed: [
            np.array([simulate_auc(step / speed, rate) for _ in range(run_count)])
            for step, rate in zip(MEDIAN_RISE_STEPS, failure_rates, strict=True)
        ]
        for speed in (1, 2)
    }


def load_stored_auc_samples(methods: Sequence[str]) -> dict[str, SamplesBySpeed]:
    """Return the AUC of each stored KeyCorridor run, as it is and with its steps halved."""
    grid = next(grid for grid in make_experiment_grids(read()) if grid.id == "minigrid-density")

    def compute_auc(curve: LearningCurve, speed: int) -> float:
        # A faster run keeps its final score for the rest of the budget.
        auc = float(curve.compute_mean(0, curve.edges[-1]))
        return (auc + (speed - 1) * curve.compute_final_score()) / speed

    def compute_cell(task: str, method: str, speed: int) -> np.ndarray:
        rows = grid.cells[task, method]
        return np.array([compute_auc(grid.learning_curves[row], speed) for row in rows])

    return {
        method: {s: [compute_cell(task.id, method, s) for task in KEYCORRIDOR] for s in (1, 2)}
        for method in methods
    }


def measure_verdict_rate(
    method_samples: Samples,
    baseline_samples: Samples,
    trial_count: int,
    *,
    baseline_seeds: int = 5,
    baseline_count: int = 1,
) -> float:
    """Return the fraction of trials with a false verdict or, if the samples differ, a true one.

    The method has 5 seeds. Each of the `baseline_count` baselines in Holm's family is a new draw.
    If the samples differ, only the first baseline's verdict counts, and it must be "better".
    """
    rng = np.random.default_rng(0)
    hit_count = 0
    for _ in range(trial_count):
        method = [rng.choice(sample, 5) for sample in method_samples]
        baselines = [[rng.choice(sample, baseline_seeds) for sample in baseline_samples]]
        # The other baselines equal the method, which is the worst case for Holm's correction.
        for _ in range(baseline_count - 1):
            baselines.append([rng.choice(sample, baseline_seeds) for sample in method_samples])
        verdicts = compute_verdicts([(method, baseline) for baseline in baselines])["verdict"]
        if method_samples is baseline_samples:
            hit_count += verdicts.isin([BETTER, WORSE]).any()
        else:
            hit_count += verdicts[0] == BETTER
    return hit_count / trial_count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    trial_count = parser.parse_args().trials
    populations = {
        "simulated": simulate_auc_samples(300),
        "simulated, some never learn": simulate_auc_samples(300, (0, 0.1, 0.2)),
    }
    populations |= load_stored_auc_samples(STORED_METHODS)
    designs = [(5, 1, trial_count), (10, 1, trial_count), (10, 16, trial_count // 4)]
    rows = [["Runs", *(f"5 v {seeds} seeds x {count}" for seeds, count, _ in designs)]]
    for name, samples in populations.items():
        rows.append([name])
        for seeds, count, trials in designs:
            false_rate, power = (
                measure_verdict_rate(
                    samples[speed], samples[1], trials, baseline_seeds=seeds, baseline_count=count
                )
                for speed in (1, 2)
            )
            rows[-1].append(f"{false_rate:.1%} / {power:.1%}")
    print("False verdicts / a 2x speed-up found, by seed counts and number of baselines")
    print(format_table(rows))


if __name__ == "__main__":
    main()
