"""Settings given as text: `--set KEY=VALUE`, and the same inside a method's label."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import fields
from itertools import product
from math import isfinite, prod
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

from curiobench.errors import CuriobenchError
from curiobench.learning.setting_types import Range
from curiobench.parsing import MAX_RUNS, parse_names

type Assignments = Sequence[str] | Mapping[str, Any]

BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def split_assignment(text: str) -> tuple[str, str]:
    key, equals, value = (part.strip() for part in text.partition("="))
    if not (key and equals):
        raise CuriobenchError(
            f"A setting must be KEY=VALUE, such as bonus_weight=0.1 or hidden=64x64, got '{text}'."
        )
    return key, value


def format_assignments(settings: Assignments) -> list[str]:
    """Return KEY=VALUE texts. In a dictionary, a list holds variants and a tuple is one value."""
    if not isinstance(settings, Mapping):
        return list(parse_names(settings))
    assignments = []
    for key, values in settings.items():
        if values == []:
            raise CuriobenchError(f"settings['{key}'] is an empty list of variants.")
        variants = values if isinstance(values, list) else [values]
        # The final "x" marks a tuple of length 1.
        texts = (
            format_value(v) + "x" if isinstance(v, tuple) else format_value(v) for v in variants
        )
        assignments.append(f"{key}={','.join(texts)}")
    return assignments


def filter_assignments(settings: Assignments, keys: Collection[str]) -> list[str]:
    """Return the KEY=VALUE texts of `settings` whose key stands for one of `keys`."""
    assignments = format_assignments(settings)
    return [text for text in assignments if find_matching_keys(split_assignment(text)[0], keys)]


def expand_assignments(
    assignments: Iterable[str], types: Mapping[str, Any] | None = None
) -> list[dict[str, str]]:
    """Return every combination of the comma-separated values of each KEY=VALUE.

    With the settings' `types`, reject a list of numbers for a tuple, which is ambiguous.
    """
    choices: dict[str, list[str]] = {}
    for key, text in map(split_assignment, assignments):
        values = [value.strip() for value in text.strip("[]").split(",")]
        annotations = [types[name] for name in find_matching_keys(key, types)] if types else []
        if len(values) > 1 and "x" not in text and any(map(_is_tuple, annotations)):
            sizes = list(filter(None, (value.strip("()") for value in values)))
            raise CuriobenchError(
                f"{key} is a tuple, and a comma separates variants, got '{text}'. Write "
                f"{key}={'x'.join(sizes)} for one tuple, or {key}={'x,'.join(sizes)}x for "
                "variants of length 1."
            )
        choices.setdefault(key, []).extend(values)
    if prod(map(len, choices.values())) > MAX_RUNS:
        raise CuriobenchError(f"Too many settings: a sweep holds at most {MAX_RUNS:,} runs.")
    return [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]


def _is_tuple(annotation: Any) -> bool:
    """Whether `annotation` is a tuple type, possibly optional or annotated."""
    return get_origin(annotation) is tuple or any(map(_is_tuple, get_args(annotation)))


def get_setting_types(settings_classes: Mapping[str, type]) -> dict[str, Any]:
    """Return the annotation of each field of `settings_classes`, by keys like "agent.gamma"."""
    types: dict[str, Any] = {}
    for owner, settings in settings_classes.items():
        hints = get_type_hints(settings, include_extras=True)
        types |= {f"{owner}.{field.name}": hints[field.name] for field in fields(settings)}
    return types


def find_matching_keys(name: str, keys: Iterable[str]) -> list[str]:
    """Return the `keys` that `name` may stand for. The agent's and the bonus's precede a part's."""
    matches = [key for key in keys if name in (key, key.partition(".")[2])]
    return [key for key in matches if key.startswith(("agent.", "bonus."))] or matches


def select_settings(values: Mapping[str, Any], owner: str) -> dict[str, Any]:
    """Return the `values` of `owner`, "agent" or "bonus", without that prefix in their keys."""
    prefix = f"{owner}."
    return {
        key.removeprefix(prefix): item for key, item in values.items() if key.startswith(prefix)
    }


def parse_value(key: str, text: str, annotation: Any) -> Any:
    try:
        return _convert_value(text, annotation)
    except ValueError as error:
        raise CuriobenchError(f"{key} must be {error}, got '{text}'.") from None


def _convert_value(text: str, annotation: Any) -> Any:
    """Raise `ValueError` with a description of the valid values if `text` is not one."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        value = _convert_value(text, arguments[0])
        for limits in arguments[1:]:
            if isinstance(limits, Range) and not limits.low <= value <= limits.high:
                upper_limit = f" and at most {limits.high}" if isfinite(limits.high) else ""
                raise ValueError(f"at least {limits.low}{upper_limit}")
        return value
    if type(None) in arguments:
        return None if text.lower() == "none" else _convert_value(text, arguments[0])
    if origin is tuple:
        return tuple(_convert_value(part, arguments[0]) for part in text.split("x") if part)
    if origin is Literal or annotation is bool:
        options = (
            BOOLEANS if annotation is bool else {str(item).lower(): item for item in arguments}
        )
        if text.lower() not in options:
            raise ValueError(f"one of {', '.join(options)}")
        return options[text.lower()]
    if annotation in (int, float):
        with suppress(ValueError):
            if isfinite(number := float(text)) and annotation(number) == number:
                return annotation(number)
        raise ValueError("an integer" if annotation is int else "a number")
    if annotation is str:
        return text
    raise ValueError("a number, a boolean, a string or a tuple in its Settings class")


def format_value(value: Any) -> str:
    if isinstance(value, tuple):
        return "x".join(map(format_value, value))
    return str(value).lower() if isinstance(value, bool) else str(value)
