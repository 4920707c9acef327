"""Remove what killed processes and interrupted copies leave in a results directory."""

import re
import time
from contextlib import suppress
from pathlib import Path

from curiobench.store.files import (
    RUN_ID,
    UUID_STEM,
    CorruptTableError,
    list_table_files,
    read_table,
)
from curiobench.store.index import Index
from curiobench.store.run_files import list_running
from curiobench.store.schema import SCHEMAS
from curiobench.store.write import remove_run

_MAX_WRITE_SECONDS = 60  # far longer than a table's writer pauses
_RUN_PARTIAL = re.compile(rf"\.(?:{RUN_ID.pattern}\.parquet|.+_seed\d+\.pt)\.partial")
_UUID_PARTIAL = re.compile(rf"\.{UUID_STEM.pattern}\.parquet\.partial")


def repair_directory(index: Index) -> None:
    """Remove only files with names that curiobench generates: users keep their own here too."""
    _remove_partial_files(index.directory)
    _remove_corrupt_plans(index.directory)
    _remove_corrupt_copies(index)


def _remove_partial_files(directory: Path) -> None:
    paths = [
        path for name in ("checkpoints", *SCHEMAS) for path in directory.glob(f"{name}/.*.partial")
    ]
    if not paths:
        return
    running_prefixes = tuple(f".{name}{end}" for name in list_running(directory) for end in "._")
    for path in paths:
        with suppress(OSError):
            if _RUN_PARTIAL.fullmatch(path.name):
                is_stale = not path.name.startswith(running_prefixes)
            else:  # plans and imports are written under no run's lock
                age = time.time() - path.stat().st_mtime
                is_stale = bool(_UUID_PARTIAL.fullmatch(path.name)) and age > _MAX_WRITE_SECONDS
            if is_stale:
                path.unlink()


def _remove_corrupt_plans(directory: Path) -> None:
    for path in map(Path, list_table_files(directory, "plans")):
        try:
            read_table("plans", [str(path)])
        except CorruptTableError:
            with suppress(OSError):
                if UUID_STEM.fullmatch(path.stem):
                    path.unlink()


def _remove_corrupt_copies(index: Index) -> None:
    """Remove those that a complete copy replaces. Any other stays until it is trained again."""
    for copies in index.runs.values():
        if len(copies) > 1:
            longest = max((entry.steps for entry in copies if index.is_complete(entry)), default=0)
            for entry in copies:
                has_own_files = entry.file == f"{entry.id}.parquet"
                if has_own_files and entry.steps <= longest and not index.is_complete(entry):
                    remove_run(index.directory, entry.id)
