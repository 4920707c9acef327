"""Select the runs of a claim or a control, and measure them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from curiobench.analysis.grid import Grid
from curiobench.analysis.intervals import compute_mean
from curiobench.analysis.scores import measure_runs, normalise_scores
from curiobench.registry.hypotheses import Cell, Hypothesis, Measure

_RELATIVE_TOLERANCE = 1e-9  # a mean that equals the threshold reaches it, despite rounding


@dataclass(frozen=True)
class CellSample:
    """The runs of one cell of `grid`, in seed order, and their `values` of a measure."""

    grid: Grid
    task: str
    rows: np.ndarray
    values: np.ndarray

    @property
    def seeds(self) -> list[int]:
        return self.grid.runs["seed"].iloc[self.rows].tolist()

    @property
    def budget(self) -> int:
        return self.grid.budgets[self.task]


@dataclass(frozen=True)
class Evidence:
    """The measured runs of a hypothesis. Each sequence has one item for each of its tasks."""

    hypothesis: Hypothesis
    method_samples: Sequence[CellSample]
    baseline_samples: Sequence[CellSample]  # empty if the baseline is a constant

    @property
    def samples(self) -> list[CellSample]:
        return [*self.method_samples, *self.baseline_samples]

    @property
    def method_values(self) -> list[np.ndarray]:
        return [sample.values for sample in self.method_samples]

    @property
    def baseline_values(self) -> list[np.ndarray]:
        if self.baseline_samples:
            return [sample.values for sample in self.baseline_samples]
        return list(get_baseline_constants(self.hypothesis)[:, None])

    @property
    def threshold_values(self) -> list[np.ndarray]:
        """The baseline's values under the hypothesis's ratio and margin."""
        return [compute_threshold(self.hypothesis, values) for values in self.baseline_values]

    @property
    def method_mean(self) -> float:
        return float(compute_mean(self.method_values))

    @property
    def baseline_mean(self) -> float:
        return float(compute_mean(self.baseline_values))

    @property
    def threshold(self) -> float:
        return float(compute_mean(self.threshold_values))

    @property
    def reaches_threshold(self) -> bool:
        tolerance = _RELATIVE_TOLERANCE * abs(self.threshold)
        return self.hypothesis.sign * (self.method_mean - self.threshold) >= -tolerance


def compute_threshold(hypothesis: Hypothesis, baseline: np.ndarray) -> np.ndarray:
    return hypothesis.ratio * baseline + hypothesis.sign * hypothesis.margin


def get_baseline_constants(hypothesis: Hypothesis) -> np.ndarray:
    """Return a constant baseline for each task, in the unit of the measure."""
    constants = np.broadcast_to(np.asarray(hypothesis.against, float), len(hypothesis.tasks))
    if isinstance(hypothesis.against, tuple):
        return normalise_scores(hypothesis.tasks, constants)
    return constants


class EvidenceCollector:
    """Finds the runs of hypotheses in `grids`, and computes each grid's measures once."""

    def __init__(self, grids: Sequence[Grid]) -> None:
        self._grids = grids
        self._values: dict[tuple[int, Measure], np.ndarray] = {}

    def collect_evidence(self, hypothesis: Hypothesis, experiment: str) -> Evidence | None:
        """Return None if a cell or a run's measure is missing. Prefer the grids of `experiment`.

        A method and its baseline come from one grid, and so have the same budget on a task.
        """
        grids = sorted(self._grids, key=lambda grid: grid.experiment.id != experiment)
        method_samples, baseline_samples = [], []
        for cells in hypothesis.strata:
            grid = next((grid for grid in grids if _has_verified_runs(grid, cells)), None)
            if grid is None:
                return None
            samples = [self._measure_cell(grid, cell, hypothesis.measure) for cell in cells]
            if any(np.isnan(sample.values).any() for sample in samples):
                return None
            method_samples.append(samples[0])
            baseline_samples += samples[1:]
        return Evidence(hypothesis, method_samples, baseline_samples)

    def _measure_cell(self, grid: Grid, cell: Cell, measure: Measure) -> CellSample:
        key = id(grid), measure
        if key not in self._values:
            self._values[key] = measure_runs(grid, measure)
        task, _ = cell
        rows = grid.cells[cell]
        return CellSample(grid, task, rows, self._values[key][rows])


def _has_verified_runs(grid: Grid, cells: Sequence[Cell]) -> bool:
    """Imported runs have an unverified protocol, so they cannot decide a claim."""
    verified = grid.runs["verified"].to_numpy()
    return all(cell in grid.cells and verified[grid.cells[cell]].all() for cell in cells)
