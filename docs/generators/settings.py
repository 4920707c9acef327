"""The settings' reference, from the `Settings` dataclasses and each family's frozen values."""

from collections.abc import Iterator
from dataclasses import asdict
from math import isfinite
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

from sphinx.pycode import ModuleAnalyzer

import curiobench
from curiobench import registry
from curiobench.config.overrides import format_value
from generators.markdown import format_code_list, format_table
from generators.methods import group_by_class, list_deep_agents
from generators.records import group_tasks_by_family

_GYM_TASK = "gym:CartPole-v1"  # represents the family of all gym: tasks


def generate_settings() -> Iterator[str]:
    deep_agents = list_deep_agents()
    sections = {
        "Agents": deep_agents,
        "Bonuses": registry.BONUSES.values(),
        "Agents of the classic experiments": [
            agent for agent in registry.AGENTS.values() if agent not in deep_agents
        ],
    }
    for title, entries in sections.items():
        yield f"## {title}"
        for cls, variants in group_by_class(entries).items():
            yield f"### {variants[0].id}"
            if len(variants) > 1:
                yield f"Also {format_code_list(entry.id for entry in variants[1:])}."
            yield _format_fields(cls.Settings)
    yield "## Frozen values"
    yield (
        "These replace the defaults on every task of a family. A method has the values of its own "
        "row and of the row for all methods of its agent. Listed are the agents, PPO with each "
        "bonus, and the methods of the family's experiments."
    )
    families = group_tasks_by_family() | {"gym": [registry.find_task(_GYM_TASK)]}
    for family, tasks in families.items():
        if registry.supports_task(deep_agents[0], tasks[0]):
            yield f"### Family `{family}`"
            yield format_table(("Method", "Values"), iterate_frozen_rows(tasks))


def _format_fields(settings_class: type) -> str:
    annotations = get_type_hints(settings_class, include_extras=True)
    rows = [
        (
            f"`{name}`",
            format_type(annotations[name]),
            f"`{text}`" if (text := format_value(default)) else "empty",
            find_description(settings_class, name),
        )
        for name, default in asdict(settings_class()).items()
    ]
    header = ("Setting", "Type", "Default", "Meaning")
    return format_table(header, rows) if rows else "It has no settings."


def format_type(annotation: Any) -> str:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        base, limits = arguments
        if isfinite(limits.high):
            return f"{base.__name__}, {limits.low:g} to {limits.high:g}"
        return f"{base.__name__} ≥ {limits.low:g}"
    if origin is Literal:
        return format_code_list(arguments)
    if origin is tuple:
        return f"tuple of {format_type(arguments[0])}"
    return annotation.__name__


def find_description(settings_class: type, name: str) -> str:
    """Return the `#:` comment of the field `name`, from the nearest class that has one."""
    for cls in settings_class.__mro__[:-1]:
        comments = ModuleAnalyzer.for_module(cls.__module__).find_attr_docs()
        if lines := comments.get((cls.__qualname__, name)):
            return " ".join(lines).strip()
    raise ValueError(f"{settings_class.__qualname__}.{name} needs a `#:` comment.")


def iterate_frozen_rows(tasks: list[registry.Task]) -> Iterator[tuple[str, str]]:
    """Yield each method of one family's `tasks` with its values that are not the defaults."""
    task = tasks[0]
    used_methods = {
        method
        for experiment in registry.EXPERIMENTS.values()
        if any(other.id in experiment.tasks for other in tasks)
        for method in experiment.methods
    }
    for agent in list_deep_agents():
        values = {
            method.id: _get_frozen_values(method.id, task)
            for method in registry.METHODS.values()
            if method.agent == agent.id
            and (method.bonus is None or agent.id == "ppo" or method.id in used_methods)
            and _supports_bonus(task, method.bonus)
        }
        common = set.intersection(*values.values()) if len(values) > 1 else set()
        if common:
            yield f"All of `{agent.id}`", format_code_list(sorted(common))
        for method, assignments in values.items():
            if assignments - common:
                yield f"`{method}`", format_code_list(sorted(assignments - common))


def _supports_bonus(task: registry.Task, bonus: str | None) -> bool:
    supported_tasks = registry.BONUSES[bonus].task_settings if bonus else {}
    return not supported_tasks or task.id in supported_tasks


def _get_frozen_values(method: str, task: registry.Task) -> set[str]:
    description = curiobench.describe(method, task=task.id)
    return {f"{key}={format_value(description.settings[key])}" for key in description.defaults}
