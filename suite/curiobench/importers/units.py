"""Convert a series to its task's units, or reject it: frames, steps, episodes, return, coverage."""

import re

import numpy as np

from curiobench.errors import CuriobenchError
from curiobench.importers.options import MAX_INTEGER, ImportOptions
from curiobench.importers.series import Format, Series
from curiobench.importers.sheet import normalise_header
from curiobench.registry import Task, get_task_record

# The first match decides, so "time/total_timesteps" is steps and "gradient_step" is updates.
_UNIT_WORDS = {
    "updates": "update|grad",
    "steps": "step",
    "frames": "frame",
    "episodes": r"episode|\beps?\b",
    "epochs": "epoch",
    "iterations": r"\biter",
    "time": r"time|\b(sec(ond)?|minute|hour)s?\b",
}
_SCORE_WORDS = {"return": r"return|\brew|^r$", "coverage": r"coverage|\b(cells|places)\b"}
_EMULATED_GAME = re.compile(r"NoFrameskip|^(gym:)?(ALE/|atari|(viz)?doom)", re.IGNORECASE)
_MAX_COUNTER_INTERVAL = 8  # scores that are closer on average are not placed by environment steps
_MIN_EPISODE_STEPS = 50  # no episode of a task that is measured in episodes is shorter


def infer_unit(header: str) -> str:
    """Return what a step column counts, or "". A bare "step" is the default header of any unit."""
    header = normalise_header(header)
    return "" if header == "step" else _find_first_match(_UNIT_WORDS, header)


def infer_score_type(name: str) -> str:
    """Return "return" or "coverage" if a score's name says so, and otherwise ""."""
    return _find_first_match(_SCORE_WORDS, normalise_header(name))


def _find_first_match(patterns: dict[str, str], text: str) -> str:
    return next((key for key, pattern in patterns.items() if re.search(pattern, text)), "")


def convert_units(series: Series, options: ImportOptions) -> None:
    """Make `series.unit` the task's, and its steps integers. Frames are divided later."""
    task = get_task_record(series.task)
    if task.family and series.format is not Format.EXPORT:
        _check_score_type(series, task, options)
    if series.is_final:
        series.unit = task.unit
    elif (options.unit or task.unit) == "episodes" and series.episode_counts is not None:
        series.points["step"] = series.episode_counts
        series.unit = "episodes"
        series.frames_per_step = 1
        options.add_note(f"Runs on {task.id} are measured in episodes, not in steps.")
    else:
        series.unit = options.unit or _resolve_unit(series, task, options)
        _scale_steps(series, options)
    if task.family and series.unit != task.unit:
        raise _make_unit_error(series, task, f"counts {series.unit}")


def _check_score_type(series: Series, task: Task, options: ImportOptions) -> None:
    score_type = options.score_type or series.score_type or "return"
    if score_type != task.score:
        raise CuriobenchError(
            f"The score of {task.id} is an episode's {task.score} ({task.score_label}), but "
            f"{series.source} is read as its {score_type}. Choose the {task.score} with --column "
            f"score=NAME or --tag, and confirm it with --score-type {task.score} if necessary."
        )


def _resolve_unit(series: Series, task: Task, options: ImportOptions) -> str:
    """Return what the steps count after --steps-per-iteration and --frames-per-step."""
    if series.format is Format.EXPORT:
        return task.unit
    if options.steps_per_iteration and series.unit != "frames":
        return "steps"
    if series.unit == "time":
        raise CuriobenchError(
            f"{series.source} has time as its x axis. Export it by environment steps, or choose "
            "that column with --column step=NAME."
        )
    if series.unit == "frames":
        if options.frames_per_step is None:
            if task.pixels or _EMULATED_GAME.search(task.id):
                raise CuriobenchError(
                    f"{series.source} counts frames, and a step of {task.id} has several. Give "
                    "--frames-per-step: 4 on Atari and ViZDoom, or 1 if these are already steps."
                )
            options.add_note("Frames are taken as steps. --frames-per-step changes that.")
        return "steps"
    if series.unit or not task.family:
        return series.unit or "steps"

    steps = series.points["step"]
    mean_interval = steps.max() / len(steps)
    if task.unit == "episodes" and mean_interval >= _MIN_EPISODE_STEPS:
        raise _make_unit_error(series, task, f"appears to count steps, up to {steps.max():,.0f}")
    is_logger = series.format in (Format.TENSORBOARD, Format.WANDB)
    is_counter = len(steps) >= 10 and mean_interval < _MAX_COUNTER_INTERVAL
    if task.unit == "steps" and is_logger and is_counter:
        count = f"{len(steps):,} scores up to step {steps.max():,.0f}"
        raise _make_unit_error(series, task, f"appears to count episodes or iterations ({count})")
    return task.unit


def _make_unit_error(series: Series, task: Task, cause: str) -> CuriobenchError:
    if task.unit == "steps":
        remedy = "or give the size of an iteration with --steps-per-iteration"
    else:
        remedy = "or import a monitor.csv, which has every episode"
    return CuriobenchError(
        f"{task.id} is measured in {task.unit}, but {series.source} {cause}. Choose a column of "
        f"{task.unit} with --column step=NAME, {remedy}. If it does count {task.unit}, state that "
        f"with --unit {task.unit}."
    )


def _scale_steps(series: Series, options: ImportOptions) -> None:
    # Without --steps-per-iteration, Dopamine's reader has already converted iterations to steps.
    is_converted = series.format is Format.DOPAMINE and not options.steps_per_iteration
    if options.frames_per_step and not is_converted:
        series.frames_per_step = options.frames_per_step
    elif series.frames_per_step > 1:
        options.add_note(
            "A monitor of a NoFrameskip environment counts frames, so its lengths are divided by "
            f"{series.frames_per_step}. --frames-per-step changes that."
        )
    scaled = series.points["step"] * (options.steps_per_iteration or 1)
    rounded = np.rint(scaled)
    is_valid = (np.abs(scaled - rounded) <= 1e-6 + 1e-12 * rounded) & (rounded >= 0)
    is_valid &= rounded < MAX_INTEGER
    if not is_valid.all():
        point = series.points[is_valid.argmin()]
        raise CuriobenchError(
            f"{series.format_location(point)}: step {point['step']} is not an integer from 0 to "
            "2^53. If the file counts in larger units, give their size with --steps-per-iteration."
        )
    series.points["step"] = rounded
