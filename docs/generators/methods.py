"""Each agent's and bonus's definition, from its module's docstring."""

import inspect
from collections.abc import Iterable, Iterator
from pkgutil import resolve_name

from curiobench import registry
from generators.markdown import format_code_list

type Entry = registry.AgentEntry | registry.BonusEntry


def group_by_class(entries: Iterable[Entry]) -> dict[type, list[Entry]]:
    """Group the variants that one class implements, such as `ec` and `eco`."""
    groups: dict[type, list[Entry]] = {}
    for entry in entries:
        groups.setdefault(resolve_name(entry.code), []).append(entry)
    return groups


def list_deep_agents() -> list[registry.AgentEntry]:
    return [agent for agent in registry.AGENTS.values() if agent.families is None]


def generate_definitions() -> Iterator[str]:
    sections = {"Agents": list_deep_agents(), "Bonuses": registry.BONUSES.values()}
    for title, entries in sections.items():
        yield f"## {title}"
        for cls, variants in group_by_class(entries).items():
            yield f"### {variants[0].title}"
            ids = format_code_list(entry.id for entry in variants)
            yield f"{ids}: the class `{cls.__module__}.{cls.__name__}`."
            yield inspect.getdoc(inspect.getmodule(cls))
