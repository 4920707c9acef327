import numpy as np
import pytest

from curiobench import CuriobenchError
from curiobench.analysis.caveats import describe_score_caveats
from curiobench.analysis.scores import (
    compute_auc,
    compute_final_scores,
    measure_runs,
)
from curiobench.registry.hypotheses import Measure
from curiobench.store.protocol import RunProtocol
from curiobench.store.write import write_plan
from helpers.results import BIN, BUDGET, TASK, add_run, read_single_grid


def test_final_score_is_mean_height_over_last_tenth(tmp_path):
    add_run(tmp_path, scores={i * BIN: i / 20 for i in range(1, 21)})
    grid = read_single_grid(tmp_path)
    assert compute_final_scores(grid) == pytest.approx([0.975])
    assert describe_score_caveats(grid) == [f"One seed gives no interval: ppo on {TASK}."]


def test_auc_weighs_steps_not_bins(tmp_path):
    add_run(tmp_path, scores={15 * BIN: 0.0} | {i * BIN: 1.0 for i in range(16, 21)})
    assert compute_auc(read_single_grid(tmp_path)) == pytest.approx([0.25])


@pytest.mark.parametrize(
    "settings",
    [
        {"bonus.warmup_task": "doorkey-dense", "bonus.warmup_steps": 15 * BIN},
        {"agent.pretrain_task": "doorkey-dense", "agent.pretrain_steps": 15 * BIN},
    ],
)
def test_auc_gives_no_credit_for_steps_on_another_task(tmp_path, settings):
    protocol = RunProtocol({"agent.num_envs": 16} | settings)
    add_run(tmp_path, scores={BUDGET: (64, 64.0)}, protocol=protocol)
    assert compute_auc(read_single_grid(tmp_path)) == pytest.approx([0.25])


@pytest.mark.parametrize(
    "fields",
    [
        {"protocol": RunProtocol({"agent.num_envs": 16})},
        {"metrics": [("num_envs", 0, "index", "", 16.0)], "verified": False},
    ],
)
def test_episodes_in_progress_count_when_only_successes_have_ended(tmp_path, fields):
    add_run(tmp_path, scores={BIN: (4, 4.0)}, **fields)
    grid = read_single_grid(tmp_path)
    assert compute_final_scores(grid) == pytest.approx([4 / 20])
    assert "count as failures" in describe_score_caveats(grid)[-1]


def test_scores_are_normalised_only_on_tasks_with_bounds(tmp_path):
    add_run(tmp_path, "venture", scores=594.0)
    add_run(tmp_path, "my-task", scores=594.0)
    grid = read_single_grid(tmp_path)
    scores = dict(zip(grid.runs["task"], measure_runs(grid, Measure()), strict=True))
    assert scores == {"venture": 0.5, "my-task": 594}
    assert "Scores are as given, not normalised, on: my-task." in describe_score_caveats(grid)


def test_runs_without_late_episodes_are_scored_and_named(tmp_path):
    add_run(tmp_path, "my-task", seed=0, scores={BIN: -9.0, 2 * BIN: -7.0})
    add_run(tmp_path, "my-task", seed=1, scores={})
    add_run(tmp_path, "my-task", seed=2, scores=-3.0)
    grid = read_single_grid(tmp_path)
    assert list(compute_final_scores(grid)) == [-7, -7, -3]
    _, stale_note, empty_note = describe_score_caveats(grid)
    assert "last tenth" in stale_note and "seed 0" in stale_note
    assert "lowest score" in empty_note and "seed 1" in empty_note


def test_non_finite_score_raises_error_naming_run(tmp_path):
    add_run(tmp_path, seed=3, scores=np.nan)
    with pytest.raises(CuriobenchError, match=r"not finite.*seed 3"):
        compute_final_scores(read_single_grid(tmp_path))


ROOMS = [("first_visit", step, "steps", room, step) for room, step in (("1", 9), ("2", 9 * BIN))]
LATE_ROOM = ("first_visit", BUDGET + BIN, "steps", "3", BUDGET + BIN)
ERRORS = [("error", BIN, "steps", "a", 5.0), ("error", 2 * BIN, "steps", "a", 4.0)]


@pytest.mark.parametrize(
    ("measure", "expected"),
    [
        (Measure("steps_to", threshold=0.5), [10 * BIN, np.nan]),
        (Measure("steps_to", threshold=0.5, never="budget"), [10 * BIN, BUDGET]),
        (Measure("count", "first_visit", never="zero"), [2, 0]),
        (Measure("last", "error", key="a"), [4, np.nan]),
        (Measure("last", "error", key="a", at=BIN), [5, np.nan]),
        (Measure("last", "error", key="a", at=2 * BUDGET), [np.nan, np.nan]),
        (Measure("mean", "error", key="a"), [4.5, np.nan]),
        (Measure("last", "error", key="b"), [np.nan, np.nan]),
    ],
)
@pytest.mark.slow
def test_measure_runs_stops_at_budget(tmp_path, measure, expected):
    rising = {i * BIN: i / 20 for i in range(1, 41)}
    add_run(tmp_path, scores=rising, steps=2 * BUDGET, metrics=[*ROOMS, LATE_ROOM, *ERRORS])
    add_run(tmp_path, seed=1)
    write_plan(tmp_path, "custom", [(TASK, "ppo", seed, BUDGET) for seed in (0, 1)])
    assert measure_runs(read_single_grid(tmp_path), measure) == pytest.approx(expected, nan_ok=True)


def test_steps_to_threshold_ignores_one_early_success(tmp_path):
    add_run(tmp_path, scores={BIN: (1, 1.0), 4 * BIN: (16, 0.0)}, steps=100 * BIN)
    measure = Measure("steps_to", threshold=0.5)
    assert np.isnan(measure_runs(read_single_grid(tmp_path), measure)).all()
