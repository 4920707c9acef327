"""The figures of the classic experiments. Each is named after its experiment."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from curiobench.analysis.grid import Grid
from curiobench.analysis.intervals import BAND_RESAMPLES, Estimate, bootstrap, compute_mean
from curiobench.analysis.scores import measure_runs
from curiobench.registry import get_task_record
from curiobench.registry.claims import Measure
from curiobench.reporting.small_multiples import MethodGroup, SmallMultiples
from curiobench.reporting.style import BANDS, Drawing, Style, progress_axis

_EVENT_TITLES = {
    "light-on": "Light on",
    "music-on": "Music on",
    "bell": "Bell",
    "monkey": "Monkey cries",
}
_HELD_OUT_STYLES = {"digit": ("The digit", "o-"), "zero": ("Zeros", "s--")}


def plot_bandit(grid: Grid, style: Style) -> Drawing:
    multiples = SmallMultiples(style, grid.methods, 2, height=2.0)
    task = grid.tasks[0]
    for group in multiples.groups:
        reward_axes, arm_axes = group.axes
        _plot_scores(reward_axes, grid, group, task)
        _plot_curves(arm_axes, grid, group, task, grid.metric("best_arm_share"))
        arm_axes.set(ylabel="Fraction on the best arm", ylim=(0, 1))
    problems = get_task_record(task).options["problems"]
    caption = f"Reward and choice of arm, over {problems} problems a seed."
    return multiples.make_drawing(f"{caption} {BANDS}")


def plot_rnd_mnist(grid: Grid, style: Style) -> Drawing:
    multiples = SmallMultiples(style, grid.methods, 2, height=2.0)
    errors = _get_keyed_metric(grid, "held_out_error", "digit")
    for group in multiples.groups:
        count_axes, epoch_axes = group.axes
        _plot_final_errors(count_axes, grid)
        _plot_curves(epoch_axes, grid, group, grid.tasks[0], errors)
        epoch_axes.set_ylabel("Held-out error on the digit")
    caption = "RND's error on unseen images, after training on zeros mixed with one other digit."
    return multiples.make_drawing(f"{caption} {BANDS}")


def _plot_final_errors(count_axes: Axes, grid: Grid) -> None:
    familiar = measure_runs(grid, Measure("last", "familiar"))
    counts = np.unique(familiar)
    for key, (label, line) in _HELD_OUT_STYLES.items():
        errors = measure_runs(grid, Measure("last", "held_out_error", key))
        points = [bootstrap(compute_mean, [errors[familiar == n]], BAND_RESAMPLES) for n in counts]
        value, low, high = np.array([(p.value, p.low, p.high) for p in points]).T
        count_axes.plot(counts, value, line, color="black", linewidth=1, markersize=3, label=label)
        count_axes.fill_between(counts, low, high, color="black", alpha=0.1, linewidth=0)
    count_axes.set_xscale("symlog", linthresh=1, linscale=0.5)
    count_axes.set_xticks(counts, [f"{n:,.0f}" for n in counts])
    count_axes.set(xlabel="Training images of the digit", ylabel="Final held-out error")
    count_axes.set_ylim(bottom=0)
    count_axes.legend(loc="lower left")


def plot_information_gain(grid: Grid, style: Style) -> Drawing:
    labels = {
        "kl_distance": "Summed KL distance",
        "deterministic_error": "Deterministic pairs' error",
        "noisy_share": "Fraction in the noisy state",
    }
    multiples = SmallMultiples(style, grid.methods, len(labels), height=2.0)
    for group in multiples.groups:
        for panel, (name, label) in zip(group.axes, labels.items(), strict=True):
            for method, x, values in _pivot_by_method(
                grid, group, grid.tasks[0], grid.metric(name)
            ):
                group.style.mean_curve(panel, method, x, values)
            panel.set(xscale="log", xlabel="Steps", ylabel=label)
        group.axes[0].set_yscale("log")
        for panel in group.axes:
            panel.minorticks_off()
    caption = (
        "Model error by the RDIA paper's measure and by Schmidhuber's, and where the steps so far "
        "were spent."
    )
    return multiples.make_drawing(f"{caption} {BANDS}")


def plot_learning_progress(grid: Grid, style: Style) -> Drawing:
    multiples = SmallMultiples(style, grid.methods, len(grid.tasks), height=2.0, sharey=True)
    for group in multiples.groups:
        for panel, task in zip(group.axes, grid.tasks, strict=True):
            _plot_scores(panel, grid, group, task)
            panel.set_title(get_task_record(task).title)
            panel.label_outer()
    caption = (
        "The true value of each learned model's optimal policy. Only R-max and BEB use priors."
    )
    return multiples.make_drawing(f"{caption} {BANDS}")


def plot_playroom(grid: Grid, style: Style) -> Drawing:
    multiples = SmallMultiples(style, grid.methods, len(_EVENT_TITLES) + 2)
    task = grid.tasks[0]
    for group in multiples.groups:
        *event_axes, score_axes, error_axes = group.axes
        for panel, event in zip(event_axes, _EVENT_TITLES, strict=True):
            _plot_event_intervals(panel, grid, group, task, event)
        _plot_scores(score_axes, grid, group, task)
        _plot_prediction_errors(error_axes, grid, task)
    caption = (
        "Steps between occurrences of four salient events, the task's score, and the prediction "
        "error behind the intrinsic reward. A bin in which no seed has an event counts as having "
        "one."
    )
    return multiples.make_drawing(f"{caption} {BANDS}")


def _plot_event_intervals(
    axes: Axes, grid: Grid, group: MethodGroup, task: str, event: str
) -> None:
    rows = _get_keyed_metric(grid, "event_rate", event)
    for method, x, rates in _pivot_by_method(grid, group, task, rows):
        rate = bootstrap(compute_mean, [rates.T], BAND_RESAMPLES)
        min_rate = 1 / (len(rates) * get_task_record(task).bin_steps)
        value, low, high = (1 / np.maximum(r, min_rate) for r in (rate.value, rate.high, rate.low))
        group.style.draw_band(axes, method, x, Estimate(value, low, high))
    axes.set(title=_EVENT_TITLES[event], yscale="log", ylabel="Steps to the event")
    axes.minorticks_off()
    _set_progress_axis(axes, grid, task)


def _plot_prediction_errors(axes: Axes, grid: Grid, task: str) -> None:
    """Average over the seeds that have the event in a bin. Only `intrinsic-options` logs this."""
    for (event, title), dashes in zip(_EVENT_TITLES.items(), (":", "-.", "--", "-"), strict=True):
        curve = _get_keyed_metric(grid, "surprise", event).groupby("x")["value"].mean()
        axes.plot(curve.index, curve, dashes, color="black", linewidth=0.9, label=title)
    axes.set(ylabel="Prediction error", ylim=(-0.03, 1.03))
    axes.legend(fontsize=6.5)
    _set_progress_axis(axes, grid, task)


def _get_keyed_metric(grid: Grid, name: str, key: str) -> pd.DataFrame:
    rows = grid.metric(name)
    return rows[rows["key"] == key]


def _pivot_by_method(
    grid: Grid, group: MethodGroup, task: str, rows: pd.DataFrame
) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Yield each method with its x and its values, shape (seeds, len(x))."""
    for method in group.methods:
        method_rows = rows[rows["row"].isin(grid.cells[task, method])]
        table = method_rows.pivot(index="row", columns="x", values="value")
        yield method, table.columns.to_numpy(), table.to_numpy()


def _plot_curves(axes: Axes, grid: Grid, group: MethodGroup, task: str, rows: pd.DataFrame) -> None:
    for method, x, seed_values in _pivot_by_method(grid, group, task, rows):
        group.style.mean_curve(axes, method, x, seed_values)
    _set_progress_axis(axes, grid, task)


def _plot_scores(axes: Axes, grid: Grid, group: MethodGroup, task: str) -> None:
    _plot_curves(
        axes, grid, group, task, grid.curves.rename(columns={"step": "x", "score": "value"})
    )
    axes.set_ylabel(get_task_record(task).score_label)


def _set_progress_axis(axes: Axes, grid: Grid, task: str) -> None:
    progress_axis(axes, grid.units[task], grid.budgets[task])
