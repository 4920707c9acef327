"""Typeset a table as LaTeX floats that fit an `article` page and need only booktabs."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil
from typing import TYPE_CHECKING

import numpy as np

from curiobench.reporting.latex_text import escape_latex, estimate_width

if TYPE_CHECKING:
    from curiobench.reporting.table_writers import ReportTable

# Lengths are in points. `article` at 10 points has a text area of 345 by 550.
_TEXT_WIDTH = 344
_TEXT_HEIGHT = 490  # leaves room for the rules and the space around the caption
_CAPTION_SIZE, _CAPTION_LINE_HEIGHT = 10, 12
_INTERVAL_SCALE = 0.9  # of the width of an interval, which is set one point smaller
_BOLD_SCALE = 1.17
_UNBROKEN_WORD_EMS = 7  # a longer word is broken if the table would not fit otherwise
_TEXT_LINE_EMS = 16
_ROW_GAP = 2  # between the rows of a table in which fields wrap
_INTERVAL = re.compile(r"\[[−\d.,]+, [−\d.,]+\]")
_WORD = re.compile(rf"{_INTERVAL.pattern}(?!\S)|\S+")


@dataclass(frozen=True)
class _Font:
    size: int
    column_gap: int

    @property
    def line_height(self) -> float:
        return self.size + 1.5


_REGULAR_FONT = _Font(size=8, column_gap=8)
_COMPACT_FONT = _Font(size=7, column_gap=4)


@dataclass(frozen=True)
class _Field:
    """The words of one value or heading. An interval is one word."""

    words: Sequence[str]
    is_bold: bool = False

    def measure_word(self, word: str) -> float:
        """Return the width of `word` in ems."""
        if _INTERVAL.fullmatch(word):
            return _INTERVAL_SCALE * estimate_width(word)
        return estimate_width(word) * (_BOLD_SCALE if self.is_bold else 1)

    def count_lines(self, max_ems: float) -> int:
        line_count, position = 1, 0.0
        for part in (part for word in self.words for part in self._split_word(word, max_ems)):
            if position and position + self.measure_word(part) > max_ems + 1e-6:
                line_count, position = line_count + 1, 0.0
            position += self.measure_word(part) + self.measure_word(" ")
        return line_count

    def format_source(self, max_ems: float) -> str:
        source = " ".join(self._format_word(word, max_ems) for word in self.words)
        return rf"\textbf{{{source}}}" if self.is_bold and source else source

    def _format_word(self, word: str, max_ems: float) -> str:
        if _INTERVAL.fullmatch(word):
            return rf"\interval{{{escape_latex(word[1:-1])}}}"
        return r"\allowbreak{}".join(map(escape_latex, self._split_word(word, max_ems)))

    def _split_word(self, word: str, max_ems: float) -> list[str]:
        """Split a word that exceeds `max_ems`, preferably at a separator or a capital."""
        if self.measure_word(word) <= max_ems + 1e-6:
            return [word]
        parts = [""]
        for segment in re.split(r"(?<=[-_+=,./])|(?<=[a-z])(?=[A-Z])", word):
            for piece in [segment] if self.measure_word(segment) <= max_ems else list(segment):
                if parts[-1] and self.measure_word(parts[-1] + piece) > max_ems:
                    parts.append("")
                parts[-1] += piece
        return parts


@dataclass(frozen=True)
class _Column:
    """A heading and its values.

    Attributes:
        fields: The heading, then each row's value.
        widths: Increasing widths in ems. They suffice for: the words up to `_UNBROKEN_WORD_EMS`
            and all intervals; all words; lines of text up to `_TEXT_LINE_EMS`; each value beside
            its interval; and every field on one line.
    """

    fields: Sequence[_Field]
    widths: np.ndarray


def format_latex_table(table: "ReportTable") -> str:
    """Return `table*` floats: several, if the rows or the columns exceed a page."""
    columns = [_make_column(table, index) for index in range(table.text.shape[1])]
    unwrapped_width = _measure_columns(columns, _REGULAR_FONT, level=-1)
    font = _REGULAR_FONT if unwrapped_width <= _TEXT_WIDTH else _COMPACT_FONT
    label = "tab:" + re.sub(r"[^A-Za-z0-9+-]", "-", table.name)
    caption = rf"\caption{{{escape_latex(table.caption)}}}\label{{{label}}}"
    caption_line_count = ceil(estimate_width(table.caption) * _CAPTION_SIZE / _TEXT_WIDTH)
    max_height = _TEXT_HEIGHT - caption_line_count * _CAPTION_LINE_HEIGHT
    lines = [r"% Needs \usepackage{booktabs}"]
    for group in _group_columns(columns, table.key_column_count, font):
        for tabular in _format_tabulars(group, font, max_height):
            lines += [
                r"\begin{table*}",
                caption + r"\smallskip",
                rf"\centering\fontsize{{{font.size}}}{{{font.line_height}}}\selectfont",
                rf"\setlength{{\tabcolsep}}{{{font.column_gap / 2:g}pt}}",
                rf"\def\interval#1{{\mbox{{\normalfont\fontsize{{{font.size - 1}}}{{{font.size}}}"
                r"\selectfont[#1]}}",
                *tabular,
                r"\end{table*}",
            ]
            caption = rf"\caption{{Table~\protect\ref{{{label}}}, continued.}}"
    return "\n".join(lines) + "\n"


def _make_column(table: "ReportTable", index: int) -> _Column:
    fields = [_Field(_WORD.findall(str(table.text.columns[index])))]
    fields += [
        _Field(_WORD.findall(text), table.is_bold(row, index))
        for row, text in enumerate(table.text.iloc[:, index])
    ]
    widths = np.ones(5)
    for row, field in enumerate(fields):
        word_widths = np.array([field.measure_word(word) for word in field.words] or [0.0])
        is_interval = np.array([bool(_INTERVAL.fullmatch(w)) for w in field.words] or [False])
        line_width = word_widths.sum() + (len(word_widths) - 1) * field.measure_word(" ")
        field_widths = [
            np.where(is_interval, word_widths, word_widths.clip(max=_UNBROKEN_WORD_EMS)).max(),
            word_widths.max(),
            min(line_width, _TEXT_LINE_EMS) if row and not is_interval.any() else 0,
            line_width if is_interval.any() else 0,
            line_width,
        ]
        widths = np.maximum(widths, field_widths)
    return _Column(fields, np.maximum.accumulate(widths))


def _measure_columns(columns: Sequence[_Column], font: _Font, level: int) -> float:
    """Return the width in points of `columns`, each at the index `level` of its `widths`."""
    ems = sum(column.widths[level] for column in columns)
    return ems * font.size + (len(columns) - 1) * font.column_gap


def _group_columns(columns: list[_Column], key_count: int, font: _Font) -> list[list[_Column]]:
    """Split the columns evenly into the fewest groups that fit. Each starts with the keys."""
    # If the keys fill the page, fewer of them are repeated.
    for count in range(min(key_count, len(columns) - 1), 0, -1):
        keys, values = columns[:count], columns[count:]
        for group_count in range(1, len(values) + 1):
            size = ceil(len(values) / group_count)
            groups = [keys + values[start : start + size] for start in range(0, len(values), size)]
            if all(_measure_columns(group, font, level=0) <= _TEXT_WIDTH for group in groups):
                return groups
    return [columns]


def _allocate_widths(columns: Sequence[_Column], font: _Font) -> list[float]:
    """Return each column's width in ems, raised through the levels of `widths` while they fit."""
    available_ems = (_TEXT_WIDTH - (len(columns) - 1) * font.column_gap) / font.size
    levels = np.array([column.widths for column in columns]).T
    totals = levels.sum(axis=1)
    return [float(np.interp(available_ems, totals, widths)) for widths in levels.T]


def _format_tabulars(
    columns: Sequence[_Column], font: _Font, max_height: float
) -> Iterator[list[str]]:
    """Yield the lines of a `tabular` for each page of rows."""
    widths = _allocate_widths(columns, font)
    wraps = [width < c.widths[-1] - 1e-6 for c, width in zip(columns, widths, strict=True)]
    # A fraction of the line lets the columns grow on a wider page.
    specification = "".join(
        rf"p{{{width * font.size / (_TEXT_WIDTH + 1):.4f}\linewidth}}" if wrap else "l"
        for width, wrap in zip(widths, wraps, strict=True)
    )
    row_gap = _ROW_GAP if any(wraps) else 0
    rows = []
    for fields in zip(*(column.fields for column in columns), strict=True):
        sources = (
            (r"\raggedright " if wrap else "") + field.format_source(width)
            for field, width, wrap in zip(fields, widths, wraps, strict=True)
        )
        # \raggedright redefines \\.
        source = " & ".join(sources) + (r" \tabularnewline" if any(wraps) else r" \\")
        line_count = max(map(_Field.count_lines, fields, widths))
        rows.append((source, line_count * font.line_height + row_gap))
    (header, header_height), *body = rows
    pages: list[list[str]] = [[]]
    height = header_height
    for source, row_height in body:
        if pages[-1] and height + row_height > max_height:
            pages.append([])
            height = header_height
        pages[-1].append(source)
        height += row_height
    separator = f"\n\\addlinespace[{row_gap}pt]\n" if row_gap else "\n"
    for page in pages:
        yield [
            rf"\begin{{tabular}}{{@{{}}{specification}@{{}}}}",
            *(r"\toprule", header, r"\midrule", separator.join(page), r"\bottomrule"),
            r"\end{tabular}",
        ]
