"""The command that lists the registry."""

import json
from collections.abc import Iterable, Iterator, Mapping
from textwrap import fill, indent
from typing import Annotated

import typer

import curiobench
from curiobench import registry
from curiobench.cli.options import make_option
from curiobench.formatting import format_table

_LINE_WIDTH = 100
_PAPER_SUFFIX = "-paper"


def list_records(
    kind: Annotated[str | None, typer.Argument(help="tasks, methods or experiments.")] = None,
    as_json: Annotated[bool, make_option("Print a JSON list of records.", "--json")] = False,
) -> None:
    """List the registered tasks, methods and experiments."""
    lists = {name: curiobench.list_records(name) for name in ([kind] if kind else registry.LISTS)}
    if as_json:
        records = [{**record, "kind": name[:-1]} for name in lists for record in lists[name]]
        print(json.dumps(records, indent=1))
    elif kind is None:
        print(*_generate_overview(), sep="\n\n")
    elif kind == "methods":
        print(*_generate_method_tables(), sep="\n\n")
    else:
        titles = {record["id"]: record["title"] for record in lists[kind]}
        print(_format_titles(kind.capitalize(), titles))


def _generate_overview() -> Iterator[str]:
    task_ids = [
        (task.family, task.id)
        for task in registry.TASKS.values()
        if not task.id.endswith(_PAPER_SUFFIX)
    ]
    classic_families = {family for a in registry.AGENTS.values() for family in a.families or ()}
    yield _format_groups(
        "Tasks, by family",
        [
            *(("classics" if group in classic_families else group, id_) for group, id_ in task_ids),
            ("your own", "minigrid:LEVEL"),
            ("your own", "gym:ID"),
        ],
    )
    agents = registry.AGENTS.values()
    yield _format_groups(
        "Methods: AGENT, AGENT+BONUS or AGENT+FILE.py:CLASS",
        [
            *(("agents", agent.id) for agent in agents if not agent.families),
            *(("bonuses", name) for name in registry.BONUSES),
            *(("classics", agent.id) for agent in agents if agent.families),
        ],
    )
    names = [name for name in registry.EXPERIMENTS if not name.endswith(_PAPER_SUFFIX)]
    yield f"Experiments\n{_wrap_names('  ', names)}"
    yield "`curiobench list tasks`, `methods` or `experiments` adds titles and paper variants."


def _generate_method_tables() -> Iterator[str]:
    agents = registry.AGENTS.values()
    yield _format_section(
        "Agents",
        [
            (agent.id, agent.title, "" if agent.takes_bonus else "takes no bonus")
            for agent in agents
            if not agent.families
        ],
    )
    yield _format_section(
        "Bonuses, used as AGENT+BONUS",
        [(bonus.id, bonus.title, bonus.source) for bonus in registry.BONUSES.values()],
    )
    yield _format_section(
        "Agents of the classic experiments, and their task family",
        [(agent.id, agent.title, ", ".join(agent.families)) for agent in agents if agent.families],
    )


def _format_titles(heading: str, titles: Mapping[str, str]) -> str:
    """Format a table in which a mark stands for each paper variant."""
    rows = [
        (f"{name} *" if name + _PAPER_SUFFIX in titles else name, title)
        for name, title in titles.items()
        if not (name.endswith(_PAPER_SUFFIX) and name.removesuffix(_PAPER_SUFFIX) in titles)
    ]
    footnote = f"* Append {_PAPER_SUFFIX} for the variant with the paper's protocol and budget."
    return f"{_format_section(heading, rows)}\n\n{footnote}"


def _format_section(heading: str, rows: Iterable[tuple[str, ...]]) -> str:
    return f"{heading}\n{indent(format_table(rows, left_columns=3), '  ')}"


def _format_groups(heading: str, pairs: Iterable[tuple[str, str]]) -> str:
    """Format (group, name) pairs as one paragraph for each group."""
    groups: dict[str, list[str]] = {}
    for group, name in pairs:
        groups.setdefault(group, []).append(name)
    width = max(map(len, groups))
    paragraphs = (_wrap_names(f"  {group:{width}}  ", names) for group, names in groups.items())
    return "\n".join([heading, *paragraphs])


def _wrap_names(prefix: str, names: Iterable[str]) -> str:
    return fill(
        ", ".join(names),
        _LINE_WIDTH,
        initial_indent=prefix,
        subsequent_indent=" " * len(prefix),
        break_on_hyphens=False,
    )
