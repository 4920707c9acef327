"""A grid's tables, formatted for readers."""

import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from curiobench.analysis.ranking import HALFWAY, METRIC_TITLES, Summary
from curiobench.analysis.variants import tabulate_variants
from curiobench.formatting import format_interval, format_number, format_p_value, format_si
from curiobench.registry import get_task_record
from curiobench.registry.labels import MethodLabel
from curiobench.reporting.captions import describe_protocol
from curiobench.reporting.rank_text import (
    describe_correction,
    format_difference,
    format_speedup,
    format_statistic_name,
    list_metrics,
)
from curiobench.reporting.table_writers import ReportTable

TextColumns = dict[str, Iterable[str]]  # by heading

_SETTINGS_SUFFIX = re.compile(r" (\([^()]*=[^()]*\)|\[[^\[\]]*=[^\[\]]*\])$")


def make_tables(summary: Summary) -> list[ReportTable]:
    """Return every table that applies to the grid of `summary`."""
    tables = (
        _make_ranking_table(summary),
        _make_verdict_table(summary),
        _make_score_table(summary),
        _make_ablation_table(summary),
        _make_density_table(summary),
        _make_task_table(summary),
        _make_cost_table(summary),
    )
    return [table for table in tables if table is not None]


def _make_ranking_table(summary: Summary) -> ReportTable:
    data = summary.ranking
    columns: TextColumns = {
        "Rank": data["rank"].astype(str),
        "Method": _format_methods(summary, data["method"]),
    }
    for metric in list_metrics(summary.grid, summary.metric):
        columns[f"Mean {METRIC_TITLES[metric]}"] = _format_intervals(data, metric, f"{metric}_")
    columns["Final IQM"] = _format_intervals(data, "iqm")
    if summary.grid.normalised:
        gaps = summary.aggregates.query("metric == 'optimality_gap'").set_index("method")
        columns["Optimality gap"] = _format_intervals(gaps.loc[data["method"]], "value")
    columns["Seeds"] = data["seeds"].astype(str)
    caption = (
        f"Methods ranked by {_format_statistic(summary)}, with 95% stratified-bootstrap intervals. "
        "AUC is a learning curve's mean height, and IQM is the interquartile mean."
    )
    table = _make_table(summary, "ranking", "Ranking", caption, data, columns, data["method"])
    return replace(table, key_column_count=2)


def _make_verdict_table(summary: Summary) -> ReportTable | None:
    data = summary.head_to_head
    if data.empty:
        return None
    if summary.highlight:
        title = f"{summary.grid.titles[summary.highlight]} against each baseline"
        columns: TextColumns = {"Baseline": _format_methods(summary, data["against"])}
    else:
        title = f"Each method against {summary.grid.titles[data['against'][0]]}"
        columns = {"Method": _format_methods(summary, data["method"])}
    rows = data.to_dict("records")
    columns[f"Difference in {METRIC_TITLES[summary.metric]}"] = map(format_difference, rows)
    columns["p"] = data["p"].map(format_p_value)
    for metric in list_metrics(summary.grid, summary.metric):
        columns[f"Verdict on {METRIC_TITLES[metric]}"] = data[f"{metric}_verdict"]
    caption = (
        f"{title}: the difference in {_format_statistic(summary)}. Its interval, p and the "
        f"verdicts come from a permutation test stratified by task. {describe_correction(data)}"
    )
    if data["speedup"].notna().any():
        columns["Sample efficiency"] = map(format_speedup, rows)
        caption += (
            " Sample efficiency compares the steps needed to reach the baseline's final score. In "
            "parentheses are the runs that reach it, of the method and of the baseline; the rest "
            "count as the full budget."
        )
    return _make_table(summary, "verdicts", title, caption, data, columns)


def _make_score_table(summary: Summary) -> ReportTable:
    """Return the ranked metric with a row for each method and a column for each task."""
    grid = summary.grid
    names = ["auc", "auc_low", "auc_high"] if summary.metric == "auc" else ["score", "low", "high"]
    data = summary.per_task[["task", "method", *names]]
    data = data.set_axis(["task", "method", "value", "low", "high"], axis="columns")
    data = data.assign(metric=summary.metric, best=_find_best(data["value"], data["task"]))
    columns: TextColumns = {"Method": _format_methods(summary, grid.methods)}
    best_values: set[tuple[int, int]] = set()
    for column, task in enumerate(grid.tasks, start=1):
        rows = data[data["task"] == task]
        title = get_task_record(task).title
        columns[f"{title} ({task})" if title in columns else title] = _format_intervals(
            rows, "value"
        )
        best_values |= {(int(row), column) for row in np.flatnonzero(rows["best"])}
    caption = (
        f"The mean raw {METRIC_TITLES[summary.metric]} on each task, with its 95% bootstrap "
        "interval. Bold marks the highest mean, which need not differ significantly from the rest."
    )
    table = _make_table(summary, "scores", "Scores by method and task", caption, data, columns)
    return replace(table, best_values=frozenset(best_values))


def _make_ablation_table(summary: Summary) -> ReportTable | None:
    """Return a row for each variant of a method that has several, and a column for each setting."""
    grid = summary.grid
    variants = tabulate_variants(grid)
    if variants.empty:
        return None
    methods = variants.index
    metrics = list_metrics(grid, summary.metric)
    score_names = [metric + suffix for metric in metrics for suffix in ("", "_low", "_high")]
    scores = summary.ranking.set_index("method").loc[methods, [*score_names, "seeds"]]
    titles = [_SETTINGS_SUFFIX.sub("", grid.titles[method]) for method in methods]
    columns: TextColumns = {"Method": titles}
    columns |= {str(name): variants[name].fillna("–") for name in variants}
    key_column_count = len(columns)
    base_methods = pd.Series([MethodLabel.parse(method).name for method in methods], methods)
    best_values: set[tuple[int, int]] = set()
    for column, metric in enumerate(metrics, start=key_column_count):
        columns[f"Mean {METRIC_TITLES[metric]}"] = _format_intervals(scores, metric, f"{metric}_")
        is_best = _find_best(scores[metric], base_methods)
        best_values |= {(int(row), column) for row in np.flatnonzero(is_best)}
    columns["Seeds"] = scores["seeds"].astype(str)
    caption = (
        f"Each variant's settings, and its mean {'normalised ' if grid.normalised else ''}scores "
        "over all tasks with 95% stratified-bootstrap intervals. Bold marks each method's highest."
    )
    data = variants.add_prefix("setting.").join(scores).reset_index(names="method")
    table = _make_table(summary, "ablation", "Ablation", caption, data, columns)
    return replace(table, best_values=frozenset(best_values), key_column_count=key_column_count)


def _find_best(values: pd.Series, groups: pd.Series) -> pd.Series:
    """Return whether each of `values` is printed as the same number as its group's maximum."""
    maxima = values.groupby(groups).transform("max")
    return values.map(format_number) == maxima.map(format_number)


def _make_density_table(summary: Summary) -> ReportTable | None:
    if len({get_task_record(task).density for task in summary.grid.tasks} - {None}) < 2:
        return None
    methods = summary.ranking["method"]
    columns: TextColumns = {"Method": _format_methods(summary, methods)}
    for density, ranking in summary.by_density.items():
        rows = ranking.set_index("method").loc[methods]
        scores = _format_intervals(rows, summary.metric, f"{summary.metric}_")
        columns[density.replace("-", " ").capitalize()] = [
            f"{score} (#{rank})" for score, rank in zip(scores, rows["rank"], strict=True)
        ]
    data = pd.concat(summary.by_density, names=["density"]).reset_index(level=0)
    caption = (
        f"The {_format_statistic(summary)} with its 95% interval, and the rank, over the tasks of "
        "each reward density."
    )
    title = "Leaderboard per density"
    return _make_table(summary, "densities", title, caption, data, columns, methods)


def _make_task_table(summary: Summary) -> ReportTable:
    data = summary.per_task
    columns: TextColumns = {
        "Task": [get_task_record(task).title for task in data["task"]],
        "Method": _format_methods(summary, data["method"]),
        "AUC": _format_intervals(data, "auc", "auc_"),
        "Final score": _format_intervals(data, "score"),
        "Halfway at": [
            "–" if np.isnan(step) else "never" if np.isinf(step) else format_si(step)
            for step in data["halfway"]
        ],
        "Seeds": data["seeds"].astype(str),
    }
    caption = (
        "Mean raw scores with their 95% intervals, and the budget that the median seed needed to "
        f"reach a normalised score of {HALFWAY}."
    )
    title = "Scores and sample efficiency per task"
    return replace(_make_table(summary, "tasks", title, caption, data, columns), key_column_count=2)


def _make_cost_table(summary: Summary) -> ReportTable | None:
    data = summary.cost
    if data.empty:
        return None
    columns: TextColumns = {
        "Method": _format_methods(summary, data["method"]),
        "Speed": [
            f"{format_si(rate)} {unit}/s" if rate >= 10 else f"{rate:.2g} {unit}/s"
            for rate, unit in zip(data["rate"], data["unit"], strict=True)
        ],
        "Seconds per run": data["seconds"].map(format_number),
        "Runs": data["runs"].astype(str),
        "Hardware": data["hardware"],
    }
    caption = "Median wall-clock speed and time of one run."
    return _make_table(summary, "cost", "Compute cost", caption, data, columns)


def _make_table(
    summary: Summary,
    name: str,
    title: str,
    caption: str,
    data: pd.DataFrame,
    columns: TextColumns,
    row_methods: Iterable[str] = (),
) -> ReportTable:
    """Complete a table. The row whose entry of `row_methods` is highlighted is emphasised."""
    grid = summary.grid
    caption = f"{grid.experiment.title}. {caption} {describe_protocol(grid)}"
    if not grid.normalised:
        caption += " Scores on tasks without registered bounds are not normalised."
    emphasis = next((i for i, m in enumerate(row_methods) if m == summary.highlight), None)
    text = pd.DataFrame({heading: list(column) for heading, column in columns.items()})
    return ReportTable(f"{grid.id}-{name}", title, caption, data, text, emphasis)


def _format_statistic(summary: Summary) -> str:
    return format_statistic_name(summary.metric, summary.grid.normalised)


def _format_methods(summary: Summary, methods: Iterable[str]) -> list[str]:
    titles = summary.grid.titles
    unverified = set(summary.ranking.query("~verified")["method"])
    return [f"{titles[m]} (unverified)" if m in unverified else titles[m] for m in methods]


def _format_intervals(rows: pd.DataFrame, column: str, prefix: str = "") -> list[str]:
    """Format `column` with the interval in the columns `prefix` + "low" and `prefix` + "high"."""
    return list(map(format_interval, rows[column], rows[f"{prefix}low"], rows[f"{prefix}high"]))
