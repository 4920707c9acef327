"""The trials of a hyperparameter search for one method."""

from collections.abc import Sequence
from itertools import product
from math import prod
from typing import Any, get_args

from scipy.stats import qmc

from curiobench.config.method import ResolvedMethod
from curiobench.config.overrides import find_matching_keys, format_value
from curiobench.errors import CuriobenchError, make_unknown_name_error
from curiobench.registry.tuning import LogRange, Search, SearchSpace


def make_trials(method: ResolvedMethod, search: Search) -> list[ResolvedMethod]:
    """Return `method` with each trial's settings. Settings that the user set stay fixed."""
    space = _get_search_space(method, search)
    choices = [values for values in space.values() if not isinstance(values, LogRange)]
    points: Sequence[Sequence[Any]]
    if len(choices) == len(space) and prod(map(len, choices)) <= search.trials:
        points = list(product(*choices))
    else:
        # A Halton sequence's first coordinates do not depend on the number of dimensions, so all
        # methods get the same values of the settings that they share.
        fractions = qmc.Halton(len(space), rng=0).random(search.trials).tolist()
        points = [
            [
                _select_value(values, fraction, method.types[key])
                for (key, values), fraction in zip(space.items(), row, strict=True)
            ]
            for row in fractions
        ]
    trials = (
        method.override_settings(dict(zip(space, map(format_value, point), strict=True)))
        for point in points
    )
    return list({trial.label: trial for trial in trials}.values())


def make_outer_trials(method: ResolvedMethod, search: Search, winner: str) -> list[ResolvedMethod]:
    """Return the trial labelled `winner` once for each range whose edge it lies at.

    Each returned trial has that one setting at the search's outer value. The edges of a range are
    the smallest and largest values among the trials.
    """
    trials = {trial.label: trial for trial in make_trials(method, search)}
    space = _get_search_space(method, search)
    shared = _get_shared_space(method, search)
    outer_trials = []
    for key, outer_values in search.outer_values.items():
        if key not in space or space[key] != shared.get(key):  # a bonus's own range stays
            continue
        values = {label: dict(trial.changes)[key] for label, trial in trials.items()}
        edges = (min(values.values()), max(values.values()))
        outer_trials += [
            trials[winner].override_settings({key: format_value(value)})
            for edge, value in zip(edges, outer_values, strict=True)
            if value is not None and values[winner] == edge
        ]
    return outer_trials


def _get_shared_space(method: ResolvedMethod, search: Search) -> SearchSpace:
    """Return the ranges that `search` gives every method with a bonus, or every one without."""
    return search.with_bonus if method.bonus_class else search.without_bonus


def _get_search_space(method: ResolvedMethod, search: Search) -> SearchSpace:
    shared = _get_shared_space(method, search)
    # A setting of a user's own bonus may have the name of a built-in's, and another meaning.
    owners = ("agent.", "bonus.") if method.bonus or method.inherited_bonus else ("agent.",)
    space = {
        key: values
        for key, values in shared.items()
        if key in method.types and key.startswith(owners)
    }
    if not space:
        raise CuriobenchError(
            f"{method.label} has none of the settings that the search '{search.id}' varies: "
            f"{', '.join(shared)}."
        )
    own_space = method.bonus_class.search_space if method.bonus_class else {}
    for name, values in own_space.items():
        keys = find_matching_keys(name, method.types)
        if not keys:
            raise make_unknown_name_error("setting in search_space:", name, method.types)
        if not (isinstance(values, LogRange) or (isinstance(values, tuple | list) and values)):
            raise CuriobenchError(
                f"search_space['{name}'] must be a curiobench.LogRange or a tuple of choices, "
                f"got {values!r}."
            )
        # The last key is the bonus's, if the agent has a setting of the same name.
        space[keys[-1]] = values if isinstance(values, LogRange) else tuple(values)
    return {key: values for key, values in space.items() if key not in dict(method.changes)}


def _select_value(values: LogRange | tuple[Any, ...], fraction: float, annotation: Any) -> Any:
    """Map `fraction`, from 0 to below 1, to a choice or to a number of two significant digits."""
    if not isinstance(values, LogRange):
        return values[int(fraction * len(values))]
    number = float(f"{values.low * (values.high / values.low) ** fraction:.2g}")
    number = min(max(number, values.low), values.high)
    is_integer = int in (annotation, *get_args(annotation))
    return round(number) if is_integer else number
