"""Each bonus's defining property, against values computed by hand or by a reference loop."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from curiobench.bonuses.common.cts_model import DensityModel
from curiobench.bonuses.common.episodic_counts import EpisodicCounts
from curiobench.bonuses.common.knn_memory import EpisodicKNNMemory
from curiobench.bonuses.common.trainable import evaluate_on_obs, split_into_segments
from curiobench.bonuses.cts import compute_pseudo_count_bonus
from curiobench.bonuses.disagreement import Disagreement
from curiobench.bonuses.drnd import DRND, compute_drnd_bonus
from curiobench.bonuses.dynamics import Dynamics
from curiobench.bonuses.e3b import E3B
from curiobench.bonuses.e3b_rnd import E3BRND
from curiobench.bonuses.episodic_count import EpisodicCount
from curiobench.bonuses.icm import ICM
from curiobench.bonuses.icm_pixels import ICMPixels
from curiobench.bonuses.ngu import NGU, compute_episodic_novelty
from curiobench.bonuses.noveld import NovelD
from curiobench.bonuses.oracle import GridOracle
from curiobench.bonuses.re3 import RE3
from curiobench.bonuses.ride import RIDE
from curiobench.bonuses.rnd import RND
from curiobench.bonuses.simhash import SimHash
from helpers.training import make_transitions, make_vector_spec

INF = float("inf")


def make_bonus(bonus_class, size=1, **settings):
    return bonus_class(make_vector_spec(size, settings=bonus_class.Settings(**settings)))


class Zero(nn.Module):
    def forward(self, rows):
        return rows[..., :1] * 0


def compute_rewards(bonus, batch):
    return bonus.reward(batch).flatten().tolist()


def make_batch_with_reset():
    """Four steps, 0→1, 1→2 (an end), 50→51, 51→52."""
    batch = make_transitions([0, 1, 2, 51, 52], ends=[1])
    return replace(batch, obs=torch.tensor([0.0, 1, 50, 51]).view(4, 1, 1))


def test_trainable_helpers_skip_reset_transitions():
    batch = make_batch_with_reset()
    assert torch.equal(evaluate_on_obs(torch.neg, -batch.next_obs, batch), -batch.obs)
    obs, _, weight = split_into_segments(batch)
    pairs = torch.stack([obs[0, :-1, 0], obs[0, 1:, 0]], 1)[weight[0] > 0]
    assert pairs.tolist() == [[0, 1], [50, 51], [51, 52]]


def test_icm_reward_equals_forward_model_error():
    bonus = make_bonus(ICM, features=1, paper_losses=True)
    bonus.encoder, bonus.dynamics = nn.Identity(), Zero()
    assert compute_rewards(bonus, make_transitions([0, 2, 4])) == [2, 8]
    pixels = make_bonus(ICMPixels)
    pixels.decoder = Zero()
    assert compute_rewards(pixels, make_transitions([0, 2, 4])) == [2, 8]


@pytest.mark.slow
def test_icm_ignores_noise_that_icm_pixels_rewards():
    random = np.random.default_rng(0)

    def batch(noise):
        actions = random.integers(2, size=256)
        signal = np.repeat(np.r_[0, actions][:, None], 2, 1) * 2 - 1
        return make_transitions(
            np.c_[signal, noise * random.normal(size=(257, 2))], actions=actions
        )

    gaps = []
    for bonus_class in (ICM, ICMPixels):
        bonus = make_bonus(bonus_class, 4, features=8, hidden=32, learning_rate=1e-2, minibatches=2)
        first = bonus.reward(batch(1)).mean()
        for _ in range(60):
            bonus.update(batch(1))
        gaps.append(bonus.reward(batch(1)).mean() / first)
    assert gaps[0] < 0.1 < 0.3 < gaps[1]


@pytest.mark.parametrize("bonus_class", [RND, Dynamics, Disagreement, ICM, ICMPixels])
@pytest.mark.slow
def test_reward_is_lower_for_trained_states(bonus_class):
    unwhitened = {"whiten": False} if issubclass(bonus_class, RND) else {}
    bonus = make_bonus(bonus_class, 8, features=16, learning_rate=3e-3, minibatches=1, **unwhitened)
    familiar, new = (
        make_transitions(states) for states in np.random.default_rng(0).normal(size=(2, 9, 8))
    )
    for _ in range(150):
        bonus.update(replace(familiar))
    assert bonus.reward(familiar).mean() < 0.5 * bonus.reward(new).mean()


def test_rnd_reward_equals_error_on_whitened_next_obs():
    bonus = make_bonus(RND, features=1)
    bonus.target, bonus.predictor = nn.Identity(), Zero()
    bonus.warm_up(make_transitions([99, 8, 12]))  # mean 10, standard deviation 2
    assert compute_rewards(bonus, make_transitions([0, 10, 14, 100])) == pytest.approx([0, 4, 25])


def test_noveld_rewards_novelty_increase_once_per_episode():
    bonus = make_bonus(NovelD, features=1, whiten=False)
    bonus.target, bonus.predictor = nn.Identity(), Zero()
    assert compute_rewards(bonus, make_transitions([2, 4, 1, 4, 1, 4], ends=[3])) == [
        3,
        0,
        0,
        0,
        3.5,
    ]


def test_ride_reward_equals_impact_over_root_of_count():
    bonus = make_bonus(RIDE)
    bonus.encoder = nn.Identity()
    assert compute_rewards(bonus, make_transitions([0, 3, 1, 3])) == pytest.approx(
        [3, 2, 2 / 2**0.5]
    )


def test_oracle_rewards_first_visit_in_episode():
    batch = replace(
        make_transitions([0] * 6, ends=[2]), position_id=torch.tensor([[5], [6], [5], [5], [5]])
    )
    assert compute_rewards(GridOracle(make_vector_spec(1)), batch) == [1, 1, 0, 1, 0]


@pytest.mark.slow
def test_e3b_matches_hand_computed_values():
    bonus = make_bonus(E3B, features=1, ridge=1.0)
    bonus.encoder = nn.Identity()
    assert compute_rewards(bonus, make_transitions([0, 1, 2, 3])) == pytest.approx(
        [0, 4 / 2, 9 / 6]
    )
    assert compute_rewards(bonus, make_transitions([3, 3, 1, 1], ends=[0])) == pytest.approx(
        [9 / 15, 0, 1 / 2]
    )


def test_e3b_rnd_multiplies_e3b_by_unsquared_rnd_error():
    bonus = make_bonus(E3BRND, 2, features=2, ridge=1.0, whiten=False)
    bonus.encoder, bonus.lifelong.target, bonus.lifelong.predictor = (
        nn.Identity(),
        nn.Identity(),
        Zero(),
    )
    batch = make_transitions([[0, 0], [1, 0], [3, 4]])  # C is diag(2, 1) at the second step
    assert compute_rewards(bonus, batch) == pytest.approx([0, (9 / 2 + 16) * 5])


def test_e3b_rnd_trains_both_factors():
    bonus = make_bonus(E3BRND, 8, whiten=False, learning_rate=3e-3, minibatches=1)
    batch = make_transitions(np.eye(8)[[0, 1, 2, 3, 4]], actions=[0, 1, 2, 0])
    first, *_, last = (bonus.update(replace(batch)) for _ in range(30))
    assert last["bonus_loss"] < 0.1 * first["bonus_loss"]
    assert last["rnd_loss"] < 0.1 * first["rnd_loss"]


@pytest.mark.parametrize(
    ("first_visit", "expected"), [(True, [1, 1, 0, 0, 1]), (False, [1, 1, 2**-0.5, 3**-0.5, 1])]
)
def test_episodic_count_matches_hand_computed_values(first_visit, expected):
    bonus = make_bonus(EpisodicCount, first_visit=first_visit)
    batch = make_transitions([0, 1, 2, 1, 1, 1], ends=[3])
    assert compute_rewards(bonus, batch) == pytest.approx(expected)


ROLLOUTS = st.lists(st.integers(1, 6), min_size=1, max_size=4), st.integers(0, 1000)


def generate_rollouts(lengths, seed, size):
    """Rollouts of two environments, with each step's earlier features in its episode."""
    random, seen = np.random.default_rng(seed), [[], []]
    for length in lengths:
        features, done = (
            random.integers(3, size=(length, 2, size)),
            random.random((length, 2)) < 0.2,
        )
        pasts = []
        for t, env in np.ndindex(length, 2):
            pasts.append((features[t, env], np.reshape(seen[env], (-1, size))))
            seen[env] = [] if done[t, env] else [*seen[env], features[t, env]]
        yield torch.tensor(features), torch.tensor(done), pasts


@given(*ROLLOUTS)
@pytest.mark.slow
def test_e3b_matches_per_step_matrix_inverse(lengths, seed):
    bonus = E3B(make_vector_spec(3, 2, settings=E3B.Settings(features=3)))
    for features, done, pasts in generate_rollouts(lengths, seed, 3):
        expected = [
            now @ np.linalg.solve(past.T @ past + 0.1 * np.eye(3), now) * bool(len(past))
            for now, past in pasts
        ]
        assert bonus.compute_novelty(features, done).flatten().tolist() == pytest.approx(
            expected, abs=1e-4
        )


@given(*ROLLOUTS)
def test_episodic_counts_match_reference_loop(lengths, seed):
    counts = EpisodicCounts(make_vector_spec(num_envs=2))
    for features, done, pasts in generate_rollouts(lengths, seed, 1):
        assert counts(features[..., 0], done).flatten().tolist() == [
            1 + (past == now).sum() for now, past in pasts
        ]


@given(*ROLLOUTS)
def test_knn_memory_matches_brute_force_search(lengths, seed):
    memory = EpisodicKNNMemory(2, 100, 2)
    for features, done, pasts in generate_rollouts(lengths, seed, 2):
        expected = [sorted([*((past - now) ** 2).sum(1), INF, INF])[:2] for now, past in pasts]
        assert memory(features.float(), done, 2).flatten(0, 1).tolist() == expected


@given(*ROLLOUTS)
def test_knn_memory_compares_a_query_with_its_own_steps_key_too(lengths, seed):
    memory = EpisodicKNNMemory(2, 100, 2)
    for features, done, pasts in generate_rollouts(lengths, seed, 2):
        expected = [((np.vstack([past, now]) - now - 1) ** 2).sum(1).min() for now, past in pasts]
        assert memory(features.float(), done, 1, features + 1.0).flatten().tolist() == expected


def test_knn_memory_forgets_steps_beyond_its_capacity():
    memory, done = EpisodicKNNMemory(1, 2, 1), torch.zeros(3, 1, dtype=torch.bool)
    memory(torch.tensor([0.0, 5, 9]).view(3, 1, 1), done, 1)
    assert memory(torch.zeros(1, 1, 1), done[:1], 3).flatten().tolist() == [25, 81, INF]


def test_ngu_matches_hand_computed_values():
    distances = torch.tensor([[0.0, 0.008, 0.0083, INF], [INF] * 4])
    assert compute_episodic_novelty(distances).tolist() == pytest.approx(
        [1 / (2.25**0.5 + 0.001), 0], rel=1e-4
    )
    assert compute_episodic_novelty(torch.zeros(1, 65)).item() == 0


@pytest.mark.parametrize(("error", "multiplier"), [(0.0, 1), (4.0, 3), (100.0, 5)])
def test_ngu_multiplier_is_clipped_standardised_error(error, multiplier):
    bonus = make_bonus(NGU)
    bonus.error.add(torch.tensor([1.0, 3.0]))
    bonus.lifelong.reward = lambda batch: torch.full(batch.done.shape, error)
    assert compute_rewards(bonus, make_transitions([1, 1, 1])) == pytest.approx(
        [0, multiplier / 1.001], rel=1e-3
    )


def test_re3_rewards_kth_neighbour_distance_across_episodes():
    bonus = make_bonus(RE3, features=1, neighbour=2)
    bonus.encoder = nn.Identity()
    assert compute_rewards(bonus, make_transitions([9, 0, 1, 4, 5], ends=[1])) == pytest.approx(
        np.log1p([0, 0, 4, 4])
    )


def test_disagreement_equals_ensemble_variance():
    bonus = make_bonus(Disagreement, features=1, models=2)
    bonus.ensemble[-1].weight.data.zero_()
    bonus.ensemble[-1].bias.data = torch.tensor([[[1.0]], [[5.0]]])
    assert compute_rewards(bonus, make_transitions([0, 7, -3])) == [4, 4]


def test_simhash_counts_directions_across_episodes():
    bonus, batch = make_bonus(SimHash), make_transitions([0, 1, 2, -1], ends=[0])
    assert compute_rewards(bonus, batch) == pytest.approx([1, 2**-0.5, 1])
    bonus.update(batch)
    assert compute_rewards(bonus, make_transitions([0, 5])) == pytest.approx([3**-0.5])


def test_drnd_matches_hand_computed_values():
    # μ = 2 and B − μ² = 4, so the terms are 0.25 and √(2.25 / 4).
    bonus = compute_drnd_bonus(torch.tensor([[2.5]]), torch.tensor([[[0.0], [4.0]]]), alpha=0.8)
    assert bonus.item() == pytest.approx(0.8 * 0.25 + 0.2 * 0.75)


def test_drnd_predictor_converges_to_target_mean():
    bonus, batch = (
        make_bonus(DRND, 8, whiten=False, learning_rate=3e-3, minibatches=1),
        make_transitions(np.ones((65, 8))),
    )
    before = bonus.reward(replace(batch)).mean()
    for _ in range(100):
        bonus.update(replace(batch))
    assert bonus.reward(batch).mean() < 0.1 * before


@pytest.mark.slow
def test_cts_matches_hand_computed_values():
    # With one pixel every node agrees, so after n visits ρ = (n + 1/8) / (n + 1).
    gains = DensityModel(1).learn(np.full((3, 1, 1), 5, np.uint8))
    chances = (np.arange(4) + 1 / 8) / (np.arange(4) + 1)
    np.testing.assert_allclose(gains, np.diff(np.log(chances)))
    np.testing.assert_allclose(
        compute_pseudo_count_bonus(np.log([1.25, 1, 0.5])), [4.01**-0.5, 0, 0]
    )


def test_cts_gains_do_not_depend_on_batching():
    # The last frame's probability ratio is above 1e100, or exp(230.3).
    frames = np.random.default_rng(0).integers(2, size=(300, 16, 16), dtype=np.uint8)
    frames[-1] = 7
    model = DensityModel(256)
    expected = np.concatenate([model.learn(frame[None]) for frame in frames])
    np.testing.assert_allclose(DensityModel(256).learn(frames), expected)
    assert 231 < expected[-1] < INF


def test_cts_pseudo_counts_grow_with_visits_and_use_context():
    stripes, other = np.tile(np.uint8([[0, 7], [3, 5]]).reshape(2, 1, 2), (1, 4, 2))
    model = DensityModel(16)
    bonus = compute_pseudo_count_bonus(model.learn(np.array([stripes] * 40 + [other])))
    assert (np.diff(bonus[1:40]) < 0).all()
    assert bonus[-1] > 10 * bonus[-2]
