"""Choose one of several stored runs with the same task, method and seed."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from curiobench.errors import CuriobenchError
from curiobench.store.files import read_table
from curiobench.store.schema import RUN, is_on_gpu

_STEP, _EPISODES, _SCORE_SUM = range(3)  # the columns of a curve array


def drop_duplicate_runs(
    runs: pd.DataFrame, directories: Sequence[Path]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return one run for each identity, and those of them that have a differing replicate.

    The longest copy is kept. Another copy must be a prefix of it, or a replicate: curiobench
    trained both, on a GPU or with different hardware, libraries or commits. The choice between
    replicates depends on neither their scores nor the order of `directories`.

    Raises:
        CuriobenchError: Two copies differ and are not replicates.
    """
    order = [*RUN, "steps", "hardware", "versions", "commit", "wall_seconds"]
    runs = runs.sort_values(order, ascending=[name != "steps" for name in order], kind="stable")
    runs = runs.reset_index(drop=True)
    copies = runs[runs.duplicated(RUN, keep=False)]
    copies = copies.assign(
        on_gpu=is_on_gpu(copies),
        is_first=~copies.duplicated(RUN),
        path=[
            f"{directories[index]}/curves/{name}"
            for index, name in zip(copies["directory"], copies["file"], strict=True)
        ],
    )
    curves = _read_curves(copies)
    replicated = set()
    for copy in copies.itertuples():
        if copy.is_first:
            kept = copy
        elif not _is_prefix(copy, kept, curves):
            if not _are_replicates(copy, kept):
                raise CuriobenchError(
                    f"Two different runs have task={copy.task!s}, method={copy.method!s}, "
                    f"seed={copy.seed!s}: {kept.path!s} and {copy.path!s}. Store one of them with "
                    "a different seed or method name, or omit it."
                )
            replicated.add(kept.Index)
    return runs.drop_duplicates(RUN, ignore_index=True), runs[runs.index.isin(replicated)]


def _read_curves(copies: pd.DataFrame) -> dict[tuple[str, str], np.ndarray]:
    """Return the curve of each run whose file exists, by path and run id."""
    if copies.empty:
        return {}
    paths = {path for path in copies["path"].unique() if Path(path).exists()}
    rows = read_table("curves", sorted(paths), with_file=True).to_pandas().sort_values("step")
    values = rows[["step", "episodes", "score_sum"]].to_numpy(float)
    indices: dict[Any, Any] = rows.groupby(["__filename", "run"]).indices
    keys = zip(copies["path"], copies["run"], strict=True)
    return {key: values[indices.get(key, [])] for key in keys if key[0] in paths}


def _is_prefix(short: Any, long: Any, curves: dict[tuple[str, str], np.ndarray]) -> bool:
    short_curve, long_curve = (curves.get((run.path, run.run)) for run in (short, long))
    if short_curve is None or long_curve is None:
        return True  # an interrupted copy: an error only if its rows are read
    if short.steps == long.steps:
        return _are_equal(short_curve, long_curve)
    short_count, long_count = (
        np.searchsorted(curve[:, _STEP], short.steps) for curve in (short_curve, long_curve)
    )
    if not _are_equal(short_curve[:short_count], long_curve[:long_count]):
        return False
    # The shorter run's end may cut its last bin, which then has fewer episodes.
    short_bin, long_bin = short_curve[short_count:][:1], long_curve[long_count:][:1]
    if len(short_bin) == len(long_bin) == 1 and short_bin[0, _EPISODES] < long_bin[0, _EPISODES]:
        return bool(short_count or (short.verified and long.verified))
    return not len(short_bin) or _are_equal(short_bin[:, _EPISODES:], long_bin[:, _EPISODES:])


def _are_equal(first: np.ndarray, second: np.ndarray) -> bool:
    return first.shape == second.shape and np.allclose(first, second, 1e-12, 0, equal_nan=True)


def _are_replicates(first: Any, second: Any) -> bool:
    origins = {
        (run.hardware, run.versions, run.commit.removesuffix("+uncommitted"))
        for run in (first, second)
    }
    return bool(first.verified and second.verified and (first.on_gpu or len(origins) > 1))
