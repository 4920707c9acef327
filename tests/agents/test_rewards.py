"""Reward scaling against hand-computed values."""

import numpy as np

from curiobench.agents.base import AgentSettings
from curiobench.agents.common.rewards import RewardMixer


def scale_bonus(rollouts, **settings):
    mixer = RewardMixer(AgentSettings(num_envs=2, bonus_weight=1, bonus_gamma=0.5, **settings))
    for bonus in map(np.array, rollouts):
        mixer.update_statistics(bonus)
    return mixer.scale_rewards(np.zeros_like(bonus), bonus)[..., 1]


def test_deviation_scaling_discounts_along_time():
    bonus = [[4.0, 0], [0, 0], [1, 2]]
    sums = [4, 2, 2, 0, 0, 2]
    np.testing.assert_allclose(
        scale_bonus([bonus], bonus_scaling="deviation"), bonus / np.std(sums), rtol=1e-6
    )


def test_standardised_scaling_uses_moving_statistics():
    # Means of 1 and 11 blend to 4, and standard deviations of 1 and 6 to 2.5.
    np.testing.assert_allclose(scale_bonus([[[0.0, 2]], [[5.0, 17]]]), [[0.4, 5]], rtol=1e-6)
    assert not scale_bonus([[[0.1, 0.1]] * 3]).round(6).any()


def test_limits_clip_bonus_and_reward_sum():
    settings = AgentSettings(bonus_scaling="raw", bonus_weight=2, reward_sign=True, reward_limit=1)
    rewards = RewardMixer(settings).scale_rewards(
        np.array([300.0, 0, -5]), np.array([0.2, 3, 0.25])
    )
    np.testing.assert_allclose(rewards, [[1, 0], [0, 1], [-1, 0.5]])
    np.testing.assert_allclose(
        scale_bonus([[[1.0, 7]]], bonus_scaling="mean", bonus_limit=1), [[0.25, 1]]
    )
