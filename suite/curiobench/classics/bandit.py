"""The n-armed Gaussian bandit, and ε-greedy action selection on sample averages."""

from dataclasses import dataclass

import numpy as np

from curiobench.classics.base import ClassicAgent
from curiobench.learning.setting_types import UnitInterval


class Bandits:
    """Independent problems. An arm's mean is drawn from N(0, 1), and its reward from N(mean, 1)."""

    def __init__(self, rng: np.random.Generator, problems: int, arms: int) -> None:
        self.rng = rng
        self.means = rng.standard_normal((problems, arms))
        self.problem_indices = np.arange(problems)

    def pull_arms(self, arms: np.ndarray) -> np.ndarray:
        """Return the reward of `arms[i]` in each problem i."""
        return self.means[self.problem_indices, arms] + self.rng.standard_normal(len(arms))


class SampleAverage(ClassicAgent[Bandits]):
    """Acts in all problems at once. The score is the mean reward per pull."""

    @dataclass(frozen=True)
    class Settings:
        epsilon: UnitInterval = 0.1  #: The rate of random actions.

    settings: Settings

    def __init__(self, env: Bandits, settings: Settings, rng: np.random.Generator) -> None:
        super().__init__(env, settings, rng)
        self.values = np.zeros_like(env.means)
        self.pull_counts = np.zeros_like(env.means)

    def select_arms(self) -> np.ndarray:
        explore_mask = self.rng.random((len(self.values), 1)) < self.settings.epsilon
        candidates = explore_mask | (self.values == self.values.max(axis=1, keepdims=True))
        return (candidates + self.rng.random(self.values.shape)).argmax(axis=1)

    def update_values(self, arms: np.ndarray, rewards: np.ndarray) -> None:
        index = self.env.problem_indices, arms
        self.pull_counts[index] += 1
        self.values[index] += (rewards - self.values[index]) / self.pull_counts[index]

    def run(self, steps: int) -> float:
        arms = np.empty((steps, len(self.values)), int)
        rewards = np.empty(arms.shape)
        for step in range(steps):
            arms[step] = self.select_arms()
            rewards[step] = self.env.pull_arms(arms[step])
            self.update_values(arms[step], rewards[step])
        self.steps += steps
        self.log_metric("best_arm_share", np.mean(arms == self.env.means.argmax(axis=1)))
        return float(rewards.mean())
