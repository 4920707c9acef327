"""A Weights & Biases chart's CSV: the x axis, then "RUN - METRIC" with its __MIN and __MAX."""

import re
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from curiobench.errors import CuriobenchError
from curiobench.importers.formats.tags import choose_tag
from curiobench.importers.names import CLEANRL_RUN_NAME
from curiobench.importers.options import ImportOptions
from curiobench.importers.series import Format, Series, make_points
from curiobench.importers.sheet import Sheet, normalise_header
from curiobench.importers.units import infer_score_type, infer_unit

_SERIES = re.compile(r"(?P<run>.+) - (?P<metric>.+?)(?P<bound>__MIN|__MAX)?", re.IGNORECASE)
_GROUP = re.compile(r"[\w./-]+: .*")  # a group of runs is named "KEY: VALUE"
_RUN_NAMES = (
    CLEANRL_RUN_NAME,
    re.compile(r"(?P<method>.+?)[ _/,-]+(seed|s)[ _=-]?(?P<seed>\d{1,10})", re.IGNORECASE),
)


def is_series_header(header: str) -> bool:
    return bool(_SERIES.fullmatch(header))


def is_chart(sheet: Sheet, options: ImportOptions) -> bool:
    """Return whether to read `sheet` as a chart. If options name its columns, it is a table."""
    names_column = options.score_name is not None and sheet.has_headers(options.score_name)
    if names_column or not set(options.columns) <= {"step", "score"}:
        return False
    matches = list(filter(None, map(_SERIES.fullmatch, sheet.headers)))
    axis_count = sum(map(bool, sheet.headers)) - len(matches)
    has_bounds = any(match["bound"] for match in matches)
    has_values = any(not match["bound"] for match in matches)
    has_axis = axis_count == 1 or (has_bounds and axis_count > 0)
    return has_values and has_axis and not sheet.has_intervals()


def read_chart(sheet: Sheet, options: ImportOptions) -> Iterator[Series]:
    matches = dict(enumerate(map(_SERIES.fullmatch, sheet.headers)))
    value_columns = {i: match for i, match in matches.items() if match and not match["bound"]}
    if "step" in options.columns:
        axis = sheet.locate_columns({}, {"step": options.columns["step"]})["step"]
    else:
        axis = next(i for i, match in matches.items() if sheet.headers[i] and not match)
    if normalise_header(sheet.headers[axis]) == "step" and options.unit is None:
        options.add_note("W&B's 'Step' is taken as steps; by default it counts calls of log().")
    metrics = {match["metric"] for match in value_columns.values()} - {"_step"}
    metric = choose_tag(sheet.path, metrics, options)
    runs = {i: match["run"] for i, match in value_columns.items() if match["metric"] == metric}
    steps = sheet.parse_steps(axis)
    for (column, run), names in zip(runs.items(), _parse_run_names(runs.values()), strict=True):
        bounds = _find_bounds(sheet, column)
        has_range = bounds is not None and np.less(*map(sheet.parse_floats, bounds)).any()
        if _GROUP.fullmatch(run) and (has_range or bounds is None):
            raise CuriobenchError(
                f"{sheet.path} holds only the mean and range of the group '{run}', from which the "
                "runs' scores cannot be recovered. Ungroup the runs, and export again."
            )
        if has_range:
            options.add_note(
                f"{sheet.path} is a subsample: where __MIN differs from __MAX, W&B kept one of "
                "several logged values. Export the runs' full history to import them all."
            )
        scores = sheet.parse_floats(column)
        is_logged = ~np.isnan(scores)  # the rows are the steps of all runs together
        yield Series(
            path=sheet.path,
            format=Format.WANDB,
            points=make_points(scores, step=steps, row=sheet.table.index)[is_logged],
            label=f"{run} (column {column + 1})",
            unit=infer_unit(sheet.headers[axis]),
            score_type=infer_score_type(metric),
            **names,
        )


def _parse_run_names(runs: Collection[str]) -> list[dict[str, Any]]:
    """Return the task, method and seed in each name, if all names follow one pattern."""
    for pattern in _RUN_NAMES:
        matches = list(filter(None, map(pattern.fullmatch, runs)))
        if len(matches) == len(runs):
            return [
                match.groupdict() | {"seed": int(match["seed"]), "is_seed_inferred": True}
                for match in matches
            ]
    return [{} for _ in runs]


def _find_bounds(sheet: Sheet, column: int) -> tuple[int, int] | None:
    """Return the __MIN and __MAX columns that follow `column`. Run names need not be unique."""
    headers = [normalise_header(header) for header in sheet.headers[column:]]
    bounds = [normalise_header(sheet.headers[column] + bound) for bound in ("__MIN", "__MAX")]
    if not set(bounds) <= set(headers):
        return None
    return column + headers.index(bounds[0]), column + headers.index(bounds[1])
