"""The actor-critic network and its action distributions."""

import numpy as np
import pytest
import torch

from curiobench.agents.common.policy import ActorCritic, Gaussian
from curiobench.agents.dqn import DQN
from curiobench.agents.ppo import PPO
from helpers.training import make_vector_spec


@pytest.mark.parametrize("recurrence", ["lstm", "gru"])
def test_unroll_resets_hidden_state_at_episode_end(recurrence):
    network = ActorCritic(make_vector_spec(), "small", (8,), False, recurrence, 4)
    obs = torch.randn(1, 4, 2).repeat(2, 1, 1)
    obs[1, 0] += 3
    done = torch.tensor([[False, True, False, False]] * 2)
    first, second = network.unroll(obs, torch.zeros(2, network.hidden_state_size), done)
    assert torch.isclose(first, second, atol=1e-8).all(1).tolist() == [False, False, True, True]


def test_gaussian_matches_normal_density():
    policy, mean, action = Gaussian(2), torch.randn(3, 2), torch.randn(3, 2)
    policy.log_deviation.data = torch.tensor([0.5, -1.0])
    normal = torch.distributions.Normal(mean, policy.log_deviation.exp())
    torch.testing.assert_close(
        policy(mean, action), (normal.log_prob(action).sum(1), normal.entropy()[0].sum())
    )


@pytest.mark.parametrize("layer_norm", [False, True])
@pytest.mark.parametrize("recurrence", ["none", "lstm", "gru"])
def test_actor_outputs_match_the_training_pass(recurrence, layer_norm):
    settings = PPO.Settings(
        num_envs=2, hidden=(8, 8), recurrence=recurrence, recurrent_size=4, layer_norm=layer_norm
    )
    agent = PPO(make_vector_spec(num_envs=2, settings=settings))
    torch.nn.init.normal_(agent.network.head.weight)
    obs, done = torch.randn(2, 5, 2), torch.tensor([[False, True, False, False, False]] * 2)
    done[1] = done[1].roll(2)
    actor = agent.make_actor()
    for t in range(5):
        actor(obs[:, t].contiguous().numpy(), done[:, t - 1].numpy())
    expected = agent.network.unroll(obs, agent.memory, done).detach()
    np.testing.assert_allclose(np.stack(actor.outputs, 1), expected, atol=1e-5)


@pytest.mark.parametrize("agent_class", [PPO, DQN])
def test_greedy_actor_takes_the_largest_output(agent_class):
    agent = agent_class(make_vector_spec(num_envs=16))
    obs, done = torch.randn(16, 2), np.zeros(16, bool)
    layers = agent.network.trunk if agent_class is PPO else agent.network
    expected = layers(obs)[:, :3].argmax(1).tolist()
    assert agent.make_actor(greedy=True)(obs.numpy(), done).tolist() == expected
    assert agent.make_actor()(obs.numpy(), done).tolist() != expected
