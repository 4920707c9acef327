"""Compiled action selection and Q-learning for the tabular agents.

This package does not use numba's disk cache, which is not invalidated when a callee in another
file changes.
"""

import numpy as np
from numba import njit

TIE_TOLERANCE = 1e-9  # closer values count as equal, so that rounding never decides an action


@njit(inline="always")
def sample_integer(limit: int, rng: np.random.Generator) -> int:
    """Sample uniformly from range(limit). Under numba, `rng.integers` allocates on every call."""
    return int(rng.random() * limit)


@njit(inline="always")
def find_max(values: np.ndarray) -> float:
    """Return `values.max()`, several times faster under numba for a short row."""
    maximum = values[0]
    for index in range(1, len(values)):
        maximum = max(maximum, values[index])
    return maximum


@njit
def sample_index_above(values: np.ndarray, threshold: float, rng: np.random.Generator) -> int:
    """Sample uniformly from the indices at which `values` exceeds `threshold`."""
    candidate_count = 0
    for index in range(len(values)):
        candidate_count += values[index] > threshold
    skip_count = sample_integer(candidate_count, rng)
    for index in range(len(values)):
        skip_count -= values[index] > threshold
        if skip_count < 0:
            break
    return index


@njit
def select_epsilon_greedy(values: np.ndarray, epsilon: float, rng: np.random.Generator) -> int:
    """Sample an action: from all with probability `epsilon`, else from those of maximal value.

    A value of -inf marks an unavailable action.
    """
    threshold = -np.inf if rng.random() < epsilon else find_max(values) - TIE_TOLERANCE
    return sample_index_above(values, threshold, rng)


@njit(inline="always")
def update_q_value(
    values: np.ndarray,
    state: int,
    action: int,
    reward: float,
    next_state: int,
    discount: float,
    step_size: float,
) -> None:
    """Move Q(s, a) towards r + γ·max Q(s', ·) by `step_size`."""
    target = reward + discount * find_max(values[next_state])
    values[state, action] += step_size * (target - values[state, action])
