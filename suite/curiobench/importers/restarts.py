"""Distinguish a resumed run from a restart, and one run in several files from several runs."""

from itertools import pairwise

import numpy as np

from curiobench.errors import CuriobenchError
from curiobench.importers.series import Series

_BEGINNING_FRACTION = 0.1  # of the steps that a run had reached


def is_restart(earlier: np.ndarray, later: np.ndarray) -> bool:
    """Return whether the `later` steps start from the beginning instead of continuing `earlier`.

    The first episodes of two attempts end at different steps, so no exact test exists.
    """
    start = later[0]
    if start <= earlier[-1] and (
        start <= max(2 * earlier[0], _BEGINNING_FRACTION * earlier[-1], earlier[:2][-1])
    ):
        return True
    # The earlier attempt may have failed within its first few episodes.
    return bool(len(earlier) > 1 and start <= 1.5 * _compute_median_interval(later))


def _compute_median_interval(steps: np.ndarray) -> float:
    intervals = np.diff(np.unique(steps))
    return float(np.median(intervals)) if len(intervals) else 0.0


def check_single_attempt(series: Series, points: np.ndarray) -> None:
    """Reject a series whose `points` return to the beginning, as after an appended restart."""
    steps = points["step"]
    is_decrease = steps[1:] < steps[:-1]
    if series.is_table:
        is_decrease &= np.diff(points["episode"]) <= 0  # it may be sorted by evaluation episode
    starts = np.flatnonzero(is_decrease) + 1
    if not len(starts) or (series.is_table and 2 * len(starts) >= len(steps)):
        return
    segments = np.split(steps, starts)
    if series.is_table:
        # Shuffled rows are valid. They differ from attempts in that some segments start late.
        is_appended = all(len(segment) > 1 for segment in segments) and all(
            earlier[0] < later[-1] and is_restart(earlier, later)
            for earlier, later in pairwise(segments)
        )
        restart = starts[0] if is_appended else None
    else:
        # Parallel actors log slightly out of order, so only a large decrease is a candidate.
        candidates = starts[2 * steps[starts] <= steps[starts - 1]]
        restart = next((i for i in candidates if is_restart(steps[:i], steps[i:])), None)
    if restart is not None:
        raise CuriobenchError(
            f"{series.format_location(points[restart])}: {series.describe_run()} starts again "
            f"at step {steps[restart]:,.0f}, after step {steps[restart - 1]:,.0f}. Remove the "
            "abandoned attempt, or give each attempt its own seed. If it is one run, sort it by "
            "step."
        )


def check_single_run(parts: list[Series]) -> None:
    """Reject series of one identity unless they are copies, or tables of consecutive steps."""
    parts = sorted(parts, key=lambda s: (s.points["step"].min(), -s.points["step"].max()))
    latest = parts[0]
    for series in parts[1:]:
        earlier, later = (np.unique(part.points["step"]) for part in (latest, series))
        end = min(earlier[-1], later[-1])
        overlap = earlier[(earlier >= later[0]) & (earlier <= end)]
        is_consistent = np.array_equal(overlap, later[later <= end])
        may_continue = (latest.is_table and series.is_table) or earlier[0] == later[0]
        if not (is_consistent and may_continue):
            raise CuriobenchError(
                f"{latest.describe_source()} and {series.describe_source()} are different runs of "
                f"{series.describe_run()}. Remove the abandoned attempt, or give each run its own "
                "seed. The event files of a resumed run belong in one directory."
            )
        if later[-1] > earlier[-1]:
            latest = series


def check_continuations(unseeded: list[Series]) -> None:
    """Reject a log that starts where another ends: a resumed run, which is not a new seed."""
    curves = [series for series in unseeded if len(series.points) > 1 and not series.is_final]
    if len(curves) < 2:
        return
    first = min(curves, key=lambda series: series.points["step"].min())
    for series in curves:
        steps = series.points["step"]
        start = steps.min()
        is_late = start >= 0.5 * first.points["step"].max() and start > 0.25 * steps.max()
        is_late &= start > 2 * first.points["step"].min()
        if is_late and start > 2 * _compute_median_interval(steps):
            raise CuriobenchError(
                f"{series.describe_source()} starts at step {start:,.0f}, so it may continue "
                f"{first.describe_source()} and not be another seed. Put the event files of one "
                "run in one directory, or import each run with its own --seed."
            )
