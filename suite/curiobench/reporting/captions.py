"""Caption text about runs: their seeds and budget, the command that repeats them, and its cost."""

import shlex
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from curiobench.analysis.grid import Grid
from curiobench.formatting import format_duration, format_seeds, format_si
from curiobench.registry import EXPERIMENTS, Experiment, get_task_record
from curiobench.registry.labels import MethodLabel


def get_nominal_budget(grid: Grid, task: str) -> int:
    """Return the registered budget if the runs only round it up to rollouts, else the runs' own."""
    registered = grid.get_registered_budget(task)
    is_rounded = 0 <= grid.budgets[task] - registered < get_task_record(task).bin_steps
    return registered if is_rounded else grid.budgets[task]


def describe_protocol(grid: Grid) -> str:
    """Return a sentence with the seed count and the budget of the grid's runs."""
    text = f"{format_seed_count([len(rows) for rows in grid.cells.values()])} per task and method"
    budgets = _group_budgets(grid, grid.tasks)
    if not budgets:
        return f"{text}; final scores only."
    text += f"; {describe_budgets(grid, grid.tasks)}"
    if (paper_steps := grid.experiment.paper_steps) and "steps" in budgets:
        percentage = _format_range(
            budgets["steps"], lambda steps: f"{float(f'{100 * steps / paper_steps:.2g}'):g}%"
        )
        text += f", {percentage} of the paper's {format_si(paper_steps)}"
    return f"{text}."


def describe_budgets(grid: Grid, tasks: Sequence[str]) -> str:
    """Return text such as "1M to 1.5M steps", or "" if the runs of `tasks` have no curves."""
    budgets = _group_budgets(grid, tasks)
    return " or ".join(f"{_format_range(sizes)} {unit}" for unit, sizes in budgets.items())


def format_rerun_command(grid: Grid) -> str:
    """Return the command that trains the grid's runs, or "" if they were trained elsewhere."""
    runs = grid.runs[grid.runs["verified"]]
    if runs.empty:
        return ""
    experiment = EXPERIMENTS.get(grid.experiment.id)
    trained_methods = set(runs["method"])
    methods = [_format_reference(method) for method in grid.methods if method in trained_methods]
    seeds = sorted(runs["seed"].unique())
    tasks_by_steps = defaultdict(list)
    for task in grid.tasks:
        budget = get_nominal_budget(grid, task)
        tasks_by_steps[None if budget == grid.get_registered_budget(task) else budget].append(task)
    commands = []
    for steps, tasks in tasks_by_steps.items():
        arguments = _make_run_arguments(experiment, tasks, methods)
        if not experiment or seeds != list(range(experiment.seeds)):
            arguments += ["--seeds", format_seeds(seeds)]
        if steps:
            arguments += ["--steps", str(steps)]
        commands.append(shlex.join(arguments))
    return " && ".join(commands)


def format_experiment_command(experiment: Experiment) -> tuple[str, str]:
    """Return the command that runs `experiment`, and its cost."""
    cells = [(task, method) for task in experiment.tasks for method in experiment.methods]
    return f"curiobench run {experiment.id}", _describe_cost(cells, experiment)


def format_cells_command(experiment_id: str, cells: Sequence[tuple[str, str]]) -> tuple[str, str]:
    """Return the command that runs the tasks and methods of `cells`, and its cost."""
    experiment = EXPERIMENTS.get(experiment_id)
    tasks, methods = (list(dict.fromkeys(names)) for names in zip(*cells, strict=True))
    run_cells = [(task, method) for task in tasks for method in methods]
    command = shlex.join(_make_run_arguments(experiment, tasks, methods))
    return command, _describe_cost(run_cells, experiment) if experiment else ""


def format_seed_count(counts: Sequence[int]) -> str:
    """Return text such as "5 seeds", or "2 to 4 seeds" if `counts` differ."""
    return "1 seed" if max(counts) == 1 else f"{_format_range(counts)} seeds"


def _group_budgets(grid: Grid, tasks: Sequence[str]) -> dict[str, list[int]]:
    """Return the positive budgets of `tasks`, by unit."""
    budgets = defaultdict(list)
    for task in tasks:
        if budget := get_nominal_budget(grid, task):
            budgets[grid.units[task]].append(budget)
    return budgets


def _format_reference(method: str) -> str:
    """Return what `run` takes for `method`. A plug-in's label lacks the path of its file."""
    label = MethodLabel.parse(method)
    if label.source_hash is None:
        return method
    return str(replace(label, bonus=f"FILE.py:{label.bonus}", source_hash=None))


def _describe_cost(cells: Sequence[tuple[str, str]], experiment: Experiment) -> str:
    totals_by_unit: dict[str, int] = defaultdict(int)
    seconds = 0.0
    for task in (get_task_record(task_id) for task_id, _ in cells):
        steps = experiment.seeds * experiment.budget(task)
        totals_by_unit[task.unit] += steps
        seconds += steps / task.speed
    total = " and ".join(f"{format_si(steps)} {unit}" for unit, steps in totals_by_unit.items())
    duration = f"about {format_duration(seconds)} of one core"
    return f"{len(cells) * experiment.seeds:,} runs, {total} in all, {duration}"


def _make_run_arguments(
    experiment: Experiment | None, tasks: Sequence[str], methods: Sequence[str]
) -> list[str]:
    arguments = ["curiobench", "run", *([experiment.id] if experiment else [])]
    if not experiment or set(tasks) != set(experiment.tasks):
        arguments += [argument for task in tasks for argument in ("--task", task)]
    if not experiment or set(methods) != set(experiment.methods):
        arguments += [argument for method in methods for argument in ("--method", method)]
    return arguments


def _format_range(
    numbers: Sequence[float], format_value: Callable[[float], str] = format_si
) -> str:
    return " to ".join(dict.fromkeys([format_value(min(numbers)), format_value(max(numbers))]))
