"""A table as CSV, Markdown and LaTeX. Every value is escaped as text in each format."""

import re
from dataclasses import dataclass

import pandas as pd

from curiobench.reporting.latex_table import format_latex_table


@dataclass(frozen=True)
class ReportTable:
    """A table of the report.

    Attributes:
        name: The stem of its file names.
        title: Its heading on the page.
        caption: Its caption in every format but CSV.
        data: Ids and numbers, for the CSV.
        text: Formatted strings, for the other formats.
        emphasis: The index of the highlighted row, if any.
        best_values: The row and column indices of further values in bold.
        key_column_count: The leading columns that identify a row. If LaTeX needs several floats
            for the columns, each repeats these.
    """

    name: str
    title: str
    caption: str
    data: pd.DataFrame
    text: pd.DataFrame
    emphasis: int | None = None
    best_values: frozenset[tuple[int, int]] = frozenset()
    key_column_count: int = 1

    def is_bold(self, row: int, column: int) -> bool:
        return row == self.emphasis or (row, column) in self.best_values

    def format_files(self) -> dict[str, str]:
        """Return the table's text by file extension."""
        return {
            "csv": format_csv(self.data),
            "md": format_markdown(self),
            "tex": format_latex_table(self),
        }


def make_file_name(name: str) -> str:
    """Replace the characters of `name` that are unsafe in a file name or a link."""
    return re.sub(r"[^\w+-]", "-", name)


def format_csv(data: pd.DataFrame, float_format: str | None = "%.8g") -> str:
    """Return `data` as CSV. Text that a spreadsheet would run as a formula gets an apostrophe."""
    text_columns = [str(name) for name in data if not pd.api.types.is_numeric_dtype(data[name])]
    escaped = {
        name: data[name].replace(r"^(\s*[=+\-@]|[\t\r])", r"'\1", regex=True)
        for name in text_columns
    }
    return data.assign(**escaped).to_csv(
        index=False, float_format=float_format, lineterminator="\n"
    )


def format_markdown(table: ReportTable) -> str:
    """Return the table in Markdown, followed by its caption."""
    header = list(map(_escape_markdown, table.text.columns))
    rows = [
        [
            f"**{text}**" if text and table.is_bold(row, column) else text
            for column, text in enumerate(map(_escape_markdown, values))
        ]
        for row, values in enumerate(table.text.to_numpy())
    ]
    lines = ["| " + " | ".join(row) + " |" for row in (header, ["---"] * len(header), *rows)]
    return "\n".join([*lines, "", _escape_markdown(table.caption), ""])


def _escape_markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", " ".join(text.split()))
