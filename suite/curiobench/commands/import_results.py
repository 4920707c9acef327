"""`import`: add other tools' results to a results directory."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice, product
from pathlib import Path

import pandas as pd

from curiobench.analysis.learning_curve import FINAL_FRACTION
from curiobench.errors import CuriobenchError
from curiobench.formatting import format_count, format_list
from curiobench.importers.assemble import assemble_runs
from curiobench.importers.discovery import read_sources
from curiobench.importers.options import Assignments, ImportOptions, parse_columns, parse_selection
from curiobench.importers.path_pattern import PathPattern
from curiobench.registry import TASKS
from curiobench.store.append import append_runs, hash_curves
from curiobench.store.read import describe_runs
from curiobench.store.schema import CELL

_MAX_LINES = 20


@dataclass(frozen=True)
class Imported:
    """The result of `import_results`. `str` gives the summary that the command prints.

    Attributes:
        folder: The results directory.
        runs: One row for each run in the files: `task`, `method`, `seed`, `steps` (0 for a final
            score) and `unit`.
        added: The number of runs that were stored. The directory already held the others.
        notes: What was assumed or left out, and what is unbalanced.
    """

    folder: Path
    runs: pd.DataFrame
    added: int
    notes: list[str]

    def __str__(self) -> str:
        existing_count = len(self.runs) - self.added
        ending = f"; it already held {existing_count:,}." if existing_count else "."
        added = format_count(self.added, "run")
        lines = [f"Imported {added} of unverified protocol into {self.folder}{ending}"]
        cells = self.runs.groupby([*CELL, "unit"])["steps"].agg(["size", "min"]).reset_index()
        for task, method, unit, seed_count, steps in cells.head(_MAX_LINES).to_numpy():
            length = f"{steps:,} {unit}" if steps else "final scores"
            lines.append(f"  {method} on {task}: {format_count(seed_count, 'seed')}, {length}")
        if len(cells) > _MAX_LINES:
            lines.append(f"  and {len(cells) - _MAX_LINES:,} more")
        lines += [f"Note: {note}" for note in self.notes[:_MAX_LINES]]
        if len(self.notes) > _MAX_LINES:
            lines.append(f"And {format_count(len(self.notes) - _MAX_LINES, 'more note')}.")
        return "\n".join(lines)


def import_results(
    files: Iterable[str | Path] | str | Path,
    *,
    out: str | Path,
    task: str | None = None,
    method: str | None = None,
    seed: int | None = None,
    columns: Assignments = (),
    tag: str | None = None,
    frames_per_step: int | None = None,
    steps_per_iteration: int | None = None,
    select: Assignments = (),
    path_pattern: str | None = None,
    unit: str | None = None,
    score_type: str | None = None,
    resumed: bool = False,
) -> Imported:
    """Add the runs in other tools' files to a results directory: all of them, or none.

    Args:
        files: Result files, or directories of logs.
        out: The results directory. A run that it already holds with the same values is skipped.
        task: The task of the runs that name none, or a new name for the only task.
        method: The same for the method.
        seed: The first seed for the runs whose files name none.
        columns: The files' headers for `task`, `method`, `seed`, `step`, `score`, `episode` and
            `episodes`, as a mapping or as "OURS=THEIRS" strings.
        tag: The TensorBoard tag or W&B metric that holds the score.
        frames_per_step: Divides the steps. By default 4 for the monitor of a NoFrameskip
            environment, and otherwise 1.
        steps_per_iteration: Multiplies the steps.
        select: The tasks or methods to import, as a mapping or as "task=NAME" strings.
        path_pattern: A template for the end of each path, such as "{method}/{task}.csv".
        unit: What the step column counts: "steps", "episodes" or "epochs".
        score_type: What the scores are: "return" or "coverage".
        resumed: Whether logs that were appended to continue one run from a checkpoint.

    Returns:
        The runs, and notes on what was assumed or left out.

    Raises:
        CuriobenchError: A file is unreadable or ambiguous, its units are not the task's, or `out`
            holds a different run with the same task, method and seed.
    """
    options = ImportOptions(
        task=task,
        method=method,
        seed=seed,
        columns=parse_columns(columns),
        tag=tag,
        frames_per_step=frames_per_step,
        steps_per_iteration=steps_per_iteration,
        selection=parse_selection(select),
        path_pattern=None if path_pattern is None else PathPattern(path_pattern),
        unit=unit,
        score_type=score_type,
        resumed=resumed,
    )
    sources = [Path(file) for file in ([files] if isinstance(files, str | Path) else files)]
    try:
        runs, curves = assemble_runs(read_sources(sources, options), options)
        notes = [*dict.fromkeys(options.notes), *_describe_caveats(runs, curves)]
        added = append_runs(Path(out), runs, curves)
    except MemoryError:
        raise CuriobenchError(
            "The import ran out of memory, and stored nothing. Import fewer runs at a time."
        ) from None
    return Imported(Path(out), runs, added, notes)


def _describe_caveats(runs: pd.DataFrame, curves: pd.DataFrame) -> list[str]:
    seed_counts = Counter(zip(runs["task"], runs["method"], strict=True))
    max_seed_count = max(seed_counts.values())
    tasks = runs["task"].unique()
    missing = (cell for cell in product(tasks, runs["method"].unique()) if cell not in seed_counts)
    max_steps = runs.groupby("task")["steps"].transform("max")
    short = runs[(runs["steps"] > 0) & (runs["steps"] < max_steps * (1 - FINAL_FRACTION))]
    caveats = {
        "Not in the registry, so reported on their scores as given": [
            task for task in tasks if task not in TASKS
        ],
        "Missing cells, so tasks are aggregated in groups that have the same methods": [
            f"{method} on {task}" for task, method in islice(missing, 1000)
        ],
        f"Unequal seed counts, against {max_seed_count} elsewhere": [
            f"{count} for {method} on {task}"
            for (task, method), count in seed_counts.items()
            if count < max_seed_count
        ],
        "Reports cut a task's runs to the shortest, and these are much shorter than others": [
            f"{name} ({steps:,} {unit})"
            for name, steps, unit in zip(
                describe_runs(short), short["steps"], short["unit"], strict=True
            )
        ],
        "These have the same curve as another seed, so may be copies": describe_runs(
            _find_copies(runs, curves)
        ),
    }
    return [f"{text}: {format_list(names)}." for text, names in caveats.items() if names]


def _find_copies(runs: pd.DataFrame, curves: pd.DataFrame) -> pd.DataFrame:
    """Return the runs whose curve another seed has. Runs that never score may well be equal."""
    copies = runs[runs.assign(curve=hash_curves(curves)).duplicated([*CELL, "curve"])]
    distinct_counts = curves[curves["run"].isin(copies.index)].groupby("run")["score_sum"].nunique()
    return copies[distinct_counts > 2]
