"""A grid: the runs of every method on every task, cut to one budget per task."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from curiobench.analysis.learning_curve import LearningCurve, estimate_learning_curve
from curiobench.analysis.method_names import make_method_titles
from curiobench.arithmetic import round_up
from curiobench.errors import CuriobenchError
from curiobench.formatting import format_list
from curiobench.registry import Experiment, get_task_record
from curiobench.store.protocol import RunProtocol
from curiobench.store.read import CELL, Results, describe_runs


@dataclass(frozen=True, eq=False)
class Grid:
    """The input of figures and statistics. `analysis.selection` constructs it.

    Attributes:
        id: The experiment's id, with a number appended if its tasks form several grids.
        experiment: The experiment's registry record, or a stand-in for custom runs.
        tasks: The task ids, in display order.
        methods: The method labels, in display order. Each has runs on every task.
        runs: The store's `runs` table plus `budget`, which is 0 for a run that holds only a final
            score. The column `row` of `curves` and `metric` is an index into it.
        results: The results that the runs were selected from.
        notes: Which runs were excluded or cut.
        display_names: The names that the user gave to methods, by label.
    """

    id: str
    experiment: Experiment
    tasks: tuple[str, ...]
    methods: tuple[str, ...]
    runs: pd.DataFrame
    results: Results
    notes: tuple[str, ...] = ()
    display_names: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def titles(self) -> dict[str, str]:
        """The name of each method in figures and tables."""
        # All methods of the results count, so that a title is the same in each of their grids.
        methods = self.results.runs["method"].unique()
        abandoned = self.results.abandoned_methods.keys() - set(self.methods)
        return make_method_titles((m for m in methods if m not in abandoned), self.display_names)

    @cached_property
    def cells(self) -> dict[tuple[str, str], np.ndarray]:
        """The row indices of `runs` for each task and method."""
        return self.runs.groupby(CELL).indices  # type: ignore[return-value]

    @cached_property
    def budgets(self) -> dict[str, int]:
        """The budget of each task, in its unit."""
        return self.runs.groupby("task")["budget"].max().to_dict()  # type: ignore[return-value]

    @cached_property
    def units(self) -> dict[str, str]:
        """The unit of each task's budget, such as "steps" or "episodes"."""
        return dict(zip(self.runs["task"], self.runs["unit"], strict=True))

    @property
    def normalised(self) -> bool:
        """Whether every task has bounds. Scores on a task without bounds are used as given."""
        return all(get_task_record(task).bounds for task in self.tasks)

    @cached_property
    def ends(self) -> np.ndarray:
        """Each run's last scored step: its budget rounded up to a bin, if all runs reach that."""
        bin_steps = {task: get_task_record(task).bin_steps for task in self.tasks}
        rounded = round_up(
            self.runs["budget"].to_numpy(), self.runs["task"].map(bin_steps).to_numpy()
        )
        shortest = self.runs.groupby(["task", "budget"])["steps"].transform("min")
        return np.minimum(rounded, shortest.to_numpy())

    @cached_property
    def curves(self) -> pd.DataFrame:
        """The store's bins of these runs up to their budgets, sorted by `row` and `step`."""
        curves = self._select_rows(self.results.curves)
        curves = curves[curves["step"].to_numpy() <= self.ends[curves["row"]]]
        invalid_rows = curves.loc[~np.isfinite(curves["score_sum"]), "row"].unique()
        if len(invalid_rows):
            names = format_list(describe_runs(self.runs.iloc[invalid_rows]))
            raise CuriobenchError(f"These runs hold scores that are not finite: {names}.")
        return curves.sort_values(["row", "step"], ignore_index=True)

    @cached_property
    def learning_curves(self) -> dict[int, LearningCurve]:
        """The estimated curve of each row of `runs` that has a budget and a finished episode."""
        bins = self.curves[self.curves["episodes"] > 0]
        columns = [bins[name].to_numpy() for name in ("step", "episodes", "score_sum")]
        offsets = np.searchsorted(bins["row"], np.arange(len(self.runs) + 1))
        protocols = {text: RunProtocol.from_json(text) for text in self.runs["protocol"].unique()}
        env_counts = self._get_env_counts(protocols)
        learning_curves = {}
        for row, (task, protocol) in enumerate(self.runs[["task", "protocol"]].to_numpy()):
            if self.ends[row] > 0 and offsets[row] < offsets[row + 1]:
                learning_curves[row] = estimate_learning_curve(
                    *(column[offsets[row] : offsets[row + 1]] for column in columns),
                    budget=self.ends[row],
                    bounds=get_score_bounds(task),
                    env_count=env_counts.get(row),
                    warmup_steps=_get_off_task_steps(protocols[protocol]),
                )
        return learning_curves

    def get_display_name(self, method: str) -> str:
        """Return the name of `method` in the terminal and in notes: the user's, or its label."""
        return self.display_names.get(method, method)

    def get_registered_budget(self, task: str) -> int:
        """Return the budget that the registry gives `task` in this grid's experiment."""
        return self.experiment.budget(get_task_record(task))

    def metric(self, name: str, *, cut: bool = True) -> pd.DataFrame:
        """Return the store's rows of the metric `name`, sorted by `row` and `x`.

        Args:
            name: The metric's name, such as "entropy".
            cut: Whether to drop the rows that were recorded after the budget.
        """
        rows = self._metrics[self._metrics["name"] == name]
        if cut:
            is_timed = rows["x_unit"].to_numpy() == self.runs["unit"].to_numpy()[rows["row"]]
            rows = rows[~is_timed | (rows["x"].to_numpy() <= self.ends[rows["row"]])]
        return rows.sort_values(["row", "x"], kind="stable", ignore_index=True)

    @cached_property
    def _metrics(self) -> pd.DataFrame:
        return self._select_rows(self.results.metrics)

    def _get_env_counts(self, protocols: dict[str, RunProtocol]) -> dict[int, int]:
        """Return the number of environments of each run that counts steps and records it."""
        settings = {text: p.settings.get("agent.num_envs") for text, p in protocols.items()}
        counts = self.runs["protocol"].map(settings).astype(float)
        if not self.runs["verified"].all():
            counts = counts.fillna(self.metric("num_envs").groupby("row")["value"].max())
        known_counts = counts[self.runs["unit"] == "steps"].dropna().astype(int)
        return known_counts.to_dict()  # type: ignore[return-value]

    def _select_rows(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return the rows of `table` that belong to this grid's runs, with the column `row`."""
        codes, run_ids = pd.factorize(table["run"])
        row = pd.Index(self.runs["run"]).get_indexer(run_ids)[codes]
        return table[row >= 0].assign(row=row[row >= 0])


def get_score_bounds(task: str) -> tuple[float, float]:
    """Return the raw scores that normalise to 0 and 1: (0, 1) for a task without bounds."""
    return get_task_record(task).bounds or (0.0, 1.0)


def _get_off_task_steps(protocol: RunProtocol) -> int:
    """Return how many initial steps a run spent on another task, in warm-up or pretraining."""
    settings = protocol.settings
    warmup_steps = settings.get("bonus.warmup_steps", 0)
    if settings.get("agent.pretrain_task"):
        return max(warmup_steps, settings.get("agent.pretrain_steps", 0))
    return warmup_steps if settings.get("bonus.warmup_task") else 0
