"""A grid's tables: ranking, verdicts, aggregates, per-task scores and cost."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from curiobench.analysis.efficiency import compute_speedups
from curiobench.analysis.grid import Grid
from curiobench.analysis.intervals import (
    AGGREGATE_NAMES,
    RESAMPLES,
    TABLE_RESAMPLES,
    Samples,
    bootstrap,
    compute_iqm,
    compute_mean,
    compute_probability_of_improvement,
    estimate_aggregates,
)
from curiobench.analysis.scores import (
    compute_auc,
    compute_final_scores,
    compute_steps_to_threshold,
    group_by_method,
    normalise_scores,
)
from curiobench.analysis.selection import make_comparison_grid
from curiobench.analysis.verdicts import BETTER, WORSE, compute_verdicts
from curiobench.errors import CuriobenchError, make_unknown_name_error
from curiobench.registry import get_task_record
from curiobench.store.read import Results

HALFWAY = 0.5
METRIC_TITLES = {"auc": "AUC", "final": "final score"}


def check_metric(metric: str) -> None:
    """Raise CuriobenchError unless `metric` is a key of `METRIC_TITLES`."""
    if metric not in METRIC_TITLES:
        raise CuriobenchError(f"--metric must be {' or '.join(METRIC_TITLES)}, got {metric!r}.")


@dataclass(frozen=True)
class Summary:
    """The tables of one grid, each computed on first use.

    Attributes:
        grid: The runs.
        highlight: The method that is tested against every other. If None, every other method is
            tested against the grid's first, which by default is the agent without a bonus.
        requested_metric: "auc" or "final"; see `metric`.
    """

    grid: Grid
    highlight: str | None = None
    requested_metric: str = "auc"

    def __post_init__(self) -> None:
        check_metric(self.requested_metric)
        if self.highlight is not None and self.highlight not in self.grid.methods:
            raise make_unknown_name_error("method", self.highlight, self.grid.methods)

    @property
    def metric(self) -> str:
        """The metric of both rank and verdict: the requested one, or "final" without curves."""
        return self.requested_metric if self.grid.ends.all() else "final"

    @cached_property
    def raw_scores(self) -> dict[str, np.ndarray]:
        """Each run's raw score, by metric."""
        return {"auc": compute_auc(self.grid), "final": compute_final_scores(self.grid)}

    @cached_property
    def samples(self) -> dict[str, dict[str, list[np.ndarray]]]:
        """Normalised scores by metric and method: an array of seeds for each task."""
        return {
            metric: group_by_method(self.grid, normalise_scores(self.grid.runs["task"], scores))
            for metric, scores in self.raw_scores.items()
        }

    @cached_property
    def aggregates(self) -> pd.DataFrame:
        """rliable's aggregates of the final scores. The optimality gap needs normalised scores."""
        rows = [
            (method, name, *estimate)
            for method, samples in self.samples["final"].items()
            for name, *estimate in zip(AGGREGATE_NAMES, *estimate_aggregates(samples), strict=True)
            if name != "optimality_gap" or self.grid.normalised
        ]
        return pd.DataFrame(rows, columns=["method", "metric", "value", "low", "high"])

    @cached_property
    def head_to_head(self) -> pd.DataFrame:
        """A row for each tested pair of `method` and `against`; see docs/statistics.md."""
        if self.highlight is None:
            pairs = [(method, self.grid.methods[0]) for method in self.grid.methods[1:]]
        else:
            pairs = [(self.highlight, m) for m in self.grid.methods if m != self.highlight]
        finals = self.samples["final"]
        rows = [
            (a, b, *map(float, compute_probability_of_improvement(finals[a], finals[b])))
            for a, b in pairs
        ]
        table = pd.DataFrame(rows, columns=["method", "against", "probability", "low", "high"])
        verdicts = {
            metric: compute_verdicts([(samples[a], samples[b]) for a, b in pairs])
            for metric, samples in self.samples.items()
            if metric == "final" or self.grid.ends.all()
        }
        table = table.join(verdicts[self.metric])
        for metric in METRIC_TITLES:
            columns = verdicts.get(metric, pd.DataFrame())
            columns = columns.reindex(columns=["difference", "p", "verdict"])
            table = table.join(columns.add_prefix(f"{metric}_"))
        return table.join(compute_speedups(self.grid, pairs))

    @cached_property
    def ranking(self) -> pd.DataFrame:
        """A row for each method, best first by its mean `metric`; see docs/statistics.md."""
        table = self._rank_methods(range(len(self.grid.tasks)), RESAMPLES)
        seed_counts = {m: min(map(len, samples)) for m, samples in self.samples["final"].items()}
        is_verified = self.grid.runs.groupby("method")["verified"].all()
        return table.assign(
            seeds=table["method"].map(seed_counts),
            verified=table["method"].map(is_verified),
            metric=self.metric,
        )

    @cached_property
    def by_density(self) -> dict[str, pd.DataFrame]:
        """A ranking for each reward density among the tasks."""
        densities = [get_task_record(task).density for task in self.grid.tasks]
        return {
            str(density): self._rank_methods(
                [index for index, other in enumerate(densities) if other == density],
                TABLE_RESAMPLES,
            )
            for density in filter(None, dict.fromkeys(densities))
        }

    @cached_property
    def per_task(self) -> pd.DataFrame:
        """Each cell's mean raw final `score` and `auc`, and its median step to `HALFWAY`."""
        grid = self.grid
        halfway_steps = np.nan_to_num(compute_steps_to_threshold(grid, HALFWAY), nan=np.inf)
        rows = []
        for task in grid.tasks:
            for method in grid.methods:
                cell = grid.cells[task, method]
                final, auc = (
                    _estimate(compute_mean, [self.raw_scores[metric][cell]], TABLE_RESAMPLES)
                    for metric in ("final", "auc")
                )
                has_halfway = get_task_record(task).bounds and grid.ends[cell].all()
                halfway = np.median(halfway_steps[cell]) if has_halfway else np.nan
                rows.append((task, method, len(cell), *final, halfway, *auc))
        columns = ["task", "method", "seeds", "score", "low", "high", "halfway"]
        return pd.DataFrame(rows, columns=[*columns, "auc", "auc_low", "auc_high"])

    @cached_property
    def cost(self) -> pd.DataFrame:
        """Median speed and time per run, for each kind of hardware that a method ran on."""
        runs = self.grid.runs.query("wall_seconds > 0 and steps > 0")
        rate = runs["steps"] / runs["wall_seconds"]
        runs = runs.assign(rate=rate, seconds=runs["budget"] / rate)
        table = runs.groupby(["hardware", "unit", "method"], as_index=False).agg(
            runs=("rate", "size"), rate=("rate", "median"), seconds=("seconds", "median")
        )
        return table.sort_values(["hardware", "unit", "seconds"], ignore_index=True)

    def _rank_methods(self, task_indices: Sequence[int], resamples: int) -> pd.DataFrame:
        table = pd.DataFrame({"method": self.grid.methods})
        for columns, statistic, metric in (
            (["iqm", "low", "high"], compute_iqm, "final"),
            (["auc", "auc_low", "auc_high"], compute_mean, "auc"),
            (["final", "final_low", "final_high"], compute_mean, "final"),
        ):
            table[columns] = [
                _estimate(statistic, [samples[index] for index in task_indices], resamples)
                for samples in self.samples[metric].values()
            ]
        table.insert(0, "rank", compute_ranks(table[self.metric]))
        return table.sort_values("rank", kind="stable", ignore_index=True)


@dataclass(frozen=True)
class Standing:
    """One method's result against the baselines. All scores are normalised.

    Attributes:
        method: The method's label.
        metric: What `rank`, `score` and the verdicts use: "auc" or "final".
        rank: The position by `score`, from 1. Equal scores have equal ranks.
        out_of: The number of ranked methods, this one included.
        score: The mean of `metric` over seeds and tasks.
        score_low: The lower end of the 95% interval of `score`; NaN with one seed.
        score_high: Its upper end.
        iqm: The interquartile mean of the final scores, which the rank does not depend on.
        low: The lower end of the 95% interval of `iqm`; NaN with one seed.
        high: Its upper end.
        against: A row for each baseline, with the columns that docs/statistics.md lists.
        per_task: A row for each `task`, with the method's mean `auc` and `final` score, its
            `rank`, and the `best_baseline` with its `best_score` in `metric`.
        grid: The compared runs. `grid.notes` names those that were excluded or cut.
    """

    method: str
    metric: str
    rank: int
    out_of: int
    score: float
    score_low: float
    score_high: float
    iqm: float
    low: float
    high: float
    against: pd.DataFrame
    per_task: pd.DataFrame
    grid: Grid

    @property
    def ties(self) -> list[str]:
        """The baselines that the test on `metric` finds neither better nor worse."""
        return list(self.against.loc[~self.against["verdict"].isin([BETTER, WORSE]), "against"])


def standing(
    results: Results,
    method: str,
    *,
    tasks: Sequence[str] | None = None,
    baselines: Sequence[str] | None = None,
    steps: int | None = None,
    metric: str = "auc",
) -> Standing:
    """Rank and test `method` against the other methods of `results`, at one budget.

    Args:
        results: The runs of the method and of the baselines.
        method: The method's label.
        tasks: The tasks to compare on. Default: all that the method has.
        baselines: The methods to compare with. Default: all that have those tasks.
        steps: The budget. Default: the longest that both the method and a baseline reach.
        metric: "auc" or "final". If any compared run has no curve, "final" is used.

    Returns:
        The method's rank, scores and verdicts.

    Raises:
        CuriobenchError: A name is unknown, a planned run is missing, or no baseline is comparable.
    """
    grid = make_comparison_grid(results, method, tasks=tasks, baselines=baselines, steps=steps)
    return make_standing(Summary(grid, method, metric))


def make_standing(summary: Summary) -> Standing:
    """Return the standing of the highlighted method of `summary`."""
    method, metric = summary.highlight, summary.metric
    assert method is not None, "the summary needs a highlighted method"
    row = summary.ranking[summary.ranking["method"] == method].iloc[0]
    means = {
        name: pd.DataFrame({m: list(map(np.mean, tasks)) for m, tasks in samples.items()})
        for name, samples in summary.samples.items()
    }
    baseline_means = means[metric].drop(columns=method)
    per_task = {
        "task": summary.grid.tasks,
        "auc": means["auc"][method],
        "final": means["final"][method],
        "rank": means[metric].T.apply(compute_ranks).loc[method],
        "best_baseline": baseline_means.idxmax(axis="columns"),
        "best_score": baseline_means.max(axis="columns"),
    }
    return Standing(
        method=method,
        metric=metric,
        rank=int(row["rank"]),
        out_of=len(summary.grid.methods),
        score=float(row[metric]),
        score_low=float(row[f"{metric}_low"]),
        score_high=float(row[f"{metric}_high"]),
        iqm=float(row["iqm"]),
        low=float(row["low"]),
        high=float(row["high"]),
        against=summary.head_to_head,
        per_task=pd.DataFrame(per_task),
        grid=summary.grid,
    )


def _estimate(
    statistic: Callable[[Samples], np.ndarray], samples: Samples, resamples: int
) -> tuple[float, ...]:
    return tuple(map(float, bootstrap(statistic, samples, resamples)))


def compute_ranks(scores: pd.Series) -> pd.Series:
    return scores.round(12).rank(ascending=False, method="min").astype(int)
