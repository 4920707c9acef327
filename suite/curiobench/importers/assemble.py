"""Combine the series of all files into runs and their curves."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pandas as pd

from curiobench.arithmetic import ceil_div
from curiobench.errors import CuriobenchError
from curiobench.formatting import format_list
from curiobench.importers.names import identify_runs
from curiobench.importers.options import ImportOptions
from curiobench.importers.restarts import check_single_attempt, check_single_run
from curiobench.importers.series import Series
from curiobench.importers.units import convert_units
from curiobench.store.schema import RUN


class _Curve(NamedTuple):
    step: np.ndarray
    episodes: np.ndarray
    score_sum: np.ndarray


def assemble_runs(
    all_series: list[Series], options: ImportOptions
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the runs, with `steps` and `unit`, and their curves, whose `run` is a row of those."""
    all_series = identify_runs(all_series, options)
    for series in all_series:
        if not np.isnan(series.points["score"]).all():
            convert_units(series, options)
    parts_by_run = defaultdict(list)
    for series in _drop_empty_series(all_series, options):
        parts_by_run[series.task, series.method, series.seed].append(series)

    rows, curves = [], []
    duplicate_count = 0
    for key, parts in sorted(parts_by_run.items()):
        points = _merge_parts(parts)
        duplicate_count += sum(len(series.points) for series in parts) - len(points)
        curve = _aggregate_episodes(points, parts[0].frames_per_step)
        if len(curve.step) < len(points):
            options.add_note("Episodes that end on the same step of a run are averaged.")
        steps = max(int(curve.step[-1]), *(series.run_steps for series in parts))
        rows.append((*key, steps, parts[0].unit))
        curves.append(curve)
    if duplicate_count:
        options.add_note(f"Scores that repeat another exactly count once: {duplicate_count:,}.")
    columns = dict(zip(_Curve._fields, map(np.concatenate, zip(*curves, strict=True)), strict=True))
    run_indices = np.repeat(np.arange(len(curves)), [len(curve.step) for curve in curves])
    return (
        pd.DataFrame(rows, columns=[*RUN, "steps", "unit"]),
        pd.DataFrame({"run": run_indices, **columns}, copy=False),
    )


def _drop_empty_series(all_series: list[Series], options: ImportOptions) -> list[Series]:
    """Remove empty scores, and the runs that have no score from after training began."""
    empty_count = 0
    first_location = ""
    for series in all_series:
        scores = series.points["score"]
        if (is_infinite := np.isinf(scores)).any():
            location = series.format_location(series.points[is_infinite.argmax()])
            raise CuriobenchError(f"{location} holds an infinite score.")
        if (is_empty := np.isnan(scores)).any():
            empty_count += int(is_empty.sum())
            first_location = first_location or series.format_location(series.points[is_empty][0])
            series.points = series.points[~is_empty]
    trained = {s for s in all_series if s.run_steps or s.points["step"].any()}
    trained_cells = {(series.task, series.method) for series in trained}
    trained_runs = {series.describe_run() for series in trained}
    selected = [
        series
        for series in all_series
        if len(series.points)
        and (
            series.is_final
            or series.describe_run() in trained_runs
            or (series.task, series.method) not in trained_cells
        )
    ]
    if not selected:
        first = all_series[0]
        raise CuriobenchError(f"The score is missing for {first.describe_run()} ({first.source}).")
    if empty_count:
        options.add_note(
            f"Empty scores are left out: {empty_count:,}, the first in {first_location}."
        )
    selected_runs = {series.describe_run() for series in selected}
    names = dict.fromkeys(series.describe_run() for series in all_series)
    if empty_runs := [name for name in names if name not in selected_runs]:
        options.add_note(
            "These runs are empty, with no score after step 0, and are left out: "
            f"{format_list(empty_runs)}."
        )
    return selected


def _merge_parts(parts: list[Series]) -> np.ndarray:
    """Return the distinct points of one run's series, sorted by step."""
    points = parts[0].points
    if len(parts) == 1 and (points["step"][1:] > points["step"][:-1]).all():
        return points
    for series in parts:
        if (series.is_final, series.unit) != (parts[0].is_final, parts[0].unit):
            kinds = ("a final score" if s.is_final else s.unit for s in (parts[0], series))
            raise CuriobenchError(
                f"{parts[0].source} and {series.source} give {' and '.join(kinds)} for "
                f"{series.describe_run()}. Import one or the other."
            )
    points = np.concatenate([series.points for series in parts])
    part_indices = np.repeat(np.arange(len(parts)), [len(series.points) for series in parts])
    order = np.lexsort((points["episode"], points["step"]))

    def compare_neighbours(*fields: str) -> np.ndarray:
        return np.all([np.diff(points[field][order]) == 0 for field in fields], axis=0)

    is_repeat = compare_neighbours("step", "episode")
    if (is_conflict := is_repeat & ~compare_neighbours("score", "episodes")).any():
        pair = order[is_conflict.argmax() :][:2]
        scores = (
            f"{points['score'][i]:g} ({parts[part_indices[i]].format_location(points[i])})"
            for i in pair
        )
        raise CuriobenchError(
            f"Duplicate scores for {parts[0].describe_run()} at step "
            f"{points['step'][pair[0]]:,.0f}: {' and '.join(scores)}. If the run was restarted, "
            "remove the abandoned attempt. If a table's column distinguishes them, name it with "
            "--column seed=NAME or --column episode=NAME."
        )
    if len(parts) > 1:
        check_single_run(parts)
    order = order[np.concatenate([[True], ~is_repeat])]
    in_file_order = np.sort(order)
    for index, series in enumerate(parts):
        check_single_attempt(series, points[in_file_order[part_indices[in_file_order] == index]])
    return points[order]


def _aggregate_episodes(points: np.ndarray, frames_per_step: int) -> _Curve:
    """Sum the episodes of each step. `points` must be sorted by step."""
    steps = ceil_div(points["step"].astype(np.int64), frames_per_step)
    product = points["score"] * points["episodes"]
    is_consistent = np.abs(points["score_sum"] - product) <= 1e-12 * np.abs(product)
    sums = np.where(is_consistent, points["score_sum"], product)
    if (steps[1:] > steps[:-1]).all():
        return _Curve(steps, points["episodes"], sums)
    totals = pd.DataFrame({"episodes": points["episodes"], "sum": sums}).groupby(steps).sum()
    return _Curve(totals.index.to_numpy(), totals["episodes"].to_numpy(), totals["sum"].to_numpy())
