"""Episodic curiosity's pass through a rollout: score each step against the memory, then store it.

`score_every_slot` has fixed shapes and reads nothing back to the host, as a CUDA graph needs.
`score_on_demand` gives the same results on a CPU, with far fewer calls of the comparator.
"""

from collections.abc import Callable
from typing import NamedTuple

import numba
import numpy as np
import torch
from torch import Tensor

from curiobench.learning.dense.kernels import find_unique_rows


class ReachabilityMemory(NamedTuple):
    """The state and settings of a pass. `embeddings` and `sizes` are updated in place."""

    embeddings: Tensor  # (N, capacity, F)
    sizes: Tensor
    compare: Callable[[Tensor, Tensor], Tensor]  # the logits of rows of queries and keys
    percentile: float
    novelty_threshold: float


def compute_percentile(values: Tensor, sizes: Tensor, fraction: float) -> Tensor:
    """Each row's interpolated percentile over its first `sizes` values; 0 for an empty row."""
    unused = torch.arange(values.shape[1], device=values.device) >= sizes[:, None]
    ordered = values.masked_fill(unused, 2.0).sort(1).values  # probabilities sort before 2
    rank = (fraction * (sizes - 1).clamp(min=0))[:, None]
    low, high = ordered.gather(1, rank.floor().long()), ordered.gather(1, rank.ceil().long())
    return torch.lerp(low, high, rank.frac())[:, 0] * (sizes > 0)


def score_every_slot(
    memory: ReachabilityMemory, queries: Tensor, keys: Tensor, done: Tensor, evictions: Tensor
) -> Tensor:
    """Return each (T, N) query's similarity to the memory, and store the keys of novel steps.

    `evictions` holds the slot that each step overwrites if the memory is full.
    """
    embeddings, sizes = memory.embeddings, memory.sizes
    env_count, capacity, _ = embeddings.shape
    envs = torch.arange(env_count, device=sizes.device)
    similarities = []
    for query, key, is_done, eviction in zip(queries, keys, done, evictions, strict=True):
        repeated = query[:, None].expand_as(embeddings).flatten(0, 1)
        reachable = memory.compare(repeated, embeddings.flatten(0, 1)).view(env_count, -1).sigmoid()
        similarity = compute_percentile(reachable, sizes, memory.percentile)
        novel = similarity < memory.novelty_threshold
        slot = torch.where(sizes < capacity, sizes, eviction)
        embeddings[envs, slot] = torch.where(novel[:, None], key, embeddings[envs, slot])
        sizes.add_(novel).clamp_(max=capacity).mul_(~is_done)
        similarities.append(similarity)
    return torch.stack(similarities)


def score_on_demand(
    memory: ReachabilityMemory, queries: Tensor, keys: Tensor, done: Tensor, evictions: Tensor
) -> Tensor:
    """Do what `score_every_slot` does, and compare each distinct query with a stored key once."""
    env_count, capacity, _ = memory.embeddings.shape
    host_queries, embeddings = queries.numpy(), memory.embeddings.numpy()
    originals = np.empty(done.shape, np.int64)  # the environment's first step with an equal query
    for env in range(env_count):
        first_indices, inverse = find_unique_rows(host_queries[:, env].copy())
        originals[:, env] = first_indices[inverse]
    reachable = np.empty((env_count, len(done), capacity), np.float32)
    table = reachable, np.zeros(reachable.shape, bool), np.empty((reachable.size, 3), np.int64)
    similarities, cursors = np.empty(done.shape, np.float32), np.zeros(env_count, np.int64)
    rollout = originals, keys.numpy(), done.numpy(), evictions.numpy()
    state = embeddings, memory.sizes.numpy(), cursors, similarities
    while len(
        pairs := _advance(rollout, state, table, memory.percentile, memory.novelty_threshold)
    ):
        envs, steps, slots = pairs.T
        rows = map(torch.from_numpy, (host_queries[steps, envs], embeddings[envs, slots]))
        reachable[envs, steps, slots] = memory.compare(*rows).sigmoid().numpy()
    return torch.from_numpy(similarities)


@numba.njit(cache=True)
def _advance(
    rollout: tuple[np.ndarray, ...],
    state: tuple[np.ndarray, ...],
    table: tuple[np.ndarray, ...],
    percentile: float,
    novelty_threshold: float,
) -> np.ndarray:
    """Move each environment's cursor on until a step needs probabilities that `reachable` lacks.

    Returns the (env, step, slot) indices to fill in, for the rest of each stopped episode.
    """
    originals, keys, done, evictions = rollout
    embeddings, sizes, cursors, similarities = state
    reachable, is_known, pairs = table
    pair_count, capacity = 0, embeddings.shape[1]
    ordered = np.empty(capacity, np.float32)
    for env in range(len(sizes)):
        for t in range(cursors[env], len(done)):
            size, earlier_pair_count = sizes[env], pair_count
            for slot in range(size):
                if is_known[env, originals[t, env], slot]:
                    continue
                for later in range(t, len(done)):
                    step = originals[later, env]
                    if not is_known[env, step, slot]:
                        is_known[env, step, slot] = True
                        pairs[pair_count] = env, step, slot
                        pair_count += 1
                    if done[later, env]:
                        break
            if pair_count > earlier_pair_count:
                break
            similarity = _select_percentile(
                reachable[env, originals[t, env], :size], percentile, ordered
            )
            similarities[t, env], cursors[env] = similarity, t + 1
            if similarity < novelty_threshold:
                slot = size if size < capacity else evictions[t, env]
                for feature in range(keys.shape[2]):
                    embeddings[env, slot, feature] = keys[t, env, feature]
                is_known[env, :, slot] = False
                sizes[env] = min(size + 1, capacity)
            if done[t, env]:
                sizes[env] = 0
    return pairs[:pair_count]


@numba.njit(cache=True)
def _select_percentile(values: np.ndarray, fraction: float, ordered: np.ndarray) -> float:
    """Return the interpolated percentile, or 0 without `values`. `ordered` is scratch memory."""
    if len(values) == 0:
        return 0.0
    rank = (1 - fraction) * (len(values) - 1)  # from the largest
    lower_rank = int(np.ceil(rank))
    for count, value in enumerate(values):  # an insertion sort of the largest values only
        index = min(count, lower_rank + 1)
        while index > 0 and not ordered[index - 1] >= value:
            if index <= lower_rank:
                ordered[index] = ordered[index - 1]
            index -= 1
        if index <= lower_rank:
            ordered[index] = value
    upper = ordered[int(rank)]
    return upper + rank % 1 * (ordered[lower_rank] - upper)
