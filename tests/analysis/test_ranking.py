import runpy
from pathlib import Path

import numpy as np
import pytest

from curiobench import CuriobenchError
from curiobench.analysis.ranking import Summary, standing
from curiobench.store.read import read
from helpers.results import BIN, BUDGET, TASK, add_sweep, read_single_grid

RISING = {i * BIN: i / 20 for i in range(1, 21)}
DENSITY_SERIES = ["keycorridor-dense", "keycorridor-sparse", "keycorridor-very-sparse"]


def make_step_curve(solved_bin, score=1.0):
    return {i * BIN: score if i >= solved_bin else 0.0 for i in range(1, 21)}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    directory = tmp_path_factory.mktemp("results")
    tasks = [TASK, "keycorridor-dense"]
    add_sweep(directory, "minigrid-density", tasks, {"ppo": [0.1] * 6, "ppo+rnd": [RISING] * 6})
    add_sweep(directory, "other", tasks[:1], {"ppo+icm": [1.0] * 2})
    add_sweep(directory, "custom", tasks, {"mine": [0.7] * 5})
    return read([directory])


@pytest.mark.slow
def test_standing_ranks_and_tests_on_auc_by_default(results):
    result = standing(results, "mine")
    assert (result.metric, result.rank, result.out_of) == ("auc", 1, 3)
    assert (result.score, result.iqm) == pytest.approx((0.7, 0.7))
    assert list(result.against["difference"]) == pytest.approx([0.6, 0.175])
    assert list(result.against["verdict"]) == ["better", "better"]
    assert list(result.against["final_verdict"]) == ["better", "worse"]
    assert list(result.per_task["best_score"]) == pytest.approx([0.525, 0.525])
    assert "ppo+icm" in result.grid.notes[0]


def test_standing_ranks_and_tests_on_final_score_on_request(results):
    result = standing(results, "mine", metric="final")
    assert (result.metric, result.rank, list(result.per_task["rank"])) == ("final", 2, [2, 2])
    rows = result.against[["against", "probability", "verdict", "auc_verdict"]].to_numpy().tolist()
    assert rows == [["ppo", 1.0, "better", "better"], ["ppo+rnd", 0.0, "worse", "better"]]


def test_standing_cuts_baselines_to_budget(results):
    result = standing(results, "mine", steps=10 * BIN, baselines=["ppo+rnd"])
    assert list(result.against["difference"]) == pytest.approx([0.7 - 0.275])
    assert "cut to 20,480 steps" in result.grid.notes[0]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "mien"}, "Did you mean mine"),
        ({"tasks": ["montezuma"]}, "no finished run on montezuma"),
        ({"steps": 2 * BUDGET}, "40,960 of 81,920"),
        ({"steps": 0}, "at least 1"),
        ({"baselines": ["ppo+icm"]}, "No baseline has runs on keycorridor-dense"),
        ({"metric": "iqm"}, "--metric must be auc or final"),
    ],
)
def test_standing_error_names_cause(results, options, cause):
    with pytest.raises(CuriobenchError, match=cause):
        standing(results, **{"method": "mine"} | options)


@pytest.mark.parametrize(
    ("steps", "metric", "difference"),
    [(2 * BUDGET, "auc", 0.175), (BIN, "auc", 0.65), (0, "final", -0.275)],
)
@pytest.mark.slow
def test_standing_handles_longer_shorter_and_final_only_runs(tmp_path, steps, metric, difference):
    add_sweep(tmp_path, "quick", [TASK], {"ppo": [RISING] * 2})
    add_sweep(tmp_path, "custom", [TASK], {"mine": [0.7] * 2}, steps=steps, verified=False)
    result = standing(read([tmp_path]), "mine")
    assert result.metric == metric
    assert list(result.against["difference"]) == pytest.approx([difference])


@pytest.mark.slow
def test_ranking_does_not_trim_failures_on_hardest_task(tmp_path):
    add_sweep(tmp_path, "custom", DENSITY_SERIES[:2], {"fragile": [0.95] * 5, "robust": [0.9] * 5})
    hardest_scores = {"fragile": [0.0, 0.0, 0.0, 0.95, 0.95], "robust": [0.9] * 5}
    add_sweep(tmp_path, "custom", DENSITY_SERIES[2:], hardest_scores)
    summary = Summary(read_single_grid(tmp_path))
    assert list(summary.ranking["method"]) == ["robust", "fragile"]
    assert list(summary.ranking["iqm"]) == pytest.approx([0.9, 0.95])
    assert summary.by_density["dense"]["method"][0] == "fragile"


@pytest.mark.slow
def test_faster_method_wins_on_auc_and_ties_on_final_score(tmp_path):
    curves = {
        "slow": [make_step_curve(index) for index in (6, 8, 8, 10, 10)],
        "fast": [make_step_curve(index) for index in (3, 4, 4, 5, 5)],
    }
    add_sweep(tmp_path, "custom", [TASK], curves)
    result = standing(read([tmp_path]), "fast")
    row = result.against.iloc[0]
    assert (row["verdict"], row["final_verdict"]) == ("better", "not distinguishable")
    assert row["speedup"] == pytest.approx(2)
    assert result.ties == []
    assert standing(read([tmp_path]), "fast", metric="final").ties == ["slow"]


def test_speedup_counts_censored_runs_as_full_budget(tmp_path):
    curves = {"base": [make_step_curve(6)] * 2, "mine": [make_step_curve(4), 0.0]}
    add_sweep(tmp_path, "custom", [TASK], curves)
    add_sweep(tmp_path, "custom", ["keycorridor-dense"], {"base": [0.0] * 2, "mine": [1.0] * 2})
    row = standing(read([tmp_path]), "mine").against.iloc[0]
    assert row["speedup"] == pytest.approx(6 / ((4 + 20) / 2))
    assert list(row[["reached", "runs", "against_reached", "against_runs"]]) == [1, 2, 2, 2]


def test_speedup_is_nan_if_baseline_learns_nothing(tmp_path):
    add_sweep(tmp_path, "custom", [TASK], {"base": [0.0] * 2, "mine": [RISING] * 2})
    assert np.isnan(standing(read([tmp_path]), "mine").against["speedup"]).all()


@pytest.mark.slow
def test_auc_verdicts_meet_error_rate_and_power_targets():
    benchmark = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "verdict_errors.py"))
    samples = benchmark["simulate_auc_samples"](run_count=100)
    standard_error = np.sqrt(0.05 * 0.95 / 300)
    false_rate = benchmark["measure_verdict_rate"](samples[1], samples[1], 300)
    assert false_rate <= 0.05 + 2 * standard_error
    assert benchmark["measure_verdict_rate"](samples[2], samples[1], 60) >= 0.8
