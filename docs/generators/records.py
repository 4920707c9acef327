"""The references of the registered tasks and experiments."""

from collections.abc import Iterator

from curiobench import registry
from generators.markdown import format_code_list, format_table


def group_tasks_by_family() -> dict[str, list[registry.Task]]:
    families: dict[str, list[registry.Task]] = {}
    for task in registry.TASKS.values():
        families.setdefault(task.family, []).append(task)
    return families


def generate_tasks() -> Iterator[str]:
    header = ("Task", "Title", "Budget", "Score", "Bounds", "Random success", "Revision")
    for family, tasks in group_tasks_by_family().items():
        yield f"## Family `{family}`"
        yield format_table(header, map(_make_task_row, tasks))


def _make_task_row(task: registry.Task) -> tuple[str, ...]:
    return (
        f"`{task.id}`",
        task.title,
        f"{task.steps:,} {task.unit}",
        task.score_label,
        "{:g} to {:g}".format(*task.bounds) if task.bounds else "",
        "" if task.random_success is None else f"{100 * task.random_success:.2g}%",
        str(task.revision),
    )


def generate_experiments() -> Iterator[str]:
    for experiment in registry.EXPERIMENTS.values():
        tasks = [registry.TASKS[name] for name in experiment.tasks]
        budgets = dict.fromkeys(f"{experiment.budget(task):,} {task.unit}" for task in tasks)
        run_count = len(tasks) * len(experiment.methods) * experiment.seeds
        yield f"## {experiment.id}"
        yield f"{experiment.title}."
        yield (
            f"- **Tasks:** {format_code_list(experiment.tasks)}\n"
            f"- **Methods:** {format_code_list(experiment.methods)}\n"
            f"- **Runs:** {run_count:,}, with {experiment.seeds} seeds, of {' or '.join(budgets)}"
        )
