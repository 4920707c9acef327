"""File names, and atomic writes and checked reads of tables."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from curiobench.errors import CuriobenchError
from curiobench.store.schema import SCHEMAS

ROW_GROUP = 2**16  # rows that the writer holds in memory at a time
PARQUET_MAGIC = b"PAR1"  # at both ends of a parquet file

# The names of files, without ".parquet": one run's, and a plan's or an import's.
RUN_ID = re.compile(r"(?P<cell>.+)_seed(?P<seed>\d+)_(?P<steps>\d+)_(?P<digest>[0-9a-f]{8})")
UUID_STEM = re.compile(r"(?:imported-)?[0-9a-f]{32}")


class CorruptTableError(CuriobenchError):
    """A table's file was read, and its content is invalid."""


@cache
def format_cell_name(task: str, method: str) -> str:
    """Return a file-safe name for a task and a method. Unusual ids get a hash to stay unique."""
    name = f"{task}_{method}"
    if re.fullmatch(r"[a-z0-9+.-]{1,60}_[a-z0-9+.-]{1,60}", name) and name[0] != ".":
        return name
    safe = re.sub(r"[^A-Za-z0-9+]+", "-", name).strip("-")[:100]
    return f"{safe}-{hashlib.sha256(repr((task, method)).encode()).hexdigest()[:8]}"


def format_run_name(task: str, method: str, seed: int) -> str:
    return f"{format_cell_name(task, method)}_seed{seed}"


@contextmanager
def translate_os_errors(action: str, path: Path | str) -> Iterator[None]:
    """Raise an `OSError` as a `CuriobenchError`: "Cannot {action} {path}: {reason}."."""
    try:
        yield
    except OSError as error:
        raise CuriobenchError(f"Cannot {action} {path}: {error.strerror or error}.") from error


@contextmanager
def open_atomic(path: Path) -> Iterator[BinaryIO]:
    """Write `path` atomically. One process at a time may write a given path."""
    partial = path.with_name(f".{path.name}.partial")  # parquet readers skip hidden files
    with translate_os_errors("write", path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def write_batches(
    path: Path, schema: pa.Schema, batches: Iterable[pa.Table], *, compact: bool = False
) -> None:
    """Write a parquet file. `compact` compresses harder, for files that are committed."""
    with (
        open_atomic(path) as file,
        pq.ParquetWriter(
            file,
            schema,
            compression="zstd",
            compression_level=19 if compact else None,
            store_schema=False,
            write_statistics=False,
        ) as writer,
    ):
        for batch in batches:
            writer.write_table(batch, row_group_size=ROW_GROUP)


def write_table(path: Path, table: pa.Table, *, compact: bool = False) -> None:
    write_batches(path, table.schema, [table], compact=compact)


def list_parquet_names(directory: Path, table: str) -> list[str]:
    """Return the names of all visible parquet files in a table's subdirectory."""
    with translate_os_errors("read", directory / table):
        try:
            names = os.listdir(directory / table)  # noqa: PTH208, Path objects cost 10 times as much
        except (FileNotFoundError, NotADirectoryError):
            return []
    return sorted(name for name in names if name.endswith(".parquet") and name[0] != ".")


def list_table_files(directory: Path, table: str) -> list[str]:
    """Return the paths of a table's files, without any unrelated parquet file of the user's."""
    return [
        f"{directory}/{table}/{name}"
        for name in list_parquet_names(directory, table)
        if RUN_ID.fullmatch(name.removesuffix(".parquet"))
        or is_table_file(directory / table / name)
    ]


def is_table_file(path: Path) -> bool:
    """Return whether `path` has its table's columns, or is a corrupt file that curiobench wrote."""
    table = path.parent.name
    with translate_os_errors("read", path):
        if not path.is_file():
            return False
        with path.open("rb") as file:
            try:
                return set(pq.read_schema(file).names).issuperset(SCHEMAS[table].names)
            except (pa.ArrowException, OSError) as error:
                if getattr(error, "errno", None):
                    raise
            if not PARQUET_MAGIC.startswith(os.pread(file.fileno(), len(PARQUET_MAGIC), 0)):
                return False
    if table == "plans":
        return path.stem == "stored" or bool(UUID_STEM.fullmatch(path.stem))
    return all((path.parent.parent / name / path.name).exists() for name in ("runs", "curves"))


def read_table(table: str, paths: Sequence[str], *, with_file: bool = False) -> pa.Table:
    """Read files of one table. `with_file` adds each row's path as the column `__filename`.

    Raises:
        CorruptTableError: A file's content is invalid.
        CuriobenchError: A file cannot be read, as after a permission or network error.
    """
    columns = [*SCHEMAS[table].names, "__filename"] if with_file else SCHEMAS[table].names
    try:
        # In groups, because each file's own small buffers cost more than its rows.
        groups = [paths[start : start + 256] for start in range(0, len(paths), 256)] or [[]]
        datasets = (ds.dataset(list(group), SCHEMAS[table], "parquet") for group in groups)
        return pa.concat_tables(dataset.to_table(columns).combine_chunks() for dataset in datasets)
    except (pa.ArrowException, OSError) as error:
        # Arrow raises OSError for invalid content too, so parse each file from memory.
        for path in paths:
            _check_content(table, path)
        raise CuriobenchError(f"Cannot read {Path(paths[0]).parent}: {error}") from error


def _check_content(table: str, path: str) -> None:
    with translate_os_errors("read", path):
        content = Path(path).read_bytes()
    try:
        pq.read_table(pa.BufferReader(content), schema=SCHEMAS[table])
    except MemoryError:
        raise
    except (pa.ArrowException, OSError) as error:
        raise CorruptTableError(
            f"Cannot read {path}: it is truncated or corrupt. Restore it, or delete it and "
            "repeat the command that wrote it."
        ) from error
