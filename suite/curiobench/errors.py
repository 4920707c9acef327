"""The errors that the command line shows as a message instead of a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class CuriobenchError(Exception):
    """A problem that the user can fix. The message names its cause."""


def make_unknown_name_error(kind: str, name: str, choices: Iterable[str]) -> CuriobenchError:
    choices = list(choices)
    matches = get_close_matches(name.lower(), choices, n=3, cutoff=0.5)
    hint = f"Did you mean {' or '.join(matches)}?" if matches else f"Choices: {', '.join(choices)}."
    return CuriobenchError(f"Unknown {kind} '{name}'. {hint}")
