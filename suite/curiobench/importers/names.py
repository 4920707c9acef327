"""Give each series its task, method and seed."""

import re
import unicodedata
from collections import defaultdict
from itertools import count
from typing import Any

from curiobench.errors import CuriobenchError, make_unknown_name_error
from curiobench.formatting import format_list
from curiobench.importers.evaluation_logs import drop_evaluation_logs
from curiobench.importers.options import ImportOptions
from curiobench.importers.path_pattern import PathPattern
from curiobench.importers.restarts import check_continuations
from curiobench.importers.series import NO_SEED, Format, Series

CLEANRL_RUN_NAME = re.compile(r"(?P<task>.+?)__(?P<method>.+)__(?P<seed>\d{1,10})__\d{10}")
_SEED_IN_PATH = re.compile(r"(?<![a-z])seed[ _=-]?(\d{1,10})(?!\d|[-–]\d)", re.IGNORECASE)


def identify_runs(all_series: list[Series], options: ImportOptions) -> list[Series]:
    """Set `task`, `method` and `seed` in place, and return the series that are to be imported."""
    for series in all_series:
        _apply_cleanrl_name(series)
    if options.path_pattern:
        all_series = _apply_path_pattern(all_series, options.path_pattern, options)
    for field, names in options.selection.items():
        all_series = _select_series(all_series, field, names)
    _resolve_names(all_series, "task", options.task, options)
    _resolve_names(all_series, "method", options.method, options)
    if options.seed is not None and all(map(_has_stated_seed, all_series)):
        raise CuriobenchError("--seed is for files that name no seeds, and these do.")

    cells = defaultdict(list)
    for series in all_series:
        cells[series.task, series.method].append(series)
    selected, numbered = [], []
    for cell in cells.values():
        cell = drop_evaluation_logs(cell, options)
        numbered += _assign_seeds(cell, options.seed)
        selected += cell
    if len(numbered) > 1:
        seeds = format_list((f"{s.seed} for {s.label or s.source}" for s in numbered), 3)
        options.add_note(f"Runs without a seed are numbered in order: {seeds}.")
    return selected


def _has_stated_seed(series: Series) -> bool:
    return series.seed != NO_SEED and not series.is_seed_inferred


def _apply_cleanrl_name(series: Series) -> None:
    """Fill in missing names from the nearest directory that is named as CleanRL names a run."""
    if series.seed != NO_SEED or series.label:
        return
    for directory in reversed(series.path.absolute().parent.parts):
        if match := CLEANRL_RUN_NAME.fullmatch(directory):
            series.task = series.task or match["task"]
            series.method = series.method or match["method"]
            series.seed = int(match["seed"])
            series.is_seed_inferred = True
            return


def _apply_path_pattern(
    all_series: list[Series], pattern: PathPattern, options: ImportOptions
) -> list[Series]:
    by_path = defaultdict(list)
    for series in all_series:
        by_path[series.path].append(series)
    matched, unmatched = [], []
    for path, group in by_path.items():
        if (fields := pattern.match(path)) is not None:
            for field, value in fields.items():
                _override_field(group, field, value)
            matched += group
        else:
            unmatched.append(group[0])
    named = [series for series in unmatched if not series.is_discovered]
    if named or not matched:
        path = (named or unmatched)[0].path
        raise CuriobenchError(f"--path-pattern '{pattern.text}' does not match the end of {path}.")
    if unmatched:
        sources = format_list(str(series.source) for series in unmatched)
        options.add_note(f"These do not match --path-pattern, and are left out: {sources}.")
    return matched


def _override_field(file_series: list[Series], field: str, value: Any) -> None:
    if len({getattr(series, field) for series in file_series}) > 1:
        raise CuriobenchError(
            f"{file_series[0].path} names several {field}s, which {{{field}}} in --path-pattern "
            "would merge. Replace that field with *."
        )
    for series in file_series:
        setattr(series, field, value)
        series.is_seed_inferred |= field == "seed"


def _select_series(all_series: list[Series], field: str, names: list[str]) -> list[Series]:
    available = dict.fromkeys(getattr(series, field) for series in all_series)
    for name in names:
        if name not in available:
            if not any(available):
                raise CuriobenchError(f"--select {field}={name}: the files name no {field}.")
            raise make_unknown_name_error(f"--select {field}", name, filter(None, available))
    return [series for series in all_series if getattr(series, field) in names]


def _resolve_names(
    all_series: list[Series], field: str, option: str | None, options: ImportOptions
) -> None:
    """Apply --task or --method: it names the series without a name, or replaces the only name."""
    names = {name: name for name in (getattr(series, field) for series in all_series)}
    if option is None:
        if "" in names:
            source = next(series.source for series in all_series if not getattr(series, field))
            raise CuriobenchError(
                f"{source} does not name its {field}. Give it with --{field}, take it from the "
                "path, as with --path-pattern '{method}/{task}', or name a table's column with "
                f"--column {field}=NAME."
            )
    elif "" in names:
        names[""] = option.strip()
    elif len(names) == 1 or (field == "task" and _is_split_by_agent(all_series)):
        if list(names) != [option.strip()]:
            options.add_note(f"The {field} {format_list(names)} is stored as {option}.")
        names = dict.fromkeys(names, option.strip())
    else:
        raise CuriobenchError(
            f"--{field} would merge the {field}s that the files name: {format_list(names)}. "
            f"Omit it, or choose one with --select {field}=NAME."
        )
    names = {name: unicodedata.normalize("NFC", new_name) for name, new_name in names.items()}
    _check_name_collisions(field, list(dict.fromkeys(names.values())))
    for series in all_series:
        setattr(series, field, names[getattr(series, field)])


def _is_split_by_agent(all_series: list[Series]) -> bool:
    """Return whether these are Dopamine files of different agents, so possibly of one game."""
    cells = {(series.task, series.method) for series in all_series}
    is_dopamine = all(series.format is Format.DOPAMINE for series in all_series)
    return is_dopamine and len(cells) == len({method for _, method in cells})


def _check_name_collisions(field: str, names: list[str]) -> None:
    """Reject names that differ only in case or the like: a typo would split a run in two."""
    spellings = defaultdict(list)
    for name in names:
        spellings[unicodedata.normalize("NFKC", name).casefold().rstrip(".")].append(name)
    if collisions := [name for group in spellings.values() if len(group) > 1 for name in group]:
        raise CuriobenchError(
            f"These {field}s differ only in spelling: {format_list(collisions)}. Use one spelling "
            f"for each {field}, and distinct names for different ones."
        )


def _assign_seeds(cell: list[Series], first_seed: int | None) -> list[Series]:
    """Number the series of one task and method that have no seed, and return those."""
    _infer_seeds_from_paths([series for series in cell if series.seed == NO_SEED])
    if first_seed is None:
        unseeded = [series for series in cell if series.seed == NO_SEED]
    else:
        unseeded = [series for series in cell if not _has_stated_seed(series)]
    if not unseeded:
        return []
    formats = list(dict.fromkeys(series.format for series in unseeded))
    if len(formats) > 1:
        raise CuriobenchError(
            f"{cell[0].method} on {cell[0].task} comes as {' and '.join(formats)} without seeds, "
            "so one run might count twice. Import one format, or each with its own --seed."
        )
    check_continuations(unseeded)
    used_seeds = [series.seed for series in set(cell).difference(unseeded)]
    new_seeds = count(max(max(used_seeds, default=-1) + 1, first_seed or 0))
    # Series with one inferred seed keep one seed, so that a restart is still detected.
    replacements: dict[int, int] = defaultdict(new_seeds.__next__)
    for series in unseeded:
        series.seed = next(new_seeds) if series.seed == NO_SEED else replacements[series.seed]
    return unseeded


def _infer_seeds_from_paths(unseeded: list[Series]) -> None:
    """Use "seed3" in the name of the file or its directory, if every series has such a name."""
    seeds = []
    for series in unseeded:
        matches = _SEED_IN_PATH.findall("/".join(series.path.absolute().parts[-2:]))
        if series.label or not matches:
            return
        seeds.append(int(matches[-1]))
    for series, seed in zip(unseeded, seeds, strict=True):
        series.seed = seed
        series.is_seed_inferred = True
