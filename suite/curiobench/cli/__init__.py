"""The command line. Each command calls the public function of its name and prints the result."""

import gc
import logging
import sys
from typing import Annotated

import typer

import curiobench
from curiobench.cli import bonuses, imports, listing, policies, reports, sweeps, tuning
from curiobench.errors import CuriobenchError

app = typer.Typer(
    help=curiobench.__doc__,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("list")(listing.list_records)
app.command()(bonuses.describe)
app.command()(sweeps.run)
app.command()(reports.report)
app.command()(bonuses.check)
app.command()(reports.compare)
app.command()(tuning.tune)
app.command()(policies.evaluate)
app.command()(bonuses.watch)
app.command()(sweeps.promote)
app.command()(sweeps.status)
app.command()(sweeps.verify)
app.command("import")(imports.import_results)
app.command()(reports.export)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"curiobench {curiobench.__version__}")
        raise typer.Exit


@app.callback()
def configure_output(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    # The library logs its progress at level INFO and prints nothing itself.
    logger, handler = logging.getLogger("curiobench"), logging.StreamHandler(sys.stdout)
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    context.call_on_close(lambda: logger.removeHandler(handler))


def main() -> None:
    # Imports and figures allocate millions of long-lived objects, which are wasteful to traverse.
    gc.set_threshold(200_000)
    try:
        app()
    except (CuriobenchError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
