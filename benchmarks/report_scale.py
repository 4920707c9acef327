"""Time `report` on synthetic runs: python benchmarks/report_scale.py [--keep DIR] [CASE]...

A case is a number of runs, or "registry" for the deep agents' experiments at default budgets.
"""

import argparse
import os
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from curiobench.places import encode_position
from curiobench.registry import EXPERIMENTS, TASKS, classics
from curiobench.store.write import RunRecord, write_plan, write_run

PlannedRun = tuple[str, str, int, int]  # task, method, seed and steps
CLASSIC_IDS = {experiment.id for experiment in classics.EXPERIMENTS}


def write_synthetic_run(directory: Path, planned: PlannedRun, rng: np.random.Generator) -> None:
    """Write a curve that rises at a random step, with as many metric rows as a real run has."""
    name, method, seed, steps = planned
    task = TASKS[name]
    step = np.arange(1, -(-steps // task.bin_steps) + 1) * task.bin_steps
    rise_fraction = rng.uniform(0.1, 0.4) * (1 + sum(method.encode()) % 5)
    low, high = task.bounds or (0, 1)
    success = rng.binomial(8, 1 / (1 + np.exp(20 * (rise_fraction - step / steps)))) / 8
    score = low + (high - low) * success
    curves = {"step": step, "episodes": np.full(len(step), 8), "score_sum": 8 * score}
    rows = [
        (metric, x, task.unit, "", rng.random())
        for metric in ("entropy", "bonus_return", "places", "pair_accuracy")
        for x in step[:: max(1, len(step) // 25)]
    ]
    position_ids = range(rng.integers(1, 7))
    if task.family != "atari":
        side = 15 if task.family == "vizdoom" else 5
        position_ids = np.unique(encode_position(*rng.integers(0, side, (2, side**2)))).tolist()
    for position_id in position_ids:
        first = int(rng.integers(steps))
        rows.append(("first_visit", first, task.unit, str(position_id), first))
        rows.append(("visits", steps, task.unit, str(position_id), rng.exponential(100)))
    metrics = dict(
        zip(("name", "x", "x_unit", "key", "value"), zip(*rows, strict=True), strict=True)
    )
    run = RunRecord(
        task=name,
        method=method,
        seed=seed,
        steps=int(step[-1]),
        unit=task.unit,
        hardware="synthetic",
        wall_seconds=rng.uniform(20, 30),
    )
    write_run(directory, run, {"curves": curves, "metrics": metrics})


def make_plans(case: str) -> dict[str, list[PlannedRun]]:
    if case == "registry":
        return {
            record.id: [
                (task, method, seed, record.steps or TASKS[task].steps)
                for task in record.tasks
                for method in record.methods
                for seed in range(record.seeds)
            ]
            for record in EXPERIMENTS.values()
            if not record.id.endswith("-paper") and record.id not in CLASSIC_IDS
        }
    tasks = EXPERIMENTS["minigrid-density"].tasks[:5]
    cells = [(task, f"method-{number}") for task in tasks for number in range(20)]
    seeds = range(int(case) // len(cells))
    return {"custom": [(*cell, seed, 500_000) for cell in cells for seed in seeds]}


def write_case(directory: Path, case: str) -> tuple[int, int]:
    """Write the case's runs unless they exist. Return the experiment count and the run count."""
    experiments = make_plans(case)
    longest = {run[:3]: run for run in sorted(run for plan in experiments.values() for run in plan)}
    if not (directory / "plans").exists():
        rng = np.random.default_rng(0)
        for run in longest.values():
            write_synthetic_run(directory, run, rng)
        for name, plan in experiments.items():
            write_plan(directory, name, plan)
    return len(experiments), len(longest)


def measure_report(directory: Path) -> tuple[float, float, float]:
    """Return this process's wall seconds, CPU seconds with its workers', and peak gigabytes."""
    start = time.perf_counter()
    from curiobench.commands.report import report

    report([directory], directory / "report")
    usage = resource.getrusage(resource.RUSAGE_SELF)
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    return time.perf_counter() - start, sum(os.times()[:4]), peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=["registry", "1000", "10000"])
    parser.add_argument("--keep", type=Path, help="keep the runs and reports in this directory")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for case in arguments.cases:
            directory = (arguments.keep or Path(scratch)) / case
            experiments, runs = write_case(directory, case)
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                wall, cpu, peak = pool.submit(measure_report, directory).result()
            print(
                f"{experiments} experiments, {runs:,} runs: "
                f"{wall:.1f} s, {cpu:.1f} CPU s, {peak:.2f} GB"
            )


if __name__ == "__main__":
    main()
