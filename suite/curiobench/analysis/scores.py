"""One number, or one curve, for each run of a grid. Arrays follow the rows of `Grid.runs`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from curiobench.analysis.grid import Grid, get_score_bounds
from curiobench.registry import get_task_record
from curiobench.registry.hypotheses import Measure


def compute_final_scores(grid: Grid) -> np.ndarray:
    """Return each run's raw final score, or the task's lowest if it finished no episode."""
    # A run without a learning curve has at most one row, which holds its final score.
    scores = index_by_row(grid, grid.curves.groupby("row")["score"].last())
    for row, curve in grid.learning_curves.items():
        scores[row] = curve.compute_final_score()
    return _fill_missing_scores(grid, scores)


def compute_windowed_scores(grid: Grid, window_count: int) -> np.ndarray:
    """Return each curve's mean raw height over equal parts of the budget, shape (runs, windows).

    The row of a run that holds only a final score is NaN.
    """
    scores = np.full((len(grid.runs), window_count), np.nan)
    fractions = np.linspace(0, 1, window_count + 1)
    for row, curve in grid.learning_curves.items():
        edges = fractions * grid.ends[row]
        scores[row] = curve.compute_mean(edges[:-1], edges[1:])
    has_no_episode = np.isnan(scores[:, 0]) & (grid.ends > 0)
    if has_no_episode.any():
        scores[has_no_episode] = compute_final_scores(grid)[has_no_episode, None]
    return scores


def compute_auc(grid: Grid) -> np.ndarray:
    """Return the mean height of each raw curve; NaN for a run that holds only a final score."""
    return compute_windowed_scores(grid, 1)[:, 0]


def normalise_scores(tasks: Sequence[str] | pd.Series, scores: np.ndarray) -> np.ndarray:
    """Map each row's task's bounds to 0 and 1. Scores of a task without bounds stay as given."""
    low, high = _get_bounds_by_row(tasks)
    return ((scores.T - low) / (high - low)).T


def compute_steps_to_threshold(grid: Grid, threshold: float | np.ndarray) -> np.ndarray:
    """Return the step at which each run first reaches a normalised score; NaN if it never does.

    Args:
        grid: The runs.
        threshold: One normalised score for all runs, or one for each.
    """
    low, high = _get_bounds_by_row(grid.runs["task"])
    raw_thresholds = low + threshold * (high - low)
    steps = np.full(len(grid.runs), np.nan)
    for row, curve in grid.learning_curves.items():
        steps[row] = curve.find_threshold_step(raw_thresholds[row])
    return steps


def measure_runs(grid: Grid, measure: Measure) -> np.ndarray:
    """Return a claim's measure for each run; NaN if it has none and `measure.never` is None."""
    tasks = grid.runs["task"]
    budget = grid.runs["budget"].to_numpy(float)
    match measure.kind:
        case "final":
            values = normalise_scores(tasks, compute_final_scores(grid))
        case "auc":
            values = normalise_scores(tasks, compute_auc(grid))
        case "steps_to":
            assert measure.threshold is not None, "steps_to needs a threshold"
            values = np.minimum(compute_steps_to_threshold(grid, measure.threshold), budget)
        case "last" | "mean" | "count":
            rows = grid.metric(measure.name)
            if measure.at is not None:
                rows = rows[rows["x"] <= measure.at]
            if measure.kind == "count":
                by_row = rows.groupby("row")["key"].nunique()
            else:
                by_row = rows[rows["key"] == measure.key].groupby("row")["value"].agg(measure.kind)
            values = index_by_row(grid, by_row)
    if measure.never is not None:
        values = np.where(np.isnan(values), budget if measure.never == "budget" else 0.0, values)
    return np.where(grid.ends < (measure.at or 0), np.nan, values)


def group_by_method(grid: Grid, values: np.ndarray) -> dict[str, list[np.ndarray]]:
    """Split per-run values into each method's samples, one for each task."""
    return {m: [values[grid.cells[task, m]] for task in grid.tasks] for m in grid.methods}


def _get_bounds_by_row(tasks: Sequence[str] | pd.Series) -> np.ndarray:
    """Return the lower and the upper bound of each row's task, shape (2, rows)."""
    codes, task_ids = pd.factorize(pd.Series(tasks))
    return np.reshape([get_score_bounds(task) for task in task_ids], (-1, 2))[codes].T


def _fill_missing_scores(grid: Grid, scores: np.ndarray) -> np.ndarray:
    """Replace NaN with the task's lower bound, or else its worst run's score, or else 0."""
    tasks = grid.runs["task"]
    lower_bounds = {task: (get_task_record(task).bounds or (np.nan,))[0] for task in grid.tasks}
    worst_scores = pd.Series(scores).groupby(tasks).transform("min")
    filled = pd.Series(scores).fillna(tasks.map(lower_bounds)).fillna(worst_scores).fillna(0.0)
    return filled.to_numpy(float)


def index_by_row(grid: Grid, by_row: pd.Series) -> np.ndarray:
    return by_row.reindex(range(len(grid.runs))).to_numpy(float, copy=True)
