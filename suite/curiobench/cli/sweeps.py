"""The commands that execute, inspect and store sweeps."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import curiobench
from curiobench.cli.options import (
    Device,
    Directory,
    DirectoryOrBaselines,
    Methods,
    Partial,
    Seeds,
    Settings,
    Steps,
    Tasks,
    Workers,
    make_option,
)
from curiobench.formatting import format_count

if TYPE_CHECKING:
    from curiobench.verification.checker import VerificationResult


def run(
    experiment: Annotated[
        str | None, typer.Argument(help="An experiment's id, or FILE.toml.")
    ] = None,
    tasks: Tasks = None,
    methods: Methods = None,
    seeds: Seeds = None,
    steps: Steps = None,
    settings: Settings = None,
    out: Annotated[
        Path | None, make_option("The results directory. Default: results/EXPERIMENT.")
    ] = None,
    workers: Workers = None,
    device: Device = "auto",
    shard: Annotated[
        str, make_option("Train every Nth run, starting with the Ith.", metavar="I/N")
    ] = "1/1",
    time_limit: Annotated[
        str | None, make_option("Save and exit within this time, such as 2h.")
    ] = None,
    tensorboard: Annotated[
        bool, make_option("Write live scalars to OUT/tensorboard.", "--tensorboard")
    ] = False,
    checkpoint_every: Annotated[str, make_option("Time between checkpoints. Default: 2m.")] = "2m",
    hang_timeout: Annotated[
        str, make_option("Restart a run that is idle this long. Default: 1m.")
    ] = "1m",
    executor: Annotated[str, make_option("local, or slurm to submit a job array.")] = "local",
    partition: Annotated[str | None, make_option("Slurm: the partition.")] = None,
    slurm_time: Annotated[
        str | None, make_option("Slurm: each job's time limit. Default: 4h.", "--time")
    ] = None,
    gpus: Annotated[int, make_option("Slurm: GPUs for each job.")] = 0,
    sbatch: Annotated[
        list[str] | None,
        make_option("Slurm: another sbatch option. Repeatable.", metavar="KEY=VALUE"),
    ] = None,
    dry_run: Annotated[
        bool, make_option("Print the runs and a time estimate, and exit.", "--dry-run")
    ] = False,
    debug: Annotated[
        bool,
        make_option(
            "Train in this process, without checks, so that breakpoint() works.", "--debug"
        ),
    ] = False,
) -> None:
    """Train an experiment, or tasks and methods of your choice. Repeat it to continue."""
    sweep = curiobench.run(
        experiment,
        tasks=tasks or (),
        methods=methods or (),
        seeds=seeds,
        steps=steps,
        settings=settings or (),
        out=out,
        workers=workers,
        device=device,
        shard=shard,
        time_limit=time_limit,
        tensorboard=tensorboard,
        checkpoint_every=checkpoint_every,
        hang_timeout=hang_timeout,
        executor=executor,
        partition=partition,
        slurm_time=slurm_time,
        gpus=gpus,
        sbatch=sbatch or (),
        dry_run=dry_run,
        debug=debug,
    )
    if dry_run:
        return
    if sweep.left:
        runs = format_count(sweep.left, "run")
        print(f"Stopped at the time limit with {runs} left. The same command continues.")
    else:
        print(f"All {sweep.planned} runs are in {sweep.folder}.")


def promote(
    directories: Annotated[list[Path], typer.Argument(help="Results directories.")],
    into: Annotated[
        Path | None, make_option("The destination. Default: the stored baselines.")
    ] = None,
    partial: Partial = False,
    replace: Annotated[
        bool,
        make_option("Replace stored runs of the same seed or of another protocol.", "--replace"),
    ] = False,
) -> None:
    """Add finished runs of registered experiments' tasks and methods to the stored baselines."""
    seed_counts = curiobench.promote(directories, into=into, partial=partial, replace=replace)
    for experiment, seed_count in seed_counts.items():
        print(f"{experiment}: every task has seeds 0 to {seed_count - 1}")


def status(directory: Directory) -> None:
    """Show which runs of a sweep are done, running, failed and left."""
    print(curiobench.status(directory))


def verify(
    directory: DirectoryOrBaselines = None,
    tasks: Tasks = None,
    methods: Methods = None,
    steps: Annotated[
        str | None, make_option("The steps to rerun. Default: the warm-up and 17 bins.")
    ] = None,
    workers: Workers = None,
    device: Device = "auto",
) -> None:
    """Rerun the start of stored runs, and check that the curves agree."""
    verdict_counts: Counter[str] = Counter()

    def print_result(result: "VerificationResult") -> None:
        verdict_counts[result.verdict] += 1
        print(result, flush=True)

    try:
        curiobench.verify(
            directory,
            tasks=tasks or (),
            methods=methods or (),
            steps=steps,
            workers=workers,
            device=device,
            on_result=print_result,
        )
    finally:
        if verdict_counts:
            print(f"{', '.join(f'{n} {verdict}' for verdict, n in verdict_counts.items())}.")
