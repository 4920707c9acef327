"""The options of an import, and the limits on its size."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from curiobench.errors import CuriobenchError, make_unknown_name_error
from curiobench.importers.path_pattern import PathPattern

COLUMNS = ("task", "method", "seed", "step", "score", "episode", "episodes")
UNITS = ("steps", "episodes", "epochs")
SCORE_TYPES = ("return", "coverage")
MAX_BYTES = 2**30  # of one file, decompressed
MAX_ROWS = 20_000_000
MAX_NAME_LENGTH = 200
MAX_INTEGER = 2**53  # larger integers are not exact as floats

type Assignments = Iterable[str] | Mapping[str, str]


@dataclass(frozen=True, kw_only=True)
class ImportOptions:
    """The parsed arguments of `import_results`, and the notes that the import collects."""

    task: str | None = None
    method: str | None = None
    seed: int | None = None
    columns: Mapping[str, str] = field(default_factory=dict)  # from `COLUMNS` to a file's headers
    tag: str | None = None
    frames_per_step: int | None = None
    steps_per_iteration: int | None = None
    selection: Mapping[str, list[str]] = field(default_factory=dict)
    path_pattern: PathPattern | None = None
    unit: str | None = None
    score_type: str | None = None
    resumed: bool = False
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        for option, value, minimum in (
            ("--seed", self.seed, 0),
            ("--frames-per-step", self.frames_per_step, 1),
            ("--steps-per-iteration", self.steps_per_iteration, 1),
        ):
            if value is not None and not minimum <= value < 2**32:
                raise CuriobenchError(
                    f"{option} must be from {minimum} to {2**32 - 1:,}, got {value}."
                )
        for option, name in (("--task", self.task), ("--method", self.method)):
            if name is not None and not 0 < len(name.strip()) <= MAX_NAME_LENGTH:
                raise CuriobenchError(f"{option} must have 1 to {MAX_NAME_LENGTH} characters.")
        for option, choice, choices in (
            ("--unit", self.unit, UNITS),
            ("--score-type", self.score_type, SCORE_TYPES),
        ):
            if choice is not None and choice not in choices:
                raise make_unknown_name_error(option, choice, choices)

    @property
    def score_name(self) -> str | None:
        """The name of the score that the user requested, by either option."""
        return self.tag or self.columns.get("score")

    def add_note(self, text: str) -> None:
        """Report an assumption, or something that the import leaves out."""
        self.notes.append(text)


def parse_columns(columns: Assignments) -> dict[str, str]:
    parsed = _parse_assignments(columns, "--column", COLUMNS, "OURS=THEIRS, as in score=return")
    for name, headers in parsed.items():
        if len(set(headers)) > 1:
            raise CuriobenchError(f"--column gives '{name}' twice.")
    return {name: headers[0] for name, headers in parsed.items()}


def parse_selection(selection: Assignments) -> dict[str, list[str]]:
    return _parse_assignments(selection, "--select", ("task", "method"), "task=NAME or method=NAME")


def _parse_assignments(
    assignments: Assignments, option: str, keys: Collection[str], syntax: str
) -> dict[str, list[str]]:
    if isinstance(assignments, Mapping):
        assignments = [f"{key}={value}" for key, value in assignments.items()]
    parsed: dict[str, list[str]] = {}
    for text in [assignments] if isinstance(assignments, str) else assignments:
        key, _, value = (part.strip() for part in text.partition("="))
        if not value:
            raise CuriobenchError(f"{option} must be {syntax}, got '{text}'.")
        if key not in keys:
            raise make_unknown_name_error(f"{option} key", key, keys)
        parsed.setdefault(key, []).append(value)
    return parsed


def check_size(path: Path, size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise CuriobenchError(
            f"{path} exceeds the import's limit of {limit:,} {unit}. Split it or subsample it."
        )
