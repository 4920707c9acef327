from dataclasses import replace
from math import comb

import numpy as np
import pytest

from curiobench.analysis.claims import (
    ALL_CLAIMS,
    INCONCLUSIVE,
    NOT_RUN,
    NOT_SHOWN,
    REPRODUCED,
    REVERSED,
    SMALLER,
    evaluate_claims,
)
from curiobench.analysis.selection import make_experiment_grids
from curiobench.analysis.verdicts import ALPHA
from curiobench.registry import EXPERIMENTS
from curiobench.registry.claims import CLAIMS
from curiobench.registry.hypotheses import Measure
from curiobench.store.protocol import RunProtocol
from curiobench.store.read import read
from curiobench.store.write import write_plan
from helpers.claims import CLAIM, CONTROL, OFFSETS, evaluate_claim, make_grid, make_level_grid
from helpers.results import BUDGET, TASK, add_run, add_sweep, read_single_grid

TIME_CLAIM = replace(
    CLAIM, measure=Measure("last", "time", never="budget"), direction="lower", ratio=0.5
)
SMALLER_BUT_REAL = "the threshold is rejected; the effect is significant"
SMALLER_OR_ABSENT = "the threshold is rejected; the effect is not significant and may be zero"
NEAR_MISS = "the effect is significant; the threshold is neither met nor rejected"
NOT_SIGNIFICANT = "no test is significant"
SHORTENED = "runs below the registered budget cannot reject the threshold"


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    return make_level_grid(tmp_path_factory.mktemp("results"))


@pytest.mark.parametrize(
    ("changes", "verdict", "reason"),
    [
        ({"margin": 0.3}, REPRODUCED, ""),
        ({"margin": 0.31}, NOT_SHOWN, NEAR_MISS),
        ({"margin": 0.4}, SMALLER, SMALLER_BUT_REAL),
        ({"ratio": 2.0}, SMALLER, SMALLER_BUT_REAL),
        ({"against": "equal", "margin": 0.1}, SMALLER, SMALLER_OR_ABSENT),
        ({"against": "equal"}, NOT_SHOWN, NOT_SIGNIFICANT),
        ({"direction": "lower"}, REVERSED, ""),
        ({"direction": "lower", "margin": 0.1}, REVERSED, ""),
        ({"method": "low", "against": "high", "direction": "lower", "ratio": 0.7}, REPRODUCED, ""),
        # Non-inferiority.
        ({"against": "equal", "margin": -0.1}, REPRODUCED, ""),
        ({"against": "equal", "margin": -0.001}, NOT_SHOWN, NOT_SIGNIFICANT),
        ({"method": "low", "against": "high", "ratio": 0.5}, REPRODUCED, ""),
        ({"method": "low", "against": "high", "ratio": 0.9}, REVERSED, ""),
        ({"method": "zero", "against": "zero", "ratio": 0.5}, NOT_SHOWN, NOT_SIGNIFICANT),
        # Constants.
        ({"against": 0.7}, REPRODUCED, ""),
        ({"against": 0.9}, REVERSED, ""),
        ({"against": (1.0,), "margin": -0.25}, REPRODUCED, ""),
        ({"against": (1.0,), "margin": -0.1}, SMALLER, "the threshold is rejected"),
        # Missing data.
        (
            {"method": "few", "against": "few"},
            NOT_SHOWN,
            "too few seeds for any significant result",
        ),
        ({"against": "absent"}, NOT_RUN, ""),
        ({"method": "imported"}, NOT_RUN, ""),
        ({"measure": Measure("last", "unrecorded")}, NOT_RUN, ""),
    ],
)
@pytest.mark.slow
def test_verdict_and_reason(grid, changes, verdict, reason):
    result = evaluate_claim(grid, **changes)
    assert (result.verdict, result.reason) == (verdict, reason)


@pytest.mark.parametrize(
    ("changes", "verdict", "reason"),
    [
        ({"margin": 0.3}, REPRODUCED, ""),
        ({"direction": "lower"}, REVERSED, ""),
        ({"margin": 0.4}, NOT_SHOWN, SHORTENED),
        ({"against": 0.9}, NOT_SHOWN, SHORTENED),
    ],
)
def test_shortened_runs_reject_no_threshold(grid, changes, verdict, reason):
    shortened = replace(grid, experiment=replace(grid.experiment, steps=2 * BUDGET))
    result = evaluate_claim(shortened, **changes)
    assert (result.verdict, result.reason) == (verdict, reason)


@pytest.mark.parametrize(
    ("changes", "verdict", "reason"),
    [
        ({}, REPRODUCED, ""),
        ({"against": 0.52}, REPRODUCED, ""),  # exactly the mean
        ({"against": 0.53}, INCONCLUSIVE, 'the control "it learns" fails'),
        ({"against": 0.53, "other_methods": ("high",)}, REPRODUCED, ""),
        ({"against": "high", "ratio": 0.7}, INCONCLUSIVE, 'the control "it learns" fails'),
        ({"against": "high", "ratio": 0.7, "direction": "lower"}, REPRODUCED, ""),
        ({"method": "absent"}, INCONCLUSIVE, 'the control "it learns" was not run'),
        ({"method": "imported"}, INCONCLUSIVE, 'the control "it learns" was not run'),
    ],
)
def test_control_is_evaluated_on_runs(grid, changes, verdict, reason):
    result = evaluate_claim(grid, controls=(replace(CONTROL, **changes),))
    assert (result.verdict, result.reason) == (verdict, reason)


@pytest.mark.parametrize("changes", [{"direction": "lower"}, {"margin": 0.4}])
def test_failed_control_overrides_negative_verdicts(grid, changes):
    controls = (CONTROL, replace(CONTROL, against=0.9))
    assert evaluate_claim(grid, controls=controls, **changes).verdict == INCONCLUSIVE


def test_caveat_is_reported_only_if_it_holds_and_keeps_verdict(grid):
    result = evaluate_claim(grid, caveats=(replace(CONTROL, against=0.9), CONTROL))
    assert result.verdict == REPRODUCED
    assert [item.control for item in result.caveats] == [CONTROL]


def test_holm_family_is_one_experiment_including_claims_not_run(grid):
    same_family = replace(CLAIM, id="same", against="absent")
    other_family = replace(same_family, id="other", experiment="other")
    result, *_ = evaluate_claims([CLAIM, same_family, other_family], [grid])
    assert result.p_values.claimed == pytest.approx(2 / 252)


def test_paired_test_matches_hand_computed_p_values(tmp_path):
    baseline = np.array([0.1, 0.3, 0.5, 0.7, 0.8, 0.9])
    differences = np.array([6, 5, 4, 3, 2, -1]) / 100
    grid = make_grid(tmp_path, {"high": baseline + differences, "low": baseline})
    # The differences sum to 0.19. Of the 64 sign assignments, only the observed one and the
    # all-positive one reach that sum, and only the latter exceeds it.
    result = evaluate_claim(grid, paired=True, margin=0.03)
    assert (result.verdict, result.paired) == (REPRODUCED, True)
    assert result.p_values.claimed == pytest.approx(2 / 64)
    assert result.p_values.opposite == pytest.approx(63 / 64)
    # Less a margin of 0.07, all six differences are negative.
    result = evaluate_claim(grid, paired=True, margin=0.07)
    assert (result.verdict, result.p_values.shortfall) == (SMALLER, pytest.approx(1 / 64))
    assert evaluate_claim(grid, margin=0.03).verdict == NOT_SHOWN


def test_paired_claim_with_unequal_seeds_uses_every_run_unpaired(grid):
    result = evaluate_claim(grid, against="few", paired=True)
    assert not result.paired
    assert result.p_values.claimed == pytest.approx(1 / comb(7, 2))


def simulate_smaller_rate(grid, monkeypatch, claim, sample_values, trial_count=400):
    """Return the fraction of trials that reject the threshold, each with new values of the runs."""
    rng = np.random.default_rng(0)

    def measure_runs(grid, measure):
        values = np.full(len(grid.runs), np.nan)
        values[grid.cells[TASK, "high"]], values[grid.cells[TASK, "low"]] = sample_values(rng)
        return values

    monkeypatch.setattr("curiobench.analysis.claim_samples.measure_runs", measure_runs)
    verdicts = [evaluate_claims([claim], [grid])[0].verdict for _ in range(trial_count)]
    return np.isin(verdicts, (SMALLER, REVERSED)).mean()


def make_normal_sampler(effect):
    return lambda rng: rng.normal([[effect], [0]], 0.1, (2, 5))


def sample_solved_or_not(rng):
    return rng.random((2, 5)) < [[0.8], [0.3]]


def sample_paired_scores(rng):
    return rng.normal([[0.2], [0]], 0.05, (2, 5)) + rng.random(5)


def sample_censored_times(rng):
    """The method is exactly twice as fast, and 78% of the baseline's runs exceed the budget."""
    return np.minimum(rng.exponential([[2 * BUDGET], [4 * BUDGET]], (2, 5)), BUDGET)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("claim", "sample_values"),
    [
        (replace(CLAIM, margin=0.2), make_normal_sampler(0.2)),
        (replace(CLAIM, margin=0.5), sample_solved_or_not),
        (replace(CLAIM, margin=0.2, paired=True), sample_paired_scores),
        (TIME_CLAIM, sample_censored_times),
    ],
    ids=["normal", "solved or not", "paired", "censored"],
)
def test_true_size_is_rejected_at_most_at_nominal_rate(grid, monkeypatch, claim, sample_values):
    rate = simulate_smaller_rate(grid, monkeypatch, claim, sample_values)
    assert rate <= ALPHA + 2 * np.sqrt(ALPHA * (1 - ALPHA) / 400)


def test_absent_effect_is_rejected_with_high_power(grid, monkeypatch):
    claim = replace(CLAIM, margin=0.2)
    assert simulate_smaller_rate(grid, monkeypatch, claim, make_normal_sampler(0), 100) > 0.8


def test_two_fully_censored_methods_do_not_reject_speed_up(grid):
    (result,) = evaluate_claims([TIME_CLAIM], [grid])
    assert (result.evidence.method_mean, result.evidence.threshold) == (BUDGET, BUDGET / 2)
    assert (result.verdict, result.p_values.shortfall) == (NOT_SHOWN, 1)


@pytest.mark.parametrize(("revision", "verdict"), [(1, INCONCLUSIVE), (2, REPRODUCED)])
@pytest.mark.slow
def test_earlier_task_revision_decides_no_claim(tmp_path, revision, verdict):
    scores = {"high": 0.8 + OFFSETS, "low": 0.5 + OFFSETS}
    grid = make_grid(tmp_path, scores, protocol=RunProtocol({"task.revision": revision}))
    assert evaluate_claim(grid, min_task_revision=2).verdict == verdict


@pytest.mark.parametrize(
    ("dense_score", "verdict"), [(0.06, INCONCLUSIVE), (0.9, REPRODUCED)], ids=["weak", "sound"]
)
@pytest.mark.slow
def test_icm_beats_pixels_depends_on_dense_task(tmp_path, dense_score, verdict):
    sparse_tasks = ["vizdoom-sparse", "vizdoom-very-sparse"]
    scores = {"ppo+icm": 0.7 + OFFSETS, "ppo+icm-pixels": OFFSETS}
    add_sweep(tmp_path, "vizdoom-density", sparse_tasks, scores)
    scores["ppo+icm-pixels"] = dense_score + OFFSETS
    add_sweep(tmp_path, "vizdoom-density", ["vizdoom-dense"], scores)
    (result,) = evaluate_claims([CLAIMS["icm-beats-pixels"]], [read_single_grid(tmp_path)])
    assert result.verdict == verdict


@pytest.mark.parametrize(("ppo_tv_score", "verdict"), [(0.0, INCONCLUSIVE), (0.4, REPRODUCED)])
@pytest.mark.slow
def test_keycorridor_tv_claim_depends_on_plain_ppo(tmp_path, ppo_tv_score, verdict):
    add_sweep(tmp_path, "noisy-tv", [TASK], {"ppo+icm": 0.9 + OFFSETS, "ppo": 0.4 + OFFSETS})
    tv_scores = {"ppo+icm": OFFSETS, "ppo": ppo_tv_score + OFFSETS}
    add_sweep(tmp_path, "noisy-tv", ["keycorridor-noisy-tv"], tv_scores)
    (result,) = evaluate_claims([CLAIMS["tv-traps-icm"]], [read_single_grid(tmp_path)])
    assert result.verdict == verdict
    assert result.evidence.method_mean == pytest.approx(0.02)
    assert result.evidence.baseline_mean == pytest.approx(0.92)


@pytest.mark.parametrize(
    ("trapped_methods", "verdicts"),
    [
        (["ppo+icm", "ppo+rnd"], [REPRODUCED, REPRODUCED, REVERSED]),
        (["ppo+noveld"], [SMALLER, REPRODUCED, REPRODUCED]),
        (["ppo+ec"], [SMALLER, REVERSED, INCONCLUSIVE]),
        ([], [SMALLER, INCONCLUSIVE, INCONCLUSIVE]),
    ],
)
@pytest.mark.slow
def test_maze_tv_claims_use_mean_fraction_of_tv_actions(tmp_path, trapped_methods, verdicts):
    methods = ["ppo", "ppo+icm", "ppo+ec", "ppo+rnd", "ppo+noveld"]
    add_sweep(tmp_path, "noisy-tv", ["maze-sparse"], dict.fromkeys(methods, 0.9 + OFFSETS))
    plan = [("maze-noisy-tv", method, seed, BUDGET) for method in methods for seed in range(5)]
    for task, method, seed, _ in plan:
        # Every method ends at the chance level, so only the mean shows a trap.
        fractions = {BUDGET // 2: 0.8 if method in trapped_methods else 0.14, BUDGET: 0.14}
        rows = [
            ("tv_action_fraction", step, "steps", "", fraction + OFFSETS[seed])
            for step, fraction in fractions.items()
        ]
        add_run(tmp_path, task, method, seed, metrics=rows)
    write_plan(tmp_path, "noisy-tv", plan)
    (grid,) = make_experiment_grids(read([tmp_path]))
    grid = replace(grid, experiment=replace(grid.experiment, steps=BUDGET))
    claims = [CLAIMS[f"maze-tv-{name}"] for name in ("traps-icm", "spares-ec", "spares-rnd")]
    assert [result.verdict for result in evaluate_claims(claims, [grid])] == verdicts


@pytest.mark.parametrize("claim", ALL_CLAIMS, ids=lambda claim: claim.id)
def test_registered_claim_has_control_and_registered_cells_with_enough_seeds(claim):
    assert claim.controls
    experiment = EXPERIMENTS[claim.experiment]
    for record in (claim, *claim.controls, *claim.caveats):
        record_experiment = EXPERIMENTS[record.experiment or claim.experiment]
        for task, method in record.cells:
            assert task in record_experiment.tasks
            assert method in record_experiment.methods
    seeds = experiment.seeds
    is_two_sample = isinstance(claim.against, str) and not claim.paired
    permutation_count = comb(2 * seeds, seeds) if is_two_sample else 2**seeds
    family_size = sum(other.experiment == claim.experiment for other in ALL_CLAIMS)
    assert family_size / permutation_count ** len(claim.tasks) <= ALPHA
    assert [other.id for other in ALL_CLAIMS].count(claim.id) == 1
