"""Markdown fragments."""

from collections.abc import Iterable, Sequence


def format_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(
        "| " + " | ".join(value.replace("|", r"\|") for value in line) + " |" for line in lines
    )


def format_code_list(names: Iterable[object]) -> str:
    return ", ".join(f"`{name}`" for name in names)
