"""Read CSV, parquet and JSON files into a `Sheet`."""

import csv
import gzip
import json
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import batched, islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from curiobench.errors import CuriobenchError
from curiobench.importers.options import MAX_BYTES, MAX_ROWS, check_size
from curiobench.importers.sheet import Sheet
from curiobench.store.files import translate_os_errors

_DELIMITERS = ",;\t|"
_MAX_HEADER_LINE = 50
_CHUNK_VALUES = 2**20  # values that are Python objects at one time
_MAX_DICTIONARY_SIZE = 10_000  # distinct values in a chunk's column


class EmptyFileError(CuriobenchError):
    """A file without results, as a run that has just started leaves."""


@contextmanager
def _open_text(path: Path) -> Iterator[TextIO]:
    open_file: Any = gzip.open if path.suffix.lower() == ".gz" else open
    with translate_os_errors("read", path):
        try:
            with open_file(path, "rt", encoding="utf-8-sig") as file:
                yield file
        except UnicodeDecodeError:
            raise _make_encoding_error(path) from None
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise CuriobenchError(f"Cannot decompress {path}: {error}.") from error


def _make_encoding_error(path: Path) -> CuriobenchError:
    return CuriobenchError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.")


def _count_lines(path: Path) -> int:
    """Count the lines of a text file, and reject one that is too large before parsing starts."""
    check_size(path, path.stat().st_size, MAX_BYTES, "bytes per file")
    size = line_count = 0
    is_blank = True
    with _open_text(path) as file:
        while block := file.read(2**20):
            if "\0" in block:
                raise _make_encoding_error(path)
            size += len(block)
            line_count += block.count("\n")
            is_blank &= block.isspace()
            check_size(path, size, MAX_BYTES, "bytes per file")
    if is_blank:
        raise EmptyFileError(f"{path} is empty.")
    return line_count


def read_csv(path: Path, is_known_header: Callable[[str], bool]) -> Sheet:
    """Read the table below the line that has the most known headers."""
    line_count = _count_lines(path)
    with _open_text(path) as file:
        lines = list(islice(file, _MAX_HEADER_LINE))

    def rank_header(candidate: tuple[int, str]) -> tuple[int, int]:
        line_index, delimiter = candidate
        fields = _split_line(lines[line_index], delimiter)
        return sum(map(is_known_header, fields)), sum(map(bool, fields))

    try:
        candidates = [
            (index, sign)
            for index, line in enumerate(lines)
            for sign in _DELIMITERS
            if sign in line
        ]
        start, delimiter = max([(0, ","), *candidates], key=rank_header)
        width = max(len(_split_line(line, delimiter)) for line in lines[start:])
        check_size(path, line_count - start - 1, MAX_ROWS, "rows")
        check_size(path, line_count * width, MAX_BYTES, "values per file")
        with _open_text(path) as file:
            preamble = "".join(islice(file, start))
            chunks = pd.read_csv(
                file,
                sep=delimiter,
                header=None,
                names=range(width + 1),  # one more, for a trailing delimiter
                dtype=object,
                na_filter=False,
                skip_blank_lines=False,
                skipinitialspace=True,
                chunksize=max(_CHUNK_VALUES // (width + 1), 1),
            )
            is_large = line_count * width > _CHUNK_VALUES
            compress = partial(_compress, delimiter=delimiter) if is_large else None
            table = _join_chunks(path, chunks, start + 1, compress)
            return Sheet(path, table, delimiter, preamble)
    except (csv.Error, pd.errors.ParserError) as error:
        raise CuriobenchError(f"{path} is not a well-formed table: {str(error).strip()}") from error


def _join_chunks(
    path: Path,
    chunks: Iterable[pd.DataFrame],
    header_row: int,
    compress: Callable[[pa.Array], pa.Array] | None,
) -> pd.DataFrame:
    """Name the columns, and drop blank rows, comments and repeats of the header."""
    header: list[str] = []
    parts, row_numbers = [], []
    next_row = header_row
    for chunk in chunks:
        columns = [pc.utf8_trim_whitespace(pa.array(v, pa.string())) for v in chunk.to_numpy().T]
        if not header:
            header = [column[0].as_py() for column in columns]
            width = max((index + 1 for index, name in enumerate(header) if name), default=0)
        is_filled = np.array([pc.binary_length(column).to_numpy() > 0 for column in columns])
        is_header = np.all([pc.equal(*pair) for pair in zip(columns, header, strict=True)], axis=0)
        is_comment = np.asarray(pc.match_substring_regex(columns[0], r"^#(\s|$)"))
        keep_mask = is_filled.any(axis=0) & ~is_header & ~is_comment
        if (is_too_long := keep_mask & is_filled[width:].any(axis=0)).any():
            raise CuriobenchError(
                f"{path}, row {next_row + is_too_long.argmax()} has more fields than the header in "
                f"row {header_row}. Name every column, and quote values that contain the delimiter."
            )
        part = [column.filter(keep_mask) for column in columns[:width]]
        parts.append([compress(text) for text in part] if compress else part)
        row_numbers.append(next_row + np.flatnonzero(keep_mask).astype(np.int32))
        next_row += len(chunk)
    table = pd.DataFrame(dict(enumerate(map(_concatenate, zip(*parts, strict=True)))), copy=False)
    return table.set_axis(header[:width], axis=1).set_axis(np.concatenate(row_numbers))


def _compress(text: pa.Array, delimiter: str) -> pa.Array:
    """Store repetitive text as a dictionary, and plain numbers as floats, to save memory."""
    encoded = text.dictionary_encode()
    if len(encoded.dictionary) <= _MAX_DICTIONARY_SIZE:
        return encoded
    if delimiter == ",":  # otherwise "1.000" may be a thousand
        with suppress(pa.ArrowInvalid):
            return _cast_to_floats(text)
    return text


def _cast_to_floats(values: pa.Array) -> pa.Array:
    if values.type == pa.float64():
        return values
    text = values.cast(pa.string())
    return pc.if_else(pc.equal(text, ""), None, text).cast(pa.float64())


def _concatenate(chunks: Sequence[pa.Array]) -> pd.Series:
    """Join one column's chunks, which `_compress` may have given different types."""
    types = {chunk.type for chunk in chunks}
    if len(types) == 1:
        return pa.chunked_array(chunks).to_pandas()
    if pa.float64() in types:
        with suppress(pa.ArrowInvalid):
            return pa.chunked_array(map(_cast_to_floats, chunks)).to_pandas()
    return pa.chunked_array(chunk.cast(pa.string()) for chunk in chunks).to_pandas()


def _split_line(line: str, delimiter: str) -> list[str]:
    fields = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    return [field.strip() for field in fields]


def read_parquet(path: Path) -> Sheet:
    try:
        with pq.ParquetFile(path) as file:
            check_size(path, file.metadata.num_rows, MAX_ROWS, "rows")
            names = file.schema.names
        with pq.ParquetFile(path, read_dictionary=names) as file:
            # Without pandas' metadata, an index is a column like any other.
            table = file.read().to_pandas(ignore_metadata=True, split_blocks=True)
    except (pa.ArrowException, OSError) as error:
        raise CuriobenchError(f"Cannot read {path} as parquet: {error}") from error
    return Sheet(path, table.set_axis(table.index + 1))


def read_json(path: Path) -> Sheet:
    """Read a JSON array of objects, or a single run's object."""
    _count_lines(path)
    with _open_text(path) as file:
        content = _parse_json(file.read(), str(path))
    records = [content] if isinstance(content, dict) and "xs" in content else content
    if not isinstance(records, list):
        raise _make_records_error(path)
    check_size(path, len(records), MAX_ROWS, "rows")
    return Sheet(path, _make_table(path, records, range(1, len(records) + 1)))


def read_json_lines(path: Path) -> Sheet:
    check_size(path, _count_lines(path), MAX_ROWS, "rows")
    parts = []
    with _open_text(path) as file:
        lines = ((row, line) for row, line in enumerate(file, start=1) if not line.isspace())
        for batch in batched(lines, _CHUNK_VALUES // 16):
            records = [_parse_json(line, f"{path}, row {row}") for row, line in batch]
            parts.append(_make_table(path, records, [row for row, _ in batch]))
    return Sheet(path, pd.concat(parts))


def _parse_json(text: str, location: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise CuriobenchError(f"{location} is not valid JSON: {error}.") from error


def _make_table(path: Path, records: list[Any], row_numbers: Sequence[int]) -> pd.DataFrame:
    if not all(isinstance(record, dict) for record in records):
        raise _make_records_error(path)
    try:
        return pd.DataFrame(records, index=pd.Index(row_numbers))
    except (OverflowError, UnicodeEncodeError) as error:
        raise CuriobenchError(f"{path} contains an invalid value: {error}.") from error


def _make_records_error(path: Path) -> CuriobenchError:
    return CuriobenchError(f"{path} must hold a list of objects, one for each run or score.")
