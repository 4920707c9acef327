"""A claim, and results with known means to evaluate it on."""

from dataclasses import replace

import numpy as np

from curiobench.analysis.claims import evaluate_claims
from curiobench.registry.hypotheses import Claim, Control
from helpers.results import BUDGET, TASK, add_sweep, read_single_grid

CLAIM = Claim(
    id="claim",
    statement="High beats low",
    source="Author 2020",
    reported="It does.",
    differs="A smaller task.",
    experiment="quick",
    tasks=(TASK,),
    method="high",
    against="low",
    controls=(),
)
CONTROL = Control(statement="it learns", tasks=(TASK,), method="low", against=0.5)
OFFSETS = np.array([0.0, 0.01, 0.02, 0.03, 0.04])  # of five seeds


def make_grid(directory, scores, **fields):
    """Return a grid of each method's `scores` on `TASK`, at the grid's registered budget."""
    add_sweep(directory, "quick", [TASK], scores, **fields)
    grid = read_single_grid(directory)
    return replace(grid, experiment=replace(grid.experiment, steps=BUDGET))


def make_level_grid(directory):
    """The means are 0.82 for `high` and `equal`, 0.52 for `low`, and 0 for `few` and `zero`."""
    add_sweep(directory, "quick", [TASK], {"imported": [1.0] * 5}, verified=False)
    scores = {"high": 0.8 + OFFSETS, "equal": 0.8 + OFFSETS, "low": 0.5 + OFFSETS}
    return make_grid(directory, scores | {"few": [0.0] * 2, "zero": [0.0] * 5})


def evaluate_claim(grid, **changes):
    (result,) = evaluate_claims([replace(CLAIM, **changes)], [grid])
    return result
