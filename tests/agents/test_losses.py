"""PPO's and A2C's losses against hand-computed values."""

from math import log

import pytest
import torch

from curiobench.agents.a2c import A2C
from curiobench.agents.on_policy import Samples
from curiobench.agents.ppo import PPO
from helpers.training import make_vector_spec

PROBABILITIES = torch.tensor([0.5, 0.25, 0.25])
ENTROPY = 1.5 * log(2)
VALUES = [1.0, -1.0]  # of the task's stream and the bonus's
RETURNS = [[3.0, -1.0], [1.0, 0.0]]  # mean squared errors of 2 and 0.5 against VALUES


def build_agent(agent_class, **settings):
    """An agent that outputs PROBABILITIES and VALUES for every observation."""
    defaults = {"hidden": (4,), "recurrent_size": 4, "entropy_weight": 0.0, "value_weight": 0.0}
    if agent_class is PPO:
        defaults |= {"epochs": 1, "minibatches": 1, "clip": 0.2}
    agent = agent_class(make_vector_spec(settings=agent_class.Settings(**defaults | settings)))
    with torch.no_grad():
        agent.network.head.weight.zero_()
        agent.network.head.bias.copy_(torch.cat([PROBABILITIES.log(), torch.tensor(VALUES)]))
    return agent


def build_samples(actions, ratios, advantages, returns=None):
    """`ratios` are the actions' current probabilities divided by those at collection."""
    action, row_count = torch.tensor(actions), len(actions)
    return Samples(
        obs=torch.zeros(row_count, 2),
        action=action,
        log_probability=(PROBABILITIES[action] / torch.tensor(ratios)).log(),
        advantage=torch.tensor(advantages),
        returns=torch.tensor(returns or [VALUES] * row_count),
        hidden_state=torch.zeros(row_count, 0),
        done=torch.zeros(row_count, dtype=torch.bool),
    )


def get_first_logit(agent):
    return agent.network.head.bias[0].item()


@pytest.mark.parametrize(
    ("ratio", "advantage", "expected_loss", "expected_direction"),
    [
        (1.1, 2.0, -2.2, 1),
        (0.9, -2.0, 1.8, -1),
        (1.5, 2.0, -2.4, 0),  # clipped to 1.2, so there is no gradient
        (0.6, -2.0, 1.6, 0),  # clipped to 0.8
        (0.6, 2.0, -1.2, 1),  # outside the range, but the unclipped term is the minimum
        (1.5, -2.0, 3.0, -1),
    ],
)
@pytest.mark.slow
def test_ppo_clips_the_objective(ratio, advantage, expected_loss, expected_direction):
    agent = build_agent(PPO)
    initial_logit = get_first_logit(agent)
    statistics = agent.learn(build_samples([0], [ratio], [advantage]))
    assert float(statistics["loss"]) == pytest.approx(expected_loss, rel=1e-5)
    assert torch.tensor(get_first_logit(agent) - initial_logit).sign() == expected_direction


@pytest.mark.parametrize(("value_weight", "entropy_weight"), [(0.25, 0), (0, 0.1), (0.5, 0.3)])
def test_ppo_adds_the_value_and_entropy_terms(value_weight, entropy_weight):
    agent = build_agent(PPO, value_weight=value_weight, entropy_weight=entropy_weight)
    statistics = agent.learn(build_samples([0, 1], [1.5, 0.9], [2.0, -1.0], RETURNS))
    expected = -(1.2 * 2 - 0.9) / 2 + value_weight * (2 + 0.5) - entropy_weight * ENTROPY
    assert float(statistics["loss"]) == pytest.approx(expected, rel=1e-5)
    assert float(statistics["entropy"]) == pytest.approx(ENTROPY, rel=1e-5)


@pytest.mark.parametrize("recurrence", ["none", "lstm"])
def test_a2c_sums_the_policy_value_and_entropy_terms(recurrence):
    agent = build_agent(A2C, recurrence=recurrence, value_weight=0.25, entropy_weight=0.1)
    # A2C has no importance ratio, so the ratios must not affect the loss.
    samples = build_samples([0, 1], [1.5, 0.6], [3.0, -1.0], RETURNS)
    if recurrence == "lstm":  # one sequence of two steps
        samples = Samples._make(column[None] for column in samples)._replace(
            hidden_state=agent.memory
        )
    statistics = agent.learn(samples)
    expected = -(3 * log(0.5) - log(0.25)) / 2 + 0.25 * (2 + 0.5) - 0.1 * ENTROPY
    assert float(statistics["loss"]) == pytest.approx(expected, rel=1e-5)
    assert float(statistics["entropy"]) == pytest.approx(ENTROPY, rel=1e-5)


@pytest.mark.parametrize("advantage", [1.0, -1.0])
def test_a2c_moves_the_logit_with_the_advantage(advantage):
    agent = build_agent(A2C, recurrence="none", learning_rate=0.01)
    agent.learn(build_samples([0], [1.0], [advantage]))
    # Adam's first step has the size of the learning rate.
    assert get_first_logit(agent) == pytest.approx(log(0.5) + 0.01 * advantage, abs=1e-5)
