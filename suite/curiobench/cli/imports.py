"""The command that imports other tools' results."""

from pathlib import Path
from typing import Annotated

import typer

import curiobench
from curiobench.cli.options import make_option


def import_results(
    files: Annotated[list[Path], typer.Argument(help="Result files, or directories of logs.")],
    out: Annotated[Path, make_option("The results directory to add them to.")],
    task: Annotated[str | None, make_option("The task, for files that do not name it.")] = None,
    method: Annotated[str | None, make_option("The method, for files that do not name it.")] = None,
    seed: Annotated[int | None, make_option("The first seed, for files that name none.")] = None,
    columns: Annotated[
        list[str] | None,
        make_option(
            "Read a field from another column, as in score=return. Repeatable.",
            "--column",
            metavar="OURS=THEIRS",
        ),
    ] = None,
    tag: Annotated[
        str | None, make_option("The TensorBoard tag, W&B metric or column of the score.")
    ] = None,
    select: Annotated[
        list[str] | None,
        make_option("Import only task=NAME or method=NAME. Repeatable.", metavar="KEY=NAME"),
    ] = None,
    path_pattern: Annotated[
        str | None, make_option("Take names from each path, such as '{method}/{task}.csv'.")
    ] = None,
    frames_per_step: Annotated[
        int | None, make_option("Divide the step column by this, rounding up.")
    ] = None,
    steps_per_iteration: Annotated[
        int | None, make_option("Multiply the step column by this. Dopamine's default: 250,000.")
    ] = None,
    unit: Annotated[
        str | None, make_option("What the step column counts: steps, episodes or epochs.")
    ] = None,
    score_type: Annotated[
        str | None, make_option("What the scores are: return or coverage.")
    ] = None,
    resumed: Annotated[
        bool, make_option("Read a log that restarts as one resumed run.", "--resumed")
    ] = False,
) -> None:
    """Import results from other tools."""
    imported = curiobench.import_results(
        files,
        out=out,
        task=task,
        method=method,
        seed=seed,
        columns=columns or (),
        tag=tag,
        frames_per_step=frames_per_step,
        steps_per_iteration=steps_per_iteration,
        select=select or (),
        path_pattern=path_pattern,
        unit=unit,
        score_type=score_type,
        resumed=resumed,
    )
    print(imported)
