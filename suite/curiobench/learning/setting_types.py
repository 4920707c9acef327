"""Ranges for the fields of `Settings` dataclasses, checked before a sweep starts."""

from dataclasses import dataclass
from math import inf
from typing import Annotated


@dataclass(frozen=True)
class Range:
    low: float
    high: float = inf


PositiveInt = Annotated[int, Range(1)]
NonNegativeInt = Annotated[int, Range(0)]
UnitInterval = Annotated[float, Range(0, 1)]
PositiveFloat = Annotated[float, Range(1e-9)]
NonNegativeFloat = Annotated[float, Range(0)]
