import numpy as np
import pytest

from curiobench import registry
from curiobench.classics.bandit import Bandits, SampleAverage


def make_agent(problem_count, epsilon):
    env = Bandits(np.random.default_rng(0), problem_count, arms=4)
    return SampleAverage(env, SampleAverage.Settings(epsilon), np.random.default_rng(1))


def test_sample_average_value_is_mean_reward_of_its_arm():
    agent = make_agent(2, 0.0)
    for arms, rewards in (([0, 1], [1, 5]), ([0, 2], [2, -1]), ([0, 1], [6, 0])):
        agent.update_values(np.array(arms), np.array(rewards))
    assert agent.values.tolist() == [[3, 0, 0, 0], [0, 2.5, -1, 0]]


def test_sample_average_explores_uniformly_with_probability_epsilon():
    agent = make_agent(10_000, 0.4)
    agent.values[:, 2] = 1
    frequencies = np.bincount(agent.select_arms()) / 10_000
    assert frequencies == pytest.approx([0.1, 0.1, 0.7, 0.1], abs=0.015)


def test_bandit_noise_is_standard_normal():
    env = Bandits(np.random.default_rng(0), 10_000, arms=10)
    noise = env.pull_arms(np.full(10_000, 3)) - env.means[:, 3]
    assert (noise.mean(), noise.std()) == pytest.approx((0, 1), abs=0.03)


def test_bandit_upper_bound_is_expected_mean_of_best_arm():
    task = registry.TASKS["bandit"]
    env = Bandits(np.random.default_rng(0), 10_000, task.options["arms"])
    assert env.means.max(axis=1).mean() == pytest.approx(task.bounds[1], abs=0.02)
