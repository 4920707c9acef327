"""List a directory's runs from file names where possible, because a sweep may have thousands."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from curiobench.errors import CuriobenchError
from curiobench.store.files import (
    PARQUET_MAGIC,
    RUN_ID,
    format_cell_name,
    list_table_files,
    read_table,
)
from curiobench.store.protocol import RunProtocol
from curiobench.store.schema import FORMAT_VERSION, RUN_TABLES

_MIN_PARQUET_BYTES = 12  # the magic number at each end, and the footer's length


@dataclass(frozen=True)
class IndexEntry:
    id: str
    cell: str
    steps: int
    digest: str
    file: str  # its file's name, which is the same in every table


class StoredProtocol(NamedTuple):
    task: str
    method: str
    verified: bool
    protocol: RunProtocol


def check_format(versions: Iterable[int], directory: Path) -> None:
    newest = max(versions, default=FORMAT_VERSION)
    if newest > FORMAT_VERSION:
        raise CuriobenchError(
            f"{directory} holds results of format {newest}, and this curiobench reads up to "
            f"{FORMAT_VERSION}. Upgrade curiobench."
        )


class Index:
    """A directory's runs by cell name and seed. `prefix` selects files by their name's start."""

    def __init__(self, directory: Path, prefix: str = "") -> None:
        self.directory = directory
        self.runs: dict[tuple[str, int], list[IndexEntry]] = {}
        self._complete_files: dict[str, bool] = {}
        for path in list_table_files(directory, "runs"):
            name = path.rpartition("/")[2]
            stem = name.removesuffix(".parquet")
            if not (stem.startswith(prefix) or prefix.startswith(stem)):
                continue
            # Stored baselines pack the runs of a cell into one file, named after the cell.
            ids = (
                [stem] if RUN_ID.fullmatch(stem) else read_table("runs", [path])["run"].to_pylist()
            )
            for match in filter(None, map(RUN_ID.fullmatch, ids)):
                entry = IndexEntry(
                    match[0], match["cell"], int(match["steps"]), match["digest"], name
                )
                self.runs.setdefault((entry.cell, int(match["seed"])), []).append(entry)

    def get_copies(self, task: str, method: str, seed: int) -> list[IndexEntry]:
        """Return a run's entries. Merged directories may hold it at several lengths."""
        return self.runs.get((format_cell_name(task, method), seed), [])

    def get_completed_steps(self, task: str, method: str, seed: int) -> int:
        """Return the length of the run's longest complete copy, or 0."""
        complete = filter(self.is_complete, self.get_copies(task, method, seed))
        return max((entry.steps for entry in complete), default=0)

    def list_entries(self) -> list[IndexEntry]:
        return [entry for copies in self.runs.values() for entry in copies]

    def list_corrupt_runs(self) -> list[str]:
        return [entry.id for entry in self.list_entries() if not self.is_complete(entry)]

    def is_complete(self, entry: IndexEntry) -> bool:
        """Return whether its files exist and end as parquet files do, unlike a truncated copy."""
        if entry.file not in self._complete_files:
            self._complete_files[entry.file] = all(
                self._is_file_complete(table, entry.file) for table in ("runs", *RUN_TABLES)
            )
        return self._complete_files[entry.file]

    def _is_file_complete(self, table: str, name: str) -> bool:
        try:
            with open(f"{self.directory}/{table}/{name}", "rb", buffering=0) as file:  # noqa: PTH123
                end = file.seek(0, os.SEEK_END)
                return (
                    end > _MIN_PARQUET_BYTES
                    and os.pread(file.fileno(), 4, end - 4) == PARQUET_MAGIC
                )
        except FileNotFoundError:
            return table == "episodes"  # stored baselines have none

    def read_protocols(self, entries: Iterable[IndexEntry]) -> list[StoredProtocol]:
        """Return the distinct protocols of each cell, reading one file for each."""
        names = {(entry.cell, entry.digest): entry.file for entry in entries}
        paths = sorted({f"{self.directory}/runs/{name}" for name in names.values()})
        table = read_table("runs", paths)
        check_format(table["format_version"].to_pylist(), self.directory)
        rows = zip(*(table[column].to_pylist() for column in StoredProtocol._fields), strict=True)
        return [
            StoredProtocol(task, method, verified, RunProtocol.from_json(text))
            for task, method, verified, text in dict.fromkeys(rows)
        ]
