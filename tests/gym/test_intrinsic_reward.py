import runpy
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces

from curiobench import CuriobenchError
from curiobench.gym.intrinsic_reward import IntrinsicReward

pytestmark = pytest.mark.slow
BONUSES = """
import torch, curiobench

class Zero(curiobench.Bonus):
    def reward(self, batch):
        return 0 * torch.rand(batch.done.shape)

class NextCount(curiobench.Bonus):
    warmup_steps = 4

    def reward(self, batch):
        return batch.next_obs[..., 0] + 10 * batch.truncated + 100 * batch.terminated
"""


class CounterEnv(gymnasium.Env):
    observation_space = spaces.Box(0, 3, (1,))
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.count = 0
        return np.float32([0]), {}

    def step(self, action):
        self.count += 1
        return np.float32([self.count]), 0.0, False, self.count == 3, {}


def train_ppo(env, bonus=None, **options):
    from stable_baselines3 import PPO

    from curiobench.sb3 import BonusCallback

    model = PPO(
        "MlpPolicy", env, n_steps=4, batch_size=4, n_epochs=1, gamma=0, seed=0, device="cpu"
    )
    return model.learn(8, bonus and BonusCallback(bonus, **options))


def test_bonus_callback_zero_bonus_leaves_run_unchanged(write):
    bonus = f"{write('bonuses.py', BONUSES)}:Zero"
    expected, actual = (train_ppo("CartPole-v1", b).policy.state_dict() for b in (None, bonus))
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


def test_bonus_callback_returns_use_final_observations(write):
    bonus = f"{write('bonuses.py', BONUSES)}:NextCount"
    settings = {"bonus_scaling": "raw", "bonus_weight": 0.5}
    buffer = train_ppo(CounterEnv(), bonus, settings=settings).rollout_buffer
    assert buffer.returns.ravel() == pytest.approx([1, 6.5, 0.5, 1], abs=1e-5)


def test_intrinsic_reward_warms_up_on_channels_first_images(write):
    bonus = f"{write('bonuses.py', BONUSES)}:NextCount"
    space = spaces.Box(0, 255, (2, 40, 48), np.uint8)
    intrinsic_reward = IntrinsicReward(bonus, space, spaces.Discrete(2), 1)
    images, zeros = np.ones((4, 1, *space.shape), np.uint8), np.zeros((4, 1))
    assert not intrinsic_reward.process_rollout(images, zeros, zeros, images, zeros, zeros).any()
    assert intrinsic_reward.bonus.spec.obs_shape == (40, 48, 2)


@pytest.mark.parametrize(
    ("space", "expected_shape"),
    [
        (spaces.Box(0, 255, (84, 84), np.uint8), (84, 84, 1)),
        (spaces.Box(0, 255, (210, 160, 3), np.uint8), (84, 84, 3)),
        (spaces.Box(0, 255, (4, 40, 40, 3), np.uint8), (40, 40, 12)),
        (spaces.Box(0, 1, (3, 48, 48), np.float32), (48, 48, 3)),
    ],
)
def test_intrinsic_reward_converts_images_to_bytes(write, space, expected_shape):
    source = """
import curiobench

class Brightness(curiobench.Bonus):
    def reward(self, batch):
        return batch.next_obs.flatten(2).float().mean(2)
"""
    bonus = f"{write('brightness.py', source)}:Brightness"
    settings = {"bonus_scaling": "raw", "bonus_weight": 1}
    intrinsic_reward = IntrinsicReward(bonus, space, spaces.Discrete(2), 1, settings=settings)
    images, zeros = np.stack([space.low, space.high])[:, None], np.zeros((2, 1))
    actual = intrinsic_reward.process_rollout(images, zeros, zeros, images, zeros, zeros)
    assert actual.tolist() == [[0], [255]]
    assert intrinsic_reward.bonus.spec.obs_shape == expected_shape


def test_intrinsic_reward_rejects_privileged_bonus():
    with pytest.raises(CuriobenchError, match="needs positions"):
        IntrinsicReward("oracle", CounterEnv.observation_space, CounterEnv.action_space, 1)


def test_own_training_loop_example_adds_bonus():
    example = runpy.run_path(Path(__file__).parents[2] / "examples/own_training_loop.py")
    rewards = example["train"]()
    assert np.isfinite(rewards).all() and len(np.unique(rewards)) > 10
