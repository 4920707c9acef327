"""Submit a sweep as a Slurm job array, and wait for it."""

import math
import os
import re
import shlex
import shutil
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

from curiobench.errors import CuriobenchError, make_unknown_name_error
from curiobench.formatting import format_count
from curiobench.parsing import parse_duration
from curiobench.registry import find_task
from curiobench.runner import resources
from curiobench.runner.job import Job, filter_unfinished_jobs
from curiobench.runner.pool import PoolResult, compute_stop_margin
from curiobench.runner.progress import Progress
from curiobench.runner.signals import stop_on_signals
from curiobench.runner.slurm_job import run_slurm_command, run_slurm_job
from curiobench.store.run_files import read_failures

if TYPE_CHECKING:
    import submitit

DEFAULT_TIME = "4h"
ARRAY_SIZE = 1000  # the default maximum; more would exceed most clusters' limit on queued jobs
_COMMANDS = ("sbatch", "srun", "squeue", "scancel", "scontrol")
_RESERVED = {
    "time": "use --time",
    "job-name": "a repeated command finds its array by name",
    "nodes": "each job is one process on one node",
    "ntasks": "use --workers",
    "ntasks-per-node": "use --workers",
    "wrap": "the script is curiobench's own",
}
_MAX_POLL_SECONDS = 30
_OUTAGE_SECONDS = 600  # for how long the controller may fail to respond
_SUPERVISOR_GB = 0.25


@dataclass(frozen=True)
class Cluster:
    """The resources that each job of the array requests."""

    seconds: float
    options: dict[str, str | bool]  # of sbatch
    array_size: int = ARRAY_SIZE

    @property
    def names(self) -> list[str]:
        """The clusters to which sbatch may submit. Empty for the default cluster."""
        default = os.environ.get("SBATCH_CLUSTERS", "")
        text = str(self.options.get("clusters", self.options.get("cluster", default)))
        return text.split(",") if text else []

    def read_config(self) -> str:
        """Return `scontrol show config` of each cluster. scontrol takes one name at a time."""
        selections = [[f"--clusters={name}"] for name in self.names if name != "all"] or [[]]
        return "\n".join(
            run_slurm_command("scontrol", *selection, "show", "config") for selection in selections
        )

    def choose_device(self, device: str, pixels: bool) -> str:
        """Choose by the GPUs that the jobs request, not by this machine's."""
        has_gpu = "gpu" in str(self.options.get("gres")) or any(
            key.startswith("gpus") for key in self.options
        )
        if device == "cuda" and not has_gpu:
            raise CuriobenchError("--device cuda on Slurm needs --gpus 1 or more.")
        return resources.choose_device(device, pixels, has_gpu)


def choose_cluster(
    executor: str,
    partition: str | None,
    limit: str | float | None,
    gpus: int,
    sbatch: Sequence[str],
) -> Cluster | None:
    """Return the validated options, or None for the local executor."""
    if executor == "local":
        has_time = limit is not None
        slurm_options = {
            "--partition": partition,
            "--time": has_time,
            "--gpus": gpus,
            "--sbatch": sbatch,
        }
        if names := [name for name, value in slurm_options.items() if value]:
            hint = " To stop a sweep on this machine, use --time-limit." if has_time else ""
            raise CuriobenchError(f"Add --executor slurm, or leave out {', '.join(names)}.{hint}")
        return None
    if executor != "slurm":
        raise make_unknown_name_error("executor", executor, ("local", "slurm"))
    if gpus < 0:
        raise CuriobenchError(f"--gpus must be at least 0, got {gpus}.")
    options: dict[str, str | bool] = {}
    if partition:
        options["partition"] = partition
    if gpus:
        options["gres"] = f"gpu:{gpus}"  # understood by every cluster, unlike --gpus-per-node
    options |= map(_parse_sbatch_option, [sbatch] if isinstance(sbatch, str) else sbatch)
    size = str(options.pop("array", ARRAY_SIZE))
    if not re.fullmatch(r"[1-9]\d*", size):
        raise CuriobenchError(
            f"--sbatch array must be a job count, such as array=50, got '{size}'."
        )
    if isinstance(limit, str) and limit.strip().isdecimal():
        raise CuriobenchError(f"Give --time a unit, such as {limit}m: Slurm would read minutes.")
    seconds = parse_duration(DEFAULT_TIME if limit is None else limit, "--time")
    if not find_spec("submitit"):
        raise CuriobenchError("--executor slurm needs the submitit package: pip install submitit")
    if missing := [name for name in _COMMANDS if not shutil.which(name)]:
        raise CuriobenchError(
            f"--executor slurm needs {', '.join(missing)} on the PATH. Run it on a login node."
        )
    return Cluster(seconds, options, int(size))


def _parse_sbatch_option(text: str) -> tuple[str, str | bool]:
    match = re.fullmatch(r"(?:--)?([a-z][a-z_-]+)(?:=(.+))?", text)
    if not match:
        raise CuriobenchError(
            f"--sbatch must be a long option, such as account=lab or exclusive, got '{text}'."
        )
    key = match[1].replace("_", "-")
    if key in _RESERVED:
        raise CuriobenchError(f"--sbatch cannot set {key}: {_RESERVED[key]}.")
    return key, match[2] or True


def split_jobs(jobs: Sequence[Job], workers: int, max_parts: int) -> list[Sequence[Job]]:
    """Split into even, consecutive parts. Slurm starts low indices first, which keeps the order."""
    count = min(math.ceil(len(jobs) / workers), max_parts)
    edges = [len(jobs) * part // count for part in range(count + 1)]
    return [jobs[start:end] for start, end in pairwise(edges)]


def parse_max_array_size(config: str) -> int:
    limits = re.findall(r"(?i)(?:^MaxArraySize\s*= |\bmax_array_tasks=)(\d+)", config, re.M)
    return max(1, min(map(int, limits), default=ARRAY_SIZE))  # 0: the cluster has no arrays


def run_on_cluster(
    cluster: Cluster,
    key: str,
    jobs: Sequence[Job],
    workers: int,
    *,
    deadline: float | None,
    hang_seconds: float,
    quiet: bool,
) -> PoolResult:
    """`key` names the array, so that a repeated command waits for it and submits no other."""
    progress = Progress(jobs, quiet)
    array = _JobArray(cluster, f"curiobench-{key}", jobs, progress, deadline)
    with stop_on_signals(array.interrupt), progress:
        if array.is_queued():
            progress.log(f"Waiting for {array.name}, which this command submitted earlier.")
            array.wait()
        if array.pending and not array.is_stopping:
            array.submit(workers, hang_seconds)
            array.wait()
            array.finalise()
    return array.result


class _JobArray:
    """Monitored through `squeue` and the results directory, because `sacct` needs accounting."""

    def __init__(
        self,
        cluster: Cluster,
        name: str,
        jobs: Sequence[Job],
        progress: Progress,
        deadline: float | None,
    ) -> None:
        self.name = name
        self._cluster = cluster
        self.pending = list(jobs)
        self.result = PoolResult()
        self._directory = Path(jobs[0].directory)
        self._progress = progress
        self._selection = [f"--name={name}", f"--user={os.getuid()}"]
        if cluster.names:
            self._selection.append(f"--clusters={','.join(cluster.names)}")
        self._submitted: dict[Job, submitit.Job[None]] = {}  # the submitit job that holds each
        self._deadline = math.inf if deadline is None else deadline
        self._stop_at = self._deadline - compute_stop_margin(self._deadline)

    @property
    def is_stopping(self) -> bool:
        return time.monotonic() >= self._stop_at

    def interrupt(self, is_repeated: bool) -> None:
        if is_repeated:
            raise KeyboardInterrupt
        self._stop_at = -math.inf

    def is_queued(self) -> bool:
        return bool(
            run_slurm_command("squeue", "--noheader", "--all", "--format=%i", *self._selection)
        )

    def submit(self, workers: int, hang_seconds: float) -> None:
        import submitit

        if "%" in str(self._directory):
            raise CuriobenchError(f"Slurm cannot log to {self._directory}: its name holds a %.")
        cluster = self._cluster
        config = cluster.read_config()
        parts = split_jobs(
            self.pending, workers, min(cluster.array_size, parse_max_array_size(config))
        )
        options: dict[str, str | bool] = {"requeue": True}
        # A cluster that does not schedule memory may reject any request for it.
        counts_memory = re.search(r"(?im)^SelectTypeParameters.*_MEMORY", config)
        if counts_memory and not cluster.options.keys() & {"mem", "mem-per-cpu", "mem-per-gpu"}:
            worker_gb = max(
                find_task(task).memory_gb for task in {job.task for job in self.pending}
            )
            options["mem"] = f"{math.ceil((workers * worker_gb + _SUPERVISOR_GB) * 1024)}M"
        # With `exec`, no shell is left to die of SIGTERM and end the job before it has saved.
        executor = submitit.SlurmExecutor(
            self._directory / "slurm", python=f"exec {shlex.quote(sys.executable)}"
        )
        executor.update_parameters(
            job_name=self.name,
            time=math.ceil(cluster.seconds / 60),
            cpus_per_task=workers,
            array_parallelism=len(parts),
            signal_delay_s=0,  # Slurm's warning is up to a minute early; jobs watch the clock
            stderr_to_stdout=True,
            use_srun=False,
            wckey=None,
            additional_parameters={
                key.replace("-", "_"): value for key, value in (options | cluster.options).items()
            },
        )
        self._clear_failure_markers()
        try:
            with executor.batch():
                handles = [
                    executor.submit(run_slurm_job, part, workers, cluster.seconds, hang_seconds)
                    for part in parts
                ]
        except (submitit.core.utils.FailedJobError, submitit.core.utils.FailedSubmissionError) as e:
            raise CuriobenchError(f"Slurm rejected the job array. {str(e).strip()}") from None
        self._submitted = {
            job: handle for part, handle in zip(parts, handles, strict=True) for job in part
        }
        self._progress.log(
            f"Submitted {handles[0].job_id.partition('_')[0]} ({self.name}) with "
            f"{format_count(len(parts), 'job')}. Ctrl-C cancels it; closing this terminal does not."
        )

    def _clear_failure_markers(self) -> None:
        """Jobs skip runs that have a failure marker, so that a requeue does not repeat them."""
        failures = read_failures(self._directory)
        for job in self.pending:
            if job.files.name in failures:
                job.files.failure.unlink(missing_ok=True)

    def wait(self) -> None:
        started_at = responded_at = time.monotonic()
        cancelled = False
        while True:
            try:
                if self.is_stopping and not cancelled:
                    run_slurm_command("scancel", *self._selection)
                    cancelled = True
                    started_at = time.monotonic()
                queued = self.is_queued()
                responded_at = time.monotonic()
            except CuriobenchError as error:
                if time.monotonic() - responded_at > _OUTAGE_SECONDS:
                    raise CuriobenchError(f"{error} The same command continues to wait.") from None
                queued = True
            self._collect_results()
            now = time.monotonic()
            if not queued or (cancelled and now + 2 > self._deadline):
                return
            poll_at = now + min(1 + (now - started_at) / 20, _MAX_POLL_SECONDS)
            was_stopping = self.is_stopping
            while time.monotonic() < poll_at and self.is_stopping == was_stopping:
                self._progress.refresh()
                time.sleep(0.2)

    def _collect_results(self) -> None:
        unfinished = set(filter_unfinished_jobs(self.pending))
        failures = read_failures(self._directory) if self._submitted else {}
        for job in self.pending:
            if job not in unfinished:
                self.result.finished.append(job)
                self._progress.finish(job, is_trained=True)
            elif failures and job.files.name in failures:
                self._fail_job(job, failures[job.files.name])
        self.pending = [
            job for job in self.pending if job in unfinished and job not in self.result.failed
        ]

    def finalise(self) -> None:
        """Fail the runs whose job left the queue without a result, and delete submitit's files."""
        for job in [] if self.is_stopping else self.pending:
            message = (
                "The Slurm job ended before the run: cancelled, or out of memory or disk space. "
                f"See {self._submitted[job].paths.stdout}."
            )
            job.files.record_failure(message)
            self._fail_job(job, message)
        for paths in {handle.job_id: handle.paths for handle in self._submitted.values()}.values():
            for path in (paths.submitted_pickle, paths.result_pickle):
                with suppress(OSError):
                    path.unlink()

    def _fail_job(self, job: Job, message: str) -> None:
        self.result.failed[job] = message
        self._progress.fail(job, message)
