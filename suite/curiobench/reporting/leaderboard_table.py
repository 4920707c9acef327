"""The leaderboard as a table for files, and as the cells of the page's heat map."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import to_hex

from curiobench.analysis.leaderboard import Column, Leaderboard, is_privileged
from curiobench.formatting import format_count, format_interval, format_number
from curiobench.reporting.captions import describe_budgets, format_seed_count
from curiobench.reporting.rank_text import format_statistic_name
from curiobench.reporting.table_writers import ReportTable, make_file_name

_TOP_ROW_COUNT = 5
_REFERENCE_METHOD = "ppo"
_COLOUR_MAP = colormaps["YlGnBu"]
_DARKEST_COLOUR = 0.66  # a position in the colour map, on which black text is still legible


@dataclass(frozen=True)
class HeatMapCell:
    text: str
    interval: str
    rank: str
    is_tied: bool
    colour: str


@dataclass(frozen=True)
class HeatMapRow:
    title: str
    rank: str
    is_emphasised: bool
    cells: list[HeatMapCell | None]  # None if the method has no runs


@dataclass(frozen=True)
class HeatMapHeader:
    title: str
    details: list[str]
    section_id: str  # empty if the column combines task groups


@dataclass(frozen=True)
class HeatMap:
    headers: list[HeatMapHeader]
    rows: list[HeatMapRow]
    scale_colours: list[str]
    caption: str


def make_heat_map(leaderboard: Leaderboard, highlight: str | None) -> HeatMap:
    """Return the page's heat map. The row of `highlight`, or else of plain PPO, is emphasised."""
    columns = leaderboard.columns
    if combined_count := len(leaderboard.combined_titles):
        details = [format_count(len(columns[0].grids), "task"), f"next {combined_count} columns"]
        headers = [HeatMapHeader(columns[0].title, details, ""), *map(_make_header, columns[1:])]
    else:
        headers = list(map(_make_header, columns))
    rows = [
        HeatMapRow(
            title,
            _format_rank(columns[0], method),
            method == (highlight or _REFERENCE_METHOD),
            [_make_cell(column, method) for column in columns],
        )
        for method, title in _format_titles(leaderboard).items()
    ]
    scale_colours = list(map(_get_colour, np.linspace(0, 1, 9)))
    return HeatMap(headers, rows, scale_colours, _describe_leaderboard(leaderboard))


def make_leaderboard_table(leaderboard: Leaderboard, baseline_version: str | None) -> ReportTable:
    """Return a row for each method and a column for each task group, with ties in bold."""
    table = _make_table(leaderboard, list(leaderboard.titles), with_intervals=True)
    caption = (
        f"{_describe_leaderboard(leaderboard)} Brackets are 95% stratified-bootstrap intervals. "
        f"{_describe_marks(baseline_version)}"
    )
    return replace(table, caption=caption)


def make_top_table(leaderboard: Leaderboard, baseline_version: str | None) -> ReportTable:
    """Return the leaderboard's first rows and plain PPO's, without intervals, for a README."""
    methods = [
        method
        for index, method in enumerate(leaderboard.titles)
        if index < _TOP_ROW_COUNT or method == _REFERENCE_METHOD
    ]
    table = _make_table(leaderboard, methods, with_intervals=False)
    caption = (
        f"{len(methods)} of {len(leaderboard.titles)} methods. "
        f"{_describe_scores(leaderboard)} {_describe_marks(baseline_version)}"
    )
    return replace(table, name="leaderboard-top", caption=caption)


def _make_table(leaderboard: Leaderboard, methods: list[str], with_intervals: bool) -> ReportTable:
    columns, titles = leaderboard.columns, _format_titles(leaderboard)
    text = [[_format_rank(columns[0], method), titles[method]] for method in methods]
    ties = set()
    for row, method in enumerate(methods):
        for column in columns:
            cell = _make_cell(column, method)
            if cell and cell.is_tied:
                ties.add((row, len(text[row])))
            interval = cell.interval if cell and with_intervals else ""
            text[row].append(f"{cell.text} {interval}".strip() if cell else "–")
    data = pd.concat(
        column.scores.reset_index(names="method").assign(
            group=column.title, tasks=" ".join(column.grids), metric=column.metric
        )
        for column in columns
    )
    headings = ["Rank", "Method", *(column.title for column in columns)]
    return ReportTable(
        "leaderboard",
        "Leaderboard",
        "",
        data,
        pd.DataFrame(text, columns=headings),
        best_values=frozenset(ties),
        key_column_count=2,
    )


def _make_cell(column: Column, method: str) -> HeatMapCell | None:
    if method not in column.samples:
        return None
    value, low, high = column.scores.loc[[method], ["value", "low", "high"]].to_numpy()[0]
    values = column.scores["value"]
    start, width = (0, 1) if column.normalised else (values.min(), np.ptp(values) or 1)
    position = float(np.clip((value - start) / width, 0, 1))
    return HeatMapCell(
        text=format_number(value),
        interval=format_interval(value, low, high).partition(" ")[2],
        rank=_format_rank(column, method),
        is_tied=bool(column.scores.at[method, "tied"]),
        colour=_get_colour(position),
    )


def _get_colour(position: float) -> str:
    return to_hex(_COLOUR_MAP(_DARKEST_COLOUR * position))


def _format_rank(column: Column, method: str) -> str:
    rank = column.scores["rank"].get(method)
    return "–" if pd.isna(rank) else str(rank)


def _format_titles(leaderboard: Leaderboard) -> dict[str, str]:
    unverified = {
        method
        for column in leaderboard.columns
        for task, grid in column.grids.items()
        for method in grid.runs["method"][~grid.runs["verified"] & (grid.runs["task"] == task)]
    }
    return {
        method: f"{title} (unverified)" if method in unverified else title
        for method, title in leaderboard.titles.items()
    }


def _make_header(column: Column) -> HeatMapHeader:
    """Return the header of a column whose tasks all come from one grid."""
    grid = next(iter(column.grids.values()))
    seed_counts = [len(sample) for tasks in column.samples.values() for sample in tasks]
    details = [
        f"{format_count(len(column.grids), 'task')}, {format_seed_count(seed_counts)}",
        describe_budgets(grid, list(column.grids)) or "final scores only",
    ]
    return HeatMapHeader(column.title, details, make_file_name(grid.id))


def _describe_scores(leaderboard: Leaderboard) -> str:
    statistics: dict[str, list[str]] = {}
    for column in leaderboard.columns:
        name = format_statistic_name(column.metric, column.normalised)
        statistics.setdefault(name, []).append(column.title)
    (first, _), *others = statistics.items()
    exceptions = "".join(f"; the {name} for {', '.join(titles)}" for name, titles in others)
    text = f"Scores are the {first} over each group's tasks{exceptions}."
    if 0 < len(leaderboard.combined_titles) < len(leaderboard.columns) - 1:
        *titles, last = leaderboard.combined_titles
        text += f" Overall covers the tasks of {', '.join(titles)} and {last}."
    return text


def _describe_leaderboard(leaderboard: Leaderboard) -> str:
    text = (
        f"{_describe_scores(leaderboard)} The rank is that of the first column. Within a column, "
        "all methods have the same tasks and budgets, and each is tested against the best by a "
        "permutation test with Holm's correction. A tie means no significant difference, which "
        "few seeds also give."
    )
    if any(map(is_privileged, leaderboard.titles)):
        text += " The oracle reads the agent's true position, so it is not ranked."
    return text


def _describe_marks(baseline_version: str | None) -> str:
    version = f" Baseline set {baseline_version}." if baseline_version else ""
    return f"Bold: best, or statistically tied with it. Dash: no runs.{version}"
