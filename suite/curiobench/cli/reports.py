"""The commands that analyse results."""

from pathlib import Path
from typing import Annotated

import typer

import curiobench
from curiobench.cli.options import (
    Device,
    DirectoryOrBaselines,
    Partial,
    Seeds,
    Settings,
    Steps,
    Tasks,
    Workers,
    make_option,
)

Metric = Annotated[
    str, make_option("What ranks and verdicts use: auc or final. Default: auc.", "--metric")
]


def report(
    directories: Annotated[
        list[Path] | None,
        typer.Argument(help="Results directories, or FILE.toml. Default: the stored baselines."),
    ] = None,
    out: Annotated[
        Path | None, make_option("The report's directory. Default: in reports/fresh.")
    ] = None,
    methods: Annotated[
        list[str] | None,
        make_option("Show this method; each is tested against the first. Repeatable.", "--method"),
    ] = None,
    tasks: Annotated[list[str] | None, make_option("Show this task. Repeatable.", "--task")] = None,
    labels: Annotated[
        list[str] | None,
        make_option("A method's display name. Repeatable.", "--label", metavar="METHOD=NAME"),
    ] = None,
    partial: Partial = False,
    metric: Metric = "auc",
) -> None:
    """Write figures, tables and a page, and print the ranking."""
    # Imported here, so that --help does not load pandas.
    from curiobench.reporting.rank_text import format_ranking, format_report_location

    written = curiobench.report(
        directories or (),
        out,
        methods=methods or (),
        tasks=tasks or (),
        labels=labels or (),
        partial=partial,
        metric=metric,
    )
    for experiment, ranking in written.rankings.items():
        table = format_ranking(ranking, written.display_names)
        print(f"\n{experiment}", table, *written.notes[experiment], sep="\n")
    print(f"\n{format_report_location(written.page, written.baseline_version)}")


def compare(
    target: Annotated[str, typer.Argument(help="FILE.py:CLASS, a results directory or FILE.toml.")],
    experiment: Annotated[str | None, make_option("Use its tasks. Default: KeyCorridor's.")] = None,
    tasks: Tasks = None,
    against: Annotated[
        list[str] | None,
        make_option(
            "A baseline, which is trained if it is not stored. Repeatable. Default: all stored.",
            "--against",
            metavar="METHOD",
        ),
    ] = None,
    label: Annotated[
        str | None, make_option("The new method's display name.", "--label", metavar="NAME")
    ] = None,
    seeds: Seeds = None,
    steps: Steps = None,
    settings: Settings = None,
    tune: Annotated[
        bool, make_option("First run the baselines' hyperparameter search.", "--tune")
    ] = False,
    metric: Metric = "auc",
    out: Annotated[
        Path | None, make_option("The directory for runs and report. Default: results/compare.")
    ] = None,
    baselines: Annotated[
        Path | None, make_option("A results directory to use as the baselines.")
    ] = None,
    workers: Workers = None,
    device: Device = "auto",
) -> None:
    """Check and train a bonus, and give a verdict against each stored baseline."""
    comparison = curiobench.compare(
        target,
        experiment=experiment,
        tasks=tasks or (),
        against=against or (),
        label=label,
        seeds=seeds,
        steps=steps,
        settings=settings or (),
        tune=tune,
        metric=metric,
        out=out,
        baselines=baselines,
        workers=workers,
        device=device,
    )
    print(f"\n{comparison}")


def export(
    directory: DirectoryOrBaselines = None,
    out: Annotated[Path, make_option("The directory to write. Default: export.")] = Path("export"),
    partial: Partial = False,
) -> None:
    """Write results as CSV, and as the score matrices that rliable takes."""
    print(*curiobench.export(directory, out=out, partial=partial), sep="\n")
