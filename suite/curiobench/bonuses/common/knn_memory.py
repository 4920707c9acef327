"""Nearest neighbours among each environment's recent features. The search runs on the host."""

from collections.abc import Callable

import numba
import numpy as np
import torch
from torch import Tensor

from curiobench.learning.serialisation import Stateful
from curiobench.learning.tensors import to_numpy

# Maps queries (T, F) and keys (M, F) to a (T, M) matrix.
type Metric = Callable[[np.ndarray, np.ndarray], np.ndarray]


def compute_squared_distances(queries: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Return ‖q‖² − 2·q·k + ‖k‖² for each pair. Rounding can make a value slightly negative."""
    query_norms, key_norms = (np.einsum("ij,ij->i", rows, rows) for rows in (queries, keys))
    left = np.column_stack([-2 * queries, np.ones_like(query_norms), query_norms])
    return left @ np.column_stack([keys, key_norms, np.ones_like(key_norms)]).T


class EpisodicKNNMemory(Stateful):
    """The last `capacity` feature vectors of each environment's current episode."""

    def __init__(
        self,
        num_envs: int,
        capacity: int,
        features: int,
        metric: Metric = compute_squared_distances,
    ) -> None:
        super().__init__()
        self.capacity, self.metric = capacity, metric
        self.stored = torch.zeros(num_envs, 0, features)
        self.alive = torch.zeros(num_envs, 0, dtype=torch.bool)  # the last slots of each row

    def forward(
        self, keys: Tensor, done: Tensor, count: int, queries: Tensor | None = None
    ) -> Tensor:
        """Store (T, N, F) `keys`, and return (T, N, count) smallest distances, in rising order.

        Each of `queries` is compared with its episode's keys up to its own step. Without `queries`,
        each key is compared with the earlier ones. A missing neighbour's distance is infinite.
        """
        stored_count = self.stored.shape[1]
        candidates = np.concatenate([self.stored.numpy(), to_numpy(keys).swapaxes(0, 1)], 1)
        # Step t searches candidates[env, starts[env, t] : stops[t]].
        own_indices = stored_count + np.arange(len(keys))
        stops = own_indices + (queries is not None)
        first_starts = stored_count - self.alive.numpy().sum(1)
        starts = np.column_stack([first_starts, (own_indices + 1) * to_numpy(done).T])
        starts = np.maximum.accumulate(starts, 1)
        host_queries = (
            candidates[:, stored_count:] if queries is None else to_numpy(queries).swapaxes(0, 1)
        )
        nearest = np.empty((*done.shape, count), np.float32)
        for env, offset in enumerate(first_starts):
            distances = self.metric(host_queries[env], candidates[env, offset:])
            nearest[:, env] = _find_smallest(distances, starts[env] - offset, stops - offset, count)
        first_kept = max(starts[:, -1].min(), candidates.shape[1] - self.capacity)
        self.stored = torch.from_numpy(candidates[:, first_kept:].copy())
        self.alive = torch.from_numpy(np.arange(first_kept, candidates.shape[1]) >= starts[:, -1:])
        return torch.from_numpy(nearest).clamp_(min=0).to(keys.device)


@numba.njit(cache=True)
def _find_smallest(
    matrix: np.ndarray, starts: np.ndarray, stops: np.ndarray, count: int
) -> np.ndarray:
    """Return the `count` smallest values of each `matrix[row, starts[row] : stops[row]]`."""
    smallest = np.full((len(matrix), count), np.inf, np.float32)
    for row in range(len(matrix)):
        threshold = np.float32(np.inf)
        # Recent steps tend to be the nearest, so few insertions follow them.
        for value in matrix[row, starts[row] : stops[row]][::-1]:
            if value < threshold:
                rank = count - 1
                while rank > 0 and smallest[row, rank - 1] > value:
                    smallest[row, rank] = smallest[row, rank - 1]
                    rank -= 1
                smallest[row, rank] = value
                threshold = smallest[row, count - 1]
    return smallest
