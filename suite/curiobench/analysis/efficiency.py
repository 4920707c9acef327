"""Sample efficiency: how much sooner a method reaches a baseline's final score."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats

from curiobench.analysis.grid import Grid
from curiobench.analysis.scores import (
    compute_final_scores,
    compute_steps_to_threshold,
    compute_windowed_scores,
    normalise_scores,
)
from curiobench.registry import get_task_record

# On a plateau, about half of a baseline's own runs stay just below its exact mean.
TARGET_TOLERANCE = 0.05
_MIN_GAIN = 0.05
_WINDOW_COUNT = 100
_COLUMNS = ["speedup", "reached", "runs", "against_reached", "against_runs"]


def compute_speedups(grid: Grid, pairs: Sequence[tuple[str, str]]) -> pd.DataFrame:
    """Compare the steps that each (method, baseline) pair needs to reach the baseline's score.

    Returns:
        A row for each pair. `speedup` is the geometric mean over tasks of the baseline's mean
        steps divided by the method's, where a run that never reaches the score counts as its
        budget. `reached` of the method's `runs` reach it, and `against_reached` of the baseline's
        `against_runs`. Only tasks on which both have curves and the baseline improves count;
        without any, `speedup` is NaN.
    """
    targets = _compute_targets(grid)
    steps_by_baseline = {
        baseline: compute_steps_to_threshold(
            grid, grid.runs["task"].map(targets[baseline]).to_numpy(float)
        )
        for baseline in dict.fromkeys(baseline for _, baseline in pairs)
    }
    rows = []
    for method, baseline in pairs:
        is_reached = ~np.isnan(steps_by_baseline[baseline])
        steps = np.where(is_reached, steps_by_baseline[baseline], grid.ends)
        tasks = [task for task in targets[baseline] if grid.ends[grid.cells[task, method]].all()]
        ratios = [
            steps[grid.cells[task, baseline]].mean() / steps[grid.cells[task, method]].mean()
            for task in tasks
        ]
        counts = []
        for name in (method, baseline):
            run_rows = [row for task in tasks for row in grid.cells[task, name]]
            counts += [int(is_reached[run_rows].sum()), len(run_rows)]
        rows.append((stats.gmean(ratios) if ratios else np.nan, *counts))
    return pd.DataFrame(rows, columns=_COLUMNS)


def _compute_targets(grid: Grid) -> dict[str, dict[str, float]]:
    """Return, by method and task, the normalised score that counts as its final score reached.

    A task is omitted if the method's mean curve never is clearly below its final score.
    """
    finals = normalise_scores(grid.runs["task"], compute_final_scores(grid))
    curves = normalise_scores(grid.runs["task"], compute_windowed_scores(grid, _WINDOW_COUNT))
    targets: dict[str, dict[str, float]] = {method: {} for method in grid.methods}
    for (task, method), rows in grid.cells.items():
        final = finals[rows].mean()
        lowest = curves[rows].mean(axis=0).min()
        scale = 1 if get_task_record(task).bounds else max(abs(final), abs(lowest))
        if final - lowest > _MIN_GAIN * scale:
            targets[method][task] = final - TARGET_TOLERANCE * (final - lowest)
    return targets
