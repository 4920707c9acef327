"""Add runs and plans to a results directory."""

import time
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from curiobench.store.files import ROW_GROUP, format_run_name, write_batches, write_table
from curiobench.store.protocol import RunProtocol
from curiobench.store.schema import FORMAT_VERSION, KEY_COLUMNS, RUN_TABLES, SCHEMAS

type Columns = Mapping[str, Sequence[Any] | np.ndarray] | pd.DataFrame


@dataclass(frozen=True, kw_only=True)
class RunRecord:
    """A row of the `runs` table."""

    task: str
    method: str
    seed: int
    steps: int
    unit: str = "steps"
    protocol: RunProtocol = field(default_factory=RunProtocol)
    verified: bool = True  # False if trained elsewhere, so that the protocol cannot be checked
    commit: str = ""
    versions: str = "{}"
    hardware: str = ""
    wall_seconds: float = float("nan")

    @property
    def id(self) -> str:
        """The `run` column and the files' name, which lets a sweep resume without opening them."""
        name = format_run_name(self.task, self.method, self.seed)
        return f"{name}_{self.steps}_{self.protocol.digest}"


def write_runs(
    directory: Path,
    stem: str,
    records: Sequence[RunRecord],
    tables: Mapping[str, Columns],
    *,
    compact: bool = False,
) -> None:
    """Store runs in one file for each table. They become visible together, or not at all.

    Args:
        directory: The results directory.
        stem: The files' name, without ".parquet".
        records: The runs.
        tables: Each table's columns after `seed`, except the curves' derived `score`. If there
            are several records, the column `run` gives each row's index in `records`. `curves`
            and `metrics` are empty if omitted, and `episodes` then has no file.
        compact: Compress harder, for files that are committed.
    """
    fixed = {"format_version": FORMAT_VERSION}
    runs = pa.Table.from_pylist(
        [vars(run) | fixed | {"run": run.id, "protocol": run.protocol.json} for run in records],
        SCHEMAS["runs"],
    )
    for name, columns in {"curves": {}, "metrics": {}, **tables}.items():
        batches = _make_batches(name, columns, runs.select(KEY_COLUMNS))
        write_batches(directory / name / f"{stem}.parquet", SCHEMAS[name], batches, compact=compact)
    write_table(directory / "runs" / f"{stem}.parquet", runs, compact=compact)


def write_run(directory: Path, run: RunRecord, tables: Mapping[str, Columns]) -> None:
    """Store one run in files named after its id. See `write_runs`."""
    write_runs(directory, run.id, [run], {name: tables.get(name, {}) for name in RUN_TABLES})


def _make_batches(table: str, columns: Columns, keys: pa.Table) -> Iterator[pa.Table]:
    """Yield one row group at a time, because the key columns are far larger than the values."""
    arrays = {str(name): pa.array(values) for name, values in columns.items()}
    row_count = len(next(iter(arrays.values()), ()))
    for start in range(0, row_count, ROW_GROUP):
        batch = {name: array[start : start + ROW_GROUP] for name, array in arrays.items()}
        size = min(ROW_GROUP, row_count - start)
        indices = batch["run"] if len(keys) > 1 else np.zeros(size, int)
        batch |= zip(KEY_COLUMNS, keys.take(indices).columns, strict=True)
        if table == "curves":
            batch["score"] = np.divide(np.array(batch["score_sum"]), np.array(batch["episodes"]))
        yield pa.table(batch, SCHEMAS[table])


def remove_run(directory: Path, stem: str) -> None:
    """Delete the files named `stem`, which is a run's id unless they hold several runs."""
    for name in ("runs", *RUN_TABLES):
        (directory / name / f"{stem}.parquet").unlink(missing_ok=True)


def write_plan(directory: Path, experiment: str, runs: Iterable[tuple[str, str, int, int]]) -> None:
    """Record the (task, method, seed, steps) that an experiment should hold."""
    now = time.time()
    columns = zip(*((experiment, *run, now) for run in runs), strict=True)
    table = pa.table([list(column) for column in columns], SCHEMAS["plans"])
    write_table(directory / "plans" / f"{uuid.uuid4().hex}.parquet", table)
