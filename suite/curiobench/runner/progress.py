"""A sweep's progress: a live bar on a terminal, and plain lines elsewhere."""

import time
from collections.abc import Sequence
from typing import Self

from rich import progress as bars
from rich.console import Console

from curiobench.formatting import format_duration
from curiobench.registry import find_task
from curiobench.runner.job import Job

_LINE_SECONDS = 30


class Progress:
    """Work is steps divided by the task's registered speed, so that tasks are comparable."""

    def __init__(self, jobs: Sequence[Job], quiet: bool = False) -> None:
        self._console = Console(
            stderr=True, quiet=quiet, markup=False, highlight=False, soft_wrap=True
        )
        self._speeds = {task: find_task(task).speed for task in {job.task for job in jobs}}
        self._job_count = len(jobs)
        self._ended_count = 0
        self._reached_steps: dict[Job, int] = {}
        self._total_work = sum(job.steps / self._speeds[job.task] for job in jobs)
        self._remaining_work = self._total_work
        self._trained_work = 0.0
        self._first_step_at: float | None = None
        self._logged_at = time.monotonic()
        self._bar = bars.Progress(
            bars.BarColumn(),
            bars.TextColumn("{task.description}", markup=False),
            console=self._console,
            disable=quiet or not self._console.is_terminal,
            transient=True,
        )
        self._row = self._bar.add_task("starting", total=self._total_work)

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def advance(self, job: Job, steps: int, is_trained: bool = True) -> None:
        """Record that `job` is at `steps`. Only `is_trained` steps count towards the speed."""
        steps = min(steps, job.steps)
        work = (steps - self._reached_steps.get(job, 0)) / self._speeds[job.task]
        self._reached_steps[job] = steps
        self._remaining_work -= work
        if is_trained:
            self._trained_work += work
        self._first_step_at = self._first_step_at or time.monotonic()

    def finish(self, job: Job, is_trained: bool) -> None:
        self._end_job(
            job, "finished" if is_trained else "was finished by another sweep", is_trained
        )

    def fail(self, job: Job, cause: str) -> None:
        self._end_job(job, "FAILED", is_trained=False)
        self.log("  " + cause.rpartition("\n")[2])  # the sweep's final error has the full cause

    def _end_job(self, job: Job, outcome: str, is_trained: bool) -> None:
        self.advance(job, job.steps, is_trained)
        self._ended_count += 1
        if self._bar.disable or not is_trained:
            self.log(f"{job.files} {outcome}: {self._format_summary()}")

    def log(self, message: str) -> None:
        self._console.print(message)
        self._logged_at = time.monotonic()

    def refresh(self) -> None:
        if not self._bar.disable:
            self._bar.update(
                self._row,
                completed=self._total_work - self._remaining_work,
                description=self._format_summary(),
            )
        elif time.monotonic() - self._logged_at > _LINE_SECONDS:
            self.log(self._format_summary())

    def _format_summary(self) -> str:
        fraction = 1 - self._remaining_work / self._total_work
        text = f"{self._ended_count:,}/{self._job_count:,} runs, {fraction:.0%}"
        if self._first_step_at and self._trained_work > 0 and self._ended_count < self._job_count:
            seconds_per_work = (time.monotonic() - self._first_step_at) / self._trained_work
            text += f", about {format_duration(self._remaining_work * seconds_per_work)} left"
        return text
