"""The R-network of episodic curiosity, and the pairs of frames that train it."""

from itertools import pairwise
from typing import Literal

import torch
from torch import Tensor, nn

from curiobench.arithmetic import ceil_div
from curiobench.learning.functional import apply_network, compute_dot_product, concatenate
from curiobench.learning.networks import Architecture, Encoder, mlp
from curiobench.learning.serialisation import Stateful
from curiobench.learning.spec import Spec
from curiobench.learning.tensors import Array, get_namespace, select_rows

Comparator = Literal["dense", "dot", "paper"]
_FAR_SPAN = 100  # negative pairs lie up to this many steps beyond the gap


class _PairNetwork(nn.Module):
    def __init__(self, layers: nn.Sequential) -> None:
        super().__init__()
        self.layers = layers

    def forward(self, query: Array, key: Array) -> Array:
        return apply_network(self.layers, concatenate([query, key]))[:, 0]


class _DotProduct(nn.Module):
    def __init__(self, features: int) -> None:
        super().__init__()
        self.scale = features**-0.5  # so that a new network's logits do not saturate the sigmoid

    def forward(self, query: Array, key: Array) -> Array:
        return compute_dot_product(query, key) * self.scale


def _make_comparator(comparator: Comparator, features: int, hidden: int) -> nn.Module:
    if comparator == "dot":
        return _DotProduct(features)
    if comparator == "dense":
        return _PairNetwork(mlp(2 * features, hidden, hidden, 1))
    layers = nn.Sequential()
    for inputs, outputs in pairwise([2 * features, *[hidden] * 4, 1]):
        layers.extend(nn.Sequential(nn.BatchNorm1d(inputs), nn.ReLU(), nn.Linear(inputs, outputs)))
    return _PairNetwork(layers)


class RNetwork(nn.Module):
    """Embeds two frames, and gives the logit that they are only a few steps apart."""

    def __init__(
        self,
        spec: Spec,
        architecture: Architecture,
        features: int,
        comparator: Comparator,
        hidden: int,
        shared: bool,
    ) -> None:
        super().__init__()
        self.branches = nn.ModuleList(
            Encoder(spec, features, architecture=architecture, single_frame=True)
            for _ in range(1 if shared else 2)
        )
        self.compare = _make_comparator(comparator, features, hidden)

    def forward(self, pairs: Array) -> Array:
        """Return the logits for frames shaped (2, B, ...)."""
        if len(self.branches) == 1:
            embeddings = apply_network(self.branches[0], pairs)
            return self.compare(embeddings[0], embeddings[1])
        return self.compare(*map(apply_network, self.branches, pairs))


class PairReplay(Stateful):
    """Each environment's frames in time order, from which labelled pairs are sampled.

    After `pin`, the first half is never overwritten. A network trained on a good policy's
    frames alone forgets all other states, and its bonus collapses.
    """

    def __init__(self, spec: Spec, capacity: int, near: int, far: int) -> None:
        super().__init__()
        self.device, self.generator = spec.device, spec.generator
        self.near, self.far = near, far
        self.rows = ceil_div(capacity, spec.num_envs)
        dtype = torch.uint8 if spec.pixels else torch.float32
        shape = (self.rows, spec.num_envs)
        self.frames = torch.zeros(*shape, *spec.frame_shape, dtype=dtype, device=self.device)
        # A step count that jumps at each episode's end: two frames are `gap` steps apart in one
        # episode exactly when their stamps differ by `gap`.
        self.stamps = torch.zeros(shape, dtype=torch.long, device=self.device)
        self.clock = torch.zeros(spec.num_envs, dtype=torch.long, device=self.device)
        self.filled = self.cursor = self.pinned = 0

    def add(self, frames: Tensor, done: Tensor) -> Tensor:
        """Store (T, N) frames, and return the rows that now hold them."""
        increments = 1 + done * (self.far + _FAR_SPAN)
        stamps = self.clock + increments.cumsum(0) - increments
        self.clock += increments.sum(0)
        capacity = self.rows - self.pinned
        frames, stamps = frames[-capacity:], stamps[-capacity:]
        rows = self.pinned + (self.cursor - self.pinned + torch.arange(len(frames))) % capacity
        self.cursor = int(rows[-1]) + 1
        self.filled = max(self.filled, int(rows.max()) + 1)
        device_rows = rows.to(self.device, non_blocking=True)
        self.frames[device_rows], self.stamps[device_rows] = frames, stamps
        return rows

    def pin(self) -> None:
        self.pinned = min(self.filled, self.rows // 2)
        self.cursor = max(self.cursor, self.pinned)

    def release(self) -> None:
        self.frames, self.stamps = self.frames[:0].clone(), self.stamps[:0].clone()

    def sample(self, batches: int, size: int, rows: Tensor | None = None) -> Tensor:
        """Return (batches, 4, size) indices for `load_pairs`, with each later frame in `rows`."""

        def sample_integers(low: int, high: int) -> Tensor:
            return torch.randint(low, high + 1, (batches, size), generator=self.generator)

        if rows is None:
            later = sample_integers(0, self.filled - 1)
        else:
            later = rows[sample_integers(0, len(rows) - 1)]
        near = sample_integers(1, self.near)
        far = sample_integers(self.far + 1, self.far + _FAR_SPAN)
        gap = torch.where(sample_integers(0, 1) == 1, near, far)
        env, swapped = sample_integers(0, len(self.clock) - 1), sample_integers(0, 1)
        return torch.stack([later, gap, env, swapped], 1).to(self.device, non_blocking=True)

    def load_pairs(self, pair_indices: Array, distinct: bool = False) -> tuple[Array, Array, Array]:
        """Return frames (2, B, ...), labels, and weights that sum to ½ over each label's pairs.

        The results are of the backend of `pair_indices`. An invalid pair has weight 0. With
        `distinct`, a negative pair of equal frames is invalid.
        """
        xp = get_namespace(pair_indices)
        later, gap, env, swapped = pair_indices
        rows = xp.stack([later - gap * swapped, later - gap * (1 - swapped)]).clip(min=0)
        indices = (rows * len(self.clock) + env).reshape(-1)
        frames, stamps = (
            select_rows(column if xp is torch else column.numpy(), indices)
            for column in (self.frames.flatten(0, 1), self.stamps.flatten())
        )
        frames, stamps = frames.reshape(*rows.shape, *frames.shape[1:]), stamps.reshape(rows.shape)
        valid = (abs(stamps[0] - stamps[1]) == gap) & (later >= gap)
        is_near = gap <= self.near
        if distinct:
            valid &= is_near | (frames[0] != frames[1]).reshape(len(gap), -1).any(1)
        label = xp.asarray(is_near, dtype=xp.float32, device=is_near.device)
        near_weight, far_weight = valid * label, valid * (1 - label)
        weight = sum(mask / (2 * mask.sum().clip(min=1)) for mask in (near_weight, far_weight))
        return frames, label, weight
