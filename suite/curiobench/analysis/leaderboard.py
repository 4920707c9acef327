"""The leaderboard: each method's score on each group of tasks, with intervals and ties."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from curiobench.analysis.grid import Grid
from curiobench.analysis.intervals import RESAMPLES, Samples, bootstrap, compute_mean
from curiobench.analysis.ranking import Summary, compute_ranks
from curiobench.analysis.task_groups import group_tasks
from curiobench.analysis.verdicts import WORSE, compute_verdicts
from curiobench.registry import get_task_record
from curiobench.registry.labels import MethodLabel

OVERALL = "Overall"
_PRIVILEGED_BONUS = "oracle"


@dataclass(frozen=True, eq=False)
class Column:
    """The methods that have runs on the same tasks at the same budgets.

    Attributes:
        title: The name of the task group.
        metric: "auc" or "final".
        grids: For each task, the grid that its runs come from.
        samples: Each method's normalised scores, an array of seeds for each task.
        scores: A row for each method, by label: the mean over tasks as `value`, its interval as
            `low` and `high`, the fewest `seeds` on a task, the `rank`, and `tied`, which is true
            unless the test finds it worse than the best. A privileged method has no rank or tie.
    """

    title: str
    metric: str
    grids: Mapping[str, Grid]
    samples: Mapping[str, Samples]
    scores: pd.DataFrame

    @property
    def normalised(self) -> bool:
        return all(get_task_record(task).bounds for task in self.grids)


@dataclass(frozen=True)
class Leaderboard:
    """Columns of scores, and an order of the methods.

    Attributes:
        columns: The first one sets the order. It is titled `OVERALL` if it combines others.
        combined_titles: The titles of the columns that the first one combines.
        titles: Each method's display name, in row order: by rank in the first column, then the
            methods that it lacks, then the privileged ones.
    """

    columns: Sequence[Column]
    combined_titles: Sequence[str]
    titles: Mapping[str, str]


def make_leaderboard(
    summaries: Sequence[Summary], methods: Collection[str] | None = None
) -> Leaderboard | None:
    """Return the leaderboard of `methods`, by default all, or None if no grid has two of them.

    Each task group comes from the one grid that has most of its cells, so a column never mixes
    budgets or task sets. If there is only one group, each of its tasks gets a column.
    """
    candidates: dict[str, list[tuple[Summary, list[str], list[str]]]] = {}
    for summary in summaries:
        grid_methods = [m for m in summary.grid.methods if methods is None or m in methods]
        if len(grid_methods) > 1:
            for title, tasks in group_tasks(summary.grid.tasks).items():
                candidates.setdefault(title, []).append((summary, tasks, grid_methods))
    if not candidates:
        return None
    groups = [
        (title, *max(options, key=lambda option: _measure_coverage(*option)))
        for title, options in candidates.items()
    ]
    if len(groups) == 1:
        title, summary, tasks, grid_methods = groups[0]
        groups = [(title, summary, [task], grid_methods) for task in tasks]
    columns = sorted((_make_group_column(*group) for group in groups), key=lambda c: -len(c.grids))
    combined = _select_combined_columns(columns)
    columns = [*combined, *(column for column in columns if column not in combined)]
    if len(combined) > 1:
        columns.insert(0, _combine_columns(combined))
    titles = {m: summary.grid.titles[m] for summary in summaries for m in summary.grid.methods}
    return Leaderboard(
        columns=columns,
        combined_titles=[column.title for column in combined] if len(combined) > 1 else [],
        titles={method: titles[method] for method in _sort_methods(columns)},
    )


def is_privileged(method: str) -> bool:
    """Return whether `method` reads the agent's true position, and so is not ranked."""
    label = MethodLabel.parse(method)
    return label.bonus == _PRIVILEGED_BONUS and label.source_hash is None


def _measure_coverage(summary: Summary, tasks: list[str], methods: list[str]) -> tuple[int, int]:
    return len(tasks) * len(methods), sum(summary.grid.budgets[task] for task in tasks)


def _make_group_column(
    title: str, summary: Summary, tasks: list[str], methods: list[str]
) -> Column:
    grid, all_samples = summary.grid, summary.samples[summary.metric]
    indices = sorted(map(grid.tasks.index, tasks))
    samples = {method: [all_samples[method][index] for index in indices] for method in methods}
    title = title if len(tasks) > 1 else get_task_record(tasks[0]).title
    grids = {grid.tasks[index]: grid for index in indices}
    return Column(title, summary.metric, grids, samples, _score_methods(samples))


def _select_combined_columns(columns: Sequence[Column]) -> list[Column]:
    """Return the columns with the most cells among methods that have runs in all of them."""

    def select_supersets(base: Column) -> list[Column]:
        if not base.normalised:
            return [base]
        return [
            column
            for column in columns
            if column.normalised
            and column.metric == base.metric
            and column.samples.keys() >= base.samples.keys()
        ]

    def count_cells(base: Column) -> int:
        return len(base.samples) * sum(len(column.grids) for column in select_supersets(base))

    return select_supersets(max(columns, key=count_cells))


def _combine_columns(columns: Sequence[Column]) -> Column:
    samples = {
        method: [sample for column in columns for sample in column.samples[method]]
        for method in columns[0].samples
        if all(method in column.samples for column in columns)
    }
    grids = {task: grid for column in columns for task, grid in column.grids.items()}
    return Column(OVERALL, columns[0].metric, grids, samples, _score_methods(samples))


def _score_methods(samples: Mapping[str, Samples]) -> pd.DataFrame:
    rows = [
        (*map(float, bootstrap(compute_mean, tasks, RESAMPLES)), min(map(len, tasks)))
        for tasks in samples.values()
    ]
    scores = pd.DataFrame(rows, index=list(samples), columns=["value", "low", "high", "seeds"])
    ranks = compute_ranks(scores["value"].drop(list(filter(is_privileged, samples))))
    ranked = list(ranks.sort_values(kind="stable").index)
    verdicts = compute_verdicts([(samples[method], samples[ranked[0]]) for method in ranked[1:]])
    tied = [m for m, v in zip(ranked, ["", *verdicts["verdict"]], strict=False) if v != WORSE]
    return scores.assign(rank=ranks.astype("Int64"), tied=scores.index.isin(tied))


def _sort_methods(columns: Sequence[Column]) -> list[str]:
    """Sort by the first column, and methods that it lacks by their mean percentile elsewhere."""
    percentiles = [c.scores["value"].round(12).rank(ascending=False, pct=True) for c in columns]
    mean_percentiles = pd.concat(percentiles, axis="columns").mean(axis="columns")
    return sorted(
        mean_percentiles.index,
        key=lambda m: (is_privileged(m), percentiles[0].get(m, np.inf), mean_percentiles[m]),
    )
