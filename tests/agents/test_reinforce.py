"""REINFORCE's episode buffer and normalisation."""

import numpy as np
import pytest
import torch

from curiobench.agents.reinforce import Reinforce
from helpers.training import make_transitions, make_vector_spec


def test_reinforce_learns_from_complete_episodes_only():
    agent = Reinforce(
        make_vector_spec(1, actions=2, settings=Reinforce.Settings(num_envs=1, hidden=()))
    )
    weight = agent.network.head.weight
    before = weight.detach().clone()
    zero_rewards = np.zeros((1, 1, 2), np.float32)
    agent.learn_rollout(make_transitions([1, 0], actions=[1]), zero_rewards, None, None)
    assert torch.equal(weight, before)
    # Only that first step has a non-zero observation, so only it can move the weights.
    rewards = np.concatenate([zero_rewards + 1, zero_rewards])
    agent.learn_rollout(
        make_transitions([0, 0, 0], ends=[0, 1], actions=[0, 0]), rewards, None, None
    )
    assert (weight - before)[:2, 0].sign().tolist() == [-1, 1]


@pytest.mark.parametrize(("floor", "expected"), [(0.0, [0.2, 1.4]), (10.0, [0.1, 0.7])])
def test_reinforce_without_baseline_divides_by_rms(floor, expected):
    settings = Reinforce.Settings(num_envs=1, baseline=False, advantage_floor=floor)
    agent = Reinforce(make_vector_spec(1, actions=2, settings=settings))
    # The root mean square of 1 and 7 is 5.
    assert agent.normalise_advantages(np.array([1.0, 7.0])) == pytest.approx(expected)
