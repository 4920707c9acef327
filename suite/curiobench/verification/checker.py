"""Train the planned reruns, and compare each with the stored runs."""

import logging
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count, islice
from typing import Literal

import pandas as pd

from curiobench.errors import CuriobenchError
from curiobench.formatting import format_duration
from curiobench.runner.job import Job
from curiobench.runner.pool import run_local
from curiobench.runner.resources import count_usable_cores
from curiobench.store.read import Results, read
from curiobench.verification import statistics
from curiobench.verification.plan import Rerun

logger = logging.getLogger(__name__)

type Verdict = Literal["identical", "within the spread", "not checked", "DIFFERENT"]
_ONLY_WARM_UP = "only the warm-up, before the agent's first update"
_STARTUP_SECONDS = 10


@dataclass(frozen=True)
class VerificationResult:
    """The result of `verify` for one task and method.

    Attributes:
        task: The task's id.
        method: The method's label.
        verdict: "identical", "within the spread", "not checked" or "DIFFERENT".
        detail: Which check was made and what differed, or why none could be made.
    """

    task: str
    method: str
    verdict: Verdict
    detail: str

    def __str__(self) -> str:
        return f"{self.task} {self.method}: {self.verdict} ({self.detail.rstrip('.')})"


class Checker:
    """Trains each rerun's seeds in a temporary directory, and compares them once all finish."""

    def __init__(self, stored: Results, on_result: Callable[[VerificationResult], None]) -> None:
        self._stored = stored
        self._on_result = on_result
        self._level = statistics.SIGNIFICANCE_LEVEL
        self._reruns: dict[str, Rerun] = {}  # by directory, until they have a verdict
        self._pending_counts: Counter[str] = Counter()  # of unfinished jobs, by directory
        self._queued_jobs: list[Job] = []

    def run(self, reruns: Sequence[Rerun], workers: int) -> None:
        parallelism = min(workers, count_usable_cores(), len(reruns))
        seconds = sum(rerun.seconds for rerun in reruns) / parallelism + _STARTUP_SECONDS
        inexact_count = sum(not rerun.is_exact for rerun in reruns)
        logger.info(
            "Checking %d for identical curves and %d against the stored spread, in roughly %s.",
            len(reruns) - inexact_count,
            inexact_count,
            format_duration(seconds),
        )
        self._level = statistics.compute_corrected_level(inexact_count)
        with tempfile.TemporaryDirectory(prefix="curiobench-verify-") as temporary:
            for index, rerun in enumerate(reruns):
                self._start_rerun(f"{temporary}/{index}", rerun)
            while jobs := self._queued_jobs:
                self._queued_jobs = []
                result = run_local(jobs, workers, quiet=True, on_finish=self._handle_finished_job)
                for job, cause in result.failed.items():
                    if result.disk_full:
                        raise CuriobenchError(cause)
                    if job.directory in self._reruns:
                        self._set_verdict(job.directory, "DIFFERENT", f"the rerun failed: {cause}")

    def _start_rerun(self, directory: str, rerun: Rerun) -> None:
        self._reruns[directory] = rerun
        if rerun.is_exact:
            self._queue_seeds(directory, rerun.runs["seed"].tolist())
        elif seeds := self._list_fresh_seeds(rerun):
            self._queue_seeds(directory, seeds[: statistics.FIRST_SEED_COUNT])
        else:
            detail = f"{rerun.inexact_reason}, and too few stored seeds to show a spread"
            self._set_verdict(directory, "not checked", detail)

    def _list_fresh_seeds(self, rerun: Rerun) -> list[int]:
        """A stored seed would repeat that run's initial weights, and not be independent of it."""
        stored_seeds = set(rerun.runs["seed"])
        seed_count = statistics.count_required_seeds(len(stored_seeds), self._level) or 0
        return list(islice((seed for seed in count() if seed not in stored_seeds), seed_count))

    def _queue_seeds(self, directory: str, seeds: list[int]) -> None:
        rerun = self._reruns[directory]
        self._pending_counts[directory] = len(seeds)
        self._queued_jobs += [
            Job(
                directory=directory,
                task=rerun.cell.task.id,
                method=rerun.cell.method.label,
                reference=rerun.cell.method.reference,
                seed=seed,
                steps=rerun.steps,
                is_released=rerun.cell.is_released,
                device=rerun.device,
            )
            for seed in seeds
        ]

    def _set_verdict(self, directory: str, verdict: Verdict, detail: str) -> None:
        run = self._reruns.pop(directory).runs.iloc[0]
        self._on_result(VerificationResult(run["task"], run["method"], verdict, detail))

    def _handle_finished_job(self, job: Job) -> None:
        directory = job.directory
        self._pending_counts[directory] -= 1
        if self._pending_counts[directory]:
            return
        rerun = self._reruns[directory]
        task = rerun.cell.task
        stored, fresh = Results(self._stored.directories, rerun.runs), read([directory])
        has_same_length = bool((rerun.runs["steps"] == rerun.steps).all())
        stored_rows, fresh_rows = (
            statistics.select_prefix_rows(results, rerun.steps, task.bin_steps, has_same_length)
            for results in (stored, fresh)
        )
        has_updates = rerun.cell.method.bonus_class or (stored.metrics["name"] == "loss").any()
        is_warm_up = has_updates and not (fresh.metrics["name"] == "loss").any()
        length = f"{rerun.steps:,} {task.unit}"
        if stored_rows.empty and fresh_rows.empty:
            self._set_verdict(directory, "not checked", f"{length} record nothing; raise --steps")
        elif rerun.is_exact:
            check = f"exact check of seed {job.seed} over {length}"
            if difference := statistics.describe_first_difference(stored_rows, fresh_rows):
                self._set_verdict(directory, "DIFFERENT", f"{check}: {difference}")
            else:
                caveat = f"; {_ONLY_WARM_UP}" if is_warm_up else ""
                detail = f"{check}: {len(stored_rows):,} values{caveat}"
                self._set_verdict(directory, "identical", detail)
        elif is_warm_up:
            self._set_verdict(directory, "not checked", f"{length} are {_ONLY_WARM_UP}")
        else:
            self._compare_distributions(
                directory,
                length,
                statistics.compute_measures(stored_rows, stored.runs["seed"].tolist()),
                statistics.compute_measures(fresh_rows, fresh.runs["seed"].tolist()),
            )

    def _compare_distributions(
        self, directory: str, length: str, stored: pd.DataFrame, fresh: pd.DataFrame
    ) -> None:
        rerun = self._reruns[directory]
        remaining_seeds = self._list_fresh_seeds(rerun)[len(fresh) :]
        level = statistics.SCREENING_LEVEL if remaining_seeds else self._level
        p_values = statistics.compute_p_values(stored, fresh, level)
        if remaining_seeds and any(p < level for p in p_values.values()):
            self._queue_seeds(directory, remaining_seeds)
            return
        check = (
            f"spread check, {rerun.inexact_reason}: "
            f"{len(fresh)} fresh seeds and {len(stored)} stored, {length}"
        )
        differences = [
            f"{name} was {_format_range(stored[name])} and is {_format_range(fresh[name])}, "
            f"p={p:.1g}"
            for name, p in p_values.items()
            if p <= self._level
        ]
        if not p_values:
            detail = f"{check}: every measure is constant so far; raise --steps"
            self._set_verdict(directory, "not checked", detail)
        elif differences:
            self._set_verdict(directory, "DIFFERENT", f"{check}: {'; '.join(differences)}")
        else:
            self._set_verdict(directory, "within the spread", f"{check}: {', '.join(p_values)}")


def _format_range(values: pd.Series) -> str:
    return "absent" if values.isna().all() else f"{values.min():.3g} to {values.max():.3g}"
