"""The score estimator, on hand-computed bins and on simulated runs of a known success rate."""

import runpy
from pathlib import Path

import numpy as np
import pytest

from curiobench.analysis.learning_curve import estimate_learning_curve

BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "score_accuracy.py"))
measure_scores = BENCHMARK["measure_scores"]
BIN = 2048


def estimate(bins, budget, **options):
    """`bins` maps a step to (episode count, score sum)."""
    counts, sums = np.transpose(list(bins.values()))
    return estimate_learning_curve(np.array(list(bins)), counts, sums, budget=budget, **options)


@pytest.mark.parametrize("rate", [0.03, 0.3, 0.9])
@pytest.mark.parametrize(
    ("budget", "options"),
    [
        (61_440, {"episode_limit": 2560}),
        (61_440, {"episode_limit": 640, "max_success_length": 640}),
        (153_600, {"episode_limit": 2560}),
        (20_480, {"episode_limit": 270}),
        (153_600, {"episode_limit": 2560, "is_imported": True, "bin_steps": 1}),
        (61_440, {"episode_limit": 640, "is_imported": True, "bin_steps": 1, "env_count": 1}),
    ],
)
@pytest.mark.slow
def test_auc_and_final_score_match_constant_success_rate(budget, options, rate):
    auc, final, _ = measure_scores(lambda _: rate, budget, 30, **options).mean(axis=1)
    assert [auc, final] == pytest.approx([rate, rate], abs=min(0.05, rate * 0.6))


def test_budget_shorter_than_one_timeout_counts_episodes_in_progress():
    auc, final, _ = measure_scores(lambda _: 0.3, 30_720, 50, episode_limit=2560).mean(axis=1)
    assert [auc, final] == pytest.approx([0.3, 0.3], abs=0.05)


@pytest.mark.parametrize("episode_limit", [640, 2560])
def test_curve_has_no_spike_at_low_success_rate(episode_limit):
    *_, peaks = measure_scores(lambda _: 0.03, 153_600, 30, episode_limit=episode_limit)
    assert peaks.max() < 0.3


@pytest.mark.parametrize("episode_limit", [270, 640, 2560])
@pytest.mark.parametrize("fraction", [0.5, 0.9, 0.96])
@pytest.mark.slow
def test_collapse_gives_low_final_score_and_proportional_auc(episode_limit, fraction):
    budget = 301_056
    (auc,), (final,), _ = measure_scores(
        lambda step: float(step < fraction * budget), budget, 1, episode_limit=episode_limit
    )
    assert auc == pytest.approx(fraction, abs=0.03)
    assert final < 0.1


def test_auc_follows_rising_success_rate():
    auc, final, _ = measure_scores(lambda step: min(1, step / 100_000), 200_704, 5).mean(axis=1)
    assert [auc, final] == pytest.approx([0.75, 1], abs=0.05)


def test_window_pools_successes_with_their_timeouts():
    bins = {BIN: (1, 1.0), 5 * BIN: (15, 0.0), 6 * BIN: (2, 1.0), 10 * BIN: (15, 0.0)}
    curve = estimate(bins, 10 * BIN, env_count=16)
    assert list(curve.edges) == [0, 5 * BIN, 10 * BIN]
    assert curve.scores == pytest.approx([1 / 17, 1 / 17])


def test_last_window_spans_a_full_timeout_period():
    bins = {5 * BIN: (16, 0.0), 10 * BIN: (16, 0.0), 12 * BIN: (1, 1.0)}
    assert estimate(bins, 12 * BIN, env_count=16).compute_final_score() == pytest.approx(1 / 17)


def test_final_score_weighs_steps_and_survives_a_temporary_drop():
    bins = {index * BIN: (600, 600.0) for index in range(1, 101)}
    bins |= {index * BIN: (16, 0.0) for index in range(93, 98)}
    assert estimate(bins, 100 * BIN, env_count=16).compute_final_score() == pytest.approx(0.5)


def test_survival_task_keeps_its_score_during_long_last_episodes():
    bins = {index * BIN: (100 - index, (100 - index) * (20.0 + index)) for index in range(1, 51)}
    curve = estimate(bins, 60 * BIN, env_count=16)
    assert not curve.has_imputed_episodes
    assert curve.compute_final_score() == pytest.approx(70, abs=5)


def test_evaluation_points_are_not_smoothed():
    scores = np.random.default_rng(0).random(40)
    curve = estimate({(i + 1) * 1000: (1, score) for i, score in enumerate(scores)}, 40_000)
    assert list(curve.scores) == list(scores)
    assert curve.compute_final_score() == pytest.approx(scores[-4:].mean())


def test_one_failed_last_evaluation_is_no_collapse():
    bins = {index * 1000: (1, float(index < 50)) for index in range(1, 51)}
    assert estimate(bins, 50_000).compute_final_score() == pytest.approx(0.8)


@pytest.mark.parametrize("options", [{"env_count": 16, "warmup_steps": 20 * BIN}, {}])
def test_warmup_earns_no_score(options):
    curve = estimate({i * BIN: (100 + i, 100.0 + i) for i in range(21, 41)}, 40 * BIN, **options)
    assert curve.compute_mean(0, 40 * BIN) == pytest.approx(0.5)
    assert curve.find_threshold_step(0.5) > 20 * BIN


def test_threshold_step_ignores_one_successful_evaluation():
    curve = estimate({index: (1, float(index == 3)) for index in range(1, 301)}, 300)
    assert np.isnan(curve.find_threshold_step(0.5))


def test_threshold_step_halves_when_curve_is_twice_as_fast():
    slow, fast = (
        estimate({i * gap: (1, i / 100) for i in range(1, 101)}, 100 * gap) for gap in (20, 10)
    )
    assert slow.find_threshold_step(0.7) == 2 * fast.find_threshold_step(0.7) == 74 * 20
