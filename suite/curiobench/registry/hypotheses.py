"""The records that describe a published claim, its test and its controls.

docs/claims.md gives the rules that turn a record into a verdict.
"""

from dataclasses import dataclass, replace
from typing import Literal

Cell = tuple[str, str]  # a task and a method

CONTROL_ADDED = "Revised after the first runs: control added."


@dataclass(frozen=True)
class Measure:
    """One number per run. Scores are normalised by the task's bounds, where it has any.

    final     the final score, as docs/statistics.md defines it and the next two
    auc       the mean height of the learning curve
    steps_to  the first step at which the score reaches `threshold`
    last      the metric `name` with `key` at its largest x, up to `at` if that is given
    mean      the mean of the metric `name` with `key` over the run
    count     the number of distinct keys of the metric `name`
    """

    kind: Literal["final", "auc", "steps_to", "last", "mean", "count"] = "final"
    name: str = ""
    key: str = ""
    at: int | None = None
    threshold: float | None = None
    # The value of a run without one. None: a hypothesis cannot be tested on such a run.
    never: Literal["budget", "zero"] | None = None
    label: str = ""  # the measure's name in the report, without the step


@dataclass(frozen=True, kw_only=True)
class Hypothesis:
    """The mean `measure` of `method` on `tasks` reaches a threshold, in `direction`.

    The threshold is `ratio` times the baseline's mean, moved by `margin` in `direction`. A single
    constant as the baseline is in the measure's unit, so it is normalised if that is a score.
    """

    tasks: tuple[str, ...]
    method: str
    against: str | float | tuple[float, ...]  # a method, a constant, or a raw score for each task
    against_tasks: tuple[str, ...] | None = None  # the baseline's tasks, if not `tasks`
    measure: Measure = Measure()
    direction: Literal["higher", "lower"] = "higher"
    margin: float = 0.0  # a negative margin is a tolerance: "no worse by more than this"
    ratio: float = 1.0  # only for a measure that is never negative

    @property
    def sign(self) -> int:
        return 1 if self.direction == "higher" else -1

    @property
    def strata(self) -> tuple[tuple[Cell, ...], ...]:
        """For each task, the method's cell, then the baseline's unless that is a constant."""
        if not isinstance(self.against, str):
            return tuple(((task, self.method),) for task in self.tasks)
        task_pairs = zip(self.tasks, self.against_tasks or self.tasks, strict=True)
        return tuple(((task, self.method), (other, self.against)) for task, other in task_pairs)


@dataclass(frozen=True, kw_only=True)
class Control(Hypothesis):
    """A condition on the runs. It holds if the mean reaches the threshold, without a test."""

    statement: str  # a clause that is true if the control holds
    experiment: str = ""  # that runs its cells, if not the claim's
    other_methods: tuple[str, ...] = ()  # the control also holds if one reaches the threshold

    @property
    def variants(self) -> tuple["Control", ...]:
        """This control for `method`, and for each of `other_methods`."""
        methods = (self.method, *self.other_methods)
        return tuple(replace(self, method=method, other_methods=()) for method in methods)

    @property
    def cells(self) -> tuple[Cell, ...]:
        strata = [stratum for variant in self.variants for stratum in variant.strata]
        return tuple(dict.fromkeys(cell for stratum in strata for cell in stratum))


@dataclass(frozen=True, kw_only=True)
class Claim(Hypothesis):
    """A published claim, and the hypothesis that decides it."""

    id: str
    statement: str
    source: str
    reported: str  # the source's result
    confirmed: bool = True  # False: `reported` has not been checked in the source
    differs: str  # how the task, agent or budget differs from the source's
    experiment: str  # runs the cells; its claims are one family for Holm's correction
    controls: tuple[Control, ...]  # if one does not hold, the claim is inconclusive
    caveats: tuple[Control, ...] = ()  # those that hold are reported, and the verdict stands
    paired: bool = False  # whether a seed gives the method and the baseline the same problem
    min_task_revision: int = 1  # runs of an earlier revision of a task cannot decide the claim
    revised: str = ""  # what was changed in this record after runs of its cells were stored

    @property
    def is_non_inferiority(self) -> bool:
        """Whether the threshold lies on the unfavourable side of the baseline."""
        return self.margin < 0 or self.sign * (self.ratio - 1) < 0

    @property
    def cells(self) -> tuple[Cell, ...]:
        """The cells of `experiment` that the test and the controls need."""
        cells = [cell for stratum in self.strata for cell in stratum]
        for control in self.controls:
            if not control.experiment:
                cells += control.cells
        return tuple(dict.fromkeys(cells))
