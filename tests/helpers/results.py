"""Results directories with scores chosen by the test."""

import numpy as np

from curiobench.analysis.selection import make_experiment_grids
from curiobench.store.read import read
from curiobench.store.write import RunRecord, write_plan, write_run

BIN = 2048
BUDGET = 20 * BIN
TASK = "keycorridor-sparse"


def add_run(
    directory, task=TASK, method="ppo", seed=0, scores=0.0, steps=BUDGET, metrics=(), **fields
):
    """`scores` is one score for every bin, or {step: score}, or {step: (episodes, their sum)}."""
    if not isinstance(scores, dict):
        scores = dict.fromkeys(range(BIN, steps + 1, BIN) if steps else [0], scores)
    bins = [score if isinstance(score, tuple) else (1, score) for score in scores.values()]
    episodes, sums = np.reshape(bins, (-1, 2)).T
    columns = zip(("name", "x", "x_unit", "key", "value"), zip(*metrics, strict=True), strict=False)
    tables = {
        "curves": {"step": list(scores), "episodes": episodes.astype(int), "score_sum": sums * 1.0},
        "metrics": {name: list(column) for name, column in columns},
    }
    write_run(
        directory, RunRecord(task=task, method=method, seed=seed, steps=steps, **fields), tables
    )


def add_sweep(directory, experiment, tasks, scores, steps=BUDGET, **fields):
    """`scores` holds each method's list of seeds' scores, which repeats on every task."""
    runs = [(t, m, seed, steps) for t in tasks for m in scores for seed in range(len(scores[m]))]
    for task, method, seed, _ in runs:
        add_run(directory, task, method, seed, scores[method][seed], steps, **fields)
    write_plan(directory, experiment, runs)


def read_single_grid(directory, **options):
    (grid,) = make_experiment_grids(read([directory]), **options)
    return grid
