from math import log

import numpy as np
import pytest

from curiobench.classics.chain import agents
from curiobench.classics.chain.env import Chain


def make_chain():
    return Chain(np.random.default_rng(0), states=10, actions=10)


def train_agent(agent_class, steps):
    agent = agent_class(make_chain(), agent_class.Settings(), np.random.default_rng(1))
    agent.run(steps)
    return agent


def test_chain_advances_on_last_action_and_is_noisy_in_last_state():
    transitions = make_chain().transitions
    assert transitions[3].argmax(axis=1).tolist() == [3] * 9 + [4]
    assert (transitions[:9].max(axis=2) == 1).all()
    assert (transitions[9] == 0.1).all()


def test_kl_distance_after_one_step_matches_paper():
    env = make_chain()
    counts = np.zeros((10, 10, 10))
    counts[0, 0, 0] = 1
    assert env.compute_kl_distance(counts) == pytest.approx(204.93, abs=0.005)
    assert env.compute_squared_errors(counts).sum() == pytest.approx(89 + 10 * 0.1)
    counts[9, 0, :2] = 3, 1
    assert env.compute_kl_distance(counts) == pytest.approx(89 * log(10) + 0.1 * log(7.5 * 2.5))


# The row changes from (1/2, 1/2, 0) to (2/3, 1/3, 0), or to (1/3, 1/3, 1/3).
@pytest.mark.parametrize(
    ("reward_type", "repeat_reward", "novel_reward"),
    [
        (agents.NO_REWARD, 0, 0),
        (agents.ERROR, 0.5, 1.5),
        (agents.PROBABILITY, 1 / 3, 2 / 3),
        (agents.ENTROPY, log(2) - log(3) + 2 / 3 * log(2), log(3 / 2)),
        (agents.KL, 2 / 3 * log(4 / 3) + 1 / 3 * log(2 / 3), 2 / 3 * log(3 / 2)),
    ],
)
@pytest.mark.slow
def test_intrinsic_reward_matches_hand_computed_values(reward_type, repeat_reward, novel_reward):
    counts = np.array([1.0, 1.0, 0.0])
    assert agents.compute_intrinsic_reward(reward_type, counts, 0) == pytest.approx(repeat_reward)
    assert agents.compute_intrinsic_reward(reward_type, counts, 2) == pytest.approx(novel_reward)
    assert agents.compute_intrinsic_reward(reward_type, np.array([5.0, 0.0, 0.0]), 0) == 0


def test_learning_progress_rewards_only_decreasing_error():
    expected_errors = np.array([1.0, 0.9])
    rewards = [agents.update_expected_error(expected_errors, 0, 0.0, 0.5) for _ in range(3)]
    assert rewards == [0.5, 0.25, 0.125]
    assert agents.update_expected_error(expected_errors, 1, 0.9, 0.5) == 0


@pytest.mark.slow
def test_random_search_is_in_noisy_state_one_step_in_46():
    # From a uniformly random state, the last state is 4.5 advances of 10 steps each away.
    agent = train_agent(agents.RandomSearch, 131_072)
    assert agent.counts[9].sum() / agent.steps == pytest.approx(1 / 46, rel=0.05)
    assert not agent.counts[agent.env.transitions == 0].any()


@pytest.mark.slow
@pytest.mark.parametrize(
    "agent_class",
    [agents.PredictionError, agents.RDIAKL, agents.RDIAEntropy, agents.RDIAProbability],
)
def test_curious_agent_learns_to_advance_to_noisy_state(agent_class):
    assert train_agent(agent_class, 65_536).values[:9].argmax(axis=1).tolist() == [9] * 9
