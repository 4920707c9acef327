import numpy as np
import pytest
from rliable import metrics
from scipy import stats

from curiobench.analysis import intervals

# Synthetic normalised scores, (tasks, seeds) for each method.
SCORES = {
    "a": [
        [0.959, 0.79, 0.827, 0.897, 1.037, 0.725, 0.692, 0.935, 0.965, 0.859],
        [0.703, 0.985, 1.091, 0.855, 0.942, 0.828, 0.899, 0.871, 0.927, 0.827],
        [0.036, 0.009, 0.048, 0.694, 0.823, 0.861, 0.008, 0.998, 1.206, 0.964],
        [0.014, 0.641, 0.005, 0.014, 0.031, 0.012, 0.991, 0.031, 1.08, 0.627],
        [0.991, 0.84, 0.774, 0.99, 0.804, 0.969, 0.089, 0.018, 0.032, 0.052],
        [0.036, 0.01, 0.118, 0.009, 0.032, 0.033, 0.037, 0.887, 0.655, 1.028],
    ],
    "b": [
        [0.763, 0.779, 0.07, 0.975, 0.812, 0.903, 0.022, 0.005, 1.079, 1.119],
        [0.003, 0.009, 0.895, 0.015, 0.017, 1.0, 0.857, 1.047, 0.111, 0.02],
        [0.89, 0.064, 0.011, 0.039, 1.018, 0.019, 0.016, 0.024, 0.834, 0.04],
        [0.832, 0.003, 0.034, 0.0, 0.004, 0.025, 0.017, 0.001, 0.041, 0.89],
        [0.012, 0.038, 0.013, 0.016, 0.016, 0.022, 0.004, 0.003, 0.004, 0.07],
        [0.002, 0.003, 0.048, 0.008, 0.017, 0.015, 0.889, 0.013, 0.02, 0.029],
    ],
    "c": [
        [0.011, 0.008, 0.924, 0.002, 0.965, 0.024, 0.843, 0.035, 0.055, 0.626],
        [0.013, 0.023, 0.023, 0.041, 0.711, 0.014, 0.012, 0.01, 0.015, 0.925],
        [0.014, 1.022, 0.043, 0.085, 0.001, 0.007, 0.001, 0.0, 0.001, 0.899],
        [0.062, 1.053, 0.002, 0.043, 0.025, 0.044, 0.015, 0.057, 0.093, 0.022],
        [0.006, 0.011, 0.005, 0.006, 0.051, 0.016, 0.014, 0.032, 0.005, 0.026],
        [0.085, 0.909, 0.003, 0.011, 0.004, 0.012, 0.0, 0.075, 0.902, 0.065],
    ],
}
# The value and the 95% interval that rliable 1.2.0 gives for them, with 50,000 resamples (5,000 for
# the probability). The interval ends have a resampling error of about 0.01.
RLIABLE_AGGREGATES = {
    "a": {
        "median": [0.5603, 0.4009, 0.7477],
        "iqm": [0.6540333333, 0.495, 0.8123],
        "mean": [0.5851833333, 0.4971, 0.6746],
        "optimality_gap": [0.4221833333, 0.3355, 0.508],
    },
    "b": {
        "median": [0.2401, 0.106, 0.3757],
        "iqm": [0.0811, 0.0221, 0.243],
        "mean": [0.27575, 0.1887, 0.3653],
        "optimality_gap": [0.7286333333, 0.6406, 0.8143],
    },
    "c": {
        "median": [0.19265, 0.0679, 0.2888],
        "iqm": [0.0279666667, 0.0181, 0.076],
        "mean": [0.18345, 0.1067, 0.2692],
        "optimality_gap": [0.8178, 0.733, 0.8936],
    },
}
RLIABLE_PROBABILITY_A_OVER_B = [0.7066666667, 0.6117, 0.7983]


def test_bootstrap_matches_scipy():
    samples = [np.array(seeds) for seeds in SCORES["a"]]
    expected = stats.bootstrap(
        samples,
        lambda *resampled, axis: intervals.compute_mean(resampled),
        n_resamples=500,
        method="percentile",
        rng=np.random.default_rng(0),
    ).confidence_interval
    assert intervals.bootstrap(intervals.compute_mean, samples, 500)[1:] == pytest.approx(expected)


def test_estimates_match_rliable_reference_values():
    samples = {method: list(np.array(tasks)) for method, tasks in SCORES.items()}
    probability = intervals.compute_probability_of_improvement(samples["a"], samples["b"])
    pairs = [(probability, RLIABLE_PROBABILITY_A_OVER_B)]
    for method, tasks in samples.items():
        estimates = np.transpose(intervals.estimate_aggregates(tasks))
        expected = [RLIABLE_AGGREGATES[method][name] for name in intervals.AGGREGATE_NAMES]
        pairs += zip(estimates, expected, strict=True)
    for (value, *ends), (expected_value, *expected_ends) in pairs:
        assert value == pytest.approx(expected_value, abs=1e-9)
        assert ends == pytest.approx(expected_ends, abs=0.015)


@pytest.mark.parametrize(("tasks", "seeds"), [(1, 3), (3, 5), (4, 10)])
def test_point_estimates_match_rliable(tasks, seeds):
    rng = np.random.default_rng(tasks)
    method_scores, baseline_scores = (rng.uniform(0, 1.5, (tasks, n)).round(1) for n in (seeds, 7))
    names = (f"aggregate_{metric}" for metric in intervals.AGGREGATE_NAMES)
    expected = [getattr(metrics, name)(method_scores.T) for name in names]
    assert intervals.estimate_aggregates(list(method_scores), 10).value == pytest.approx(expected)
    expected = metrics.probability_of_improvement(method_scores.T, baseline_scores.T)
    assert intervals.compute_probability_of_improvement(
        list(method_scores), list(baseline_scores), 10
    ).value == pytest.approx(expected)


def test_aggregates_weigh_tasks_equally_with_unequal_seeds():
    few, many = np.array([0.0, 0.2, 0.4, 0.9]), np.array([0.5, 0.6, 0.7, 1.0])
    even = intervals.estimate_aggregates([few, many], 10).value
    assert intervals.estimate_aggregates([few, np.tile(many, 3)], 10).value == pytest.approx(even)


def test_bootstrap_resamples_within_tasks():
    estimate = intervals.estimate_aggregates([np.zeros(5), np.ones(5)])
    assert np.array(estimate) == pytest.approx(0.5)


def test_bootstrap_gives_no_interval_for_one_seed():
    value, low, high = intervals.estimate_aggregates([np.array([0.25]), np.array([0.75])])
    assert value == pytest.approx(0.5)
    assert np.isnan([low, high]).all()


def test_profile_counts_runs_strictly_above_each_threshold():
    samples = [np.array([0.0, 0.5]), np.array([0.5, 1.0])]
    value, low, high = intervals.estimate_profile(samples, np.array([0.0, 0.5, 1.0]))
    assert [list(row) for row in (value, low, high)] == [[0.75, 0.25, 0], [0.5, 0, 0], [1, 0.5, 0]]
