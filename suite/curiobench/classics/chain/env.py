"""The chain of Storck, Hochreiter and Schmidhuber (1995), and error measures for its models."""

import numpy as np


class Chain:
    """The last action advances by one state, and the other actions keep the state.

    In the last state every action leads to a uniformly random state, so only its rows need more
    than one sample. A model is an array of counts with the shape of `transitions`:
    (state, action, next state).
    """

    def __init__(self, rng: np.random.Generator, states: int, actions: int) -> None:
        self.rng = rng
        self.transitions = np.repeat(np.eye(states)[:, None], actions, axis=1)
        self.transitions[:, -1] = np.eye(states, k=1)
        self.transitions[-1] = 1 / states

    def compute_squared_errors(self, counts: np.ndarray) -> np.ndarray:
        """Return Σ (p̂ − p)² for each state and action, with p̂ = 0 for an unvisited pair."""
        estimates = _estimate_transitions(counts, default=0.0)
        return np.square(estimates - self.transitions).sum(axis=2)

    def compute_kl_distance(self, counts: np.ndarray) -> float:
        """Return Σ |p·ln(p / p̂)| over the outcomes with p̂ > 0. An unvisited pair is uniform.

        This form is inferred from the paper's table; docs/classics.md gives the evidence.
        """
        estimates = _estimate_transitions(counts, default=1 / len(counts))
        support_mask = (estimates > 0) & (self.transitions > 0)
        probabilities = self.transitions[support_mask]
        return float(np.abs(probabilities * np.log(probabilities / estimates[support_mask])).sum())


def _estimate_transitions(counts: np.ndarray, default: float) -> np.ndarray:
    """Normalise each row of `counts`, and fill the rows of unvisited pairs with `default`."""
    visit_counts = counts.sum(axis=2, keepdims=True)
    return np.where(visit_counts > 0, counts / np.maximum(visit_counts, 1), default)
