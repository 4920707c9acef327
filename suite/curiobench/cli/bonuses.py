"""The commands for developing a bonus."""

from pathlib import Path
from typing import Annotated

import typer

import curiobench
from curiobench.cli.options import Directory, make_option


def check(bonus: Annotated[str, typer.Argument(help="FILE.py:CLASS, or a bonus id.")]) -> None:
    """Test a bonus on small synthetic inputs, and print the fix for each failure."""
    print(*curiobench.check(bonus), sep="\n")


def describe(
    method: Annotated[str, typer.Argument(help="A method, a bonus id or FILE.py:CLASS.")],
    task: Annotated[
        str | None, make_option("Print its settings. Default: keycorridor-sparse.")
    ] = None,
) -> None:
    """Print a method's equation, source, departures and resolved settings."""
    print(curiobench.describe(method, task=task))


def watch(
    directory: Directory,
    task: Annotated[str | None, make_option("The task, if the directory holds several.")] = None,
    method: Annotated[
        str | None, make_option("The method, if there are several or it is your own.")
    ] = None,
    seed: Annotated[int | None, make_option("The run's seed. Default: the lowest.")] = None,
    out: Annotated[
        Path | None, make_option("A .gif or .mp4 file. Default: the run's name.")
    ] = None,
    frames: Annotated[int, make_option("The maximum number of steps. Default: 600.")] = 600,
) -> None:
    """Record a video of a finished run's policy, with its bonus plotted underneath."""
    print(curiobench.watch(directory, task=task, method=method, seed=seed, out=out, frames=frames))
