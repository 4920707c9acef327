"""Dopamine's baselines: one game's records of `Iteration`, `Value` and `Agent`, without seeds."""

from collections.abc import Iterator

import numpy as np

from curiobench.errors import CuriobenchError
from curiobench.importers.options import ImportOptions, check_size
from curiobench.importers.series import Format, Series, make_points, number_repeats
from curiobench.importers.sheet import Sheet
from curiobench.parsing import MAX_RUNS
from curiobench.registry import TASKS

HEADERS = {"step": "Iteration", "score": "Value", "method": "Agent"}
# Runner.training_steps and Runner.num_iterations in Dopamine's Atari configurations.
_ATARI_ITERATION_STEPS = 250_000
_ATARI_ITERATION_COUNT = 200
_MUJOCO_TASKS = ("ant", "halfcheetah", "hopper", "humanoid", "walker2d")


def is_dopamine(sheet: Sheet, options: ImportOptions) -> bool:
    names_runs = options.columns or sheet.has_headers("seed") or sheet.has_headers("task")
    return sheet.has_headers(*HEADERS.values()) and not names_runs


def read_dopamine(sheet: Sheet, options: ImportOptions) -> Iterator[Series]:
    columns = sheet.locate_columns(HEADERS, {})
    task = sheet.path.name.partition(".")[0]
    agents = sheet.parse_names(columns["method"])
    check_size(sheet.path, len(agents.categories), MAX_RUNS, "runs")
    iterations = sheet.parse_integers(columns["step"])
    steps = iterations + 1  # an iteration's value is known at its end
    if options.steps_per_iteration is None:
        _check_is_atari(sheet, options.task or task, int(iterations.max()))
        steps *= _ATARI_ITERATION_STEPS
        options.add_note(
            f"A Dopamine iteration is taken as {_ATARI_ITERATION_STEPS:,} steps, as on Atari. "
            "--steps-per-iteration changes that."
        )
    points = make_points(sheet.parse_floats(columns["score"]), step=steps, row=sheet.table.index)
    for agent in agents.unique():
        rows = np.flatnonzero(agents == agent)
        run_indices, is_misplaced = _split_runs(iterations[rows], int(iterations.min()))
        sheet.reject_rows(
            columns["step"],
            np.isin(np.arange(len(iterations)), rows[is_misplaced]),
            ", out of order. The file has no seeds, so an agent's records must come run by run, "
            "or iteration by iteration with every run in each.",
        )
        for index in range(run_indices.max() + 1):
            yield Series(
                path=sheet.path,
                format=Format.DOPAMINE,
                points=points[rows[run_indices == index]],
                task=task,
                method=agent,
                label=f"{agent} run {index + 1}",
                unit="steps",
                score_type="return",
            )


def _split_runs(iterations: np.ndarray, first_iteration: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each record's run index, and a mask of the records that fit neither row order."""
    increments = np.diff(iterations, prepend=iterations[0] + 1)
    if (increments[1:] >= 0).all():
        # By iteration. If an iteration lacks a run, its other values cannot be attributed.
        _, inverse, counts = np.unique(iterations, return_inverse=True, return_counts=True)
        is_incomplete = counts[inverse] != counts[0]
        return number_repeats(iterations), is_incomplete | (iterations[0] != first_iteration)
    is_start = increments <= 0
    is_misplaced = (increments == 0) | (is_start & (iterations != first_iteration))
    return np.cumsum(is_start) - 1, is_misplaced


def _check_is_atari(sheet: Sheet, task: str, last_iteration: int) -> None:
    is_other_task = task in TASKS and not TASKS[task].family.startswith("atari")
    is_mujoco = sheet.path.name.partition(".")[0] in _MUJOCO_TASKS
    if is_other_task or is_mujoco or last_iteration > _ATARI_ITERATION_COUNT:
        raise CuriobenchError(
            f"{sheet.path} does not follow Dopamine's Atari configuration, so the length of an "
            "iteration is unknown. Give the runner's training_steps with --steps-per-iteration: "
            f"{_ATARI_ITERATION_STEPS} on Atari, and 1000 for SAC on MuJoCo."
        )
