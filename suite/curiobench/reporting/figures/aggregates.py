"""Figures that aggregate over a grid's tasks, after Agarwal et al. 2021."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter
from rliable import plot_utils

from curiobench.analysis.intervals import BAND_RESAMPLES, bootstrap, compute_mean, estimate_profile
from curiobench.analysis.ranking import Summary
from curiobench.analysis.scores import compute_windowed_scores, group_by_method, normalise_scores
from curiobench.reporting.rank_text import format_statistic_name
from curiobench.reporting.small_multiples import MethodGroup, SmallMultiples
from curiobench.reporting.style import Drawing, Style, panels, progress_axis, wrap_label

_AGGREGATE_TITLES = {
    "iqm": "Final\nIQM",
    "median": "Final\nmedian",
    "mean": "Final\nmean",
    "optimality_gap": "Optimality\ngap",
}
_THRESHOLD_COUNT = 41
_WINDOW_COUNT = 15


def plot_aggregates(summary: Summary, style: Style) -> Drawing:
    """Draw each method's mean AUC, its final-score aggregates and probability of improvement."""
    methods = list(summary.ranking["method"])
    estimates = {}
    if summary.metric == "auc":
        auc_columns = ["auc", "auc_low", "auc_high"]
        estimates["Mean\nAUC"] = summary.ranking.set_index("method")[auc_columns]
    for name, rows in summary.aggregates.groupby("metric", sort=False):
        estimates[_AGGREGATE_TITLES[str(name)]] = rows.set_index("method")[["value", "low", "high"]]
    statistic = format_statistic_name(summary.metric, summary.grid.normalised)
    caption = f"{_format_score_name(summary)}s over all tasks, in the order of the {statistic}."
    pairs = summary.head_to_head
    if len(pairs):
        if summary.highlight:
            row_column = "against"
            event = f"{style.titles[summary.highlight]} ends above one of the row"
        else:
            row_column = "method"
            event = f"the row ends above one of {style.titles[pairs['against'][0]]}"
        probabilities = pairs.set_index(row_column)[["probability", "low", "high"]]
        estimates["Probability of\nimprovement"] = probabilities
        caption += f" The last panel is the probability that a run of {event}."

    labels = [wrap_label(style.titles[method], 28) for method in methods]
    line_count = max(label.count("\n") + 1 for label in labels)
    height = min(0.55 + (0.06 + 0.12 * line_count) * len(methods), 30)
    figure, axes = panels(len(estimates), columns=len(estimates), height=height)
    for panel, (title, rows) in zip(axes, estimates.items(), strict=True):
        _draw_intervals(panel, style, rows.reindex(methods), title)
    if len(pairs):
        axes[-1].axvline(0.5, color="0.4", linewidth=0.6)
        axes[-1].set(xlim=(-0.04, 1.04), xticks=[0, 0.5, 1])
    axes[0].set_yticks(range(len(methods)), labels)
    return Drawing(figure, f"{caption} Bars are 95% stratified-bootstrap intervals.")


def plot_profiles(summary: Summary, style: Style) -> Drawing:
    """Draw performance profiles and, if all runs have curves, the mean curve over tasks."""
    grid = summary.grid
    has_curves = grid.ends.all()
    multiples = SmallMultiples(style, grid.methods, 2 if has_curves else 1, height=2.1)
    caption = "The fraction of runs whose final score exceeds each threshold"
    for group in multiples.groups:
        _draw_profiles(group.axes[0], summary, group)
    if has_curves:
        scores = normalise_scores(grid.runs["task"], compute_windowed_scores(grid, _WINDOW_COUNT))
        for group in multiples.groups:
            _draw_mean_curves(group.axes[1], summary, group, group_by_method(grid, scores))
        caption += ", and the mean score over all tasks, whose mean height is the AUC"
    return multiples.make_drawing(f"{caption}. Bands are 95% stratified-bootstrap intervals.")


def _draw_profiles(axes: Axes, summary: Summary, group: MethodGroup) -> None:
    samples, style = summary.samples["final"], group.style
    scores = np.concatenate([sample for tasks in samples.values() for sample in tasks])
    thresholds = np.linspace(min(0, scores.min()), max(1, scores.max()), _THRESHOLD_COUNT)
    profiles = {method: estimate_profile(samples[method], thresholds) for method in group.methods}
    plot_utils.plot_performance_profiles(
        {method: profile.value for method, profile in profiles.items()},
        thresholds,
        {method: (profile.low, profile.high) for method, profile in profiles.items()},
        ax=axes,
        colors={method: style.get_colour(method) for method in profiles},
        xlabel=f"{_format_score_name(summary)} τ",
        ylabel="Runs above τ",
        labelsize="medium",
        ticklabelsize="medium",
        wrect=0,
        hrect=0,
    )
    # rliable's lines and spines are thicker than those of the other panels.
    for method, line, band in zip(profiles, axes.lines, axes.collections, strict=True):
        line.set(**style.get_line_options(method))
        band.set(alpha=style.get_band_opacity(method), linewidth=0)
    axes.spines[:].set_linewidth(0.6)
    axes.grid(True, alpha=1)
    axes.set(title="Performance profiles", ylim=(-0.03, 1.03))


def _draw_mean_curves(
    axes: Axes, summary: Summary, group: MethodGroup, scores: dict[str, list[np.ndarray]]
) -> None:
    grid = summary.grid
    x = (np.arange(_WINDOW_COUNT) + 0.5) / _WINDOW_COUNT
    if len(set(grid.ends)) == 1 and len(set(grid.units.values())) == 1:
        x = x * grid.ends[0]
        progress_axis(axes, grid.units[grid.tasks[0]], grid.ends[0])
    else:
        axes.set(xlabel="Fraction of each task's budget", xlim=(0, 1))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    for method in group.methods:
        curve = bootstrap(compute_mean, [seeds.T for seeds in scores[method]], BAND_RESAMPLES)
        group.style.draw_band(axes, method, x, curve)
    axes.set(title="Sample efficiency", ylabel=_format_score_name(summary))


def _draw_intervals(axes: Axes, style: Style, rows: pd.DataFrame, title: str) -> None:
    """Draw a bar for each method of `rows`, whose columns are a value and its interval's ends."""
    values, lows, highs = rows.to_numpy(float).T
    y = np.arange(len(rows))
    colours = [style.get_colour(method) for method in rows.index]
    axes.use_sticky_edges = False
    axes.hlines(y, lows, highs, colors=colours, linewidth=6, alpha=0.6)
    axes.scatter(values, y, marker="|", s=60, linewidths=1.4, c=colours, zorder=3)
    axes.set(title=title, yticks=[], ylim=(len(rows) - 0.4, -0.6))
    axes.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 4, 5, 10]))
    axes.tick_params(axis="y", length=0)
    axes.grid(False, axis="y")
    axes.spines["left"].set_visible(False)


def _format_score_name(summary: Summary) -> str:
    return "Normalised score" if summary.grid.normalised else "Raw score"
