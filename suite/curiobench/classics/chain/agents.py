"""Q-learning on rewards for model learning: Schmidhuber (1991) and RDIA (Storck et al. 1995).

The model of a state-action pair is the empirical distribution of its next states, and 0 before
the first visit. A reward compares that distribution before and after one observation.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numba import njit

from curiobench.classics.base import ClassicAgent, Discount
from curiobench.classics.chain.env import Chain
from curiobench.classics.tabular import select_epsilon_greedy, update_q_value
from curiobench.learning.setting_types import NonNegativeFloat, UnitInterval

NO_REWARD, ERROR, PROGRESS, KL, ENTROPY, PROBABILITY = range(6)  # the reward types

_FIRST_METRIC_STEP = 32  # then at each power of two, as in the RDIA paper


@njit
def compute_intrinsic_reward(reward_type: int, counts: np.ndarray, next_state: int) -> float:
    """Return the reward for observing `next_state` after a pair with the outcome `counts`."""
    visit_count = counts.sum()
    total = 0.0
    for outcome in range(len(counts)):
        indicator = 1.0 if outcome == next_state else 0.0
        old = counts[outcome] / max(visit_count, 1)
        new = (counts[outcome] + indicator) / (visit_count + 1)
        if reward_type in (ERROR, PROGRESS):
            total += (indicator - old) ** 2
        elif reward_type == PROBABILITY:
            total += abs(new - old)
        elif reward_type == KL and old > 0:  # the term of a new outcome would be infinite
            total += new * np.log(new / old)
        elif reward_type == ENTROPY and new > 0:
            total += new * np.log(new) - (old * np.log(old) if old > 0 else 0.0)
    return abs(total)


@njit
def update_expected_error(
    expected_errors: np.ndarray, action: int, error: float, step_size: float
) -> float:
    """Move `expected_errors[action]` towards `error` by `step_size`, and return its decrease."""
    decrease = step_size * (expected_errors[action] - error)
    expected_errors[action] -= decrease
    return decrease


@njit
def _run_steps(
    steps: int,
    state: int,
    transition_cdf: np.ndarray,
    counts: np.ndarray,
    expected_errors: np.ndarray,
    values: np.ndarray,
    reward_type: int,
    epsilon: float,
    discount: float,
    step_size: float,
    env_rng: np.random.Generator,
    rng: np.random.Generator,
) -> int:
    """Update `counts`, `expected_errors` and `values` in place, and return the final state."""
    for _ in range(steps):
        action = select_epsilon_greedy(values[state], epsilon, rng)
        quantile = env_rng.random()
        cdf = transition_cdf[state, action]
        next_state = 0
        while next_state < len(counts) - 1 and cdf[next_state] <= quantile:
            next_state += 1
        reward = compute_intrinsic_reward(reward_type, counts[state, action], next_state)
        if reward_type == PROGRESS:
            reward = update_expected_error(expected_errors[state], action, reward, step_size)
        counts[state, action, next_state] += 1
        update_q_value(values, state, action, reward, next_state, discount, step_size)
        state = next_state
    return state


class ModelBuilder(ClassicAgent[Chain]):
    """The score is −log₁₀ of the model's summed squared error."""

    reward_type: ClassVar[int]

    @dataclass(frozen=True)
    class Settings:
        epsilon: UnitInterval = 0.1  #: The rate of random actions.
        discount: Discount = 0.9  #: The discount of the return.
        step_size: UnitInterval = 0.5  #: The step size of Q-learning.
        initial_value: NonNegativeFloat = 0.0  #: The initial action value.

    settings: Settings

    def __init__(self, env: Chain, settings: Settings, rng: np.random.Generator) -> None:
        super().__init__(env, settings, rng)
        self.state = 0
        self.counts = np.zeros_like(env.transitions)
        self.expected_errors = np.ones(self.counts.shape[:2])  # the error of the empty model
        self.values = np.full(self.counts.shape[:2], float(settings.initial_value))
        self._next_metric_step = _FIRST_METRIC_STEP

    def run(self, steps: int) -> float:
        end_step = self.steps + steps
        while self._next_metric_step <= end_step:
            self._run_until(self._next_metric_step)
            squared_errors = self.env.compute_squared_errors(self.counts)
            self.log_metric("kl_distance", self.env.compute_kl_distance(self.counts))
            self.log_metric("deterministic_error", squared_errors[:-1].sum())
            self.log_metric("noisy_share", self.counts[-1].sum() / self.steps)
            self._next_metric_step *= 2
        self._run_until(end_step)
        return -np.log10(self.env.compute_squared_errors(self.counts).sum())

    def _run_until(self, end_step: int) -> None:
        settings = self.settings
        self.state = _run_steps(
            end_step - self.steps, self.state, self.env.transitions.cumsum(axis=2),
            self.counts, self.expected_errors, self.values,
            self.reward_type, settings.epsilon, settings.discount, settings.step_size,
            self.env.rng, self.rng,
        )  # fmt: skip
        self.steps = end_step


class RandomSearch(ModelBuilder):
    reward_type = NO_REWARD

    @dataclass(frozen=True)
    class Settings(ModelBuilder.Settings):
        epsilon: UnitInterval = 1.0


class PredictionError(ModelBuilder):
    reward_type = ERROR

    @dataclass(frozen=True)
    class Settings(ModelBuilder.Settings):
        initial_value: NonNegativeFloat = 1.0


class LearningProgress(PredictionError):
    """The reward is the decrease of the expected prediction error."""

    reward_type = PROGRESS


class RDIAKL(ModelBuilder):
    reward_type = KL


class RDIAEntropy(ModelBuilder):
    reward_type = ENTROPY


class RDIAProbability(ModelBuilder):
    reward_type = PROBABILITY
