"""What `compare` trains: a new bonus, and the named baselines that are not stored."""

import logging
import shlex
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from curiobench import registry
from curiobench.analysis.method_names import find_methods
from curiobench.analysis.selection import get_longest_budgets
from curiobench.errors import CuriobenchError
from curiobench.formatting import format_list
from curiobench.registry.labels import MethodLabel
from curiobench.registry.tuning import SEARCHES, Search
from curiobench.store.read import CELL, Results, concatenate_results, read

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainingOptions:
    """The arguments of `run` that all sweeps of one comparison share."""

    seeds: list[int]
    out: Path
    workers: int | None
    device: str


@dataclass(frozen=True)
class Baselines:
    """The methods that a new method is compared with.

    Attributes:
        results: Their existing runs.
        names: The labels that `--against` stands for. Empty if all of `results` are baselines.
        missing_tasks: By method reference, the tasks on which a named method must be trained.
    """

    results: Results
    names: Sequence[str]
    missing_tasks: Mapping[str, Sequence[str]]


def select_baselines(stored: Results, against: Sequence[str], tasks: Sequence[str]) -> Baselines:
    """Match `against` to the methods of `stored` on `tasks`. This trains nothing."""
    runs = stored.runs[stored.runs["task"].isin(tasks)]
    references: dict[str, str] = {}  # by label
    for name in against:
        is_source_reference = ":" in (MethodLabel.parse(name).bonus or "")
        matches = [] if is_source_reference else find_methods(name, runs["method"].unique())
        references |= {method: method for method in matches} or dict([_resolve_label(name)])
    missing_tasks = {}
    for method, reference in references.items():
        # An imported method, or a plug-in that is known only by its label, cannot be trained.
        if reference != method or MethodLabel.parse(method).name in registry.METHODS:
            stored_tasks = set(runs.loc[runs["method"] == method, "task"])
            if absent_tasks := [task for task in tasks if task not in stored_tasks]:
                missing_tasks[reference] = absent_tasks
    results = stored.filter_methods(references) if against else stored
    return Baselines(results, list(references), missing_tasks)


def choose_budgets(
    baselines: Baselines, tasks: Sequence[str], steps: int | None, default_steps: int | None
) -> dict[str, int]:
    """Return the steps to train on each task, or raise if the runs could not be compared."""
    runs = baselines.results.runs[baselines.results.runs["task"].isin(tasks)]
    if baselines.names:
        limits = runs.query("steps > 0").groupby("task")["steps"].min()
    else:
        limits = get_longest_budgets(runs)
        if missing_tasks := [task for task in tasks if task not in limits]:
            raise CuriobenchError(
                f"No baseline is stored for {format_list(missing_tasks)}. Name the baselines to "
                "train, as in `--against ppo --against ppo+rnd`, or pass --baselines DIR."
            )
    if steps and (limits < steps).any():
        raise CuriobenchError(
            f"--steps {steps:,} exceeds the baselines' budget of {int(limits.min()):,}."
        )
    budgets = {task: steps or default_steps or registry.find_task(task).steps for task in tasks}
    return {task: min(budget, int(limits.get(task, budget))) for task, budget in budgets.items()}


def choose_search(tasks: Sequence[str]) -> Search:
    """Return the hyperparameter search of the one family that `tasks` must belong to."""
    tasks_by_family = defaultdict(list)
    for task in tasks:
        tasks_by_family[registry.find_task(task).family].append(task)
    if len(tasks_by_family) > 1:
        selections = (
            shlex.join(argument for task in family_tasks for argument in ("--task", task))
            for family_tasks in tasks_by_family.values()
        )
        raise CuriobenchError(
            "--tune selects settings for one task family, but these tasks belong to "
            f"{' and '.join(tasks_by_family)}. Run it once for each: {'; '.join(selections)}."
        )
    (family,) = tasks_by_family
    if family not in SEARCHES:
        raise CuriobenchError(
            f"--tune has no search for the task family '{family}'. Use `curiobench tune SEARCH "
            f"--task {tasks[0]}` with one of {', '.join(SEARCHES)}, and pass the result with --set."
        )
    return SEARCHES[family]


def train_bonus(
    bonus: str,
    baselines: Baselines,
    budgets: Mapping[str, int],
    options: TrainingOptions,
    *,
    settings: Sequence[str],
    search: Search | None,
) -> Results:
    """Train each variant of `bonus`, or its best trial of `search`, and return those runs."""
    # Imported here, so that comparing a directory never loads torch.
    from curiobench.commands.tune import format_trials, tune
    from curiobench.config.method import resolve_bonus_method
    from curiobench.runner.plan import make_plan

    tasks, runs = list(budgets), baselines.results.runs
    for reference, missing_tasks in baselines.missing_tasks.items():
        make_plan(tasks=missing_tasks, methods=[reference], out=_get_baseline_directory(options))
    labels = baselines.names or list(runs.loc[runs["task"] == tasks[0], "method"].unique())
    agents = {MethodLabel.parse(label).agent for label in labels}
    method = resolve_bonus_method(bonus, agent="dqn" if agents == {"dqn"} else "ppo")
    plan = make_plan(tasks=tasks, methods=[method.reference], settings=settings, out=options.out)
    references = list(dict.fromkeys(cell.method.reference for cell in plan.cells))
    if search:
        trials = tune(
            search.id,
            references,
            steps=min(search.steps, max(budgets.values())),
            out=options.out / "tuning",
            workers=options.workers,
            device=options.device,
        )
        _logger.info("%s", format_trials(trials))
        references = list(trials.drop_duplicates("method")["reference"])
    methods = _train_methods(references, budgets, options, options.out)
    return read([options.out]).filter_methods(methods)


def train_missing_baselines(
    baselines: Baselines, budgets: Mapping[str, int], options: TrainingOptions
) -> Results:
    """Train the missing cells of `baselines`, and return them with the existing runs."""
    if not baselines.missing_tasks:
        return baselines.results
    directory = _get_baseline_directory(options)
    references_by_tasks = defaultdict(list)
    for reference, tasks in baselines.missing_tasks.items():
        references_by_tasks[tuple(tasks)].append(reference)
    cells = []
    for tasks, references in references_by_tasks.items():
        _logger.info("Training the baselines that are not stored, in %s.", directory)
        task_budgets = {task: budgets[task] for task in tasks}
        methods = _train_methods(references, task_budgets, options, directory)
        cells += [(task, method) for task in tasks for method in methods]
    runs = read([directory]).runs.merge(pd.DataFrame(cells, columns=CELL))
    trained = Results((directory,), runs[runs["seed"].isin(options.seeds)])
    return concatenate_results(baselines.results, trained)


def _train_methods(
    references: Sequence[str], budgets: Mapping[str, int], options: TrainingOptions, directory: Path
) -> list[str]:
    """Run one sweep for each distinct budget, and return the methods' labels."""
    from curiobench.commands.run import run

    for steps in sorted(set(budgets.values())):
        sweep = run(
            tasks=[task for task in budgets if budgets[task] == steps],
            methods=references,
            seeds=options.seeds,
            steps=steps,
            out=directory,
            workers=options.workers,
            device=options.device,
        )
    return sweep.methods


def _get_baseline_directory(options: TrainingOptions) -> Path:
    return options.out / "baselines"


def _resolve_label(name: str) -> tuple[str, str]:
    """Return the label and the reference of a method to train."""
    from curiobench.config.method import resolve_method

    method = resolve_method(name)
    return method.label, method.reference


def check_baseline_protocols(runs: pd.DataFrame, tasks: Sequence[str]) -> None:
    """Raise unless the baseline agents without a bonus have the current code's settings."""
    from curiobench.config.cell import find_protocol_mismatches

    mask = runs["task"].isin(tasks) & runs["verified"]
    mask &= runs["method"].isin(registry.AGENTS)
    if mismatches := list(find_protocol_mismatches(runs[mask])):
        raise CuriobenchError(f"The baselines follow another protocol: {format_list(mismatches)}.")
