"""The bonus of Never Give Up (Badia et al. 2020).

    bonus = clip(1 + z, 1, 5) / (√(Σ ε / (d + ε)) + c),   or 0 if the divisor is over 8

The sum is over the 10 nearest inverse-dynamics features of this episode. d is their squared
distance over its running mean, minus 0.008 and at least 0; z is RND's standardised error.

Departures: one policy, not a family with several weights; the running statistics change between
rollouts; and an episode's first step, which has no neighbour, gets 0.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from curiobench.bonuses.base import Statistics
from curiobench.bonuses.common.inverse_dynamics import InverseDynamics
from curiobench.bonuses.common.knn_memory import EpisodicKNNMemory
from curiobench.bonuses.common.lifelong import LifelongSettings, make_lifelong_rnd
from curiobench.learning.functional import apply_network
from curiobench.learning.running_stats import RunningMeanStd
from curiobench.learning.setting_types import PositiveInt
from curiobench.learning.spec import Spec, Transitions

_EPSILON = 1e-4
_CLUSTER_DISTANCE = 0.008
_PSEUDO_COUNT = 0.001
_MAX_SIMILARITY = 8.0
_MAX_MULTIPLIER = 5.0


def compute_episodic_novelty(distances: Tensor) -> Tensor:
    """`distances` are normalised and squared, on the last axis, and infinite if missing."""
    kernel = _EPSILON / ((distances - _CLUSTER_DISTANCE).clamp(min=0) + _EPSILON)
    similarity = kernel.sum(-1).sqrt() + _PSEUDO_COUNT
    return (distances[..., 0].isfinite() & (similarity <= _MAX_SIMILARITY)) / similarity


class NGU(InverseDynamics):
    episodic = True

    @dataclass(frozen=True)
    class Settings(LifelongSettings, InverseDynamics.Settings):
        features: PositiveInt = 32
        neighbours: PositiveInt = 10  #: The number of nearest neighbours.
        memory_size: PositiveInt = 1024  #: Maximum steps of earlier rollouts to search.

    settings: Settings

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        s = self.settings
        self.warmup_steps = s.warmup_steps
        self.create_optimiser(self.parameters())
        self.lifelong = make_lifelong_rnd(self)
        self.memory = EpisodicKNNMemory(spec.num_envs, s.memory_size, self.features)
        self.distance, self.error = (
            RunningMeanStd().to(self.device),
            RunningMeanStd().to(self.device),
        )

    @torch.no_grad()
    def _compute_distances_and_error(self, batch: Transitions) -> tuple[Tensor, Tensor]:
        features = apply_network(self.encoder, batch.next_obs)
        distances = self.memory(features, batch.done, self.settings.neighbours)
        return distances, self.lifelong.reward(batch)

    def reward(self, batch: Transitions) -> Tensor:
        distances, error = batch.once(self._compute_distances_and_error)
        mean_distance = torch.where(self.distance.mean > 0, self.distance.mean, 1).float()
        multiplier = (1 + self.error.whiten(error, floor=1e-12)).clamp(1, _MAX_MULTIPLIER)
        return compute_episodic_novelty(distances / mean_distance) * multiplier

    def update(self, batch: Transitions) -> Statistics:
        distances, error = batch.once(self._compute_distances_and_error)
        if len(finite := distances[distances.isfinite()]):
            self.distance.add(finite)
        self.error.add(error.flatten())
        self.lifelong.update(batch)
        return super().update(batch)

    def warm_up(self, batch: Transitions) -> Statistics:
        # Errors on unwhitened frames would permanently distort their running statistics.
        self.lifelong.warm_up(batch)
        return self.update(batch)
