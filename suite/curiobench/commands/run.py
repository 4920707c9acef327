"""`run`: plan a sweep and train its unfinished runs."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from curiobench.errors import CuriobenchError
from curiobench.parsing import parse_duration
from curiobench.runner.job import CHECKPOINT_SECONDS, Job
from curiobench.runner.pool import HANG_SECONDS, PoolResult, run_local
from curiobench.runner.resources import check_workers, choose_device, get_default_worker_count
from curiobench.runner.slurm_submit import choose_cluster, run_on_cluster
from curiobench.store.repair import repair_directory
from curiobench.store.run_files import describe_failures
from curiobench.store.write import write_plan

if TYPE_CHECKING:
    from curiobench.config.method import MethodReference
    from curiobench.config.overrides import Assignments

_MAX_LISTED_FAILURES = 20


@dataclass(frozen=True)
class Sweep:
    """The result of `run`.

    Attributes:
        folder: The results directory.
        methods: The methods' labels, as the results store them.
        planned: The number of runs in the sweep, or in its shard.
        trained: The number of runs that finished during this call.
        left: The number of unfinished runs, after a dry run or a time limit.
    """

    folder: Path
    methods: list[str]
    planned: int
    trained: int
    left: int


def run(
    experiment: str | Path | None = None,
    *,
    tasks: Sequence[str] = (),
    methods: "Sequence[MethodReference]" = (),
    seeds: str | int | Iterable[int] | None = None,
    steps: str | int | None = None,
    settings: "Assignments" = (),
    out: str | Path | None = None,
    workers: int | None = None,
    device: str = "auto",
    shard: str = "1/1",
    time_limit: str | float | None = None,
    tensorboard: bool = False,
    checkpoint_every: str | float = CHECKPOINT_SECONDS,
    hang_timeout: str | float = HANG_SECONDS,
    executor: str = "local",
    partition: str | None = None,
    slurm_time: str | float | None = None,
    gpus: int = 0,
    sbatch: Sequence[str] = (),
    dry_run: bool = False,
    quiet: bool = False,
    debug: bool = False,
) -> Sweep:
    """Train the runs that `out` lacks, continuing from its checkpoints.

    Args:
        experiment: A registered experiment's id, or the path of an experiment's TOML file.
        tasks: Task ids, in place of the experiment's.
        methods: Methods, such as "ppo+rnd" or "ppo+FILE.py:CLASS", in place of the experiment's.
        seeds: Such as "0-4" or `range(5)`. By default, the experiment's, or else 0 to 4.
        steps: Each run's budget, such as "1.5M". By default, the experiment's or the task's.
        settings: KEY=VALUE texts. KEY=A,B trains both values. Or a dictionary, in which a list
            holds the values to train.
        out: The results directory. By default, results/EXPERIMENT.
        workers: The number of processes. On Slurm, the number in each job.
        device: "auto", "cpu" or "cuda".
        shard: "I/N" trains every Nth run, starting with the Ith.
        time_limit: Checkpoint and return within this duration, such as "2h", or in seconds.
        tensorboard: Write live scalars under `out`.
        checkpoint_every: The duration between checkpoints.
        hang_timeout: Restart a run whose worker is idle for this duration.
        executor: "local", or "slurm" to submit a job array and wait for it.
        partition: The Slurm partition.
        slurm_time: Each Slurm job's time limit. By default, 4 hours.
        gpus: The number of GPUs for each Slurm job.
        sbatch: Other long options of sbatch, as KEY=VALUE texts.
        dry_run: Only plan: write and train nothing.
        quiet: Do not display the plan and the progress.
        debug: Train in this process, without the checks of a plug-in, so that `breakpoint()` and
            `print` work and an exception keeps its traceback.

    Returns:
        The sweep's directory, method labels and run counts.

    Raises:
        CuriobenchError: An argument is invalid, `out` holds runs with other settings, or a run
            failed. A failure is raised after the other runs have finished.
    """
    deadline = None
    if time_limit is not None:
        deadline = time.monotonic() + parse_duration(time_limit, "--time-limit")
    checkpoint_seconds = parse_duration(checkpoint_every, "--checkpoint-every")
    timeout = parse_duration(hang_timeout, "--hang-timeout")
    if tensorboard and not find_spec("tensorboard"):
        raise CuriobenchError(
            "--tensorboard needs the tensorboard package: pip install tensorboard"
        )
    cluster = choose_cluster(executor, partition, slurm_time, gpus, sbatch)
    if debug and (cluster or deadline or workers not in (None, 1)):
        raise CuriobenchError("--debug excludes --executor slurm, --time-limit and --workers.")
    # Imported here, so that the time limit covers the loading of torch.
    from curiobench.checking.preflight import check_cells
    from curiobench.runner.plan import check_run_files, make_plan

    plan = make_plan(
        experiment,
        tasks=tasks,
        methods=methods,
        seeds=seeds,
        steps=steps,
        settings=settings,
        out=out,
        shard=shard,
    )
    records = {cell.task.id: cell.task for cell in plan.cells}
    choose = cluster.choose_device if cluster else choose_device
    devices = {name: choose(device, task.pixels) for name, task in records.items()}
    # Only a job's own node can check whether torch has kernels for its GPU.
    job_devices = {
        name: device if cluster and planned == "cuda" else planned
        for name, planned in devices.items()
    }
    references = {cell.method.label: cell.method.reference for cell in plan.cells}
    directory = str(plan.directory.resolve())
    jobs = [
        Job(
            directory=directory,
            task=run.cell.task.id,
            method=run.method,
            reference=references[run.method],
            seed=run.seed,
            steps=run.steps,
            protocol_digest=run.cell.protocol.digest,
            is_released=run.cell.is_released,
            device=job_devices[run.cell.task.id],
            checkpoint_seconds=checkpoint_seconds,
            tensorboard=tensorboard,
        )
        for run in plan.left
    ]
    if workers is None:
        workers = (
            1
            if cluster or debug
            else get_default_worker_count(records.values(), "cuda" in devices.values())
        )
    pool_size = min(check_workers(workers), max(1, len(jobs)))
    pending_cells = {(run.cell.task.id, run.method): run.cell for run in plan.left}
    bonus_speeds = {} if debug else check_cells(pending_cells.values())
    if not quiet:
        print(plan.describe(devices, None if cluster else pool_size, bonus_speeds), flush=True)
    result = PoolResult()
    if not dry_run:
        repair_directory(plan.index)
        check_run_files(plan)
        write_plan(plan.directory, plan.experiment, (run.plan_row for run in plan.runs))
        if debug:
            from curiobench.runner.execute import run_in_process  # loads OpenCV

            run_in_process(jobs)
            result.finished.extend(jobs)
        elif cluster and jobs:
            result = run_on_cluster(
                cluster,
                plan.key,
                jobs,
                pool_size,
                deadline=deadline,
                hang_seconds=timeout,
                quiet=quiet,
            )
        else:
            result = run_local(
                jobs, pool_size, deadline=deadline, hang_seconds=timeout, quiet=quiet
            )
    if result.failed:
        raise CuriobenchError(_describe_failed_sweep(result, len(jobs)))
    return Sweep(
        folder=plan.directory,
        methods=list(references),
        planned=len(plan.shard_runs),
        trained=len(result.finished),
        left=len(jobs) - len(result.finished),
    )


def _describe_failed_sweep(result: PoolResult, job_count: int) -> str:
    summary = f"{len(result.failed):,} failed and {len(result.finished):,} finished"
    if remaining_count := job_count - len(result.failed) - len(result.finished):
        summary += f", with {remaining_count:,} left"
    listed = islice(result.failed.items(), _MAX_LISTED_FAILURES)
    blocks = [
        f"{summary}. The same command tries again.",
        describe_failures({job.files: cause for job, cause in listed}),
    ]
    if (unlisted_count := len(result.failed) - _MAX_LISTED_FAILURES) > 0:
        blocks.append(f"`curiobench status` lists the other {unlisted_count:,}.")
    return "\n\n".join(blocks)
