"""The settings in which the variants of one method differ."""

from collections import defaultdict

import pandas as pd

from curiobench.analysis.grid import Grid
from curiobench.config.overrides import find_matching_keys, format_value
from curiobench.registry.labels import MethodLabel
from curiobench.store.protocol import RunProtocol


def tabulate_variants(grid: Grid) -> pd.DataFrame:
    """Return a row for each variant of a method that has several, indexed by its label.

    There is a column of text for each setting that varies within a method, which is NaN for a
    method without that setting. Each method's rows are sorted by their values.
    """
    groups = defaultdict(list)
    for method in grid.methods:
        groups[MethodLabel.parse(method).name].append(method)
    groups_of_variants = [methods for methods in groups.values() if len(methods) > 1]
    variants = [method for methods in groups_of_variants for method in methods]
    names = dict.fromkeys(name for method in variants for name in _parse_settings(method))
    table = pd.DataFrame(
        [[_get_setting(grid, method, name) for name in names] for method in variants],
        index=variants,
        columns=list(names),
    )
    is_varied = [
        any(table.loc[methods, name].nunique(dropna=False) > 1 for methods in groups_of_variants)
        for name in names
    ]
    table = table.loc[:, is_varied]
    if table.empty:
        return table
    return pd.concat(
        table.loc[methods].sort_values(list(table.columns), key=_make_sort_key)
        for methods in groups_of_variants
    )


def _parse_settings(method: str) -> dict[str, str]:
    assignments = (text.partition("=") for text in MethodLabel.parse(method).settings)
    return {name: value for name, equals, value in assignments if equals}


def _get_setting(grid: Grid, method: str, name: str) -> str | None:
    """Return the value in the label, or else the default, which may differ by task family."""
    if value := _parse_settings(method).get(name):
        return value
    values = []
    for task in grid.tasks:
        settings = RunProtocol.from_json(
            grid.runs["protocol"][grid.cells[task, method][0]]
        ).settings
        keys = find_matching_keys(name, (key for key in settings if not key.startswith("task.")))
        values += [settings[key] for key in keys[:1]]
    texts = (format_value(tuple(value) if isinstance(value, list) else value) for value in values)
    return " / ".join(dict.fromkeys(texts)) or None


def _make_sort_key(values: pd.Series) -> pd.Series:
    numbers = pd.to_numeric(values, errors="coerce")
    return numbers if numbers.count() == values.count() else values
