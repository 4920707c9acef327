"""Options and arguments that several commands take."""

from pathlib import Path
from typing import Annotated

import typer


def make_option(text: str, *names: str, metavar: str | None = None) -> typer.models.OptionInfo:
    return typer.Option(*names, help=text, metavar=metavar, show_default=False)


Tasks = Annotated[
    list[str] | None,
    make_option("A task id, minigrid:LEVEL or gym:ID. Repeatable.", "--task", metavar="TASK"),
]
Methods = Annotated[
    list[str] | None,
    make_option(
        "AGENT, AGENT+BONUS or AGENT+FILE.py:CLASS. Repeatable.", "--method", metavar="METHOD"
    ),
]
Seeds = Annotated[
    str | None, make_option("The seeds, such as 0-4, 3 or 0,2,5-7.", "--seeds", metavar="SEEDS")
]
Steps = Annotated[
    str | None, make_option("Each run's budget, such as 300000 or 1.5M.", "--steps", metavar="N")
]
Settings = Annotated[
    list[str] | None,
    make_option("Change a setting; KEY=A,B tries both. Repeatable.", "--set", metavar="KEY=VALUE"),
]
Workers = Annotated[
    int | None,
    make_option(
        "Worker processes, per job on Slurm. Default: as many as cores and memory allow.",
        "--workers",
    ),
]
Device = Annotated[
    str,
    make_option("auto, cpu or cuda. Default: auto, which uses a GPU for image tasks.", "--device"),
]
Partial = Annotated[
    bool, make_option("Use only the seeds that every method has finished.", "--partial")
]
Directory = Annotated[Path, typer.Argument(help="A results directory.")]
DirectoryOrBaselines = Annotated[
    Path | None, typer.Argument(help="A results directory. Default: the stored baselines.")
]
