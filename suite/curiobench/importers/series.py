"""What every format is read into: one `Series` for each run of each file."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

NO_SEED = -1
POINT = np.dtype(
    [
        ("step", float),
        ("score", float),  # NaN for an empty value
        ("episode", np.int64),  # distinguishes the scores of one step, which are averaged
        ("episodes", np.int64),  # the number of episodes that `score` is the mean of
        ("score_sum", float),  # `score` times `episodes`, if the file has it unrounded
        ("row", np.int32),  # for messages; 0 if the file has no rows
    ]
)


class Format(StrEnum):
    TABLE = "table"
    EXPORT = "curiobench export"
    RUN_LIST = "run list"
    DOPAMINE = "Dopamine"
    MONITOR = "monitor.csv"
    PROGRESS = "progress.csv"
    EVALUATIONS = "evaluations.npz"
    TENSORBOARD = "TensorBoard"
    WANDB = "W&B"


@dataclass(kw_only=True, slots=True, eq=False)
class Series:
    """The scores of one run in one source, in the source's order."""

    path: Path  # the file, or the first of several
    format: Format
    points: np.ndarray  # of dtype `POINT`
    is_directory: bool = False  # the source is the directory of `path`
    is_discovered: bool = False  # the user named a directory above the file, not the file
    task: str = ""
    method: str = ""
    seed: int = NO_SEED
    is_seed_inferred: bool = False  # from a path or a run's name
    label: str = ""  # distinguishes the series of one source
    is_final: bool = False  # the scores have no step, and are stored at step 0
    unit: str = ""  # what the steps count; "" if the source does not say
    frames_per_step: int = 1
    episode_counts: np.ndarray | None = None  # the episodes finished at each point, if known
    score_type: str = ""  # "return" or "coverage"; "" if the source does not say
    run_steps: int = 0  # the run's length, if the source gives it

    @property
    def is_table(self) -> bool:
        """Whether the rows may be in any order, and the run may continue in another file."""
        return self.format in (Format.TABLE, Format.EXPORT)

    @property
    def source(self) -> Path:
        return self.path.parent if self.is_directory else self.path

    def describe_source(self) -> str:
        return f"{self.label} in {self.source}" if self.label else str(self.source)

    def describe_run(self) -> str:
        return f"{self.method} on {self.task}, seed {self.seed}"

    def format_location(self, point: np.void) -> str:
        return f"{self.source}, row {point['row']}" if point["row"] else str(self.source)


def make_points(score: ArrayLike, **fields: ArrayLike) -> np.ndarray:
    """Return an array of `POINT`. Omitted fields are 0, except that `episodes` is 1."""
    points = np.zeros(np.shape(score), POINT)
    for name, values in {"score": score, "episodes": 1, **fields}.items():
        points[name] = values
    return points


def number_repeats(values: np.ndarray) -> np.ndarray:
    """Return, for each element, the number of equal elements before it."""
    order = np.argsort(values, kind="stable")
    ordered = values[order]
    counts = np.empty(len(values), np.int64)
    counts[order] = np.arange(len(values)) - np.searchsorted(ordered, ordered)
    return counts
