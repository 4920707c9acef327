"""Keep a run's evaluation log from counting as another seed."""

import re
from collections import defaultdict

from curiobench.errors import CuriobenchError
from curiobench.formatting import format_list
from curiobench.importers.options import ImportOptions
from curiobench.importers.series import NO_SEED, Format, Series

_TEST = "(?:test|testing|val|valid|validation)"
# People also name experiments "test", so that word alone must be the file's or directory's name.
_EVALUATION_WORD = re.compile(
    rf"(?<![a-z])eval|(?<![^/]){_TEST}(?:[_.-]?(?:envs?|logs?|monitor|csv))*(?![^/])"
)
_TEST_WORD = re.compile(rf"(?<![a-z]){_TEST}(?![a-z])")


def count_evaluation_words(name: str) -> int:
    return len(_EVALUATION_WORD.findall(_to_snake_case(name)))


def _to_snake_case(name: str) -> str:
    return re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower()


def drop_evaluation_logs(cell: list[Series], options: ImportOptions) -> list[Series]:
    """Return the series of one task and method, less those whose names mark them as evaluations.

    Words that all names have do not count, so evaluation logs can be imported by themselves.
    """
    by_format = defaultdict(list)
    for series in cell:
        if series.seed == NO_SEED or series.is_seed_inferred:
            by_format[series.format].append(series)
    evaluations = set()
    for group in by_format.values():
        names = [_to_snake_case(f"{series.path.absolute()}/{series.label}") for series in group]
        counts = [count_evaluation_words(name) for name in names]
        if len({name.count("train") for name in names}) > 1:
            counts = [
                n + len(_TEST_WORD.findall(name)) for n, name in zip(counts, names, strict=True)
            ]
        min_count = min(counts)
        evaluations |= {series for series, n in zip(group, counts, strict=True) if n > min_count}
        _check_nested_logs([series for series in group if series not in evaluations])
    if evaluations:
        sources = format_list(series.describe_source() for series in cell if series in evaluations)
        options.add_note(
            f"Evaluation logs are left out: {sources}. To use them, import them by themselves."
        )
    return [series for series in cell if series not in evaluations]


def _check_nested_logs(group: list[Series]) -> None:
    """Reject a discovered log inside another run's directory, where only evaluations belong."""
    group = [series for series in group if series.is_discovered and not series.is_table]
    owners = {series.path.parent: series for series in group}
    vector_envs = {
        series.path.parent: series
        for series in group
        if series.format is Format.MONITOR and series.path.name.partition(".")[0].isdigit()
    }
    for series in group:
        directory = series.path.parent
        owner = next((owners[parent] for parent in directory.parents if parent in owners), None)
        if series.path.name == "monitor.csv":
            owner = vector_envs.get(directory, owner)
        if owner is not None:
            raise CuriobenchError(
                f"{series.path} is inside the directory of the run {owner.path}, so it may be that "
                "run's evaluation log. Name the training logs as files, instead of their directory."
            )
