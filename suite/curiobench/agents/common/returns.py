"""Advantages and returns."""

import numba
import numpy as np


def compute_gae(
    reward: np.ndarray,
    value: np.ndarray,
    next_value: np.ndarray,
    discount: np.ndarray,
    trace: np.ndarray,
) -> np.ndarray:
    """Return generalised advantage estimates along the first axis, which is time.

        A_t = r_t + discount_t·(V'_t + trace_t·A_{t+1}) − V_t

    `discount` is γ, or 0 where the return ends. `trace` is λ, or 0 where the next row belongs
    to another return.
    """
    return _sum_discounted(reward + discount * next_value - value, discount * trace)


def compute_discounted_returns(reward: np.ndarray, done: np.ndarray, gamma: float) -> np.ndarray:
    """Return the discounted sum of rewards from each step to its episode's end."""
    return _sum_discounted(reward, np.float32(gamma) * ~done)


def _sum_discounted(terms: np.ndarray, decay: np.ndarray) -> np.ndarray:
    """Return S_t = terms_t + decay_t·S_{t+1}, for arrays of the same shape."""
    sums = terms.copy()
    _accumulate_backwards(sums.reshape(len(terms), -1), decay.reshape(len(terms), -1))
    return sums


@numba.njit(cache=True)
def _accumulate_backwards(sums: np.ndarray, decay: np.ndarray) -> None:
    for t in range(len(sums) - 2, -1, -1):
        for column in range(sums.shape[1]):
            sums[t, column] += decay[t, column] * sums[t + 1, column]
