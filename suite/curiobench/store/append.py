"""Add runs that were trained elsewhere to a results directory, without overwriting any."""

import uuid
from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from filelock import BaseFileLock

from curiobench.errors import CuriobenchError
from curiobench.formatting import format_list
from curiobench.locks import make_lock
from curiobench.registry import CUSTOM_EXPERIMENT
from curiobench.store.files import translate_os_errors
from curiobench.store.protocol import RunProtocol, check_protocol_matches
from curiobench.store.read import Results, describe_runs, read
from curiobench.store.schema import CELL, RUN
from curiobench.store.write import RunRecord, remove_run, write_plan, write_runs

IMPORTED_PROTOCOL = RunProtocol({"agent.trainer": "imported"})


def make_directory_lock(directory: Path) -> BaseFileLock:
    """Return the lock to hold from reading the stored runs to the end of the write."""
    with translate_os_errors("write in", directory):
        return make_lock(directory / "locks" / "append.lock")


def select_cells(results: Results, runs: pd.DataFrame, protocol: RunProtocol) -> pd.DataFrame:
    """Return the stored runs of the tasks and methods in `runs`, which must follow `protocol`."""
    stored = results.runs.merge(runs[CELL].drop_duplicates(), on=CELL)
    for task, method, text in stored[[*CELL, "protocol"]].drop_duplicates().to_numpy():
        check_protocol_matches(
            RunProtocol.from_json(text),
            protocol,
            task=task,
            method=method,
            path=results.directories[0],
            remedy="Use a different method name or directory.",
        )
    return stored


def write_cell_plans(directory: Path, *runs: pd.DataFrame) -> None:
    """Plan `runs`. A cell's newest plan replaces its others, so they must include all its seeds."""
    rows = pd.concat(runs).drop_duplicates(RUN, keep="last")[[*RUN, "steps"]]
    write_plan(directory, CUSTOM_EXPERIMENT, rows.itertuples(index=False, name=None))


def append_runs(directory: Path, runs: pd.DataFrame, curves: pd.DataFrame) -> int:
    """Store the runs that `directory` lacks, all of them or none, and return their count.

    Args:
        directory: The results directory.
        runs: `task`, `method`, `seed`, `steps` and `unit`.
        curves: `run`, a row index of `runs`, then `step`, `episodes` and `score_sum`. Sorted by
            `run` and `step`.
    """
    _check_comparable(runs)
    with make_directory_lock(directory):
        results = read([directory], allow_empty=True)
        stored = select_cells(results, runs, IMPORTED_PROTOCOL)
        _check_comparable(pd.concat([results.runs[results.runs["task"].isin(runs["task"])], runs]))
        is_new = _find_new_runs(replace(results, runs=stored), runs, curves)
        if not is_new.any():
            return 0
        if not is_new.all():
            curves = curves[is_new[curves["run"]]]
            curves = curves.assign(run=(np.cumsum(is_new) - 1)[curves["run"]])
        records = [
            RunRecord(
                task=task,
                method=method,
                seed=seed,
                steps=steps,
                unit=unit,
                protocol=IMPORTED_PROTOCOL,
                verified=False,
            )
            for task, method, seed, steps, unit in runs.loc[
                is_new, [*RUN, "steps", "unit"]
            ].to_numpy()
        ]
        stem = f"imported-{uuid.uuid4().hex}"
        try:
            write_runs(directory, stem, records, {"curves": curves})
            write_cell_plans(directory, stored, runs)
        except BaseException:
            with suppress(NotADirectoryError):
                remove_run(directory, stem)
            raise
    return len(records)


def _check_comparable(runs: pd.DataFrame) -> None:
    """Reject final scores beside curves in one cell, and curves of one task in different units."""
    has_curve = runs["steps"] > 0
    mixed = runs[~has_curve & (runs.groupby(CELL)["steps"].transform("max") > 0)]
    if len(mixed):
        raise CuriobenchError(
            "These runs have only a final score, or only step 0, while other seeds have curves: "
            f"{format_list(describe_runs(mixed))}. Give them steps, or another method name."
        )
    units = runs[has_curve].drop_duplicates(["task", "unit"])
    if len(conflicts := units[units.duplicated("task", keep=False)]):
        names = zip(describe_runs(conflicts), conflicts["unit"], strict=True)
        raise CuriobenchError(
            "Runs of one task must count in one unit: "
            f"{format_list(f'{name} counts {unit}' for name, unit in names)}. Convert them with "
            "--steps-per-iteration or --unit, or use another task name."
        )


def _find_new_runs(stored: Results, runs: pd.DataFrame, curves: pd.DataFrame) -> np.ndarray:
    """Return a mask of the runs that are not stored. One stored with other values is an error."""
    matches = runs.reset_index(names="index").merge(stored.runs, on=RUN, suffixes=("", "_stored"))
    if matches.empty:
        return np.ones(len(runs), bool)
    hashes: Counter[Hashable] = Counter()
    for name in matches["file"].unique():
        # In batches: the stored key columns are far larger than the values.
        for batch in _read_curve_batches(stored.directories[0] / "curves" / name):
            hashes.update(hash_curves(batch).to_dict())
    stored_hashes = np.array([hashes[run] % 2**64 for run in matches["run"]], np.uint64)
    is_different = hash_curves(curves).to_numpy()[matches["index"]] != stored_hashes
    is_different |= matches["steps"] != matches["steps_stored"]
    if is_different.any():
        raise CuriobenchError(
            f"{stored.directories[0]} already holds other results for "
            f"{format_list(describe_runs(matches[is_different]))}. Nothing was changed. Give "
            "further runs their own seeds (--seed, for files that name none), or use another "
            "method name or directory."
        )
    return ~runs.index.isin(matches["index"])


def hash_curves(curves: pd.DataFrame) -> pd.Series:
    """Return, by `run`, the sum of the rows' 64-bit hashes, which is independent of their order."""
    values = curves[["step", "episodes"]].assign(score_sum=curves["score_sum"] + 0.0)  # no -0.0
    return pd.util.hash_pandas_object(values, index=False).groupby(curves["run"]).sum()


def _read_curve_batches(path: Path) -> Iterator[pd.DataFrame]:
    try:
        with translate_os_errors("read", path), pq.ParquetFile(path) as file:
            for batch in file.iter_batches(columns=["run", "step", "episodes", "score_sum"]):
                yield batch.to_pandas()
    except pa.ArrowException as error:
        raise CuriobenchError(f"Cannot read {path}: it is truncated or corrupt.") from error
