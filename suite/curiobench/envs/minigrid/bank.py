"""A bank of generated levels, and its file format."""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import BinaryIO, Self

import numpy as np

# The package's seeds, which are also the indices in a complete bank.
TRAINING_SEEDS = range(8192)
HELD_OUT_SEEDS = range(8192, 9216)
BANK_SEEDS = range(HELD_OUT_SEEDS.stop)


@dataclass(frozen=True, eq=False)
class LevelBank:
    tiles: np.ndarray  # (levels, width, height) int16, in the format of `kernel`
    starts: np.ndarray  # (levels, 3) int16: the agent's x, y and direction
    max_steps: int
    see_through_walls: bool
    package_version: str  # of the `minigrid` package that generated the levels

    def select_seeds(self, seeds: range) -> Self:
        rows = slice(seeds.start, seeds.stop)
        return replace(self, tiles=self.tiles[rows], starts=self.starts[rows])


def write_bank(bank: LevelBank, file: Path | BinaryIO) -> None:
    np.savez_compressed(file, **vars(bank))


def read_bank(path: Path) -> LevelBank:
    with np.load(path) as archive:
        arrays = {field.name: archive[field.name] for field in fields(LevelBank)}
    return LevelBank(**{name: a if a.ndim else a.item() for name, a in arrays.items()})
