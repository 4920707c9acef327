"""Time the intervals against rliable's: python benchmarks/statistics_speed.py [--peer PYTHON]

rliable's intervals do not import under pandas 3. Give --peer the interpreter of an environment
made with: pip install rliable "pandas<3"
"""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Callable

import numpy as np
from markdown_tables import format_number, print_header, print_row

# Tasks, seeds, and resamples for the aggregates and for the probability of improvement.
SIZES = ((3, 5, 10_000, 2_000), (6, 10, 10_000, 2_000), (26, 100, 10_000, 200))

Estimator = Callable[[np.ndarray, np.ndarray, int], object]


def load_estimators() -> dict[str, Estimator]:
    from curiobench.analysis import intervals

    return {
        "Four aggregates": lambda x, y, count: intervals.estimate_aggregates(list(x.T), count),
        "Probability of improvement": lambda x, y, count: (
            intervals.compute_probability_of_improvement(list(x.T), list(y.T), count)
        ),
    }


def load_rliable_estimators() -> dict[str, Estimator]:
    from rliable import library, metrics

    names = ("iqm", "median", "mean", "optimality_gap")
    functions = [getattr(metrics, f"aggregate_{name}") for name in names]
    return {
        "Four aggregates": lambda x, y, count: library.get_interval_estimates(
            {"x": x}, lambda scores: np.array([f(scores) for f in functions]), reps=count
        ),
        "Probability of improvement": lambda x, y, count: library.get_interval_estimates(
            {"x,y": (x, y)}, metrics.probability_of_improvement, reps=count
        ),
    }


def measure_cpu_seconds(estimators: dict[str, Estimator], size_count: int) -> dict[str, float]:
    times = {}
    for tasks, seeds, *counts in SIZES[:size_count]:
        x, y = np.random.default_rng(0).random((2, seeds, tasks))
        for (name, estimate), count in zip(estimators.items(), counts, strict=True):
            estimate(x, y, 10)  # warm up
            start = time.process_time()
            estimate(x, y, count)
            case = f"{name}|{tasks}|{seeds}|{count:,}"
            times[case] = time.process_time() - start
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", help="a Python in which rliable.library imports")
    parser.add_argument("--smoke", action="store_true", help="time only the smallest input")
    parser.add_argument("--as-peer", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    size_count = 1 if arguments.smoke else len(SIZES)
    if arguments.as_peer:
        json.dump(measure_cpu_seconds(load_rliable_estimators(), size_count), sys.stdout)
        return
    peer = {}
    if arguments.peer:
        command = [arguments.peer, *sys.argv, "--as-peer"]
        peer = json.loads(subprocess.check_output(command))
    names = ["Statistic", "Tasks", "Seeds", "Resamples", "CPU seconds"]
    print_header(*names, *(["rliable's", "Ratio"] if peer else []))
    for case, seconds in measure_cpu_seconds(load_estimators(), size_count).items():
        cells = [*case.split("|"), format_number(seconds)]
        if peer:
            cells += [format_number(peer[case]), f"{format_number(peer[case] / seconds)}x"]
        print_row(*cells)


if __name__ == "__main__":
    main()
