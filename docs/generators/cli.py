"""The command line's reference, from the help texts of the Typer application."""

from collections.abc import Iterator

import typer

from curiobench.cli import app
from generators.markdown import format_table


def generate_commands() -> Iterator[str]:
    for name, command in typer.main.get_group(app).commands.items():
        context = typer.Context(command)
        usage = " ".join(["curiobench", name, *command.collect_usage_pieces(context)])
        yield f"## {name}"
        yield command.help
        yield f"```text\n{usage}\n```"
        records = (parameter.get_help_record(context) for parameter in command.params)
        rows = [(f"`{syntax}`", text) for syntax, text in filter(None, records)]
        yield format_table(("Argument or option", "Meaning"), rows)
