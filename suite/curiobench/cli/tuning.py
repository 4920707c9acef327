"""The command that searches hyperparameters."""

from pathlib import Path
from typing import Annotated

import typer

import curiobench
from curiobench.cli.options import Device, Methods, Steps, Tasks, Workers, make_option
from curiobench.registry.tuning import SEARCHES


def tune(
    family: Annotated[str, typer.Argument(help=f"FILE.toml, or a search: {', '.join(SEARCHES)}.")],
    methods: Methods = None,
    tasks: Tasks = None,
    steps: Steps = None,
    out: Annotated[Path | None, make_option("Default: results/tuning-FAMILY.")] = None,
    workers: Workers = None,
    device: Device = "auto",
) -> None:
    """Give methods the baselines' hyperparameter search, and rank each one's trials."""
    from curiobench.commands.tune import format_trials  # late, because it loads torch

    trials = curiobench.tune(
        family,
        methods or (),
        tasks=tasks or (),
        steps=steps,
        out=out,
        workers=workers,
        device=device,
    )
    print(format_trials(trials))
