"""`tune`: search a task family's hyperparameter space for each method, and rank the trials."""

from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd

from curiobench import registry
from curiobench.analysis.scores import compute_auc, normalise_scores
from curiobench.analysis.selection import make_experiment_grids
from curiobench.commands.run import run
from curiobench.config.method import MethodReference, ResolvedMethod, resolve_method
from curiobench.config.stored_hash import continue_stored_runs
from curiobench.config.trials import make_outer_trials, make_trials
from curiobench.config.variants import resolve_file_methods
from curiobench.errors import CuriobenchError
from curiobench.formatting import format_number, format_table
from curiobench.parsing import parse_names
from curiobench.registry.experiment_file import (
    ExperimentFile,
    is_experiment_file,
    read_experiment_file,
)
from curiobench.registry.tuning import FIRST_SEED, SEARCHES, Search
from curiobench.store.outputs import check_outputs, write_outputs
from curiobench.store.read import read

TRIALS_FILE = "trials.csv"


def tune(
    family: str | Path,
    methods: Sequence[MethodReference] = (),
    *,
    tasks: Sequence[str] = (),
    steps: str | int | None = None,
    out: str | Path | None = None,
    workers: int | None = None,
    device: str = "auto",
) -> pd.DataFrame:
    """Give each method the hyperparameter search of a task family, on the tuning seeds.

    Args:
        family: The id of the search, such as "maze". Or the path of an experiment's TOML file,
            whose tasks, methods, settings and budget are used, but never its seeds.
        methods: The methods to tune, in place of a file's. Settings in a label stay fixed.
        tasks: Replaces the search's tasks.
        steps: Replaces the search's budget for each run.
        out: The directory for the runs and trials.csv. Default: results/tuning-FAMILY.
        workers: The number of worker processes.
        device: "auto", "cpu" or "cuda".

    Returns:
        One row for each trial, with each method's best first; ties keep the trials' order. The
        columns are `method`, `trial` (its label), `reference` (what `run` takes as a method),
        `area` (the mean normalised AUC), and `final_area` (the same on new seeds, for a finalist).
        A trial beyond the edge of a range has only `final_area`.

    Raises:
        CuriobenchError: `family`, a method or a task is unknown, or a run failed.
    """
    tasks, methods = parse_names(tasks), parse_names(methods)
    if is_experiment_file(family):
        file = read_experiment_file(family)
        tasks = tasks or file.tasks
        steps = file.steps if steps is None else steps
        search, name = _choose_search(file, tasks), file.id
        # The random agent has nothing to tune.
        resolved_methods = [m for m in resolve_file_methods(file, methods) if m.agent.takes_bonus]
    else:
        search = SEARCHES[str(family)]
        tasks, name = tasks or search.tasks, search.id
        resolved_methods = [resolve_method(method) for method in methods]
    if not resolved_methods:
        raise CuriobenchError("Name at least one --method to tune.")
    directory = Path(out or f"results/tuning-{name}")
    check_outputs(directory, [TRIALS_FILE])
    resolved_methods = [continue_stored_runs(method, directory) for method in resolved_methods]
    table = _tabulate_trials(resolved_methods, lambda method: make_trials(method, search))

    def measure_auc(trials: pd.DataFrame, seeds: range, results_directory: Path) -> pd.Series:
        run(
            tasks=tasks,
            methods=list(trials["reference"]),
            seeds=seeds,
            steps=search.steps if steps is None else steps,
            out=results_directory,
            workers=workers,
            device=device,
        )
        results = read([results_directory]).filter_methods(trials["trial"])
        runs = pd.concat(
            grid.runs.assign(auc=normalise_scores(grid.runs["task"], compute_auc(grid)))
            for grid in make_experiment_grids(results)
        )
        runs = runs[runs["task"].isin(tasks)]
        return trials["trial"].map(runs.groupby("method")["auc"].mean())

    seeds = range(FIRST_SEED, FIRST_SEED + search.seeds)
    table["area"] = measure_auc(table, seeds, directory)
    table["final_area"] = float("nan")
    if search.finalists:
        finalists = _sort_trials(table).groupby("method").head(search.finalists)
        final_seeds = range(seeds.stop, seeds.stop + search.final_seeds)
        table["final_area"] = measure_auc(finalists, final_seeds, directory / "finalists")
        winners = _sort_trials(table).groupby("method")["trial"].first()
        outer = _tabulate_trials(
            resolved_methods,
            lambda method: make_outer_trials(method, search, winners[method.label]),
        )
        if not outer.empty:
            outer["final_area"] = measure_auc(outer, final_seeds, directory / "finalists")
            table = pd.concat([table, outer], ignore_index=True)
    table = _sort_trials(table)
    write_outputs(directory, {TRIALS_FILE: table.drop(columns="reference").to_csv(index=False)})
    return table


def format_trials(trials: pd.DataFrame) -> str:
    """Format the table that `tune` returns for a terminal."""
    headers = {"area": "AUC"}
    if trials["final_area"].notna().any():
        headers["final_area"] = "AUC on new seeds"
    columns = [trials["trial"], *(trials[name].map(format_number) for name in headers)]
    return format_table([("Trial", *headers.values()), *zip(*columns, strict=True)])


def _choose_search(file: ExperimentFile, tasks: Sequence[str]) -> Search:
    """Return the file's `search`, or else that of the family of `tasks`."""
    families = sorted({registry.find_task(task).family for task in tasks})
    if file.search is None and (len(families) > 1 or families[0] not in SEARCHES):
        raise CuriobenchError(
            f"{file.path}: No single search covers the task families {', '.join(families)}. Set "
            f"the key 'search' to one of {', '.join(SEARCHES)}."
        )
    return SEARCHES[file.search or families[0]]


def _tabulate_trials(
    methods: Sequence[ResolvedMethod],
    list_trials: Callable[[ResolvedMethod], list[ResolvedMethod]],
) -> pd.DataFrame:
    return pd.DataFrame(
        {"method": method.label, "trial": trial.label, "reference": trial.reference}
        for method in methods
        for trial in list_trials(method)
    )


def _sort_trials(table: pd.DataFrame) -> pd.DataFrame:
    keys = ["method", "final_area", "area"]
    return table.sort_values(keys, ascending=[True, False, False], kind="stable")
