"""Select finished runs of a results directory, and restore their networks from checkpoints."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import pandas as pd
import torch

from curiobench import registry
from curiobench.config.cell import apply_stored_settings, resolve_cell
from curiobench.config.method import ResolvedMethod, resolve_method
from curiobench.errors import CuriobenchError
from curiobench.formatting import format_list
from curiobench.learning.serialisation import restore_attributes
from curiobench.registry.labels import MethodLabel
from curiobench.store.protocol import RunProtocol, check_protocol_matches
from curiobench.store.run_files import RunFiles
from curiobench.store.schema import CELL, RUN
from curiobench.training.checkpoint import load_checkpoint
from curiobench.training.deep import DeepTrainer


def filter_runs(
    runs: pd.DataFrame, tasks: Sequence[str], labels: Sequence[str], seeds: Sequence[int]
) -> pd.DataFrame:
    """Filter the rows of `runs`, or of plans, by each non-empty argument."""
    for column, values in zip(RUN, (tasks, labels, seeds), strict=True):
        runs = runs[runs[column].isin(values)] if values else runs
    return runs


def select_runs(
    runs: pd.DataFrame, tasks: Sequence[str], labels: Sequence[str], seeds: Sequence[int]
) -> pd.DataFrame:
    """Apply `filter_runs`, and raise `CuriobenchError` if a requested value selects no run."""
    selected = filter_runs(runs, tasks, labels, seeds)
    # A value that no run has is the cause, rather than one that only the other filters exclude.
    for candidates in (runs, selected):
        for column, values in zip(RUN, (tasks, labels, seeds), strict=True):
            if missing := [str(value) for value in values if value not in set(candidates[column])]:
                raise _make_selection_error(
                    f"No finished run matches {column} {format_list(missing)}", runs
                )
    return selected


def select_single_run(
    directory: Path, runs: pd.DataFrame, task: str | None, labels: Sequence[str], seed: int | None
) -> RunFiles:
    """Return the run with the lowest seed of the only cell that matches the filters."""
    runs = select_runs(runs, [task] if task else [], labels, [] if seed is None else [seed])
    if len(runs.groupby(CELL)) > 1:
        raise _make_selection_error("Several cells match", runs)
    first = runs.sort_values("seed").iloc[0]
    return RunFiles(directory, first["task"], first["method"], int(first["seed"]))


def _make_selection_error(problem: str, runs: pd.DataFrame) -> CuriobenchError:
    names = format_list(map(" ".join, runs[RUN].astype(str).to_numpy()))
    return CuriobenchError(f"{problem}. Choose a task, a method and a seed from: {names}.")


def check_policies_exist(runs: Sequence[RunFiles]) -> None:
    """Raise `CuriobenchError` unless each of `runs` has a checkpoint of a deep agent."""
    for run in runs:
        agent = registry.AGENTS.get(MethodLabel.parse(run.method).agent)
        if agent and agent.families:
            raise CuriobenchError(f"{run} is of a classic experiment, which stores no policy.")
    if missing := [str(run) for run in runs if not run.checkpoint.exists()]:
        raise CuriobenchError(
            f"There is no checkpoint in {runs[0].directory}, and so no policy, for: "
            f"{format_list(missing)}."
        )


@contextmanager
def open_trainer(run: RunFiles, method: ResolvedMethod | None = None) -> Iterator[DeepTrainer]:
    """Yield a CPU trainer with the checkpoint's settings, networks and progress.

    Its environments are at the start of the run. Without `method` it has no bonus, so a plug-in's
    code is not needed.
    """
    check_policies_exist([run])
    method = method or resolve_method(MethodLabel.parse(run.method).agent)
    cell = resolve_cell(registry.find_task(run.task), method)
    checkpoint = load_checkpoint(run.checkpoint)
    stored = RunProtocol.from_json(checkpoint.protocol)
    check_protocol_matches(
        stored,
        cell.protocol,
        task=run.task,
        method=None,
        path=run.checkpoint,
        remedy="Use the version of the task on which the policy was trained.",
    )
    trainer = DeepTrainer(apply_stored_settings(cell, stored), run.seed, torch.device("cpu"))
    with closing(trainer), cell.activate_user_code():
        trainer.restore_networks(checkpoint.snapshot)
        restore_attributes(trainer.recorder, checkpoint.snapshot["recorder"])
        yield trainer
