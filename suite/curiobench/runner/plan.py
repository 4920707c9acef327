"""Expand a request into runs, and find those that a results directory still lacks."""

import hashlib
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import inf
from pathlib import Path
from typing import NamedTuple

from curiobench import registry
from curiobench.config import overrides
from curiobench.config.cell import (
    CellConfig,
    resolve_cell,
    round_up_to_rollout,
)
from curiobench.config.method import MethodReference, resolve_method
from curiobench.config.stored_hash import continue_stored_runs
from curiobench.config.variants import expand_settings, resolve_file_methods
from curiobench.errors import CuriobenchError
from curiobench.formatting import format_count, format_duration, format_list, format_seeds
from curiobench.parsing import MAX_RUNS, parse_names, parse_seeds, parse_shard, parse_steps
from curiobench.registry import CUSTOM_EXPERIMENT
from curiobench.registry.experiment_file import is_experiment_file, read_experiment_file
from curiobench.runner.released_settings import continue_stored_settings
from curiobench.runner.resources import count_usable_cores
from curiobench.store.files import format_cell_name
from curiobench.store.index import Index
from curiobench.store.plans import read_plans
from curiobench.store.protocol import check_protocol_matches
from curiobench.store.run_files import RunFiles
from curiobench.store.schema import RUN

_CUSTOM_SEED_COUNT = 5
_GPU_SPEEDUP = 4  # for estimates only


class Run(NamedTuple):
    cell: CellConfig
    method: str  # the cell's label
    seed: int
    steps: int

    @property
    def plan_row(self) -> tuple[str, str, int, int]:
        return self.cell.task.id, self.method, self.seed, self.steps


@dataclass(frozen=True)
class Plan:
    experiment: str
    index: Index  # of the directory at planning time
    cells: list[CellConfig]
    seeds: list[int]
    runs: list[Run]  # ordered by seed, so that a stopped sweep is still balanced
    shard_runs: list[Run]
    left: list[Run]  # the unfinished runs of this shard

    @property
    def directory(self) -> Path:
        return self.index.directory

    @property
    def key(self) -> str:
        """A hash that is the same whenever the same command is repeated."""
        runs = [run.plan_row for run in self.shard_runs]
        return hashlib.sha256(repr((str(self.directory.resolve()), runs)).encode()).hexdigest()[:12]

    def describe(
        self,
        devices: Mapping[str, str],
        workers: int | None,
        bonus_speeds: Mapping[tuple[str, str], float] | None = None,
    ) -> str:
        """Format the plan and a time estimate.

        Args:
            devices: By task id.
            workers: None on a cluster.
            bonus_speeds: The measured steps a second of plug-ins, by task id and method label.
        """
        first_seed_runs = self.runs[: len(self.cells)]
        budgets: dict[str, str] = {}
        for run in first_seed_runs:
            task = run.cell.task
            budgets.setdefault(task.id, f"{task.id} ({run.steps:,} {task.unit})")
        labels = list(dict.fromkeys(run.method for run in first_seed_runs))
        interfaces = {cell.task.id: cell.task.interface for cell in self.cells}
        planned_count = len(self.shard_runs)
        lines = [
            f"Tasks:   {', '.join(budgets.values())}",
            *(f"Spaces:  {name}: {text}" for name, text in interfaces.items() if text),
            f"Methods: {', '.join(labels) if len(labels) <= 30 else format_list(labels)}",
            f"Seeds:   {format_seeds(self.seeds)}",
            f"Runs:    {planned_count} planned, {planned_count - len(self.left)} already finished, "
            f"in {self.directory}",
        ]
        if corrupt := self.index.list_corrupt_runs():
            lines.append(f"Corrupt: {format_list(corrupt)} (a file is truncated or missing)")
        if self.left:
            lines.append(f"To do:   {self._describe_work(devices, workers, bonus_speeds or {})}")
        return "\n".join(lines)

    def _describe_work(
        self,
        devices: Mapping[str, str],
        workers: int | None,
        bonus_speeds: Mapping[tuple[str, str], float],
    ) -> str:
        total_steps = 0
        seconds = 0.0
        for run in self.left:
            task = run.cell.task
            steps = run.steps - self.index.get_completed_steps(task.id, run.method, run.seed)
            total_steps += steps
            bonus_speed = bonus_speeds.get((task.id, run.method), inf)
            seconds += estimate_seconds(task, steps, devices[task.id], bonus_speed)
        duration = format_duration(max(2.0, seconds / min(workers or 1, count_usable_cores())))
        basis = f"on {format_count(workers, 'worker')}" if workers else "of worker time"
        return (
            f"{format_count(len(self.left), 'run')} of {total_steps:,} steps in all, roughly "
            f"{duration} {basis} ({', '.join(sorted(set(devices.values())))})"
        )


def estimate_seconds(
    task: registry.Task, steps: int, device: str, bonus_speed: float = inf
) -> float:
    """`bonus_speed` is in steps a second, so it is ignored if `task` has another unit."""
    bonus_seconds = steps / bonus_speed if task.unit == "steps" else 0
    return (steps / task.speed + bonus_seconds) / (_GPU_SPEEDUP if device == "cuda" else 1)


def make_plan(
    experiment: str | Path | None = None,
    *,
    tasks: Sequence[str] = (),
    methods: Sequence[MethodReference] = (),
    seeds: str | int | Iterable[int] | None = None,
    steps: str | int | None = None,
    settings: overrides.Assignments = (),
    out: str | Path | None = None,
    shard: str = "1/1",
) -> Plan:
    name, budget, default_seeds = CUSTOM_EXPERIMENT, None, tuple(range(_CUSTOM_SEED_COUNT))
    tasks, methods = parse_names(tasks), parse_names(methods)
    if experiment is not None and is_experiment_file(experiment):
        file = read_experiment_file(experiment)
        name, budget, default_seeds = file.id, file.steps, file.seeds or default_seeds
        tasks = tasks or file.tasks
        resolved_methods = resolve_file_methods(file, methods)
    else:
        if experiment is not None:
            record = registry.EXPERIMENTS[str(experiment)]
            name, budget, default_seeds = record.id, record.steps, tuple(range(record.seeds))
            tasks, methods = tasks or record.tasks, methods or record.methods
        resolved_methods = [resolve_method(method) for method in methods]
    task_records = [registry.find_task(task) for task in tasks]
    directory = Path("results", name) if out is None else Path(out)
    variants = expand_settings(
        [continue_stored_runs(method, directory) for method in resolved_methods], settings
    )
    if not (tasks and variants):
        raise CuriobenchError(
            "Name an experiment, or a --task and a --method. `curiobench list` shows them."
        )
    seed_list = parse_seeds(default_seeds if seeds is None else seeds)
    budget = budget if steps is None else parse_steps(steps)
    shard_number, shard_count = parse_shard(shard)
    if (size := len(tasks) * len(variants) * len(seed_list)) > MAX_RUNS:
        raise CuriobenchError(f"That is {size:,} runs; a sweep holds at most {MAX_RUNS:,}.")

    cells = [resolve_cell(task, method) for task in task_records for method in variants]
    if directory.exists() and not directory.is_dir():
        raise CuriobenchError(f"{directory} is a file. Give a directory with --out.")
    index = Index(directory)
    cells = continue_stored_settings(cells, index)
    grid = [
        (cell, cell.method.label, round_up_to_rollout(budget or cell.task.steps, cell))
        for cell in cells
    ]
    runs = [Run(cell, label, seed, length) for seed in seed_list for cell, label, length in grid]
    _check_protocols(index, {(cell.task.id, label): cell for cell, label, _ in grid})
    shard_runs = runs[shard_number - 1 :: shard_count]
    left = [
        run
        for run in shard_runs
        if index.get_completed_steps(run.cell.task.id, run.method, run.seed) < run.steps
    ]
    return Plan(name, index, cells, seed_list, runs, shard_runs, left)


def check_run_files(plan: Plan) -> None:
    """Raise if a file that an unfinished run would write exists and is not curiobench's.

    A run's plan is written before its other files, so those of a planned run are curiobench's.
    """
    existing: dict[RunFiles, list[Path]] = {}
    for run in plan.left:
        files = RunFiles(plan.directory, run.cell.task.id, run.method, run.seed)
        paths = list(filter(os.path.lexists, (files.checkpoint, files.log, files.failure)))
        if paths and not files.has_own_checkpoint():
            existing[files] = paths
    if not existing:
        return
    planned = set(read_plans(plan.directory)[RUN].itertuples(index=False, name=None))
    foreign = [
        str(path)
        for files, paths in existing.items()
        if (files.task, files.method, files.seed) not in planned
        for path in paths
    ]
    if foreign:
        raise CuriobenchError(
            f"Cannot overwrite what curiobench did not write: {format_list(foreign)}. Move it, or "
            "use a different --out directory."
        )


def _check_protocols(index: Index, cells: Mapping[tuple[str, str], CellConfig]) -> None:
    """Raise if the new runs could not be read together with those in the directory."""
    digests = {format_cell_name(*names): cell.protocol.digest for names, cell in cells.items()}
    stored = list(filter(index.is_complete, index.list_entries()))
    # A file's name holds its protocol's digest. One file is always opened, to check the format.
    other_digests = [entry for entry in stored if entry.digest != digests.get(entry.cell)]
    by_task = {task: cell for (task, _), cell in cells.items()}
    for task, method, verified, protocol in index.read_protocols(stored[:1] + other_digests):
        if cell := cells.get((task, method)):
            if not verified:
                raise CuriobenchError(
                    f"{index.directory} holds imported runs of {task} with {method}, which cannot "
                    "be combined with new ones. Use a different --out directory."
                )
            check_protocol_matches(
                protocol, cell.protocol, task=task, method=method, path=index.directory
            )
        elif verified and task in by_task:
            check_protocol_matches(
                protocol, by_task[task].protocol, task=task, method=None, path=index.directory
            )
