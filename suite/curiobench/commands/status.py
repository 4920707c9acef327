"""`status`: how far the sweeps in a directory have got. It writes nothing, and loads no torch."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from curiobench.errors import CuriobenchError
from curiobench.formatting import format_list, format_table
from curiobench.store.files import format_cell_name
from curiobench.store.index import Index
from curiobench.store.plans import find_superseded_methods, read_plans, select_newest_plans
from curiobench.store.run_files import RunFiles, describe_failures, list_running, read_failures
from curiobench.store.schema import RUN

STATES = ("done", "running", "failed", "left")
_MAX_TABLE_ROWS = 60


@dataclass(frozen=True)
class Status:
    """The planned runs by state. Each has a `task`, `method`, `seed`, `log` and `checkpoint`.

    Attributes:
        folder: The results directory.
        done: The runs that are stored at their planned length.
        running: The runs that a worker is training.
        failed: The runs whose last attempt failed, each with the cause.
        left: The other planned runs.
        unplanned: The number of finished runs that no current plan lists.
        corrupt: The ids of stored runs with a truncated or missing file.
    """

    folder: Path
    done: list[RunFiles]
    running: list[RunFiles]
    failed: dict[RunFiles, str]
    left: list[RunFiles]
    unplanned: int
    corrupt: list[str]

    def __str__(self) -> str:
        counts = {state: len(getattr(self, state)) for state in STATES}
        counts["done"] += self.unplanned
        summary = ", ".join(f"{count:,} {state}" for state, count in counts.items())
        notes = []
        if self.unplanned and (self.done or self.running or self.failed or self.left):
            notes.append(f"Done, but in no current plan and not in the table: {self.unplanned:,}")
        if self.running:
            notes.append(f"Running: {format_list(map(str, self.running))}")
        if checkpoint_count := sum(run.checkpoint.exists() for run in self.left):
            notes.append(f"Left with a checkpoint: {checkpoint_count:,}")
        if self.corrupt:
            notes.append(f"Corrupt: {format_list(self.corrupt)} (a file is truncated or missing)")
        blocks = [f"{self.folder}: {summary}", self._format_cell_table(), "\n".join(notes)]
        return "\n\n".join(filter(None, [*blocks, describe_failures(self.failed)]))

    def _format_cell_table(self) -> str:
        cells: dict[tuple[str, str], Counter[str]] = {}
        for state in STATES:
            for run in getattr(self, state):
                cells.setdefault((run.task, run.method), Counter())[state] += 1
        if not cells:
            return ""
        rows = [
            (*cell, *(f"{cells[cell][state]:,}" for state in STATES))
            for cell in sorted(cells)[:_MAX_TABLE_ROWS]
        ]
        table = format_table([("task", "method", *STATES), *rows], left_columns=2)
        omitted_count = len(cells) - len(rows)
        return f"{table}\nand {omitted_count:,} more" if omitted_count else table


def status(folder: str | Path) -> Status:
    """Find the state of each planned run of a results directory.

    Args:
        folder: The results directory.

    Returns:
        The runs by state, without the unfinished runs of a plug-in's replaced versions.

    Raises:
        CuriobenchError: `folder` holds no plan and no finished run.
    """
    directory = Path(folder)
    if not directory.is_dir():
        raise CuriobenchError(f"There is no results directory at {directory}.")
    # Before the index: a run that finishes in between then counts as done, not as left.
    running_names, causes = list_running(directory), read_failures(directory)
    index, plans = Index(directory), read_plans(directory)
    if plans.empty and not index.runs:
        raise CuriobenchError(f"{directory} holds no sweep and no finished run.")
    superseded_methods = find_superseded_methods(plans)
    budgets = select_newest_plans(plans).groupby(RUN, as_index=False).agg({"steps": "max"})
    runs: dict[str, list[RunFiles]] = {state: [] for state in STATES}
    unplanned = dict(index.runs)
    for task, method, seed, steps in budgets.itertuples(index=False):
        run = RunFiles(directory, task, method, seed)
        if index.get_completed_steps(task, method, seed) >= steps:
            state = "done"
        elif run.name in running_names:
            state = "running"
        elif method in superseded_methods:
            continue
        else:
            state = "failed" if run.name in causes else "left"
        runs[state].append(run)
        unplanned.pop((format_cell_name(task, method), seed), None)
    return Status(
        folder=directory,
        done=runs["done"],
        running=runs["running"],
        failed={run: causes[run.name] for run in runs["failed"]},
        left=runs["left"],
        unplanned=sum(any(map(index.is_complete, copies)) for copies in unplanned.values()),
        corrupt=index.list_corrupt_runs(),
    )
