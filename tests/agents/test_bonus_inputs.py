"""What the agents put in the batches that a bonus receives."""

import numpy as np
import pytest
import torch

from curiobench import Bonus
from curiobench.agents.dqn import DQN
from curiobench.agents.ppo import PPO
from curiobench.envs.base import Step
from helpers.training import make_vector_spec

ENV_COUNT, STEP_COUNT = 2, 6


class CounterEnv:
    """Observations count up from the environment's index. The third step ends an episode."""

    first_step = 120

    def __init__(self):
        self.start = self.obs = np.arange(ENV_COUNT, dtype=np.float32)[:, None]

    def step(self, actions):
        next_obs = self.obs + 1
        done = (next_obs - self.start)[:, 0] == 3
        self.obs = np.where(done[:, None], self.start, next_obs)
        return Step(self.obs, next_obs, 10 * next_obs[:, 0], done, done & False, None)


class RecordingBonus(Bonus):
    replayable = True

    def reward(self, batch):
        self.scored = batch
        return torch.zeros(batch.done.shape)

    def update(self, batch):
        self.trained = batch


class PolicyBonus(RecordingBonus):
    needs_policy = True


def train_once(agent_class, bonus_class, **changes):
    """The learning rate is 0, so the agent's weights are those that the bonus saw."""
    settings = agent_class.Settings(
        num_envs=ENV_COUNT, rollout_steps=STEP_COUNT, hidden=(5,), learning_rate=0, **changes
    )
    agent = agent_class(make_vector_spec(1, ENV_COUNT, settings=settings))
    for parameter in agent.network.parameters():
        torch.nn.init.normal_(parameter)
    bonus = bonus_class(make_vector_spec(1, ENV_COUNT))
    agent.train_rollout(CounterEnv(), bonus)
    return agent, bonus


REPLAY_SETTINGS = {"learning_starts": 0, "steps_per_update": 4, "bonus_replay": "rescore"}


@pytest.mark.parametrize(("agent_class", "changes"), [(PPO, {}), (DQN, {}), (DQN, REPLAY_SETTINGS)])
def test_batch_has_unscaled_reward_and_step_count(agent_class, changes):
    _, bonus = train_once(agent_class, RecordingBonus, reward_scale=5, **changes)
    for batch in (bonus.scored, bonus.trained):
        assert torch.equal(batch.reward, 10 * batch.next_obs[..., 0])
        assert batch.step == 120
        assert batch.value is batch.features is None


@pytest.mark.parametrize("recurrence", ["none", "lstm", "gru"])
@pytest.mark.slow
def test_batch_has_the_critics_values_and_features(recurrence):
    agent, bonus = train_once(PPO, PolicyBonus, recurrence=recurrence, recurrent_size=4)
    batch, network = bonus.scored, agent.network
    initial_state = torch.zeros_like(agent.memory)
    expected = network.unroll(batch.obs.transpose(0, 1), initial_state, batch.done.T).transpose(
        0, 1
    )
    assert batch.features.shape == (STEP_COUNT, ENV_COUNT, agent.feature_count)
    torch.testing.assert_close(network.head(batch.features), expected)
    torch.testing.assert_close(batch.value, expected[..., -2])
    is_continued = torch.isclose(batch.next_value[:-1], batch.value[1:], atol=1e-5)
    assert torch.equal(is_continued, ~batch.done[:-1])


@pytest.mark.parametrize("changes", [{}, REPLAY_SETTINGS])
def test_batch_has_dqns_largest_q_values(changes):
    agent, bonus = train_once(DQN, PolicyBonus, **changes)
    batch = bonus.trained
    assert batch.next_features.shape == (*batch.done.shape, agent.feature_count)
    torch.testing.assert_close(batch.value, agent.network(batch.obs).amax(-1))
    torch.testing.assert_close(batch.next_value, agent.network(batch.next_obs).amax(-1))
