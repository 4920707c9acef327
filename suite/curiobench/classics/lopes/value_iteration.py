"""Solve a tabular model: transitions (state, action, next state) and rewards (state, action)."""

import numpy as np
from numba import njit

from curiobench.classics.tabular import TIE_TOLERANCE

_EXACT_TOLERANCE = 1e-10


@njit
def run_value_iteration(
    transitions: np.ndarray,
    rewards: np.ndarray,
    discount: float,
    values: np.ndarray,
    tolerance: float,
) -> np.ndarray:
    """Update the state `values` in place until none changes by over `tolerance`, and return Q."""
    state_count, action_count = rewards.shape
    action_values = np.empty((state_count, action_count))
    max_change = np.inf
    while max_change > tolerance:
        max_change = 0.0
        for state in range(state_count):
            max_value = -np.inf
            for action in range(action_count):
                row = transitions[state, action]
                # Solving the self-transition in closed form saves most of the sweeps.
                exit_value = _dot(row, values) - row[state] * values[state]
                value = (rewards[state, action] + discount * exit_value) / (
                    1 - discount * row[state]
                )
                max_value = max(max_value, value)
            max_change = max(max_change, abs(max_value - values[state]))
            values[state] = max_value
    for state in range(state_count):
        for action in range(action_count):
            next_value = _dot(transitions[state, action], values)
            action_values[state, action] = rewards[state, action] + discount * next_value
    return action_values


@njit(fastmath={"reassoc"})
def _dot(first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for index in range(len(first)):
        total += first[index] * second[index]
    return total


def compute_optimal_policy(
    transitions: np.ndarray, rewards: np.ndarray, discount: float
) -> np.ndarray:
    """Return action probabilities, shape (state, action), uniform over the optimal actions."""
    initial_values = np.zeros(len(rewards))
    values = run_value_iteration(transitions, rewards, discount, initial_values, _EXACT_TOLERANCE)
    optimal_mask = values >= values.max(axis=1, keepdims=True) - TIE_TOLERANCE
    return optimal_mask / optimal_mask.sum(axis=1, keepdims=True)


def evaluate_policy(
    policy: np.ndarray, transitions: np.ndarray, rewards: np.ndarray, discount: float
) -> np.ndarray:
    """Return the exact value of each state under `policy`."""
    state_transitions = np.einsum("sa,sat->st", policy, transitions)
    system = np.eye(len(state_transitions)) - discount * state_transitions
    return np.linalg.solve(system, (policy * rewards).sum(axis=1))
