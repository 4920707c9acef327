"""The figure of training metrics: the policy's entropy, and what a bonus reports."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator

from curiobench.analysis.grid import Grid
from curiobench.analysis.mean_curves import MAX_POINTS, get_last_step
from curiobench.analysis.task_groups import sort_by_density
from curiobench.arithmetic import round_up
from curiobench.formatting import format_list
from curiobench.registry.labels import MethodLabel
from curiobench.reporting.figures.curves import format_task_title
from curiobench.reporting.small_multiples import MAX_LINES, describe_omitted_methods
from curiobench.reporting.style import BANDS, Drawing, Style, panels, progress_axis, wrap_label

_AXIS_LABELS = {"entropy": "Policy entropy", "bonus_mean": "Raw bonus"}
# The metrics of the agents and of the recorder. Any other is one that a bonus returned.
_OTHER_METRICS = ("loss", "places", "bonus_return", "first_success", "tv_action_fraction")
_MAX_METRICS = 8
_MAX_PANELS = 24
_COLUMNS = 3
_LOG_SCALE_RATIO = 100


def plot_metrics(grid: Grid, style: Style) -> Drawing | None:
    """Draw a row of panels for each metric, with a panel for each task."""
    featured = _select_featured_methods(grid, style.highlight)
    by_priority = dict.fromkeys([grid.methods[0], style.highlight, *featured, *grid.methods])
    methods = list(filter(None, by_priority))[:MAX_LINES]
    style = style.select_methods(methods)
    tables = _select_metrics(grid, methods, [method for method in featured if method in methods])
    if not tables:
        return None
    names, omitted_names = list(tables)[:_MAX_METRICS], list(tables)[_MAX_METRICS:]
    max_task_count = _MAX_PANELS // len(names) // _COLUMNS * _COLUMNS
    tasks = sort_by_density(grid.tasks)[:max_task_count]
    columns = 2 if len(tasks) in (2, 4) else _COLUMNS
    slot_count = 1 if len(tasks) == 1 else round_up(len(tasks), columns)  # for each metric
    figure, axes = panels(len(names) * slot_count, columns, height=1.3)
    for index, name in enumerate(names):
        row = axes[index * slot_count : (index + 1) * slot_count]
        for panel, task in zip(row, tasks, strict=False):
            _draw_metric(panel, grid, style, task, tables[name])
        for panel in row[: len(tasks) : columns]:
            panel.set_ylabel(wrap_label(_AXIS_LABELS.get(name) or name.replace("_", " "), 22))
        for panel, task, task_below in zip(row, tasks, tasks[columns:], strict=False):
            if _get_x_range(grid, task) == _get_x_range(grid, task_below):
                panel.set_xlabel("")
                panel.tick_params(labelbottom=False)
        for unused in row[len(tasks) :]:
            unused.remove()
    drawn_methods = {method for name in names for method in tables[name]["method"].unique()}
    style.legend(figure, [method for method in grid.methods if method in drawn_methods])
    caption = (
        "The policy's entropy, the bonus before scaling, and the metrics that the bonus returns. "
        f"Each point is the mean since the previous one. {BANDS}"
    )
    if len(tasks) < len(grid.tasks):
        caption += f" The first {len(tasks)} of {len(grid.tasks)} tasks are drawn."
    if omitted_names:
        caption += f" Not drawn: {format_list(omitted_names)}."
    omitted_titles = [style.titles[method] for method in grid.methods if method not in methods]
    return Drawing(figure, caption + describe_omitted_methods(omitted_titles))


def _select_featured_methods(grid: Grid, highlight: str | None) -> list[str]:
    """Return the highlighted method and its variants, or else the plug-ins, or else all methods."""
    labels = {method: MethodLabel.parse(method) for method in grid.methods}
    if highlight:
        return [m for m, label in labels.items() if label.name == labels[highlight].name]
    return [m for m, label in labels.items() if label.source_hash] or list(labels)


def _select_metrics(
    grid: Grid, methods: Sequence[str], featured: Sequence[str]
) -> dict[str, pd.DataFrame]:
    """Return the rows of each metric: the entropy of `methods`, then the bonuses of `featured`."""
    metrics = grid.results.metrics
    rows = metrics[(metrics["key"] == "") & metrics["method"].isin(featured)]
    rows = rows[rows["run"].isin(rows.loc[rows["name"] == "bonus_mean", "run"])]
    bonus_names = sorted(set(rows["name"].unique()) - {*_OTHER_METRICS, *_AXIS_LABELS})
    tables = {}
    for name in (*_AXIS_LABELS, *bonus_names):
        table = grid.metric(name)
        mask = np.isfinite(table["value"]) & (table["x_unit"] == table["task"].map(grid.units))
        mask &= table["method"].isin(methods if name == "entropy" else featured)
        if mask.any():
            tables[name] = table[mask]
    return tables


def _draw_metric(axes: Axes, grid: Grid, style: Style, task: str, rows: pd.DataFrame) -> None:
    is_entropy = (rows["name"] == "entropy").any()
    end = get_last_step(grid, task)
    rows = rows[rows["task"] == task]
    if rows["x"].nunique() > 2 * MAX_POINTS:
        rows = rows.assign(x=np.ceil(rows["x"] * MAX_POINTS / end) * end / MAX_POINTS)
    means = rows.groupby(["x", "row"])["value"].mean().unstack()
    for method in grid.methods:
        table = means.loc[:, means.columns.isin(grid.cells[task, method])].dropna()
        if not table.empty:
            style.mean_curve(axes, method, table.index.to_numpy(), table.to_numpy().T)
    if not is_entropy and _needs_log_scale([np.asarray(line.get_ydata()) for line in axes.lines]):
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(numticks=4))
        axes.minorticks_off()
    else:
        axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axes.set_title(format_task_title(task))
    progress_axis(axes, grid.units[task], end)


def _get_x_range(grid: Grid, task: str) -> tuple[int, str]:
    return get_last_step(grid, task), grid.units[task]


def _needs_log_scale(curves: Sequence[np.ndarray]) -> bool:
    values = np.concatenate([np.empty(0), *curves])
    return bool(len(values) and 0 < values.min() < values.max() / _LOG_SCALE_RATIO)
