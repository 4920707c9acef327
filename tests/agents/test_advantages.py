"""Advantages and returns against hand-computed values. T and N differ, so swapped axes fail."""

import numpy as np
import pytest
import torch

from curiobench import Transitions
from curiobench.agents.common.returns import compute_discounted_returns
from curiobench.agents.ppo import PPO
from helpers.training import make_vector_spec


def make_ppo(num_envs=2, **changes):
    defaults = {"gamma": 0.5, "bonus_gamma": 0.5, "gae_lambda": 0.5, "normalise_advantages": False}
    return PPO(
        make_vector_spec(
            1, num_envs, settings=PPO.Settings(num_envs=num_envs, **defaults | changes)
        )
    )


@pytest.mark.slow
def test_advantages_stop_at_termination_and_bootstrap_at_truncation():
    rewards = np.ones((3, 2, 2), np.float32)
    value, next_value = np.full((3, 2, 2), 2, np.float32), np.full((3, 2, 2), 4, np.float32)
    terminated = np.array([[False, False], [True, False], [False, False]])
    truncated = np.array([[False, False], [False, True], [False, False]])
    # An ordinary step's error is 1 + 0.5·4 − 2 = 1, a last step's is 1 − 2, and γλ = 0.25.
    task = np.array([[0.75, 1.25], [-1, 1], [1, 1]])
    bonus = np.array([[1.3125, 1.25], [1.25, 1], [1, 1]])  # continues through the termination
    advantage, returns = make_ppo().compute_advantages(
        rewards, value, next_value, terminated, truncated
    )
    np.testing.assert_allclose(advantage, task + bonus)
    np.testing.assert_allclose(returns, np.stack([task, bonus], -1) + 2)
    advantage, _ = make_ppo(episodic_bonus=True).compute_advantages(
        rewards, value, next_value, terminated, truncated
    )
    np.testing.assert_allclose(advantage, 2 * task)
    advantage, _ = make_ppo(task_lambda=1.0).compute_advantages(
        rewards, value, next_value, terminated, truncated
    )
    np.testing.assert_allclose(advantage, np.array([[0.5, 1.5], [-1, 1], [1, 1]]) + bonus)


@pytest.mark.slow
def test_truncation_bootstraps_from_last_obs_not_reset():
    agent = make_ppo(1, hidden=(), rollout_steps=2)
    with torch.no_grad():
        agent.network.head.weight[-2] = 1  # the task's value of a state is the state
    obs, next_obs = torch.tensor([[[[1.0]], [[100.0]]], [[[6.0]], [[8.0]]]])
    actor = agent.make_actor()
    action = torch.tensor(np.array([actor(row.numpy(), np.array([False])) for row in obs]))
    batch = Transitions(
        obs, action, next_obs, torch.tensor([[False], [False]]), torch.tensor([[True], [False]])
    )
    samples = agent._make_samples(
        batch, np.zeros((2, 1, 2), np.float32), actor, next_obs[-1].numpy()
    )
    assert samples.returns[:, 0].tolist() == [3, 4]


def test_normalise_advantages_applies_floor():
    agent = make_ppo(normalise_advantages=True, advantage_floor=0.1)
    np.testing.assert_allclose(agent.normalise_advantages(np.array([1.0, 5.0])), [-1, 1])
    np.testing.assert_allclose(agent.normalise_advantages(np.array([0.0, 0.002])), [-0.01, 0.01])


@pytest.mark.parametrize(
    ("mean_return", "divisor"), [(0.0, 0.1), (0.2, 0.1), (4.0, 1.0), (-4.0, 1.0)]
)
def test_relative_advantage_floor_scales_with_extrinsic_return(mean_return, divisor):
    agent = make_ppo(normalise_advantages=True, relative_advantage_floor=0.25)
    # One terminal step in each of two environments, with advantages of −0.1 and 0.1.
    value = np.full((1, 2, 2), [mean_return, 30], np.float32)
    rewards = value + np.array([[[-0.1, 0], [0.1, 0]]], np.float32)
    terminated = np.ones((1, 2), bool)
    advantage, _ = agent.compute_advantages(rewards, value, 0 * value, terminated, ~terminated)
    np.testing.assert_allclose(advantage, [[-0.1 / divisor, 0.1 / divisor]], rtol=1e-4)


def test_discounted_returns_stop_at_each_episode_end():
    returns = compute_discounted_returns(
        np.array([1.0, 2, 4, 8]), np.array([False, True, False, True]), 0.5
    )
    assert returns.tolist() == [2, 2, 8, 8]
