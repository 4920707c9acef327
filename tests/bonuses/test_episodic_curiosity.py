from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from curiobench.bonuses.common.reachability import PairReplay
from curiobench.bonuses.common.reachability_memory import (
    ReachabilityMemory,
    compute_percentile,
    score_every_slot,
    score_on_demand,
)
from curiobench.bonuses.ec import EpisodicCuriosity
from helpers.training import make_transitions, make_vector_spec


def make_bonus(size=1, **settings):
    settings = EpisodicCuriosity.Settings(**{"replay_steps": 2048, "features": size} | settings)
    return EpisodicCuriosity(make_vector_spec(size, settings=settings))


class WithinTwo(nn.Module):
    def forward(self, query, key):
        return torch.where((query - key).abs()[..., 0] < 2, 0.9, 0.1).logit()


def make_bonus_with_fixed_network(**settings):
    bonus = make_bonus(**settings)
    bonus.network.branches, bonus.network.compare = nn.ModuleList([nn.Identity()]), WithinTwo()
    return bonus


@given(st.lists(st.floats(0, 1, width=32), min_size=1, max_size=8), st.integers(0, 3))
def test_compute_percentile_ignores_unused_slots(values, unused_count):
    row = torch.tensor([values + [0.5] * unused_count])
    found = compute_percentile(row, torch.tensor([len(values)]), 0.9)
    assert found.item() == pytest.approx(np.percentile(values, 90), abs=1e-5)


def compare_by_difference(query, key):
    return 1.3 - (query - 0.9 * key).abs()[:, 0]


@given(st.integers(0, 1000), st.integers(1, 12), st.sampled_from([0.0, 0.35, 0.9, 1.0]))
@pytest.mark.slow
def test_score_on_demand_matches_score_every_slot(seed, capacity, percentile):
    generator = torch.Generator().manual_seed(seed)
    expected, actual = (
        ReachabilityMemory(
            torch.zeros(3, capacity, 1),
            torch.zeros(3).long(),
            compare_by_difference,
            percentile,
            0.6,
        )
        for _ in range(2)
    )
    for step_count in (1, 20, 9):
        queries, keys = torch.randint(12, (2, step_count, 3, 1), generator=generator).float()
        done = torch.rand(step_count, 3, generator=generator) < 0.1
        columns = queries, keys, done, torch.randint(capacity, done.shape, generator=generator)
        torch.testing.assert_close(
            score_on_demand(actual, *columns), score_every_slot(expected, *columns)
        )
        torch.testing.assert_close(actual[:2], expected[:2])


@pytest.mark.slow
@pytest.mark.parametrize("comparator", ["dense", "dot", "paper"])
def test_ec_graph_functions_read_no_values_on_the_host(comparator):
    # A meta tensor has no values, so whatever a CUDA graph cannot capture raises.
    settings = EpisodicCuriosity.Settings(comparator=comparator, online=True, replay_steps=8)
    bonus = EpisodicCuriosity(
        replace(make_vector_spec(settings=settings), device=torch.device("meta"))
    )
    embeddings = torch.zeros(2, 1, settings.features, device="meta")
    indices = torch.zeros(4, 2, dtype=torch.long, device="meta")
    evictions = indices[0, :, None]
    assert bonus._score(embeddings, embeddings, evictions.bool(), evictions).shape == (2, 1)
    assert bonus.network(bonus._load_pairs(indices)[0]).shape == (2,)


def test_ec_matches_hand_computed_values():
    bonus = make_bonus_with_fixed_network(alpha=2.0)
    reward = bonus.reward(make_transitions([0, 10, 11, 20, 21]))
    # Similarities: none yet; 0.9; 0.1; and the 90th percentile of 0.1 and 0.9.
    assert reward.flatten().tolist() == pytest.approx([1, -0.8, 0.8, 2 * (0.5 - 0.82)], abs=1e-5)
    assert bonus.memory[0, : bonus.sizes[0], 0].tolist() == [10, 20]
    assert bonus.reward(make_transitions([21, 10, 10], ends=[0])).flatten().tolist() == [0, 1]


def test_ec_full_memory_evicts_random_slots():
    bonus = make_bonus_with_fixed_network(memory_size=20)
    bonus.reward(make_transitions(np.arange(41) * 10))
    stored = bonus.memory[0, :, 0]
    assert bonus.sizes[0] == 20
    assert 400 in stored
    assert (stored <= 200).any()  # first in, first out would keep none of these


def test_pair_replay_never_crosses_episode_or_buffer_wraparound():
    replay = PairReplay(make_vector_spec(1), capacity=300, near=5, far=25)
    for start in range(0, 500, 100):
        time = torch.arange(start, start + 100.0)[:, None]
        replay.add(time[..., None], time % 70 == 69)
        if start == 100:
            replay.pin()
    frames, near, weight = replay.load_pairs(replay.sample(1, 5000)[0])
    times, near = frames[:, weight > 0, 0], near[weight > 0].bool()
    gap = times[0] - times[1]
    assert set(gap[near].tolist()) == {-5, -4, -3, -2, -1, 1, 2, 3, 4, 5}
    assert gap[~near].abs().min() == 26
    assert torch.equal(times[0] // 70, times[1] // 70)
    assert weight[weight > 0][near].sum() == pytest.approx(0.5)
    assert set(times.flatten().tolist()) <= {*range(150), *range(350, 500)}


def make_circular_transitions(start):
    angles = np.arange(start, start + 257) / 40
    return make_transitions(np.c_[np.cos(angles), np.sin(angles)])


def flatten_parameters(module):
    return nn.utils.parameters_to_vector(module.parameters()).clone()


@pytest.mark.parametrize("online", [False, True])
def test_ec_learns_reachability_and_trains_online_only_if_set(online):
    bonus = make_bonus(2, features=16, hidden=32, online=online, learning_rate=3e-3, batch_size=64)
    accuracies = [
        bonus.warm_up(make_circular_transitions(256 * n))["pair_accuracy"] for n in range(4)
    ]
    assert accuracies[-1] > 0.95 > accuracies[0]
    before = flatten_parameters(bonus.network)
    bonus.update(make_circular_transitions(1024))
    assert torch.equal(before, flatten_parameters(bonus.network)) != online


@pytest.mark.parametrize("distinct", [True, False])
@pytest.mark.slow
def test_eco_does_not_reward_standing_still(distinct):
    settings = {"features": 16, "hidden": 32, "learning_rate": 3e-3, "batch_size": 64}
    bonus = make_bonus(2, online=True, distinct_negatives=distinct, **settings)
    for n in range(4):
        bonus.warm_up(make_circular_transitions(256 * n))
    standing = make_transitions(np.tile([1.0, 0.0], (257, 1)))
    for _ in range(12):
        bonus.update(standing)
    assert (bonus.reward(standing)[1:].mean() < -0.4) == distinct


def test_ec_ablations_change_trained_parameters():
    frozen = make_bonus(2, train_embedding=False)
    embedding, comparator = map(
        flatten_parameters, (frozen.network.branches, frozen.network.compare)
    )
    frozen.warm_up(make_circular_transitions(0))
    assert torch.equal(embedding, flatten_parameters(frozen.network.branches))
    assert not torch.equal(comparator, flatten_parameters(frozen.network.compare))
    pairs = torch.randn(2, 5, 2)
    for shared in (True, False):
        network = make_bonus(2, comparator="dot", shared_branches=shared).network
        assert torch.allclose(network(pairs), network(pairs.flip(0))) == shared
