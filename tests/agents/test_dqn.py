"""DQN's targets and replay buffer against hand-computed values."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from curiobench import Transitions
from curiobench.agents.common.replay_buffer import ReplayBuffer
from curiobench.agents.dqn import DQN
from curiobench.checking.synthetic import SPECS
from helpers.training import make_vector_spec


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"double_q": False}, [1 + 0.5 * 6, 1, 1 + 0.5 * 6]),
        ({}, [1 + 0.5 * 2, 1, 1 + 0.5 * 2]),
        ({"bootstrap_timeouts": False}, [2, 1, 1]),
        ({"monte_carlo_weight": 0.25}, [0.75 * 2 + 0.25 * 10, 1, 2]),
    ],
)
def test_dqn_targets_follow_settings(settings, expected):
    agent = DQN(
        make_vector_spec(1, actions=2, settings=DQN.Settings(hidden=(), gamma=0.5, **settings))
    )
    for network, values in ((agent.network, [1.0, 0]), (agent.target, [2.0, 6])):
        network[-1].bias.data = torch.tensor(values)
    obs = torch.zeros(1, 3, 1)
    batch = Transitions(
        obs, None, obs, torch.tensor([[False, True, False]]), torch.tensor([[False, False, True]])
    )
    targets = agent.compute_targets(
        batch, np.ones(3, np.float32), np.array([10, np.nan, np.nan], np.float32)
    )
    assert targets.tolist() == expected


def test_replay_buffer_rebuilds_stacks_and_returns_after_wraparound():
    replay = ReplayBuffer(replace(SPECS["pixels"], num_envs=1), capacity=10, gamma=0.5)

    def make_stack(time, start):
        intensities = torch.arange(time - 3, time + 1).clamp(min=start).byte()
        return intensities.expand(1, 1, 42, 42, 4)

    for time in range(15):  # episodes of 6 steps, with a reward on the last
        start, last = time - time % 6, torch.tensor([[time % 6 == 5]])
        batch = Transitions(
            make_stack(time, start),
            torch.tensor([[time]]),
            make_stack(time + 1, start),
            last,
            last & False,
        )
        replay.add(batch, last.float().numpy(), last.float().numpy())
    sampled, (_, _, returns) = replay.sample(100)
    assert set(sampled.action[0].tolist()) == set(range(8, 15))
    for index, time in enumerate(sampled.action[0].tolist()):
        assert torch.equal(sampled.obs[0, index], make_stack(time, time - time % 6)[0, 0])
        assert torch.equal(sampled.next_obs[0, index], make_stack(time + 1, time - time % 6)[0, 0])
        np.testing.assert_equal(returns[index], 0.5 ** (11 - time) if time < 12 else np.nan)
