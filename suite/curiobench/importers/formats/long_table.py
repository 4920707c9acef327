"""Long tables: a row for each task, method, seed and step, or for each final score."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from curiobench.errors import CuriobenchError
from curiobench.importers.options import ImportOptions, check_size
from curiobench.importers.series import POINT, Format, Series
from curiobench.importers.sheet import Sheet, normalise_header
from curiobench.importers.units import infer_score_type, infer_unit
from curiobench.parsing import MAX_RUNS

HEADERS = ("task", "method", "seed", "step", "score")
_DISPERSION_WORD = re.compile(r"\b(std|stdev|stddev|stderr|sd|sem?|ci(95)?|deviation|variance)\b")
_MEAN_WORD = re.compile(r"\b(mean|avg|average|median|iqm)\b")


def read_long_table(sheet: Sheet, options: ImportOptions) -> Iterator[Series]:
    columns = _locate_columns(sheet, options)
    has_steps = "step" in columns
    if not has_steps and "episode" not in columns:
        sheet = _drop_repeated_final_scores(sheet, columns, options)
    identities, order, starts = _group_rows(sheet, columns)

    points = np.zeros(len(order), POINT)
    points["row"] = sheet.table.index[order]
    points["score"] = sheet.parse_floats(columns["score"])[order]
    points["episodes"] = 1
    if has_steps:
        points["step"] = sheet.parse_steps(columns["step"])[order]
    if "episode" in columns:
        points["episode"] = sheet.parse_integers(columns["episode"])[order]
    if "episodes" in columns:
        points["episodes"] = sheet.parse_integers(columns["episodes"], minimum=1)[order]
    if "score_sum" in columns:
        points["score_sum"] = sheet.parse_floats(columns["score_sum"])[order]
    run_steps = np.zeros(len(starts), int)
    if has_steps and "run_steps" in columns:
        run_steps = np.maximum.reduceat(sheet.parse_integers(columns["run_steps"])[order], starts)

    is_export = sheet.has_headers("score_sum", "run_steps") or sheet.has_headers(
        "normalised_score", "budget", "verified"
    )
    unit = infer_unit(sheet.headers[columns["step"]]) if has_steps else ""
    score_type = infer_score_type(sheet.headers[columns["score"]])
    for identity, run_points, length in zip(
        identities, np.split(points, starts[1:]), run_steps.tolist(), strict=True
    ):
        yield Series(
            path=sheet.path,
            format=Format.EXPORT if is_export else Format.TABLE,
            points=run_points,
            is_final=not has_steps,
            unit=unit,
            score_type=score_type,
            run_steps=length,
            **identity,
        )


def parse_identities(sheet: Sheet, columns: Mapping[str, int]) -> pd.DataFrame:
    """Return each row's task, method and seed, as far as the sheet has them.

    A seed column of text is returned as `label`.
    """
    fields: dict[str, Any] = {
        name: sheet.parse_names(columns[name]) for name in ("task", "method") if name in columns
    }
    if "seed" in columns and sheet.is_mostly_numbers(columns["seed"]):
        fields["seed"] = sheet.parse_integers(columns["seed"])
    elif "seed" in columns:
        fields["label"] = sheet.parse_names(columns["seed"])
    return pd.DataFrame(fields, index=pd.RangeIndex(len(sheet.table)), copy=False)


def _locate_columns(sheet: Sheet, options: ImportOptions) -> dict[str, int]:
    defaults = {name: name for name in HEADERS}
    if options.tag and (sheet.has_headers(options.tag) or not sheet.has_headers("score")):
        defaults["score"] = options.tag
    columns = sheet.locate_columns(defaults, options.columns)
    _check_has_run_scores(sheet, columns, options)
    if "score" not in columns:
        raise sheet.make_missing_column_error("score", defaults["score"])
    if "step" in columns:
        defaults |= {"episode": "episode", "run_steps": "run_steps"}
    # In other tools' files `episodes` is often a running total. Beside `score_sum` it is a weight.
    if sheet.has_headers("score_sum", "episodes"):
        defaults |= {"score_sum": "score_sum", "episodes": "episodes"}
    return sheet.locate_columns(defaults, options.columns)


def _group_rows(
    sheet: Sheet, columns: Mapping[str, int]
) -> tuple[list[Any], np.ndarray, np.ndarray]:
    """Return each run's names, the row indices sorted by run, and each run's start among those."""
    identities = parse_identities(sheet, columns)
    if identities.columns.empty:
        return [{}], np.arange(len(identities)), np.zeros(1, int)
    run_indices = (
        identities.groupby(list(identities), sort=False, observed=True).ngroup().to_numpy()
    )
    row_counts = np.bincount(run_indices)
    check_size(sheet.path, len(row_counts), MAX_RUNS, "runs")
    order = np.argsort(run_indices, kind="stable")
    starts = np.cumsum(row_counts) - row_counts
    return identities.iloc[order[starts]].to_dict("records"), order, starts


def _check_has_run_scores(sheet: Sheet, columns: Mapping[str, int], options: ImportOptions) -> None:
    """Reject a table of means over seeds."""
    pattern = options.path_pattern.text if options.path_pattern else ""
    has_seeds = "seed" in columns or options.seed is not None or "{seed}" in pattern
    if sheet.has_intervals(columns.get("score")) or (
        not has_seeds and _has_dispersion_column(sheet, columns.get("score"))
    ):
        raise CuriobenchError(
            f"{sheet.path} holds only mean ± deviation, from which the runs' scores cannot be "
            "recovered. Import a table with a row for each seed, and name its columns with "
            "--column seed=NAME and --column score=NAME. If this is a single run, give its --seed."
        )


def _has_dispersion_column(sheet: Sheet, score_column: int | None) -> bool:
    """Return whether a column is the score's standard deviation or the like, not a loss's."""

    def get_subject(header: str) -> tuple[str, ...]:
        return tuple(re.findall(r"[^\W\d]+", _MEAN_WORD.sub("", _DISPERSION_WORD.sub("", header))))

    headers = [normalise_header(header) for header in sheet.headers]
    subjects = {get_subject(header) for header in headers if _DISPERSION_WORD.search(header)}
    if score_column is not None:
        headers = [headers[score_column]]
    scores = {get_subject(header) for header in headers if not _DISPERSION_WORD.search(header)}
    generic = {(), ("dev",), ("err",), ("error",), ("standard",), ("low",), ("lower",)}
    return bool(subjects & (scores | generic))


def _drop_repeated_final_scores(
    sheet: Sheet, columns: Mapping[str, int], options: ImportOptions
) -> Sheet:
    """Keep one row per run. Further rows may be episodes or steps, and must not become seeds."""
    identities = parse_identities(sheet, columns)
    if identities.columns.empty:
        is_repeat = np.arange(len(identities)) > 0
    else:
        is_repeat = identities.duplicated().to_numpy()
    if not is_repeat.any():
        return sheet
    # Comparing every row as text is slow, and unnecessary if an early row is already an error.
    for row_count in (2 * MAX_RUNS, len(identities)):
        is_copy = sheet.table[:row_count].astype(str).duplicated().to_numpy() & ("seed" in columns)
        if (is_conflict := is_repeat[:row_count] & ~is_copy).any():
            raise CuriobenchError(
                f"{sheet.path}, row {sheet.table.index[int(is_conflict.argmax())]} is a duplicate: "
                "a second final score for one task, method and seed. If a column distinguishes "
                "such rows, name it with --column step=NAME, --column seed=NAME or, for evaluation "
                "episodes, --column episode=NAME."
            )
    options.add_note(
        f"Rows of {sheet.path} that repeat another exactly count once: {is_copy.sum():,}."
    )
    return sheet.filter_rows(~is_copy)
