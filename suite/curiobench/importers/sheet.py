"""Parse a table's columns as names and numbers, in the spellings that spreadsheets save."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from curiobench.errors import CuriobenchError
from curiobench.formatting import format_list
from curiobench.importers.options import MAX_INTEGER, MAX_NAME_LENGTH

_MISSING = pa.array(["", "nan", "na", "n/a", "#n/a", "null", "none", "-", "–", "—"])
_SPACES = " '’\u00a0\u202f\u2009"
_INTERVAL = re.compile(r"\d\s*(±|\+/?-|\$?\\pm)|\d\s+\(\s*\d")
_BLOCK_ROWS = 2**18  # rows converted to text at a time, which bounds the memory of the copies


def _make_number_pattern(decimal_mark: str, separators: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:[{separators}]\d{{2,3}})*[{separators}]\d{{3}}"
    mantissa = rf"(?:{grouped}|\d+)(?:[{decimal_mark}]\d*)?|[{decimal_mark}]\d+"
    return rf"^[+-]?(?:{mantissa})(?:e[+-]?\d+)?%?$"


_SEPARATORS = {".": "," + _SPACES, ",": "." + _SPACES}  # of thousands, by decimal mark
_PATTERNS = {mark: _make_number_pattern(mark, signs) for mark, signs in _SEPARATORS.items()}


@lru_cache(4096)
def normalise_header(header: str) -> str:
    """Return the form in which headers are compared, whatever their case and spacing."""
    return re.sub(r"[\s_-]+", " ", header.strip().casefold())


@dataclass(frozen=True)
class Sheet:
    """A table of a file. Methods take a column by its index, since headers may repeat."""

    path: Path
    table: pd.DataFrame  # indexed by row number
    delimiter: str = ","
    preamble: str = ""  # the lines above the header

    @cached_property
    def headers(self) -> list[str]:
        return [str(header) for header in self.table.columns]

    @cached_property
    def _columns_by_header(self) -> dict[str, list[int]]:
        columns = defaultdict(list)
        for column, header in enumerate(self.headers):
            columns[normalise_header(header)].append(column)
        return dict(columns)

    def has_headers(self, *headers: str) -> bool:
        return all(normalise_header(header) in self._columns_by_header for header in headers)

    def find_column(self, header: str) -> int | None:
        columns = self._columns_by_header.get(normalise_header(header), [])
        if len(columns) > 1:
            raise CuriobenchError(f"{self.path} has {len(columns)} columns named '{header}'.")
        return columns[0] if columns else None

    def locate_columns(
        self, defaults: Mapping[str, str], requested: Mapping[str, str]
    ) -> dict[str, int]:
        """Map names to column indices. `requested` headers must exist, and outrank `defaults`."""
        columns = {}
        for name, header in requested.items():
            if (column := self.find_column(header)) is None:
                raise self.make_missing_column_error(name, header)
            columns[name] = column
        for name, header in defaults.items():
            column = None if name in columns else self.find_column(header)
            if column is not None and column not in columns.values():
                columns[name] = column
        return columns

    def filter_rows(self, keep_mask: np.ndarray) -> "Sheet":
        return self if keep_mask.all() else replace(self, table=self.table[keep_mask])

    def make_missing_column_error(self, name: str, header: str) -> CuriobenchError:
        return CuriobenchError(
            f"{self.path} has no column '{header}'. Choose one with --column {name}=NAME. "
            f"It has: {format_list(filter(None, self.headers), 30)}."
        )

    def reject_rows(self, column: int, invalid_mask: np.ndarray, cause: str) -> None:
        """Raise an error that quotes the first invalid value of `column`, if there is one."""
        if invalid_mask.any():
            index = int(invalid_mask.argmax())
            value = _to_text(self.table.iloc[index : index + 1, column])[0].as_py()
            state = f"is {value[:60]!r}" if value else "is empty"
            raise CuriobenchError(
                f"{self.path}, row {self.table.index[index]}: {self.headers[column]} {state}{cause}"
            )

    def parse_names(self, column: int) -> pd.Categorical:
        encoded = pa.chunked_array([pc.dictionary_encode(text) for text in self._iter_text(column)])
        encoded = encoded.combine_chunks()
        names, codes = encoded.dictionary, encoded.indices.to_numpy()
        lengths = pc.utf8_length(names).to_numpy()
        has_control_character = np.asarray(pc.match_substring_regex(names, r"\p{Cc}"))
        for is_invalid, cause in (
            (lengths == 0, ". Every row needs one."),
            (lengths > MAX_NAME_LENGTH, f"..., longer than {MAX_NAME_LENGTH} characters."),
            (has_control_character, ", with a line break or another control character."),
        ):
            self.reject_rows(column, is_invalid[codes], cause)
        # `export` escapes a name that would run as a formula with an apostrophe.
        names = pc.replace_substring_regex(names, r"^'([=+\-@])", r"\1")
        return pd.Categorical(names.to_pandas()).take(codes)

    def parse_floats(self, column: int, *, is_count: bool = False) -> np.ndarray:
        """Return finite floats, or NaN for empty values. If `is_count`, "1.000" is 1000."""
        values = self._parse_numbers(column, is_count)
        self.reject_rows(column, np.isinf(values), ", which is not finite.")
        return values

    def parse_steps(self, column: int) -> np.ndarray:
        """Return x coordinates in any unit, which may be fractional."""
        values = self.parse_floats(column, is_count=True)
        self.reject_rows(column, ~(values >= 0), ". Every row needs a number from 0 up.")
        return values

    def parse_integers(self, column: int, minimum: int = 0) -> np.ndarray:
        values = self.parse_floats(column, is_count=True)
        is_valid = (values >= minimum) & (values < MAX_INTEGER) & (values == np.floor(values))
        self.reject_rows(column, ~is_valid, f". Every row needs an integer from {minimum} up.")
        return values.astype(np.int64)

    def is_mostly_numbers(self, column: int) -> bool:
        distinct = pc.unique(pa.chunked_array(map(pc.unique, self._iter_text(column))))
        pattern = "|".join(["^$", *_PATTERNS.values()])
        return bool(np.mean(pc.match_substring_regex(distinct, pattern, ignore_case=True)) >= 0.5)

    def has_intervals(self, column: int | None = None) -> bool:
        """Return whether the first rows have a value like "12.3 ± 4.5", in `column` or in any."""
        head = self.table.iloc[:20, slice(None) if column is None else [column]]
        return any(_INTERVAL.search(str(value)) for value in head.to_numpy().flat)

    def _iter_text(self, column: int) -> Iterable[pa.Array]:
        values = self.table.iloc[:, column]
        for start in range(0, max(len(values), 1), _BLOCK_ROWS):
            yield _to_text(values.iloc[start : start + _BLOCK_ROWS])

    def _iter_number_text(self, column: int) -> Iterable[pa.Array]:
        return map(_normalise_numbers, self._iter_text(column))

    def _parse_numbers(self, column: int, is_count: bool) -> np.ndarray:
        values = self.table.iloc[:, column]
        if pd.api.types.is_numeric_dtype(values):
            return values.to_numpy(float, na_value=np.nan)
        if self.delimiter == ",":
            for blocks in (self._iter_text(column), self._iter_number_text(column)):
                with suppress(pa.ArrowInvalid):
                    return np.concatenate([text.cast(pa.float64()) for text in blocks])
        return self._parse_localised_numbers(column, is_count)

    def _parse_localised_numbers(self, column: int, is_count: bool) -> np.ndarray:
        matches = self._match_decimal_marks(column)
        marks = [mark for mark in matches if matches[mark].all()]
        if not marks:
            best_match = max(matches.values(), key=np.sum)
            self.reject_rows(column, ~best_match, ", which is not a number like the others.")
        readings = {
            mark: np.concatenate(
                [_to_floats(text, mark) for text in self._iter_number_text(column)]
            )
            for mark in marks
        }
        if len(marks) == 1 or np.array_equal(readings["."], readings[","], equal_nan=True):
            return readings[marks[0]]
        mark = self._decimal_mark
        if mark is None and is_count:
            return max(readings.values(), key=np.nansum)
        if mark is None and self.delimiter != ";" and not self._has_comma(column):
            mark = "."
        if mark is None:
            self.reject_rows(
                column,
                np.abs(readings["."] - readings[","]) > 0,
                ", which may have three decimals or a thousands separator. Save it with another "
                "number of decimals.",
            )
        return readings[mark or "."]

    def _has_comma(self, column: int) -> bool:
        return any(pc.any(pc.match_substring(t, ",")).as_py() for t in self._iter_text(column))

    def _match_decimal_marks(self, column: int) -> dict[str, np.ndarray]:
        """Return, for each decimal mark, a mask of the values that are empty or valid with it."""
        blocks = defaultdict(list)
        for text in self._iter_number_text(column):
            for mark, pattern in _PATTERNS.items():
                blocks[mark].append(pc.match_substring_regex(text, pattern).fill_null(True))
        return {mark: np.concatenate(masks) for mark, masks in blocks.items()}

    @cached_property
    def _decimal_mark(self) -> str | None:
        """The decimal mark of the columns that are unambiguous, if they all have the same."""
        marks: set[str] = set()
        for column, dtype in enumerate(self.table.dtypes):
            if pd.api.types.is_numeric_dtype(dtype):
                continue
            valid = [mark for mark, mask in self._match_decimal_marks(column).items() if mask.all()]
            if len(valid) == 1:
                marks.update(valid)
        return marks.pop() if len(marks) == 1 else None


def _to_text(values: pd.Series) -> pa.Array:
    text = pa.table({"text": values.array.astype("string")})["text"].combine_chunks()
    return pc.utf8_trim_whitespace(text.fill_null(""))


def _normalise_numbers(text: pa.Array) -> pa.Array:
    text = pc.replace_substring(pc.utf8_lower(text), "−", "-")
    text = pc.replace_substring_regex(text, r"^\((.+)\)$", r"-\1")  # the accounting format
    for word, digit in (("true", "1"), ("false", "0")):
        text = pc.if_else(pc.equal(text, word), digit, text)
    return pc.if_else(pc.is_in(text, _MISSING), None, text)


def _to_floats(text: pa.Array, decimal_mark: str) -> np.ndarray:
    digits = pc.replace_substring_regex(text, f"[{_SEPARATORS[decimal_mark]}%]", "")
    values = np.asarray(pc.replace_substring(digits, decimal_mark, ".").cast(pa.float64()))
    return values / np.where(pc.ends_with(text, "%").fill_null(False), 100, 1)
