"""`compare`: rank and test a bonus, a directory of runs or a study against baselines."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from curiobench import registry
from curiobench.analysis.baseline_set import find_baseline_version
from curiobench.analysis.file_methods import match_stored_methods
from curiobench.analysis.method_names import (
    check_display_name,
    find_methods,
    name_variants,
    select_methods,
)
from curiobench.analysis.ranking import Standing, Summary, check_metric, make_standing
from curiobench.analysis.selection import get_longest_budgets, make_comparison_grid
from curiobench.commands.compare_training import (
    Baselines,
    TrainingOptions,
    check_baseline_protocols,
    choose_budgets,
    choose_search,
    select_baselines,
    train_bonus,
    train_missing_baselines,
)
from curiobench.errors import CuriobenchError
from curiobench.formatting import format_list, format_seeds
from curiobench.parsing import parse_names, parse_seeds, parse_steps
from curiobench.registry.experiment_file import (
    ExperimentFile,
    is_experiment_file,
    read_experiment_file,
)
from curiobench.registry.labels import MethodLabel
from curiobench.registry.tasks import KEYCORRIDOR
from curiobench.reporting.page import (
    DEFAULT_REPORT_DIRECTORY,
    check_report_directory,
    write_report,
)
from curiobench.reporting.rank_text import format_report_location, format_standing
from curiobench.store.read import CELL, Results, concatenate_results, merge_with_baselines, read

if TYPE_CHECKING:
    from curiobench.config.method import MethodReference
    from curiobench.config.overrides import Assignments

DEFAULT_SEEDS = "0-4"
DEFAULT_TASKS = tuple(task.id for task in KEYCORRIDOR)


@dataclass(frozen=True)
class Comparison:
    """The result of `compare`. Its text is what the command prints.

    Attributes:
        standings: One for each new method, best first.
        page: The path of the report's index.html, which highlights the best new method.
        notes: Which methods of the directory were not compared, and why.
        baseline_version: The version of the stored baselines, or None if none was compared.
    """

    standings: list[Standing]
    page: Path
    notes: Sequence[str] = ()
    baseline_version: str | None = None

    def __str__(self) -> str:
        location = format_report_location(self.page, self.baseline_version)
        return "\n\n".join([*map(format_standing, self.standings), *self.notes, location])


@dataclass(frozen=True)
class _Inputs:
    """The runs of the new methods, and the baselines to compare them with."""

    results: Results
    baselines: Baselines
    display_names: Mapping[str, str] = field(default_factory=dict)
    notes: Sequence[str] = ()


def compare(
    target: "MethodReference | Path",
    *,
    experiment: str | None = None,
    tasks: Sequence[str] = (),
    against: Sequence[str] = (),
    label: str | None = None,
    seeds: str | int | Iterable[int] | None = None,
    steps: str | int | None = None,
    settings: "Assignments" = (),
    tune: bool = False,
    metric: str = "auc",
    out: str | Path | None = None,
    baselines: str | Path | None = None,
    workers: int | None = None,
    device: str = "auto",
) -> Comparison:
    """Rank a bonus, a results directory or a study among baselines, and test it against each.

    Args:
        target: A bonus to check and train: FILE.py:CLASS or a class. Or a results directory. Or
            an experiment's TOML file, whose plug-ins are compared with its other methods.
        experiment: The experiment whose tasks are used. Default: the three KeyCorridor densities
            for a bonus, and each method's own tasks for a directory.
        tasks: Task ids, in place of the experiment's or the file's.
        against: The baselines, such as "ppo+rnd". Holm's correction then covers only these and
            the other new methods. One that is not stored for a task is trained in `out`/baselines.
            Default: all that are stored for the tasks.
        label: The new method's display name. Each variant's ends in the settings that vary.
        seeds: The seeds to train. Default: 0 to 4.
        steps: The budget. Default: the longest that both the method and a baseline reach.
        settings: KEY=VALUE texts or a dictionary. Each combination of listed values is a method.
        tune: First run the baselines' hyperparameter search, and compare its best trial. The
            tasks must belong to one family.
        metric: What rank and verdict use: "auc" or "final". If a compared run has no curve,
            "final" is used.
        out: The directory for the runs and the report. Default: results/compare for a bonus,
            results/STEM for a file, and a subdirectory of reports/fresh for a directory.
        baselines: A results directory to use instead of the stored baselines.
        workers: The number of worker processes.
        device: "auto", "cpu" or "cuda".

    Returns:
        Each new method's standing, the report's path, and the baseline set's version.

    Raises:
        CuriobenchError: A name is unknown, the bonus fails a check or a run, no baseline is
            comparable, or `out` holds a file of the report's name that curiobench did not write.
    """
    check_metric(metric)
    label = None if label is None else check_display_name(label)
    tasks, against = parse_names(tasks), parse_names(against)
    seed_list = None if seeds is None else parse_seeds(seeds)
    budget = None if steps is None else parse_steps(steps)
    arguments = _format_options(
        experiment=experiment,
        task=tasks,
        against=against,
        label=label,
        seeds=seed_list and format_seeds(seed_list),
        steps=steps,
        baselines=baselines,
        metric=None if metric == "auc" else metric,
    )
    stored = read([] if baselines is None else [baselines])
    record = None if experiment is None else registry.EXPERIMENTS[experiment]
    tasks = tasks or (record.tasks if record else ())

    def make_options(
        default_out: Path, default_seeds: Sequence[int] | None = None
    ) -> TrainingOptions:
        directory = Path(out or default_out)
        check_report_directory(directory)
        selected_seeds = seed_list or parse_seeds(default_seeds or DEFAULT_SEEDS)
        return TrainingOptions(selected_seeds, directory, workers, device)

    if not isinstance(target, type) and Path(target).is_dir():
        if seeds is not None or settings or tune:
            raise CuriobenchError(
                "--seeds, --set and --tune apply to training, not to a directory of runs."
            )
        directory = Path(target)
        options = make_options(DEFAULT_REPORT_DIRECTORY / f"{directory.resolve().name}-comparison")
        results, notes = _read_comparable_methods(directory, tasks)
        selected = select_baselines(stored, against, tasks or list(results.runs["task"].unique()))
        inputs = _Inputs(results, selected, notes=notes)
    elif not isinstance(target, type) and is_experiment_file(target):
        if experiment or settings or tune:
            raise CuriobenchError(
                f"--experiment, --set and --tune do not apply to {target}. Edit its tasks and "
                f"settings, or search them with `curiobench tune {target}`."
            )
        file = read_experiment_file(target)
        tasks = tasks or file.tasks
        options = make_options(file.results_directory, file.seeds)
        inputs = _train_file(file, stored, against, tasks, budget, options)
    else:
        # Imported here, so that comparing a directory never loads torch.
        from curiobench.config.class_source import get_class_reference
        from curiobench.config.overrides import format_assignments

        target = get_class_reference(target) if isinstance(target, type) else target
        settings = format_assignments(settings)
        arguments += _format_options(set=tuple(settings)) + (["--tune"] if tune else [])
        tasks = parse_names([registry.find_task(task).id for task in tasks] or DEFAULT_TASKS)
        options = make_options(Path("results/compare"))
        search = choose_search(tasks) if tune else None
        selected = select_baselines(stored, against, tasks)
        budgets = choose_budgets(selected, tasks, budget, record.steps if record else None)
        check_baseline_protocols(stored.runs, tasks)
        results = train_bonus(
            str(target), selected, budgets, options, settings=settings, search=search
        )
        inputs = _Inputs(results, selected)

    if label is not None:
        inputs = _apply_label(inputs, label)
    summaries = _make_summaries(inputs, tasks, budget, metric, options)
    ranked = sorted(((make_standing(s), s) for s in summaries), key=lambda pair: pair[0].rank)
    command = shlex.join(["curiobench", "compare", str(target), *arguments])
    _, best_summary = ranked[0]
    page = write_report([best_summary], options.out, command=command).page
    version = find_baseline_version(summary.grid for summary in summaries)
    return Comparison([standing for standing, _ in ranked], page, inputs.notes, version)


def _format_options(**values: object) -> list[str]:
    """Return --NAME=VALUE for each value that is not None, and for each item of a tuple."""
    return [
        f"--{name}={item}"
        for name, value in values.items()
        for item in (value if isinstance(value, tuple) else [value])
        if item is not None
    ]


def _train_file(
    file: ExperimentFile,
    stored: Results,
    against: Sequence[str],
    tasks: Sequence[str],
    steps: int | None,
    options: TrainingOptions,
) -> _Inputs:
    """Train the file's methods, and split them into new methods and baselines."""
    from curiobench.commands.run import run

    file_names = [entry.name for entry in file.methods]
    other_names = [n for n in against if not find_methods(MethodLabel.parse(n).name, file_names)]
    selected = select_baselines(stored, other_names, tasks)
    run(
        file.path,
        tasks=tasks,
        seeds=options.seeds,
        steps=steps,
        out=options.out,
        workers=options.workers,
        device=options.device,
    )
    results = read([options.out])
    names = match_stored_methods(file, results)
    file_baselines = select_methods([name for name in against if name not in other_names], names)
    plugins = [method for method in names if MethodLabel.parse(method).source_hash]
    if plugins and not against:
        file_baselines = [method for method in names if method not in plugins]
    new_methods = [method for method in plugins or names if method not in file_baselines]
    if not new_methods:
        raise CuriobenchError(f"--against leaves no method of {file.path} to compare.")
    if file_baselines:
        baseline_results = concatenate_results(
            stored.filter_methods(selected.names), results.filter_methods(file_baselines)
        )
        baseline_names = [*file_baselines, *selected.names]
        selected = replace(selected, results=baseline_results, names=baseline_names)
    shown_names = {m: name for m in (*new_methods, *file_baselines) if (name := names[m])}
    return _Inputs(results.filter_methods(new_methods), selected, shown_names)


def _apply_label(inputs: _Inputs, label: str) -> _Inputs:
    methods = list(inputs.results.runs["method"].unique())
    if len({(parts.agent, parts.bonus) for parts in map(MethodLabel.parse, methods)}) > 1:
        raise CuriobenchError(
            f"--label names one new method, but there are several: {format_list(methods)}. Name "
            "each with `curiobench report --label METHOD=NAME`, or in an experiment's file."
        )
    display_names = {**inputs.display_names, **name_variants(label, methods)}
    return replace(inputs, display_names=display_names)


def _make_summaries(
    inputs: _Inputs,
    tasks: Sequence[str],
    steps: int | None,
    metric: str,
    options: TrainingOptions,
) -> list[Summary]:
    """Train the missing baselines to the new methods' budget, and summarise each new method."""
    own = inputs.results
    planned_steps = own.plans.drop_duplicates(CELL, keep="last").groupby("task")["steps"].max()
    own_steps = planned_steps.combine_first(get_longest_budgets(own.runs))
    budgets = {
        task: steps or int(own_steps.get(task, 0)) or registry.find_task(task).steps
        for missing_tasks in inputs.baselines.missing_tasks.values()
        for task in missing_tasks
    }
    baseline_results = train_missing_baselines(inputs.baselines, budgets, options)
    results, new_methods = merge_with_baselines(own, baseline_results)
    display_names = {results.aliases.get(m, m): n for m, n in inputs.display_names.items()}
    grids = {
        method: make_comparison_grid(
            results,
            method,
            tasks=tasks,
            baselines=inputs.baselines.names or None,
            candidates=new_methods,
            steps=steps,
            display_names=display_names,
        )
        for method in new_methods
    }
    return [Summary(grid, method, metric) for method, grid in grids.items()]


def _read_comparable_methods(directory: Path, tasks: Sequence[str]) -> tuple[Results, list[str]]:
    """Return the directory's methods that have all of `tasks`, and notes on the others."""
    results = read([directory])
    notes = results.notes
    runs = results.runs[~results.runs["method"].isin(results.abandoned_methods)]
    if runs.empty:
        raise CuriobenchError(f"{directory} holds no finished method. {' '.join(notes)}")
    methods = list(runs["method"].unique())
    task_counts = runs[runs["task"].isin(tasks)].groupby("method")["task"].nunique()
    if len(task_counts):
        # If no method has every task, the comparison then names those that the best one lacks.
        has_most_tasks = task_counts == task_counts.max()
        methods = list(task_counts.index[has_most_tasks])
        if excluded := list(task_counts.index[~has_most_tasks]):
            notes.append(f"Not compared, as they lack a task: {format_list(excluded, 30)}.")
    return results.filter_methods(methods), notes
