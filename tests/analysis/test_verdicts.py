import numpy as np
import pytest
from scipy import stats

from curiobench.analysis.verdicts import (
    BETTER,
    TOO_FEW,
    UNDECIDED,
    WORSE,
    apply_holm_correction,
    compute_verdicts,
    run_permutation_test,
)


def compute_verdict(method_scores, baseline_scores):
    return compute_verdicts(
        [(list(np.array(method_scores, float)), list(np.array(baseline_scores, float)))]
    ).iloc[0]


@pytest.mark.parametrize(("side", "alternative"), [(1, "greater"), (-1, "less")])
def test_exact_p_values_match_scipy_with_ties_and_unequal_seeds(side, alternative):
    x, y = np.array([0.3, 0.1, 0.7, 0.7, 0.9]), np.array([0.1, 0.1, 0.2, 0.3, 0.7, 0.0, 0.6])
    options = {"alternative": alternative, "n_resamples": np.inf}
    expected = stats.permutation_test((x, y), lambda a, b: a.mean() - b.mean(), **options)
    assert run_permutation_test([x], [y]).compute_p_value(side) == pytest.approx(expected.pvalue)
    signs = stats.permutation_test((x - 0.4,), np.mean, permutation_type="samples", **options)
    assert run_permutation_test([x - 0.4], None).compute_p_value(side) == pytest.approx(
        signs.pvalue
    )


def test_sampled_permutations_approximate_exact_p_value():
    method_scores, baseline_scores = np.random.default_rng(0).normal(size=(2, 2, 5))
    exact = run_permutation_test(
        list(method_scores), list(baseline_scores), max_permutations=252**2
    )
    assert run_permutation_test(list(method_scores), list(baseline_scores)).compute_p_value(
        1
    ) == pytest.approx(exact.compute_p_value(1), abs=0.015)


def test_permutations_stay_within_tasks():
    baseline_scores = np.array([[0.0, 0.01, 0.02], [100.0, 100.01, 100.02]])
    assert compute_verdict(baseline_scores + 0.1, baseline_scores)["p"] == pytest.approx(2 / 20**2)


def test_verdict_follows_direction_and_significance():
    high, low = [[0.9, 0.8, 1, 0.95, 0.85]], [[0, 0.1, 0.2, 0.05, 0.15]]
    assert compute_verdict(high, low)["verdict"] == BETTER
    assert compute_verdict(low, high)["verdict"] == WORSE
    assert compute_verdict(high, high)["verdict"] == UNDECIDED
    assert compute_verdict([[0] * 5], [[0] * 5])["verdict"] == UNDECIDED
    assert compute_verdict([high[0][:3]], [low[0][:3]])["verdict"] == TOO_FEW
    assert compute_verdict([[1]], [[0]])["smallest_effect"] == np.inf


@pytest.mark.parametrize("tasks", [1, 3])
def test_smallest_effect_is_significance_boundary(tasks):
    rng = np.random.default_rng(1)
    method_scores, baseline_scores = rng.normal(size=(tasks, 5)), rng.normal(size=(tasks, 10))
    method_scores += baseline_scores.mean() - method_scores.mean()
    smallest = compute_verdict(method_scores + 0.01, baseline_scores)["smallest_effect"]
    assert (
        compute_verdict(method_scores + 0.999 * smallest, baseline_scores)["verdict"] == UNDECIDED
    )
    assert compute_verdict(method_scores + 1.001 * smallest, baseline_scores)["verdict"] == BETTER


@pytest.mark.parametrize("task_count", [1, 3])
def test_interval_holds_exactly_the_shifts_that_are_not_rejected(task_count):
    rng = np.random.default_rng(2)
    method_scores = rng.exponential(size=(task_count, 5)) + 1
    baseline_scores = rng.exponential(size=(task_count, 10))
    low, high = compute_verdict(method_scores, baseline_scores)[
        ["difference_low", "difference_high"]
    ]
    shifts = (low - 1e-4, low + 1e-4, high - 1e-4, high + 1e-4)
    verdicts = [compute_verdict(method_scores - s, baseline_scores)["verdict"] for s in shifts]
    assert verdicts == [BETTER, UNDECIDED, UNDECIDED, WORSE]


def test_corrected_interval_excludes_zero_exactly_for_significant_verdicts():
    rng = np.random.default_rng(0)
    method_scores = list(rng.normal(size=(3, 5)))
    shifts = np.linspace(-2, 2, 15)
    table = compute_verdicts([(method_scores, list(rng.normal(s, size=(3, 10)))) for s in shifts])
    assert set(table["verdict"]) == {BETTER, WORSE, UNDECIDED}
    assert list(table["difference_low"] > 0) == list(table["verdict"] == BETTER)
    assert list(table["difference_high"] < 0) == list(table["verdict"] == WORSE)


def test_holm_correction_stops_at_first_non_rejection():
    adjusted, levels = apply_holm_correction([0.04, 0.001, 0.03, 0.02])
    assert adjusted == pytest.approx([0.06, 0.004, 0.06, 0.06])
    assert levels == pytest.approx([0.05 / 3, 0.05 / 4, 0.05 / 3, 0.05 / 3])


def test_verdicts_need_more_seeds_in_larger_family():
    pair = ([np.arange(5.0) + 10], [np.arange(5.0)])
    assert set(compute_verdicts([pair] * 6)["verdict"]) == {BETTER}
    assert set(compute_verdicts([pair] * 7)["verdict"]) == {TOO_FEW}


def measure_rejection_rate(method_rate, baseline_rate, trials):
    rng = np.random.default_rng(0)
    verdicts = (
        compute_verdict(rng.random((3, 5)) < method_rate, rng.random((3, 10)) < baseline_rate)[
            "verdict"
        ]
        for _ in range(trials)
    )
    return np.mean([verdict in (BETTER, WORSE) for verdict in verdicts])


@pytest.mark.slow
def test_false_verdict_rate_on_binary_scores_is_below_alpha():
    assert measure_rejection_rate(0.5, 0.5, 1000) <= 0.05


@pytest.mark.slow
def test_power_on_binary_scores_exceeds_80_percent():
    assert measure_rejection_rate(0.8, 0.2, 200) >= 0.8
