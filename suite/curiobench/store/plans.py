"""Decide which of a directory's plans are current."""

from collections.abc import Collection, Mapping
from pathlib import Path

import pandas as pd

from curiobench.registry.labels import MethodLabel
from curiobench.store.files import format_run_name, list_table_files, read_table
from curiobench.store.schema import CELL, RUN


def read_plans(directory: Path) -> pd.DataFrame:
    """Return the rows of every plan in `directory`, those of replaced plans included."""
    return read_table("plans", list_table_files(directory, "plans")).to_pandas()


def select_newest_plans(plans: pd.DataFrame) -> pd.DataFrame:
    """Keep the newest plan of each cell of each experiment, sorted from the oldest."""
    newest = plans.groupby(["experiment", *CELL])["planned_at"].transform("max")
    plans = plans[plans["planned_at"] == newest].drop_duplicates(["experiment", *RUN])
    return plans.sort_values("planned_at", kind="stable", ignore_index=True)


def find_superseded_methods(plans: pd.DataFrame) -> set[str]:
    """Return the methods whose plug-in was planned later with a different source hash."""
    last_planned = plans.groupby("method")["planned_at"].max()
    labels = {method: MethodLabel.parse(str(method)) for method in last_planned.index}
    versions: dict[str | None, dict[str, float]] = {}  # by plug-in name and source hash
    for method, label in labels.items():
        if label.source_hash:
            times = versions.setdefault(label.bonus, {})
            times[label.source_hash] = max(times.get(label.source_hash, 0.0), last_planned[method])
    return {
        method
        for method, label in labels.items()
        if label.source_hash
        and versions[label.bonus][label.source_hash] < max(versions[label.bonus].values())
    }


def find_abandoned_methods(
    plans: pd.DataFrame, runs: pd.DataFrame, failed_run_names: Collection[str]
) -> dict[str, str]:
    """Return the methods whose unfinished runs are no longer expected, each with the reason.

    A registered method with default settings is never abandoned, nor is the newest version of a
    plug-in that has finished any run: their missing runs must be reported.
    """
    reasons = dict.fromkeys(sorted(find_superseded_methods(plans)), "a later version replaced it")
    latest_methods = set(plans.loc[plans["planned_at"] == plans["planned_at"].max(), "method"])
    without_runs = plans[~plans["method"].isin({*runs["method"], *reasons})]
    for method, rows in without_runs.groupby("method"):
        label = MethodLabel.parse(str(method))
        names = (format_run_name(*run) for run in rows[RUN].itertuples(index=False))
        if (label.source_hash or label.settings) and any(n in failed_run_names for n in names):
            reasons[str(method)] = "it failed and finished no run"
        elif label.source_hash and method not in latest_methods:
            reasons[str(method)] = "it finished no run and a later sweep omitted it"
    return reasons


def drop_unfinished_plans(
    plans: pd.DataFrame, runs: pd.DataFrame, methods: Mapping[str, str]
) -> pd.DataFrame:
    """Drop each plan of `methods` that `runs` do not complete, so that an earlier one applies."""
    if not methods:
        return plans
    finished_steps = plans[RUN].merge(runs[[*RUN, "steps"]], how="left")["steps"].to_numpy()
    is_finished = plans["steps"] <= finished_steps
    is_complete = is_finished.groupby([plans["method"], plans["planned_at"]]).transform("all")
    return plans[is_complete | ~plans["method"].isin(methods)]
