"""`promote`: add finished runs to the stored baselines."""

import logging
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from curiobench import registry
from curiobench.config.cell import find_protocol_mismatches, resolve_cell, round_up_to_rollout
from curiobench.config.method import resolve_method
from curiobench.errors import CuriobenchError
from curiobench.formatting import format_list, format_seeds
from curiobench.store.pack import pack_runs
from curiobench.store.protocol import RunProtocol, check_protocol_matches
from curiobench.store.read import Results, baselines_folder, check_protocols, describe_runs, read
from curiobench.store.schema import CELL, RUN
from curiobench.store.write import remove_run

logger = logging.getLogger(__name__)

_PARTIAL_HINT = "Finish the runs, or pass --partial to store the seeds and steps that are complete."


def promote(
    folders: Sequence[str | Path] | str | Path,
    *,
    into: str | Path | None = None,
    partial: bool = False,
    replace: bool = False,
) -> dict[str, int]:
    """Store the runs that, with those already stored, complete seeds of a registered experiment.

    Args:
        folders: Results directories, which are not changed. Their runs may have been planned
            under an experiment's name or with `--task` and `--method`.
        into: The directory of baselines. By default, the stored baselines.
        partial: Take each task's seeds from 0 up that every method has, also at a smaller budget.
        replace: Let new runs replace stored runs of the same seed, and replace all stored runs
            of a cell whose protocol has changed.

    Returns:
        For each stored experiment, the number of seeds that every task has.

    Raises:
        CuriobenchError: Runs are unfinished, come from uncommitted code, or do not follow the
            registry's protocol. Nothing has been changed.
    """
    target = baselines_folder() if into is None else Path(into)
    sources = read([folders] if isinstance(folders, str | Path) else folders)
    candidates = sources.runs[_is_in(sources.runs, _list_budgets(), CELL)]
    if candidates.empty:
        raise CuriobenchError(
            "Only runs whose task and method belong to a registered experiment can become "
            "baselines. `curiobench list experiments` shows them."
        )
    target.mkdir(parents=True, exist_ok=True)
    stored = read([target], allow_empty=True)
    # From here on, directory 0 is the target.
    candidates = candidates.assign(directory=candidates["directory"] + 1)
    is_outdated = _find_outdated_runs(stored, candidates, replace)
    retained = stored.runs[~is_outdated]
    if not replace:
        candidates = _drop_stored_runs(candidates, retained)
    available = pd.concat([candidates, retained]).drop_duplicates(RUN)

    complete = _make_plans(available, retained)
    accepted = complete if partial else _drop_short_experiments(complete)
    new = candidates[_is_in(candidates, accepted, RUN)]
    _check_finished(sources.plans, complete, accepted, new, partial)
    skipped = candidates[~_is_in(candidates, new, RUN)]
    if len(skipped):
        problem = (
            "do not complete a seed of a registered experiment at its budget: "
            f"{format_list(describe_runs(skipped))}."
        )
        requested_by_name = sources.plans["experiment"].isin(registry.EXPERIMENTS).any()
        if (new.empty and not requested_by_name) or not _is_in(
            stored.runs[is_outdated], new, CELL
        ).all():
            raise CuriobenchError(f"These runs are unfinished, or {problem} {_PARTIAL_HINT}")
        logger.info("Skipped the runs that %s", problem)
    _check_provenance(new)

    runs = pd.concat([new, retained]).drop_duplicates(RUN)
    check_protocols(runs)
    plans = _keep_stored_plans(_make_plans(runs, retained), stored.plans, runs, partial)
    changed = Results((target, *sources.directories), runs[_is_in(runs, new, CELL)])
    pack_runs(changed, plans.assign(planned_at=0.0), target)
    for run_id in stored.runs.loc[is_outdated | _is_in(stored.runs, new, RUN), "run"]:
        remove_run(target, run_id)  # a replaced run that was not packed has files of its own
    seed_counts = plans.groupby(["experiment", "task"], sort=False)["seed"].nunique()
    return seed_counts.groupby("experiment", sort=False).min().to_dict()  # type: ignore[return-value]


def _is_in(rows: pd.DataFrame, others: pd.DataFrame, keys: list[str]) -> pd.Series:
    mask = pd.MultiIndex.from_frame(rows[keys]).isin(pd.MultiIndex.from_frame(others[keys]))
    return pd.Series(mask, index=rows.index)


def _list_budgets() -> pd.DataFrame:
    """Return the registered budget of each cell of each experiment."""
    rows = [
        (experiment.id, task, method, experiment.budget(registry.TASKS[task]))
        for experiment in registry.EXPERIMENTS.values()
        for task in experiment.tasks
        for method in experiment.methods
    ]
    return pd.DataFrame(rows, columns=["experiment", *CELL, "budget"])


def _find_outdated_runs(stored: Results, candidates: pd.DataFrame, replace: bool) -> pd.Series:
    """Return which stored runs have another protocol than the candidates of their cell."""
    old, new = (
        runs.drop_duplicates(CELL)[[*CELL, "protocol"]] for runs in (stored.runs, candidates)
    )
    pairs = old.merge(new, on=CELL)
    is_outdated = []
    for task, method, *texts in pairs.itertuples(index=False):
        old_protocol, new_protocol = map(RunProtocol.from_json, texts)
        is_outdated.append(old_protocol.describe_difference(new_protocol) is not None)
        if not replace:
            check_protocol_matches(
                old_protocol,
                new_protocol,
                task=task,
                method=method,
                path=stored.directories[0],
                remedy="Pass --replace to delete the stored runs of this task and method.",
            )
    return _is_in(stored.runs, pairs.loc[is_outdated], CELL)


def _drop_stored_runs(candidates: pd.DataFrame, stored: pd.DataFrame) -> pd.DataFrame:
    """Keep the runs that are new, or that extend a stored run which is short of a budget."""
    budgets = _list_budgets().groupby(CELL, as_index=False)["budget"].max()
    old = candidates[RUN].merge(stored[[*RUN, "steps"]], how="left").merge(budgets, how="left")
    is_extension = old["steps"] < old["budget"].clip(upper=candidates["steps"].to_numpy())
    return candidates[(old["steps"].isna() | is_extension).to_numpy()]


def _make_plans(runs: pd.DataFrame, stored: pd.DataFrame) -> pd.DataFrame:
    """Return the complete seeds of every experiment, also of one whose cells others provide."""
    is_required = (runs["seed"] == 0) | _is_in(runs, stored, RUN)
    lengths = runs[is_required].groupby(CELL, as_index=False).agg(length=("steps", "min"))
    plans = [
        _find_complete_seeds(experiment, runs, lengths).assign(experiment=experiment.id)
        for experiment in registry.EXPERIMENTS.values()
    ]
    return pd.concat(plans, ignore_index=True).astype({"steps": int})


def _find_complete_seeds(
    experiment: registry.Experiment, runs: pd.DataFrame, lengths: pd.DataFrame
) -> pd.DataFrame:
    """Return each task's runs for the seeds from 0 up that have every method, with their budgets.

    A cell's budget is the registered one, or its `length` if that is less: the shortest of its
    seed 0 and its stored seeds, so that one longer run displaces no other.
    """
    runs = runs[runs["task"].isin(experiment.tasks) & runs["method"].isin(experiment.methods)]
    cells = runs.loc[runs["seed"] == 0, CELL].merge(lengths)
    if len(cells) < len(experiment.tasks) * len(experiment.methods):
        return runs.iloc[:0][[*RUN, "steps"]]
    budgets = []
    for task_id, method, length in cells.itertuples(index=False):
        task = registry.TASKS[task_id]
        cell = resolve_cell(task, resolve_method(method))
        budgets.append(min(length, round_up_to_rollout(experiment.budget(task), cell)))
    runs = runs.merge(cells[CELL].assign(budget=budgets))
    runs = runs[runs["steps"] >= runs["budget"]]
    method_counts = runs.groupby(["task", "seed"])["run"].transform("size")
    runs = runs[method_counts == len(experiment.methods)].sort_values(RUN)
    is_consecutive = runs["seed"] == runs.groupby(CELL).cumcount()
    return runs.loc[is_consecutive, [*RUN, "budget"]].rename(columns={"budget": "steps"})


def _drop_short_experiments(plans: pd.DataFrame) -> pd.DataFrame:
    short = plans.merge(_list_budgets()).query("steps < budget")
    return plans[~plans["experiment"].isin(short["experiment"])]


def _check_finished(
    planned: pd.DataFrame,
    complete: pd.DataFrame,
    accepted: pd.DataFrame,
    new: pd.DataFrame,
    partial: bool,
) -> None:
    """Check the sources' plans: a registered experiment's, and any other's cells in `new`."""
    planned = planned[_is_in(planned, _list_budgets(), CELL)]
    for name, rows in planned.groupby("experiment"):
        if name in registry.EXPERIMENTS:
            complete_runs = complete[complete["experiment"] == name]
        else:
            rows, complete_runs = rows[_is_in(rows, new, CELL)], complete
        missing_seeds = sorted(set(rows.loc[~_is_in(rows, complete_runs, RUN), "seed"]))
        if missing_seeds and (complete_runs.empty or not partial):
            hint = "" if complete_runs.empty else f" {_PARTIAL_HINT}"
            raise CuriobenchError(
                f"{name} is unfinished: each seed from 0 up needs every task and method of its "
                f"experiment. Not complete: seeds {format_seeds(missing_seeds)}.{hint}"
            )
        if name in registry.EXPERIMENTS and name not in accepted["experiment"].unique():
            raise CuriobenchError(
                f"{name} is unfinished: its runs are short of its budget. {_PARTIAL_HINT}"
            )


def _check_provenance(runs: pd.DataFrame) -> None:
    is_committed = runs["commit"].str.fullmatch(r"[0-9a-f]{40,}(; [0-9a-f]{40,})*")
    if len(rejected := runs[~(is_committed & runs["verified"])]):
        raise CuriobenchError(
            f"These runs come from uncommitted code: {format_list(rejected['run'])}."
        )
    if mismatches := list(find_protocol_mismatches(runs)):
        raise CuriobenchError(
            f"These runs do not follow the registry's protocol: {format_list(mismatches)}."
        )


def _keep_stored_plans(
    plans: pd.DataFrame, stored: pd.DataFrame, runs: pd.DataFrame, partial: bool
) -> pd.DataFrame:
    """Return `plans`, with the stored plan of each experiment that has since gained a cell.

    Raises if a stored experiment would lose seeds without `partial`.
    """
    stored = stored[stored["experiment"].isin(registry.EXPERIMENTS)].drop(columns="planned_at")
    lengths = stored[RUN].merge(runs[[*RUN, "steps"]], how="left")["steps"].to_numpy()
    is_kept = ~stored["experiment"].isin(plans["experiment"]) & (stored["steps"] <= lengths)
    plans = pd.concat([plans, stored[is_kept]], ignore_index=True)
    registered = stored[_is_in(stored, _list_budgets(), ["experiment", *CELL])]
    lost = registered[~_is_in(registered, plans, ["experiment", "task", "seed"])]
    if len(lost) and not partial:
        descriptions = (
            f"seeds {format_seeds(sorted(set(seeds)))} of {name}"
            for name, seeds in lost.groupby("experiment")["seed"]
        )
        raise CuriobenchError(
            f"The new runs are unfinished: they lack the stored {format_list(descriptions)}. "
            f"{_PARTIAL_HINT}"
        )
    return plans
