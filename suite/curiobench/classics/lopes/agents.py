"""Model-based agents: ε-greedy, R-max, BEB, and the ζ agents of Lopes et al. (2012).

All replan on their learned model after every step, and differ in the planning reward. The default
settings are the values that the ReScience replication fitted.
"""

from abc import abstractmethod
from collections import Counter, defaultdict, deque
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from math import log, sqrt

import numpy as np

from curiobench.classics.base import ClassicAgent, Discount
from curiobench.classics.lopes.env import ACTION_COUNT, ARRIVAL_REWARDS, STATE_COUNT, LopesGrid
from curiobench.classics.lopes.value_iteration import compute_optimal_policy, run_value_iteration
from curiobench.classics.tabular import select_epsilon_greedy
from curiobench.learning.setting_types import NonNegativeFloat, PositiveInt, UnitInterval

Pair = tuple[int, int]  # a state and an action

MAX_REWARD = ARRIVAL_REWARDS.max()
_PLANNING_TOLERANCE = 1e-3
_PRIOR_COUNT = 0.01  # of each next state, in cross-validation
_INITIAL_ZETA = 10.0
_MIN_ZETA = 0.001


@dataclass(frozen=True)
class PlannerSettings:
    discount: Discount = 0.95  #: The discount of the return.
    epsilon: UnitInterval = 0.0  #: The rate of random actions.


class Planner(ClassicAgent[LopesGrid]):
    """The score is the true relative value of the model's optimal policy, without any bonus."""

    settings: PlannerSettings

    def __init__(self, env: LopesGrid, settings: PlannerSettings, rng: np.random.Generator) -> None:
        super().__init__(env, settings, rng)
        shape = STATE_COUNT, ACTION_COUNT
        self.visit_counts = np.zeros(shape)
        self.mean_rewards = np.zeros(shape)
        self.counts = self.make_prior_counts()
        mass = self.counts.sum(axis=2, keepdims=True)
        # A pair without counts is a self-transition, so that it keeps its optimistic reward.
        self_transitions = np.repeat(np.eye(STATE_COUNT)[:, None], ACTION_COUNT, axis=1)
        self.model = np.divide(self.counts, mass, out=self_transitions, where=mass > 0)
        rewards = [self.compute_planning_reward((s, a)) for s, a in np.ndindex(shape)]
        self.planning_rewards = np.reshape(rewards, shape)
        self._values = np.zeros(STATE_COUNT)

    def make_prior_counts(self) -> np.ndarray:
        return np.zeros((STATE_COUNT, ACTION_COUNT, STATE_COUNT))

    @abstractmethod
    def compute_planning_reward(self, pair: Pair) -> float: ...

    def update_model(self, pair: Pair, next_state: int, reward: float) -> None:
        self.visit_counts[pair] += 1
        self.mean_rewards[pair] += (reward - self.mean_rewards[pair]) / self.visit_counts[pair]
        row = self.counts[pair]
        row[next_state] += 1
        self.model[pair] = row / row.sum()
        self.planning_rewards[pair] = self.compute_planning_reward(pair)

    def run(self, steps: int) -> float:
        discount = self.settings.discount
        for _ in range(steps):
            action_values = run_value_iteration(
                self.model, self.planning_rewards, discount, self._values, _PLANNING_TOLERANCE
            )
            state = self.env.state
            action = select_epsilon_greedy(action_values[state], self.settings.epsilon, self.rng)
            next_state, reward = self.env.step(action)
            self.update_model((state, action), next_state, reward)
        self.steps += steps
        policy = compute_optimal_policy(self.model, self.mean_rewards, discount)
        return self.env.compute_relative_value(policy)


class EpsilonGreedy(Planner):
    """Optimistic about a pair only until its first visit."""

    @dataclass(frozen=True)
    class Settings(PlannerSettings):
        epsilon: UnitInterval = 0.3

    def compute_planning_reward(self, pair: Pair) -> float:
        return self.mean_rewards[pair] if self.visit_counts[pair] else MAX_REWARD


class RMax(Planner):
    """Optimistic until a pair has m visits, where m grows with the pair's prior noise."""

    @dataclass(frozen=True)
    class Settings(PlannerSettings):
        #: m, the visits that make a pair known, at a prior noise of 0.
        quiet_tries: PositiveInt = 8
        noisy_tries: PositiveInt = 12  #: m at a prior noise of 1.

    settings: Settings

    def compute_planning_reward(self, pair: Pair) -> float:
        extra_visits = self.settings.noisy_tries - self.settings.quiet_tries
        min_visits = self.settings.quiet_tries + extra_visits * self.env.prior_noise[pair]
        return self.mean_rewards[pair] if self.visit_counts[pair] >= min_visits else MAX_REWARD


class BEB(Planner):
    """Bayesian exploration bonus: β / (1 + visits + prior mass), on the posterior mean model."""

    @dataclass(frozen=True)
    class Settings(PlannerSettings):
        beta: NonNegativeFloat = 7.0  #: β, the weight of the bonus.
        prior_weight: NonNegativeFloat = 2.0  #: The mass of the prior, in visits.

    settings: Settings

    def make_prior_counts(self) -> np.ndarray:
        return self.settings.prior_weight * self.env.prior_rows

    def compute_planning_reward(self, pair: Pair) -> float:
        return self.mean_rewards[pair] + self.settings.beta / (1 + self.counts[pair].sum())


def compute_leave_one_out_loss(counts: Collection[int]) -> tuple[float, float]:
    """Return the mean and variance of the log loss, given the `counts` of the next states."""
    total = sum(counts)
    mass = total - 1 + STATE_COUNT * _PRIOR_COUNT
    losses = [(n / total, -log((n - 1 + _PRIOR_COUNT) / mass)) for n in counts if n]
    mean = sum(weight * loss for weight, loss in losses)
    return mean, sum(weight * (loss - mean) ** 2 for weight, loss in losses)


class Zeta:
    """One pair's learning progress: ζ = CV(all but the last `window` samples) − CV(all) + α·√v.

    CV and v are the mean and variance of the leave-one-out log loss.
    """

    def __init__(self, window: int, alpha: float) -> None:
        self.window = window
        self.alpha = alpha
        self.value = _INITIAL_ZETA
        self._recent_samples: deque[int] = deque()
        self._older_counts: Counter[int] = Counter()
        self._counts: Counter[int] = Counter()

    def add_sample(self, next_state: int) -> None:
        self._counts[next_state] += 1
        self._recent_samples.append(next_state)
        if len(self._recent_samples) > self.window:
            self._older_counts[self._recent_samples.popleft()] += 1
            older_loss, _ = compute_leave_one_out_loss(self._older_counts.values())
            loss, variance = compute_leave_one_out_loss(self._counts.values())
            self.value = max(older_loss - loss + self.alpha * sqrt(variance), _MIN_ZETA)


@dataclass(frozen=True)
class ZetaSettings(PlannerSettings):
    window: PositiveInt = 10  #: The number of recent samples over which ζ is measured.
    alpha: NonNegativeFloat = 0.3  #: α, the weight of the loss's standard deviation in ζ.


class ZetaPlanner(Planner):
    """A planner that tracks ζ for every pair."""

    def __init__(self, env: LopesGrid, settings: ZetaSettings, rng: np.random.Generator) -> None:
        self.zetas: dict[Pair, Zeta] = defaultdict(partial(Zeta, settings.window, settings.alpha))
        super().__init__(env, settings, rng)

    def update_model(self, pair: Pair, next_state: int, reward: float) -> None:
        self.zetas[pair].add_sample(next_state)
        super().update_model(pair, next_state, reward)


class ZetaRMax(ZetaPlanner):
    """Optimistic while a pair's ζ is at least `threshold`."""

    @dataclass(frozen=True)
    class Settings(ZetaSettings):
        threshold: NonNegativeFloat = 2.0  #: A pair is known once ζ is below this.

    settings: Settings

    def compute_planning_reward(self, pair: Pair) -> float:
        is_known = self.zetas[pair].value < self.settings.threshold
        return self.mean_rewards[pair] if is_known else MAX_REWARD


class ZetaEB(ZetaPlanner):
    """BEB with 1/√ζ instead of the count."""

    @dataclass(frozen=True)
    class Settings(ZetaSettings):
        alpha: NonNegativeFloat = 0.1
        beta: NonNegativeFloat = 3.0  #: β, the weight of the bonus.

    settings: Settings

    def compute_planning_reward(self, pair: Pair) -> float:
        return self.mean_rewards[pair] + self.settings.beta / (1 + self.zetas[pair].value ** -0.5)
