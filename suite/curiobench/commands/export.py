"""`export`: results as CSV, and as the score matrices that rliable takes."""

import io
import json
import logging
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd

from curiobench.analysis.caveats import describe_score_caveats
from curiobench.analysis.grid import Grid
from curiobench.analysis.scores import (
    compute_auc,
    compute_final_scores,
    normalise_scores,
)
from curiobench.analysis.selection import make_experiment_grids
from curiobench.formatting import format_list
from curiobench.reporting.table_writers import format_csv, make_file_name
from curiobench.store.outputs import write_outputs
from curiobench.store.read import RUN, Results, read

_logger = logging.getLogger(__name__)


def export(
    folder: str | Path | None = None, out: str | Path = "export", *, partial: bool = False
) -> list[Path]:
    """Write results as CSV, and as the score matrices that rliable takes.

    Args:
        folder: The results directory. Default: the stored baselines.
        out: The output directory.
        partial: Score only the seeds that every cell has finished.

    Returns:
        The paths of the written files.

    Raises:
        CuriobenchError: A planned run is missing and `partial` is false, or `out` holds a file
            of the export's name that curiobench did not write.
    """
    results = read([] if folder is None else [folder])
    grids = make_experiment_grids(results, partial=partial)
    score_tables = [_make_score_table(grid) for grid in grids]
    # Unlike a report's tables, these keep every digit.
    files: dict[str, bytes | str] = {
        "curves.csv": format_csv(_make_curve_table(results), float_format=None),
        "scores.csv": format_csv(pd.concat(score_tables), float_format=None),
    }
    for grid, table in zip(grids, score_tables, strict=True):
        files |= _make_rliable_files(grid, table["normalised_score"].to_numpy())
    return write_outputs(Path(out), files)


def _make_curve_table(results: Results) -> pd.DataFrame:
    lengths = results.runs.set_index("run")["steps"]
    curves = results.curves.assign(run_steps=results.curves["run"].map(lengths))
    return curves[[*RUN, "step", "score", "episodes", "score_sum", "run_steps"]]


def _make_score_table(grid: Grid) -> pd.DataFrame:
    final = compute_final_scores(grid)
    table = grid.runs[[*RUN, "budget", "unit", "verified"]].assign(
        score=final,
        normalised_score=normalise_scores(grid.runs["task"], final),
        area=compute_auc(grid),
    )
    table.insert(0, "experiment", grid.id)
    return table


def _make_rliable_files(grid: Grid, scores: np.ndarray) -> dict[str, bytes]:
    """Return an archive with a (runs, tasks) array for each method, and a JSON of its axes."""
    rows = {method: [grid.cells[task, method] for task in grid.tasks] for method in grid.methods}
    matrices = {m: np.column_stack(r) for m, r in rows.items() if len(set(map(len, r))) == 1}
    notes = list(grid.notes)
    if uneven_methods := [method for method in grid.methods if method not in matrices]:
        notes.append(
            "Only in scores.csv, since a matrix needs the same seed count on every task: "
            f"{format_list(uneven_methods)}."
        )
    for note in notes:
        _logger.warning("%s: %s", grid.id, note)
    archive = io.BytesIO()
    # np.savez takes the names as keywords, and a method may be called "file".
    with zipfile.ZipFile(archive, "w") as members:
        for method, matrix in matrices.items():
            with members.open(f"{method}.npy", "w") as member:
                np.save(member, scores[matrix], allow_pickle=False)
    seeds = grid.runs["seed"].to_numpy()
    axes = {
        "tasks": grid.tasks,
        "seeds": {method: seeds[matrix].tolist() for method, matrix in matrices.items()},
        "normalised": grid.normalised,
        "notes": [*notes, *describe_score_caveats(grid)],
    }
    stem = f"rliable/{make_file_name(grid.id)}"
    return {f"{stem}.npz": archive.getvalue(), f"{stem}.json": json.dumps(axes).encode()}
