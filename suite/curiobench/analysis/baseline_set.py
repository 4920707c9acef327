"""The version of the stored baselines, which a paper cites."""

import hashlib
from collections.abc import Iterable

from curiobench.analysis.grid import Grid
from curiobench.store import read as store
from curiobench.store.files import list_parquet_names, translate_os_errors
from curiobench.store.schema import SCHEMAS
from curiobench_baselines import RELEASE

_DIGEST_LENGTH = 10


def compute_baseline_version() -> str:
    """Return the release number and a digest of every stored table, as in "1+3fa9c2d1e0"."""
    directory = store.baselines_folder()
    digest = hashlib.sha256()
    with translate_os_errors("read", directory):
        for table in sorted(SCHEMAS):
            for name in list_parquet_names(directory, table):
                content = (directory / table / name).read_bytes()
                digest.update(f"{table}/{name} {len(content)}\n".encode() + content)
    return f"{RELEASE}+{digest.hexdigest()[:_DIGEST_LENGTH]}"


def find_baseline_version(grids: Iterable[Grid]) -> str | None:
    """Return the version of the stored baselines, or None if `grids` hold none of their runs."""
    directories = {
        grid.results.directories[index].resolve()
        for grid in grids
        for index in grid.runs["directory"].unique()
    }
    return compute_baseline_version() if store.baselines_folder().resolve() in directories else None
