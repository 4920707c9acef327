"""Select the runs that form a grid, and name every run that is missing, excluded or cut."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import pandas as pd

from curiobench.analysis.grid import Grid
from curiobench.errors import CuriobenchError, make_unknown_name_error
from curiobench.formatting import format_list
from curiobench.registry import CUSTOM_EXPERIMENT, EXPERIMENTS, METHODS, TASKS, Experiment
from curiobench.store.read import CELL, RUN, Results, describe_runs

_SELECTION = "selection"  # the experiment name of cells that are selected from several


def make_experiment_grids(
    results: Results,
    *,
    partial: bool = False,
    tasks: Sequence[str] = (),
    methods: Sequence[str] = (),
    display_names: Mapping[str, str] | None = None,
) -> list[Grid]:
    """Return the grids of every planned experiment, and of "custom" for the runs in no plan.

    A planned run that is absent or short is an error. With `partial`, only the seeds that every
    cell has are kept, up to the budget that all have reached. `tasks` and `methods` select cells
    and set their order. If both are given, the cells of several experiments are combined.
    """
    if methods:
        results = results.filter_methods(methods)
    plans = results.plans[["experiment", *RUN, "steps"]]
    is_abandoned = results.runs["method"].isin(results.abandoned_methods)
    unplanned = results.runs[~_is_in_cells(results.runs, plans) & ~is_abandoned]
    plans = pd.concat([plans, unplanned[[*RUN, "steps"]].assign(experiment=CUSTOM_EXPERIMENT)])
    if tasks:
        plans = _select_tasks(plans, tasks, methods)
    grids = []
    general_notes = list(results.notes)
    for name in _sort_names(plans["experiment"], EXPERIMENTS):
        plan = plans[plans["experiment"] == name]
        runs, notes = _select_planned_runs(name, plan, results.runs, partial)
        if runs.empty:
            general_notes += notes
            continue
        experiment = EXPERIMENTS.get(name) or _make_custom_experiment(name)
        for number, group in enumerate(_group_tasks_by_methods(runs, experiment), start=1):
            grid_id = name if number == 1 else f"{name}-{number}"
            grid = _make_grid(grid_id, experiment, group, results, notes)
            grids.append(_set_presentation(grid, tasks, methods, display_names or {}))
    if general_notes and not grids:
        raise CuriobenchError(" ".join(general_notes))
    if general_notes:
        grids[0] = replace(grids[0], notes=(*grids[0].notes, *general_notes))
    return grids


def make_comparison_grid(
    results: Results,
    method: str,
    *,
    tasks: Sequence[str] | None = None,
    baselines: Sequence[str] | None = None,
    candidates: Sequence[str] = (),
    steps: int | None = None,
    display_names: Mapping[str, str] | None = None,
) -> Grid:
    """Return the grid of `method` and the baselines that have its tasks, all at one budget.

    The budget is `steps`, or else the longest that both the method and a baseline reach.
    `candidates` are further new methods. They join if they reach the budget, but never set it.
    """
    runs = results.runs
    method_runs, notes = _select_method_runs(results, method, tasks, steps)
    task_order, tasks = tasks or (), list(method_runs["task"].unique())
    other_runs = runs[runs["task"].isin(tasks) & (runs["method"] != method)]
    other_runs = other_runs[~other_runs["method"].isin(results.abandoned_methods)]
    if baselines is not None:
        other_runs = other_runs[other_runs["method"].isin([*baselines, *candidates])]
    baseline_runs = other_runs[~other_runs["method"].isin(candidates)]
    if missing_tasks := sorted(set(tasks) - set(baseline_runs["task"])):
        raise CuriobenchError(
            f"No baseline has runs on {format_list(missing_tasks)}, so {method} cannot be "
            "compared. Name baselines to train with --against, pass --baselines DIR, or use "
            "`curiobench report` to compare the methods of one directory."
        )

    budgets = method_runs.groupby("task")["budget"].max()
    if steps is None:
        budgets = budgets.clip(upper=get_longest_budgets(baseline_runs))
    budget = other_runs["task"].map(budgets)
    other_runs = other_runs.assign(budget=budget.where(budget > 0, other_runs["steps"]))
    # A candidate without a curve would force the final score on the whole comparison.
    is_final_only = (other_runs["steps"] == 0) & ~other_runs["method"].isin(candidates)
    is_long_enough = (other_runs["steps"] >= other_runs["budget"]) | is_final_only
    usable = other_runs[is_long_enough.groupby(other_runs["method"]).transform("all")]
    usable = usable[usable.groupby("method")["task"].transform("nunique") == len(tasks)]
    if usable["method"].isin(candidates).all():
        budget_text = f" for {steps:,} steps" if steps else ""
        raise CuriobenchError(f"No baseline has runs on all of {format_list(tasks)}{budget_text}.")
    requested = {*(baselines or ()), *other_runs["method"]} - {method}
    if excluded := sorted(requested - set(usable["method"])):
        notes.append(f"Excluded, as they lack a task or the budget: {format_list(excluded, 30)}.")
    usable = usable.assign(budget=usable["budget"].clip(upper=usable["steps"]))
    experiment = _make_custom_experiment("comparison")
    grid = _make_grid(experiment.id, experiment, pd.concat([method_runs, usable]), results, notes)
    grid = _set_presentation(grid, task_order, (), display_names or {})
    title = f"{grid.titles[method]} against the baselines"
    return replace(grid, experiment=replace(experiment, title=title))


def get_longest_budgets(runs: pd.DataFrame) -> pd.Series:
    """Return, for each task, the largest number of steps that all seeds of some method reach."""
    return runs.groupby(CELL)["steps"].min().groupby("task").max()


def _select_tasks(
    plans: pd.DataFrame, tasks: Sequence[str], methods: Sequence[str]
) -> pd.DataFrame:
    """Return the rows of `plans` on `tasks`. Each task and each of `methods` must have one."""
    planned_tasks = plans["task"].unique()
    for task in tasks:
        if task not in planned_tasks:
            raise CuriobenchError(
                f"--task {task} has no runs of these methods. They have runs on: "
                f"{format_list(planned_tasks, 30)}."
            )
    plans = plans[plans["task"].isin(tasks)]
    if missing_methods := sorted(set(methods) - set(plans["method"])):
        raise CuriobenchError(
            f"These methods have no runs on {format_list(tasks)}: {format_list(missing_methods)}."
        )
    if methods and plans["experiment"].nunique() > 1:
        longest_plans = plans.sort_values("steps", kind="stable").drop_duplicates(RUN, keep="last")
        return longest_plans.assign(experiment=_SELECTION)
    return plans


def _set_presentation(
    grid: Grid, tasks: Sequence[str], methods: Sequence[str], display_names: Mapping[str, str]
) -> Grid:
    """Return `grid` with `display_names`, and with `tasks` and `methods` first on their axes."""
    return replace(
        grid,
        tasks=_sort_names(grid.runs["task"], tasks, grid.tasks),
        methods=_sort_names(grid.runs["method"], methods, grid.methods),
        display_names=display_names,
    )


def _select_method_runs(
    results: Results, method: str, tasks: Sequence[str] | None, steps: int | None
) -> tuple[pd.DataFrame, list[str]]:
    """Return the runs of `method` on `tasks` with their `budget`, and notes on excluded runs."""
    runs = results.runs[results.runs["method"] == method]
    if runs.empty:
        raise make_unknown_name_error("method", method, results.runs["method"].unique())
    if missing_tasks := sorted(set(tasks or ()) - set(runs["task"])):
        raise CuriobenchError(f"{method} has no finished run on {format_list(missing_tasks)}.")
    if steps is not None and steps < 1:
        raise CuriobenchError(f"--steps must be at least 1, got {steps}.")
    if tasks:
        runs = runs[runs["task"].isin(tasks)]
    plan = results.plans[_is_in_cells(results.plans, runs)]
    plan = pd.concat([plan, runs[~_is_in_cells(runs, plan)]]).drop_duplicates(RUN, keep="last")
    if steps is not None:
        plan = plan.assign(steps=plan["steps"].where(plan["steps"] == 0, steps))
    return _select_planned_runs(method, plan, runs, partial=False)


def _select_planned_runs(
    name: str, plan: pd.DataFrame, runs: pd.DataFrame, partial: bool
) -> tuple[pd.DataFrame, list[str]]:
    """Return the runs of the plan's cells with their `budget`, and notes on excluded runs."""
    plan = plan[[*RUN, "steps"]].rename(columns={"steps": "budget"})
    runs = runs.merge(plan.groupby(CELL, as_index=False)["budget"].min(), on=CELL)
    progress = plan.merge(runs[[*RUN, "steps"]], on=RUN, how="left")
    absent = progress[progress["steps"].isna()]
    short = progress[progress["steps"] < progress["budget"]]
    unfinished = [f"{run} (absent)" for run in describe_runs(absent)] + [
        f"{run} ({steps:,.0f} of {budget:,})"
        for run, steps, budget in zip(
            describe_runs(short), short["steps"], short["budget"], strict=True
        )
    ]
    if unfinished and not partial:
        raise CuriobenchError(
            f"{name} lacks {len(unfinished):,} of its {len(plan):,} planned runs: "
            f"{format_list(unfinished)}. Repeat the command that started it, or report the "
            "finished seeds with --partial."
        )
    notes = []
    if unfinished:
        is_in_every_cell = runs.groupby("seed")["run"].transform("size") == len(plan.groupby(CELL))
        runs = runs[is_in_every_cell & runs["seed"].isin(plan["seed"])]
        if runs.empty:
            names = format_list(unfinished)
            return runs, [f"No seed of {name} is finished in every cell yet. It lacks {names}."]
        runs = runs.assign(budget=runs["budget"].clip(upper=runs["steps"]))
        notes.append(
            "Partial: only the seeds that every cell has are shown, up to the budget that all "
            f"have reached. Not finished: {format_list(unfinished, 100)}."
        )
    is_too_short = runs["steps"] < runs["budget"]
    if is_too_short.any():
        names = format_list(describe_runs(runs[is_too_short]))
        notes.append(f"Excluded, as they are unplanned and shorter than the budget: {names}.")
    return runs[~is_too_short], notes


def _group_tasks_by_methods(runs: pd.DataFrame, experiment: Experiment) -> list[pd.DataFrame]:
    """Split `runs` into groups of tasks with identical methods, so that no cell is missing."""
    methods = runs.groupby("task")["method"].unique()
    groups = defaultdict(list)
    for task in _sort_names(runs["task"], experiment.tasks, TASKS):
        groups[frozenset(methods[task])].append(task)
    return [runs[runs["task"].isin(tasks)] for tasks in groups.values()]


def _make_grid(
    grid_id: str, experiment: Experiment, runs: pd.DataFrame, results: Results, notes: list[str]
) -> Grid:
    """Return the grid of `runs`, with each task cut to its shortest `budget`."""
    runs = runs.sort_values(RUN, ignore_index=True)
    has_curve = runs["budget"] > 0
    shortest = runs["budget"].where(has_curve).groupby(runs["task"]).transform("min")
    grid = Grid(
        id=grid_id,
        experiment=experiment,
        tasks=_sort_names(runs["task"], experiment.tasks, TASKS),
        methods=_sort_names(runs["method"], experiment.methods, METHODS),
        runs=runs.assign(budget=shortest.where(has_curve, 0).astype("int64")),
        results=results,
    )
    return replace(grid, notes=(*notes, *_describe_cuts(grid)))


def _describe_cuts(grid: Grid) -> list[str]:
    """Return a note for each budget to which runs of the grid are cut."""
    runs = grid.runs.assign(end=grid.ends)[grid.ends > 0]
    is_cut = runs["steps"] > runs["end"]
    has_cut_seed = is_cut.groupby([runs["task"], runs["method"]]).transform("any")
    notes = []
    for (end, unit), cut_runs in runs[is_cut].groupby(["end", "unit"]):
        tasks = cut_runs["task"].unique()
        note = (
            f"Longer runs are cut to {end:,} {unit} on {format_list(tasks)}: {len(cut_runs):,} of "
            f"them, from up to {cut_runs['steps'].max():,}."
        )
        short_runs = runs[~is_cut & has_cut_seed & runs["task"].isin(tasks)]
        if len(short_runs):
            note += f" Shorter than their other seeds: {format_list(describe_runs(short_runs), 3)}."
        notes.append(note)
    return notes


def _make_custom_experiment(name: str) -> Experiment:
    title = {CUSTOM_EXPERIMENT: "Custom runs", _SELECTION: "Selected runs"}.get(name, name)
    return Experiment(id=name, title=title, tasks=(), methods=(), seeds=0)


def _is_in_cells(rows: pd.DataFrame, others: pd.DataFrame) -> pd.Series:
    """Return whether the task and method of each of `rows` occur together in `others`."""
    mask = pd.MultiIndex.from_frame(rows[CELL]).isin(pd.MultiIndex.from_frame(others[CELL]))
    return pd.Series(mask, index=rows.index)


def _sort_names(names: pd.Series, *orders: Iterable[str]) -> tuple[str, ...]:
    """Return the distinct `names`: first as `orders` list them, then alphabetically."""
    present = set(names.unique())
    listed = [name for order in orders for name in order if name in present]
    return tuple(dict.fromkeys([*listed, *sorted(present)]))
