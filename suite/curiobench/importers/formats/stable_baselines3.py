"""Stable-Baselines3's monitor.csv, progress.csv and evaluations.npz."""

import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from curiobench.errors import CuriobenchError
from curiobench.importers.formats.tags import choose_tag
from curiobench.importers.options import MAX_BYTES, MAX_ROWS, ImportOptions, check_size
from curiobench.importers.series import Format, Series, make_points, number_repeats
from curiobench.importers.sheet import Sheet, normalise_header
from curiobench.importers.units import infer_score_type

MONITOR_HEADERS = {"score": "r", "length": "l", "time": "t"}
PROGRESS_STEP_HEADER = "time/total_timesteps"
_PROGRESS_SCORE_HEADER = "rollout/ep_rew_mean"
_NUMBERED_MONITOR = re.compile(r"\d+\.monitor\.csv")  # make_vec_env's name for each environment
_ATARI_FRAME_SKIP = 4  # of AtariWrapper, which make_atari_env puts outside the Monitor


class Monitor(NamedTuple):
    """The episodes of one monitor file. Times are seconds since the Unix epoch."""

    path: Path
    env_id: str
    score_header: str
    start_time: float
    end_times: np.ndarray
    scores: np.ndarray
    lengths: np.ndarray


def _requests_only_score(options: ImportOptions) -> bool:
    """Other --column options mean that the user wants the file read as a table."""
    return set(options.columns) <= {"score"}


def is_monitor(sheet: Sheet, options: ImportOptions) -> bool:
    is_table = sheet.has_headers("seed") and not sheet.preamble
    return (
        sheet.has_headers(*MONITOR_HEADERS.values())
        and _requests_only_score(options)
        and not is_table
    )


def parse_monitor(sheet: Sheet, options: ImportOptions) -> Monitor:
    requested = dict(options.columns)
    if options.tag and sheet.has_headers(options.tag):
        requested.setdefault("score", options.tag)
    columns = sheet.locate_columns(MONITOR_HEADERS, {}) | sheet.locate_columns({}, requested)
    # The first line is JSON, unless a spreadsheet has split it into fields and quoted them.
    env_id = re.search(r'env_id\W+([^\s",;}]+)', sheet.preamble, re.IGNORECASE)
    start = re.search(r"t_start\W+(\d+\.?\d*)", sheet.preamble, re.IGNORECASE)
    start_time = float(start[1]) if start else 0.0
    times = sheet.parse_floats(columns["time"])
    # With override_existing=False the clock starts again, and the file does not say whether the
    # model was loaded or new.
    latest_times = np.fmax.accumulate(times)
    if not options.resumed:
        sheet.reject_rows(
            columns["time"],
            times < latest_times,
            ", earlier than the row above, so a second process appended to the file. If it resumed "
            "the run from a checkpoint, give --resumed. Otherwise remove the abandoned attempt.",
        )
    return Monitor(
        path=sheet.path,
        env_id=env_id[1] if env_id and env_id[1] not in ("None", "null") else "",
        score_header=sheet.headers[columns["score"]],
        start_time=start_time,
        end_times=start_time + _make_monotonic(np.nan_to_num(times)),
        scores=sheet.parse_floats(columns["score"]),
        lengths=sheet.parse_integers(columns["length"], minimum=1),
    )


def _make_monotonic(times: np.ndarray) -> np.ndarray:
    """Continue the clock from its last value wherever it starts again."""
    offsets = np.where(times[1:] < times[:-1], times[:-1], 0)
    return times + np.concatenate([[0], np.cumsum(offsets)])


def merge_monitors(monitors: list[Monitor], options: ImportOptions) -> Iterator[Series]:
    """Yield each run's episodes in order of time, at the running sum of their lengths."""
    groups = defaultdict(list)
    for monitor in monitors:
        path = monitor.path.absolute()
        fields = options.path_pattern.match(path) if options.path_pattern else None
        source = path.parent if _NUMBERED_MONITOR.fullmatch(path.name) else path
        groups[source, str(fields)].append(monitor)
    for group in groups.values():
        if len(group) > 1:
            _check_one_vector_env(group)
            options.add_note(
                "Numbered monitor files in one directory are read as the environments of one run."
            )
        order = np.argsort(np.concatenate([monitor.end_times for monitor in group]), kind="stable")
        scores = np.concatenate([monitor.scores for monitor in group])[order]
        lengths = np.concatenate([monitor.lengths for monitor in group])[order]
        first = group[0]
        yield Series(
            path=first.path,
            format=Format.MONITOR,
            points=make_points(scores, step=np.cumsum(lengths, dtype=float)),
            is_directory=len(group) > 1,
            task=re.sub(r"^curiobench/(.+)-v0$", r"\1", first.env_id),
            unit="steps",
            frames_per_step=_ATARI_FRAME_SKIP if "NoFrameskip" in first.env_id else 1,
            episode_counts=np.arange(1, len(scores) + 1),
            score_type=infer_score_type(first.score_header),
        )


def _check_one_vector_env(group: list[Monitor]) -> None:
    last_start = max(monitor.start_time for monitor in group)
    first_end = min(monitor.end_times[-1] for monitor in group)
    # The environments step together, so their totals differ by one unfinished episode at most.
    totals = [monitor.lengths.sum() for monitor in group]
    tolerance = max(max(totals) / 2, 5 * max(monitor.lengths.max() for monitor in group))
    if (
        last_start > first_end
        or max(totals) - min(totals) > tolerance
        or len({monitor.env_id for monitor in group}) > 1
    ):
        raise CuriobenchError(
            f"The numbered monitor files in {group[0].path.parent} are named like the environments "
            "of one run, but differ in their task or did not step together. Give each run its own "
            "directory. If each file is a run, give --path-pattern '{seed}.monitor.csv'."
        )


def is_progress(sheet: Sheet, options: ImportOptions) -> bool:
    columns = dict(options.columns)
    if normalise_header(columns.get("step", "")) == normalise_header(PROGRESS_STEP_HEADER):
        del columns["step"]
    names_runs = any(sheet.has_headers(name) for name in ("task", "method", "seed", "step"))
    return sheet.has_headers(PROGRESS_STEP_HEADER) and set(columns) <= {"score"} and not names_runs


def read_progress(sheet: Sheet, options: ImportOptions) -> Series:
    """Read the CSV logger's file, in which a row has only the metrics of one `dump` call."""
    header = options.score_name or _PROGRESS_SCORE_HEADER
    score_column = sheet.find_column(header)
    if score_column is None:
        if options.score_name or sheet.has_headers("eval/mean_reward"):
            raise sheet.make_missing_column_error("score", header)
        scores = np.full(len(sheet.table), np.nan)  # no episode has ended yet
    else:
        scores = sheet.parse_floats(score_column)
    if normalise_header(header) == normalise_header(_PROGRESS_SCORE_HEADER):
        options.add_note(
            f"The score is '{_PROGRESS_SCORE_HEADER}', by default a mean over the last 100 "
            "episodes. A monitor.csv has the episodes themselves."
        )
    has_score = ~np.isnan(scores)
    sheet = sheet.filter_rows(has_score)
    columns = sheet.locate_columns({"step": PROGRESS_STEP_HEADER, "count": "time/episodes"}, {})
    episode_counts = None
    if "count" in columns:  # only off-policy algorithms log it, and not on evaluation rows
        counts = sheet.parse_floats(columns["count"], is_count=True)
        episode_counts = None if np.isnan(counts).any() else counts
    steps = sheet.parse_steps(columns["step"])
    return Series(
        path=sheet.path,
        format=Format.PROGRESS,
        points=make_points(
            scores[has_score],
            step=steps,
            episode=number_repeats(steps),  # parallel environments may log on one step
            row=sheet.table.index,
        ),
        unit="steps",
        episode_counts=episode_counts,
        score_type=infer_score_type(header),
    )


def read_evaluations(path: Path, options: ImportOptions) -> Series:
    """Read `results`, which has a row for each of `timesteps` and a column for each episode."""
    name = "results"
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        check_size(path, size, MAX_BYTES, "bytes per file")
        with np.load(path, allow_pickle=False) as arrays:
            if not {"timesteps", "results"} <= set(arrays):
                raise CuriobenchError(f"{path} lacks the arrays 'timesteps' and 'results'.")
            if options.score_name:
                name = choose_tag(path, set(arrays) - {"timesteps"}, options)
            steps = arrays["timesteps"].astype(float)
            results = arrays[name].astype(float)
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, MemoryError) as error:
        raise CuriobenchError(
            f"Cannot read {path} as arrays of numbers, and nothing is unpickled: {error}"
        ) from error
    if steps.ndim != 1 or results.shape[:1] != steps.shape or (len(steps) and not results.size):
        raise CuriobenchError(f"{path} needs a row of '{name}' for each of its 'timesteps'.")
    check_size(path, len(steps), MAX_ROWS, "rows")
    results = results.reshape(len(steps), -1 if len(steps) else 1)
    return Series(
        path=path,
        format=Format.EVALUATIONS,
        points=make_points(results.mean(axis=1), step=steps, episodes=results.shape[1]),
        unit="steps",
        score_type="return" if name == "results" else infer_score_type(name),
    )
