"""JSON lists of runs, each with `task`, `method`, `seed`, `xs` and `ys`."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from curiobench.importers.formats.long_table import parse_identities
from curiobench.importers.options import MAX_ROWS, ImportOptions, check_size
from curiobench.importers.series import Format, Series, make_points, number_repeats
from curiobench.importers.sheet import Sheet
from curiobench.importers.units import infer_score_type, infer_unit
from curiobench.parsing import MAX_RUNS

HEADERS = {"task": "task", "method": "method", "seed": "seed", "step": "xs", "score": "ys"}


def is_run_list(sheet: Sheet, options: ImportOptions) -> bool:
    column = sheet.find_column(options.columns.get("step", HEADERS["step"]))
    if column is None:
        return False
    first_values = sheet.table.iloc[:, column].dropna().head(1)
    return any(isinstance(value, list | np.ndarray) for value in first_values)


def read_run_list(sheet: Sheet, options: ImportOptions) -> Iterator[Series]:
    columns = sheet.locate_columns(HEADERS, options.columns)
    if "score" not in columns:
        raise sheet.make_missing_column_error("score", HEADERS["score"])
    check_size(sheet.path, len(sheet.table), MAX_RUNS, "runs")
    step_counts = _count_elements(sheet, columns["step"])
    step_header = sheet.headers[columns["step"]]
    is_unequal = _count_elements(sheet, columns["score"]) != step_counts
    sheet.reject_rows(columns["score"], is_unequal, f", which is not as long as {step_header}.")
    check_size(sheet.path, step_counts.sum(), MAX_ROWS, "rows")

    ends = np.cumsum(step_counts)[:-1]
    steps = _flatten_column(sheet, columns["step"], step_counts).parse_steps(0)
    scores = _flatten_column(sheet, columns["score"], step_counts).parse_floats(0)
    identities: list[Any] = parse_identities(sheet, columns).to_dict("records")
    for index, (row, run_steps, run_scores) in enumerate(
        zip(sheet.table.index, np.split(steps, ends), np.split(scores, ends), strict=True)
    ):
        identity = identities[index] if identities else {}
        yield Series(
            path=sheet.path,
            format=Format.RUN_LIST,
            points=make_points(
                run_scores, step=run_steps, episode=number_repeats(run_steps), row=row
            ),
            unit=infer_unit(step_header),
            score_type=infer_score_type(sheet.headers[columns["score"]]),
            **{"label": f"run {row}", **identity},
        )


def _count_elements(sheet: Sheet, column: int) -> np.ndarray:
    """Return the length of each row's list. A null or absent list is empty."""
    values = sheet.table.iloc[:, column]
    counts = np.array([len(v) if isinstance(v, list | np.ndarray) else -1 for v in values])
    sheet.reject_rows(column, (counts < 0) & values.notna().to_numpy(), ". Every run needs a list.")
    return counts.clip(min=0)


def _flatten_column(sheet: Sheet, column: int, counts: np.ndarray) -> Sheet:
    elements = chain.from_iterable(sheet.table.iloc[counts > 0, column])
    values = pd.Series(np.fromiter(elements, object, counts.sum()), copy=False).infer_objects()
    table = values.to_frame(sheet.headers[column]).set_axis(sheet.table.index.repeat(counts))
    return replace(sheet, table=table)
