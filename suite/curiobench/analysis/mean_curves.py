"""Each cell's learning curve at plotting resolution, for the static and the interactive figures."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from curiobench.analysis.grid import Grid
from curiobench.analysis.intervals import BAND_RESAMPLES, Estimate, bootstrap, compute_mean
from curiobench.analysis.scores import compute_windowed_scores

MAX_POINTS = 50


@dataclass(frozen=True)
class MeanCurve:
    """The raw scores of one task and method.

    Attributes:
        steps: The end of each window.
        seeds: The seeds that have a curve.
        scores: Their scores, shape (seeds, steps).
        mean: The mean over seeds, with its bootstrap interval.
    """

    steps: np.ndarray
    seeds: np.ndarray
    scores: np.ndarray
    mean: Estimate


type MeanCurves = dict[tuple[str, str], MeanCurve]  # by task and method

_cache: WeakKeyDictionary[Grid, MeanCurves] = WeakKeyDictionary()


def get_mean_curves(grid: Grid) -> MeanCurves:
    """Return the curve of each cell in which an episode ended, from the first such window on."""
    if grid not in _cache:
        _cache[grid] = _compute_mean_curves(grid)
    return _cache[grid]


def get_last_step(grid: Grid, task: str) -> int:
    return max(1, int(grid.ends[grid.runs["task"] == task].max()))


def _compute_mean_curves(grid: Grid) -> MeanCurves:
    point_counts = grid.curves.groupby("task")["step"].nunique().clip(upper=MAX_POINTS)
    first_steps = grid.curves.groupby(["task", "method"])["step"].min()
    windowed_scores = {count: compute_windowed_scores(grid, count) for count in set(point_counts)}
    seeds = grid.runs["seed"].to_numpy()
    curves = {}
    for task, count in point_counts.to_dict().items():
        steps = np.linspace(0, get_last_step(grid, str(task)), count + 1)[1:]
        for method in grid.methods:
            cell = str(task), method
            rows = grid.cells[cell][grid.ends[grid.cells[cell]] > 0]
            has_started = steps >= first_steps.get(cell, np.inf) - 1e-6
            if len(rows) and has_started.any():
                scores = windowed_scores[count][rows][:, has_started]
                mean = bootstrap(compute_mean, [scores.T], BAND_RESAMPLES)
                curves[cell] = MeanCurve(steps[has_started], seeds[rows], scores, mean)
    return curves
