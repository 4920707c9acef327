"""Find the files of an import, and choose a reader for each."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import pyarrow as pa

from curiobench.errors import CuriobenchError
from curiobench.formatting import format_list
from curiobench.importers import table_files
from curiobench.importers.evaluation_logs import count_evaluation_words
from curiobench.importers.formats import dopamine, long_table, run_list, stable_baselines3, wandb
from curiobench.importers.formats.tensorboard import read_event_logs
from curiobench.importers.options import MAX_ROWS, ImportOptions, check_size
from curiobench.importers.series import Series
from curiobench.importers.sheet import Sheet, normalise_header
from curiobench.parsing import MAX_RUNS

_EVENTS = "*tfevents*"
_PROGRESS = "*progress.csv"
_LOGS = ("*monitor.csv", "*evaluations.npz", _EVENTS, _PROGRESS)  # in order of preference
_TABLE_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".pq", ".npz")
_PICKLE_SUFFIXES = (".pkl", ".pickle", ".pt", ".pth", ".joblib")
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
_KNOWN_HEADERS = (
    *long_table.HEADERS,
    *dopamine.HEADERS.values(),
    *stable_baselines3.MONITOR_HEADERS.values(),
    stable_baselines3.PROGRESS_STEP_HEADER,
)


def read_sources(sources: list[Path], options: ImportOptions) -> list[Series]:
    """Read files, and the logs below directories."""
    paths: dict[Path, Path] = {}
    for path in chain.from_iterable(_find_files(source, options) for source in sources):
        # W&B links to a run's event files from its own directory, whose name says nothing.
        if not path.is_symlink() or path.resolve() not in paths:
            paths[path.resolve()] = path
    if not paths:
        raise CuriobenchError("Name at least one file to import.")
    named_paths = set(sources)
    all_series = []
    row_count = 0
    for series in _read_files(paths.values(), options):
        series.is_discovered = series.path not in named_paths
        all_series.append(series)
        row_count += len(series.points)
        check_size(series.path, row_count, MAX_ROWS, "rows")
        check_size(series.path, len(all_series), MAX_RUNS, "runs")
    pa.default_memory_pool().release_unused()  # the tables', which NumPy could not reuse
    return all_series


def _find_files(source: Path, options: ImportOptions) -> list[Path]:
    """Return `source`, or the logs of one format below it: a run often writes several formats."""
    if source.is_file():
        return [source]
    if not source.is_dir():
        raise CuriobenchError(f"There is no file or directory at {source}.")
    globs: tuple[str, ...] = (_EVENTS, _PROGRESS) if options.tag else _LOGS
    pattern = options.path_pattern
    if pattern and _get_suffix(pattern.text) in _TABLE_SUFFIXES:
        globs = ("*" + re.split(r"[/}*]", pattern.text)[-1],)
    matches = {glob: paths for glob in globs if (paths := _list_files(source, glob))}
    if not matches:
        raise CuriobenchError(
            f"{source} holds no logs ({', '.join(globs)}). Name tables as files, or give a "
            "--path-pattern that ends in their extension."
        )

    def count_in_directories(glob: str) -> int:
        return min(count_evaluation_words(str(path.parent)) for path in matches[glob])

    selected_glob = min(matches, key=count_in_directories)
    if others := [glob for glob in matches if glob != selected_glob]:
        options.add_note(f"Read {selected_glob} in {source}, and left out {' and '.join(others)}.")
    return sorted(matches[selected_glob], key=_pad_numbers)


def _list_files(directory: Path, glob: str) -> list[Path]:
    """Hidden files are skipped, and so are the copies in directories like .ipynb_checkpoints."""
    return [
        path
        for path in directory.rglob(glob)
        if path.is_file() and not any(part[0] == "." for part in path.relative_to(directory).parts)
    ]


def _pad_numbers(path: Path) -> str:
    """Return a sort key by which "run2" precedes "run10"."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path))


def _get_suffix(name: str) -> str:
    return Path(name.lower().removesuffix(".gz")).suffix


def _read_files(paths: Iterable[Path], options: ImportOptions) -> Iterator[Series]:
    monitors, event_paths = [], []  # several of these may be one run
    empty_files = {}
    has_results = False
    for path in paths:
        if path.match(_EVENTS):
            event_paths.append(path)
        elif path.suffix.lower() == ".npz":
            yield stable_baselines3.read_evaluations(path, options)
        else:
            try:
                sheet = _open_sheet(path, options)
            except table_files.EmptyFileError as error:
                empty_files[str(path)] = error
                continue
            if stable_baselines3.is_monitor(sheet, options):
                monitors.append(stable_baselines3.parse_monitor(sheet, options))
            else:
                yield from _read_sheet(sheet, options)
        has_results = True
    if empty_files and not has_results:
        raise next(iter(empty_files.values()))
    if empty_files:
        options.add_note(f"These files are empty, and are left out: {format_list(empty_files)}.")
    yield from stable_baselines3.merge_monitors(monitors, options)
    if event_paths:
        yield from read_event_logs(event_paths, options)


def _read_sheet(sheet: Sheet, options: ImportOptions) -> Iterable[Series]:
    if run_list.is_run_list(sheet, options):
        return run_list.read_run_list(sheet, options)
    if dopamine.is_dopamine(sheet, options):
        return dopamine.read_dopamine(sheet, options)
    if stable_baselines3.is_progress(sheet, options):
        return [stable_baselines3.read_progress(sheet, options)]
    if wandb.is_chart(sheet, options):
        return wandb.read_chart(sheet, options)
    return long_table.read_long_table(sheet, options)


def _open_sheet(path: Path, options: ImportOptions) -> Sheet:
    suffix = _get_suffix(path.name)
    if suffix in _PICKLE_SUFFIXES:
        raise CuriobenchError(f"{path} is a pickle, and unpickling can run code. Save it as CSV.")
    if suffix in _WORKBOOK_SUFFIXES:
        raise CuriobenchError(f"{path} is a workbook. Save its sheet as CSV UTF-8.")
    if suffix in (".parquet", ".pq"):
        sheet = table_files.read_parquet(path)
    elif suffix == ".json":
        sheet = table_files.read_json(path)
    elif suffix in (".jsonl", ".ndjson"):
        sheet = table_files.read_json_lines(path)
    else:
        known = set(map(normalise_header, [*_KNOWN_HEADERS, *options.columns.values()]))
        sheet = table_files.read_csv(
            path, lambda text: normalise_header(text) in known or wandb.is_series_header(text)
        )
    if sheet.table.empty:
        raise table_files.EmptyFileError(f"{path} has no rows of results.")
    return sheet
