"""Large inputs for commands.py, generated without training."""

import os
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.csv

from curiobench.runner.plan import make_plan
from curiobench.store.schema import RUN_TABLES
from curiobench.store.write import RunRecord, write_run

TASK_COUNT = 50
METHOD_COUNT = 10
SEED_COUNT = 10


def write_finished_runs(directory, **plan_options):
    """Planning reads only file names and footers, so hard links substitute for finished runs."""
    first = None
    for cell, method, seed, steps in make_plan(out=directory, **plan_options).runs:
        run = RunRecord(task=cell.task.id, method=method, seed=seed, steps=steps)
        run = replace(run, protocol=cell.protocol)
        if first is None:
            write_run(directory, first := run, {})
            continue
        for table in ("runs", *RUN_TABLES):
            os.link(*(directory / table / f"{each.id}.parquet" for each in (first, run)))


def write_curve_table(path, row_count):
    """Write a CSV file of random learning curves, for 5,000 runs."""
    rng = np.random.default_rng(0)
    shape = (TASK_COUNT, METHOD_COUNT, SEED_COUNT)
    task, method, seed, index = np.indices((*shape, row_count // np.prod(shape))).reshape(4, -1)
    columns = {
        "task": pa.array([f"task-{i}" for i in range(TASK_COUNT)]).take(task),
        "method": pa.array([f"method-{i}" for i in range(METHOD_COUNT)]).take(method),
        "seed": seed,
        "step": (index + 1) * 1000 + rng.integers(1000, size=len(index)),
        "score": rng.random(len(index)),
    }
    pyarrow.csv.write_csv(pa.table(columns), path)
