"""Write runs in the layout of the stored baselines: one file for each cell and table."""

import shutil
import tempfile
from dataclasses import fields
from pathlib import Path

import pandas as pd
import pyarrow as pa

from curiobench.errors import CuriobenchError
from curiobench.formatting import format_list
from curiobench.store.files import (
    format_cell_name,
    is_table_file,
    translate_os_errors,
    write_table,
)
from curiobench.store.protocol import RunProtocol
from curiobench.store.read import Results
from curiobench.store.schema import CELL, SCHEMAS
from curiobench.store.write import RunRecord, write_runs

# In the order of writing: a run counts once it is in `runs`, and is expected once in `plans`.
_TABLES = ("curves", "metrics", "runs", "plans")


def pack_runs(results: Results, plans: pd.DataFrame, directory: Path) -> None:
    """Replace the files of the cells of `results`, and the stored plan. On error, none changes.

    A file for each run would be mostly parquet's overhead.
    """
    with (
        translate_os_errors("write", directory),
        tempfile.TemporaryDirectory(prefix=".promote-", dir=directory) as temporary,
    ):
        staging = Path(temporary)
        for _, runs in results.runs.groupby(CELL):
            _write_cell(Results(results.directories, runs.sort_values("seed")), staging)
        table = pa.Table.from_pandas(plans, SCHEMAS["plans"], preserve_index=False)
        write_table(staging / "plans" / "stored.parquet", table.replace_schema_metadata())
        _move_files(staging, directory)


def _write_cell(results: Results, directory: Path) -> None:
    rows = results.runs[[field.name for field in fields(RunRecord)]].to_dict("records")
    records = [
        RunRecord(**row | {"protocol": RunProtocol.from_json(row["protocol"])})  # type: ignore[arg-type]
        for row in rows
    ]
    run_ids = pd.Index(results.runs["run"])
    tables = {
        name: table.assign(run=run_ids.get_indexer(pd.Index(table["run"]))).sort_values(
            "run", kind="stable"
        )
        for name, table in (("curves", results.curves), ("metrics", results.metrics))
    }
    stem = format_cell_name(records[0].task, records[0].method)
    write_runs(directory, stem, records, tables, compact=True)


def _move_files(staging: Path, directory: Path) -> None:
    moves = {
        source: directory / table / source.name
        for table in _TABLES
        for source in sorted((staging / table).glob("*.parquet"))
    }
    existing = {source: target for source, target in moves.items() if target.exists()}
    if foreign := [str(path) for path in existing.values() if not is_table_file(path)]:
        raise CuriobenchError(
            f"Cannot overwrite what curiobench did not write: {format_list(foreign)}. Move it, or "
            "use a different --into directory."
        )
    for source, target in existing.items():
        shutil.copy2(target, source.with_suffix(".backup"))
    try:
        for source, target in moves.items():
            target.parent.mkdir(exist_ok=True)
            source.replace(target)
    except BaseException:
        for source, target in moves.items():
            if source.exists():
                continue
            if source in existing:
                source.with_suffix(".backup").replace(target)
            else:
                target.unlink()
        raise
