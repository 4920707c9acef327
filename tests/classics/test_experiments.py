"""The classics through the registry, the trainer, the store, the claims and their figures."""

import numpy as np
import pytest
import torch

from curiobench.analysis.claims import evaluate_claims
from curiobench.analysis.selection import make_experiment_grids
from curiobench.errors import CuriobenchError
from curiobench.registry.claims import CLAIMS
from curiobench.registry.classic_claims import CLASSIC_CLAIMS
from curiobench.reporting.figures.render import PLOT_FUNCTIONS
from curiobench.reporting.style import Style
from curiobench.runner.plan import make_plan
from curiobench.store.read import read
from curiobench.store.write import RunRecord, write_plan, write_run

BUDGETS = {
    "bandit": 40,
    "rnd-mnist": 2,
    "information-gain": 4096,
    "learning-progress": 100,
    "playroom": 12_000,
}


@pytest.fixture(params=BUDGETS)
def plan(request, tmp_path):
    return make_plan(request.param, seeds="1000-1001", steps=BUDGETS[request.param], out=tmp_path)


def train_run(cell, seed, steps):
    trainer = cell.trainer(cell, seed, torch.device("cpu"))
    while trainer.progress < steps:
        trainer.advance()
    return trainer.build_tables()


@pytest.mark.slow
def test_classic_run_depends_on_seed_and_is_prefix_of_longer_run(plan):
    cell, _, seed, steps = plan.runs[-1]
    short = train_run(cell, seed, steps)
    long = train_run(cell, seed, 2 * steps)
    assert short["curves"]["step"][-1] == steps
    for name, columns in short.items():
        for column, values in columns.items():
            assert list(values) == list(long[name][column][: len(values)])
    other = train_run(cell, seed + 1, steps)
    assert any(
        list(other[name][column]) != list(values)
        for name, columns in short.items()
        for column, values in columns.items()
    )


@pytest.mark.slow
def test_classic_runs_decide_every_claim_and_fill_every_panel(plan):
    keys = [(run.cell.task.id, run.method, run.seed, run.steps) for run in plan.runs]
    write_plan(plan.directory, plan.experiment, keys)
    for cell, method, seed, steps in plan.runs:
        task = cell.task
        record = RunRecord(task=task.id, method=method, seed=seed, steps=steps, unit=task.unit)
        write_run(plan.directory, record, train_run(cell, seed, steps))
    (grid,) = make_experiment_grids(read([plan.directory]))

    results = evaluate_claims(
        (c for c in CLASSIC_CLAIMS if c.experiment == plan.experiment), [grid]
    )
    assert results
    assert [result.claim.id for result in results if result.evidence is None] == []
    assert all(control.evidence for result in results for control in result.controls)

    (figure_name,) = grid.experiment.figures
    for panel in PLOT_FUNCTIONS[figure_name](grid, Style(grid.methods)).figure.axes:
        values = np.concatenate([line.get_ydata() for line in panel.lines])
        assert len(values) > 1
        assert np.isfinite(values).all()


def test_mario_transfer_claim_names_planned_cells(tmp_path, monkeypatch):
    monkeypatch.setattr("curiobench.envs.mario.require_package", lambda **_: None)
    (claim,) = (claim for claim in CLAIMS.values() if claim.experiment == "mario-transfer")
    runs = make_plan("mario-transfer", out=tmp_path).runs
    assert {(run.cell.task.id, run.method) for run in runs} == set(claim.cells)


@pytest.mark.parametrize(
    ("task", "method", "message"),
    [
        ("chain", "ppo", "does not run on chain"),
        ("chain", "r-max", "does not run on chain"),
        ("chain", "rdia-kl+rnd", "takes no bonus"),
        ("lopes-change", "beb[discount=1]", "at most 0.999"),
    ],
)
def test_make_plan_rejects_invalid_classic_cells(tmp_path, task, method, message):
    with pytest.raises(CuriobenchError, match=message):
        make_plan(tasks=[task], methods=[method], out=tmp_path)
