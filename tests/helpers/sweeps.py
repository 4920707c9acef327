"""Tiny sweeps, and functions that monitor and compare them."""

import shutil
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pandas as pd
import psutil

from curiobench.config.method import resolve_method
from curiobench.runner.job import Job
from curiobench.store.files import format_cell_name, read_table, write_table
from curiobench.store.read import read

ROOT = Path(__file__).parents[2]
SCRIPTED = f"ppo+{Path(__file__).with_name('scripted.py')}:Scripted"
TINY = ["num_envs=2", "rollout_steps=16", "agent.epochs=1", "agent.minibatches=1"]
ROLLOUT = 32
# Takes a second, or minutes in the scripted bonus's slow mode.
DEFAULT_SWEEP = {
    "tasks": ["gym:CartPole-v1"],  # loads sooner than any simulator
    "methods": [SCRIPTED],
    "settings": TINY,
    "seeds": "0-1",
    "steps": 120 * ROLLOUT,
    "workers": 1,
    "device": "cpu",
}
_FLAGS = {"tasks": "task", "methods": "method", "settings": "set", "slurm_time": "time"}


def make_command(**options):
    """Return the command line that equals `curiobench.run(**options)`."""
    arguments = [sys.executable, "-m", "curiobench", "run"]
    for name, values in options.items():
        for value in values if isinstance(values, list) else [values]:
            arguments += [f"--{_FLAGS.get(name, name).replace('_', '-')}", str(value)]
    return arguments


@contextmanager
def start_sweep(**options):
    """Start a sweep in a process group of its own, as a shell would."""
    with subprocess.Popen(
        make_command(**options),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition):
    deadline = time.monotonic() + 600
    while not condition():
        assert time.monotonic() < deadline, "the condition was not met within the timeout"
        time.sleep(0.1)


def read_rollout_trace(control_directory):
    """Return the number of every rollout from the third on, in the order of training."""
    trace = control_directory / "rollouts"
    return list(map(int, trace.read_text().split())) if trace.exists() else []


def make_job(directory, task, method, steps, *settings, seed=0, **fields):
    resolved = resolve_method(f"{method}[{','.join([*TINY, *settings])}]")
    return Job(
        directory=str(directory),
        task=task,
        method=resolved.label,
        reference=resolved.reference,
        seed=seed,
        steps=steps,
        **fields,
    )


def assert_same_tables(directory, expected, seeds=None):
    for table in ("runs", "curves", "metrics", "episodes"):
        actual_rows, expected_rows = (
            getattr(read([each]), table) for each in (directory, expected)
        )
        expected_rows = (
            expected_rows if seeds is None else expected_rows[expected_rows["seed"].isin(seeds)]
        )
        varying = ["wall_seconds", "commit"] if table == "runs" else []
        assert len(actual_rows)
        pd.testing.assert_frame_equal(
            *(
                rows.drop(columns=varying).reset_index(drop=True)
                for rows in (actual_rows, expected_rows)
            ),
            check_exact=True,
        )


def find_engine_leaks(temporary):
    """Return the engines and engine directories that belong to this temporary directory."""
    leaks = list(temporary.glob("curiobench-engines-*"))
    for process in psutil.process_iter(["name"]):
        with suppress(psutil.Error):
            if process.info["name"] == "vizdoom" and process.cwd().startswith(str(temporary)):
                leaks.append(process)
    return leaks


def pack_results(directory):
    """Put each cell's runs in one file and drop the rest, as the stored baselines do."""
    for cell, runs in read([directory]).runs.groupby(["task", "method"]):
        for table in ("runs", "curves", "metrics"):
            paths = [directory / table / name for name in runs["file"]]
            rows = read_table(table, list(map(str, paths)))
            write_table(directory / table / f"{format_cell_name(*cell)}.parquet", rows)
            for path in paths:
                path.unlink()
    for part in ("episodes", "checkpoints", "locks", "logs"):
        shutil.rmtree(directory / part, ignore_errors=True)
