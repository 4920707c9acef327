"""The 5×5 grid of Lopes et al. (2012), as its ReScience replication describes it.

 0  1~  2   3~  4      ~ noisy
 5  6-  7-  8-  9      - reward of −0.1 on arrival
10 11~ 12- 13~ 14+     + reward of 1 on arrival
15 16  17  18  19
20 21  22  23  24
"""

from bisect import bisect
from itertools import pairwise

import numpy as np

from curiobench.classics.lopes.value_iteration import compute_optimal_policy, evaluate_policy

SIDE = 5
STATE_COUNT = SIDE * SIDE
ACTION_COUNT = 5
START_STATE = 0
EPISODE_STEPS = 30
DISCOUNT = 0.95  # of the score
ROUTE = (0, 5, 10, 15, 16, 17, 18, 19, 14)

_STATES = np.arange(STATE_COUNT)
NOISY_MASK = np.isin(_STATES, (1, 3, 11, 13))
ARRIVAL_REWARDS = (_STATES == 14) - 0.1 * np.isin(_STATES, (6, 7, 8, 12))
# The most likely next state of each state under up, down, left, right and stay.
INTENDED_STATES = np.ravel_multi_index(
    (_STATES[:, None] // SIDE + (-1, 1, 0, 0, 0), _STATES[:, None] % SIDE + (0, 0, -1, 1, 0)),
    (SIDE, SIDE),
    mode="clip",
)
_REACHABLE_MASK = (INTENDED_STATES[:, :, None] == _STATES).any(axis=1)


def sample_transitions(rng: np.random.Generator) -> np.ndarray:
    """Sample Dirichlet rows over a state and its neighbours, largest on the intended state."""
    concentrations = np.where(NOISY_MASK, 1.0, 0.1)[:, None] * _REACHABLE_MASK
    rows = rng.gamma(np.repeat(concentrations, ACTION_COUNT, axis=0))
    largest = np.arange(len(rows)), rows.argmax(axis=1)
    intended = np.arange(len(rows)), INTENDED_STATES.ravel()
    rows[largest], rows[intended] = rows[intended], rows[largest]
    return (rows / rows.sum(axis=1, keepdims=True)).reshape(STATE_COUNT, ACTION_COUNT, STATE_COUNT)


def _is_route_optimal(transitions: np.ndarray) -> bool:
    policy = compute_optimal_policy(transitions, transitions @ ARRIVAL_REWARDS, DISCOUNT)
    return all(
        INTENDED_STATES[state, policy[state].argmax()] == next_state
        for state, next_state in pairwise(ROUTE)
    )


class LopesGrid:
    """A grid whose optimal route is `ROUTE`, with the priors for R-max and BEB.

    After `change_at` steps, the actions of one state on the route are permuted, with no fixed
    point.
    """

    def __init__(
        self, rng: np.random.Generator, wrong_priors: bool = False, change_at: int | None = None
    ) -> None:
        self.rng, prior_rng = rng.spawn(2)
        transitions = sample_transitions(rng)
        while not _is_route_optimal(transitions):
            transitions = sample_transitions(rng)
        self._set_transitions(transitions)
        self.prior_rows = transitions
        self.prior_noise = np.repeat(NOISY_MASK[:, None], ACTION_COUNT, axis=1).astype(float)
        if wrong_priors:
            self.prior_rows = prior_rng.dirichlet(np.ones(STATE_COUNT), (STATE_COUNT, ACTION_COUNT))
            self.prior_noise = prior_rng.random(self.prior_noise.shape)
        self.state = START_STATE
        self._steps = 0
        self._change_step = change_at

    def step(self, action: int) -> tuple[int, float]:
        """Return the next state and its reward. At the end of an episode, reset `self.state`."""
        if self._steps == self._change_step:
            self._permute_actions()
        cdf = self._transition_cdf[self.state][action]
        next_state = bisect(cdf, self.rng.random(), hi=STATE_COUNT - 1)
        self._steps += 1
        self.state = next_state if self._steps % EPISODE_STEPS else START_STATE
        return next_state, ARRIVAL_REWARDS[next_state]

    def compute_relative_value(self, policy: np.ndarray) -> float:
        """Return the true start value of `policy`, divided by that of the optimal policy."""
        return self._compute_start_value(policy) / self._optimal_value

    def _permute_actions(self) -> None:
        permutation = self.rng.permutation(ACTION_COUNT)
        while (permutation == np.arange(ACTION_COUNT)).any():
            permutation = self.rng.permutation(ACTION_COUNT)
        state = self.rng.choice(ROUTE)
        transitions = self.transitions.copy()
        transitions[state] = transitions[state, permutation]
        self._set_transitions(transitions)

    def _set_transitions(self, transitions: np.ndarray) -> None:
        self.transitions = transitions
        self.rewards = transitions @ ARRIVAL_REWARDS
        self._transition_cdf = transitions.cumsum(axis=2).tolist()
        optimal_policy = compute_optimal_policy(transitions, self.rewards, DISCOUNT)
        self._optimal_value = self._compute_start_value(optimal_policy)

    def _compute_start_value(self, policy: np.ndarray) -> float:
        return evaluate_policy(policy, self.transitions, self.rewards, DISCOUNT)[START_STATE]
