"""Figures of progress during training: scores, rooms, and Mountain Car's returns."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from curiobench.analysis.grid import Grid
from curiobench.analysis.mean_curves import MAX_POINTS, get_last_step, get_mean_curves
from curiobench.analysis.scores import measure_runs
from curiobench.analysis.task_groups import sort_by_density
from curiobench.arithmetic import ceil_div, round_up
from curiobench.registry import get_task_record
from curiobench.registry.hypotheses import Measure
from curiobench.reporting.small_multiples import MethodGroup, SmallMultiples, choose_column_count
from curiobench.reporting.style import BANDS, Drawing, Style, progress_axis, wrap_label

_MAX_TASKS = 24


def plot_curves(grid: Grid, style: Style) -> Drawing | None:
    """Draw a panel per task. A density series fills a row, with its densest reward first."""
    tasks = [task for task in sort_by_density(grid.tasks) if grid.budgets[task] > 0]
    if not tasks:
        return None
    shown = tasks[:_MAX_TASKS]
    columns = choose_column_count(shown)
    height = 1.7 if len(shown) > 2 else 2.1
    multiples = SmallMultiples(style, grid.methods, len(shown), columns, height)
    for group in multiples.groups:
        for index, (panel, task) in enumerate(zip(group.axes, shown, strict=True)):
            _draw_scores(panel, grid, group, task)
            previous_task = get_task_record(shown[index - 1])
            if index % columns and panel.get_ylabel() == previous_task.score_label:
                panel.set_ylabel("")
            below = shown[index + columns :][:1]
            if below and grid.units[below[0]] == grid.units[task]:
                panel.set_xlabel("")
    caption = f"Score during training. {BANDS}"
    if len(shown) < len(tasks):
        caption += f" The first {len(shown)} of {len(tasks)} tasks are drawn."
    return multiples.make_drawing(caption)


def plot_rooms(grid: Grid, style: Style) -> Drawing | None:
    visits = grid.metric("first_visit")
    if visits.empty:
        return None
    multiples = SmallMultiples(style, grid.methods, 2 * len(grid.tasks), columns=2, height=2.0)
    for group in multiples.groups:
        for index, task in enumerate(grid.tasks):
            room_panel, score_panel = group.axes[2 * index : 2 * index + 2]
            steps = np.linspace(0, get_last_step(grid, task), 2 * MAX_POINTS + 1)[1:]
            for method in group.methods:
                times = (visits.loc[visits["row"] == row, "x"] for row in grid.cells[task, method])
                counts = np.array([np.searchsorted(run, steps, side="right") for run in times])
                group.style.mean_curve(room_panel, method, steps, counts)
            room_panel.set(
                title=format_task_title(task),
                ylabel="Rooms found",
                ylim=(0, room_panel.get_ylim()[1] + 0.5),
            )
            room_panel.yaxis.set_major_locator(MaxNLocator(integer=True))
            progress_axis(room_panel, grid.units[task], steps[-1])
            _draw_scores(score_panel, grid, group, task)
    return multiples.make_drawing(f"Rooms that a run has entered so far, and its score. {BANDS}")


def plot_mountain_car(grid: Grid, style: Style) -> Drawing:
    multiples = SmallMultiples(style, grid.methods, 3 * len(grid.tasks))
    first_successes = measure_runs(grid, Measure("last", "first_success"))
    for group in multiples.groups:
        for index, task in enumerate(grid.tasks):
            returns, bonuses, successes = group.axes[3 * index : 3 * index + 3]
            _draw_scores(returns, grid, group, task)
            _draw_bonus_returns(bonuses, grid, group, task)
            _draw_success_fraction(successes, grid, group, task, first_successes)
    caption = "Task return, bonus return, and the fraction of seeds that have reached the flag."
    return multiples.make_drawing(
        f"{caption} {BANDS} Dots mark the median episode of the first flag."
    )


def format_task_title(task: str) -> str:
    return wrap_label(get_task_record(task).title, 34)


def _draw_bonus_returns(axes: Axes, grid: Grid, group: MethodGroup, task: str) -> None:
    bonus, end = grid.metric("bonus_return"), get_last_step(grid, task)
    for method in group.methods:
        rows = bonus[bonus["row"].isin(grid.cells[task, method])]
        if rows["value"].any():
            windows = round_up(rows["x"], ceil_div(end, MAX_POINTS)).clip(upper=end)
            table = rows.assign(x=windows).pivot_table("value", "x", "row").dropna()
            group.style.mean_curve(axes, method, table.index.to_numpy(), table.to_numpy().T)
    axes.set_ylabel("Bonus return")
    progress_axis(axes, grid.units[task], end)


def _draw_success_fraction(
    axes: Axes, grid: Grid, group: MethodGroup, task: str, first_successes: np.ndarray
) -> None:
    progress = np.linspace(0, get_last_step(grid, task), 6 * MAX_POINTS + 1)
    for method in group.methods:
        times = np.nan_to_num(first_successes[grid.cells[task, method]], nan=np.inf)
        group.style.mean_curve(axes, method, progress, times[:, None] <= progress)
        axes.plot(np.median(times), 0.5, "o", markersize=4, color=group.style.get_colour(method))
    axes.set(ylabel="Seeds with a flag", ylim=(-0.03, 1.03))
    progress_axis(axes, grid.units[task], progress[-1])


def _draw_scores(axes: Axes, grid: Grid, group: MethodGroup, task: str) -> None:
    record = get_task_record(task)
    for method in group.methods:
        if curve := get_mean_curves(grid).get((task, method)):
            group.style.draw_band(axes, method, curve.steps, curve.mean)
    if not axes.lines:
        axes.text(0.5, 0.5, "No episode ended", ha="center", transform=axes.transAxes)
    if record.bounds == (0.0, 1.0):
        low, high = axes.dataLim.intervaly
        axes.set_ylim(min(low, 0) - 0.03, max(high, 1) + 0.03)
    axes.set(title=format_task_title(task), ylabel=record.score_label)
    progress_axis(axes, grid.units[task], get_last_step(grid, task))
