"""Episodic novelty through temporal distance (Jiang et al. 2025).

    bonus = min over i ≤ t of d(φ(s[i]), φ(s[t+1]))
    d(x, y) = max(0, x₁ − y₁) + ‖x₂ − y₂‖

i runs over the episode so far, and φ reads the newest frame. x₁ and x₂ are the halves of x, and
the maximum is over the features. φ learns by the symmetric InfoNCE loss with logits
c(y) − d(φ(x), φ(y)), where c is a learned potential and y follows x in its episode after a
geometric number of steps.

Departures: smaller networks and minibatches; y lies within a rollout that is shorter than the
authors' 256 or 512 steps; all of φ is applied again to the stored frames after an update, where
the authors' code applies its last layers only; no gradient clipping; and at most `memory_size`
steps of earlier rollouts are searched.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from curiobench.bonuses.common.knn_memory import EpisodicKNNMemory
from curiobench.bonuses.common.quasimetric import compute_contrastive_loss, compute_distances_to
from curiobench.bonuses.common.trainable import (
    TrainedBonus,
    TrainingSettings,
    evaluate_on_obs,
    make_frame_encoder,
)
from curiobench.learning.functional import apply_network
from curiobench.learning.setting_types import NonNegativeFloat, PositiveInt, UnitInterval
from curiobench.learning.spec import Spec, Transitions
from curiobench.learning.tensors import Array


def sample_future_steps(done: Tensor, discount: float, generator: torch.Generator) -> Tensor:
    """Return for each (T, N) step t a step t + k of its episode, with P(k) ∝ `discount`ᵏ."""
    steps = torch.arange(len(done), device=done.device)[:, None]
    last_steps = torch.where(done, steps, len(done) - 1).flip(0).cummin(0).values.flip(0)
    cumulative = (discount ** steps[:, 0]).cumsum(0)
    uniform = torch.rand(done.shape, generator=generator).to(done.device, non_blocking=True)
    return steps + torch.searchsorted(cumulative, uniform * cumulative[last_steps - steps])


def _make_head(features: int, hidden: int, outputs: int) -> nn.Sequential:
    normalisation = nn.LayerNorm(hidden, elementwise_affine=False)
    return nn.Sequential(
        nn.Linear(features, hidden), normalisation, nn.ReLU(), nn.Linear(hidden, outputs)
    )


class ETD(TrainedBonus):
    episodic = True

    @dataclass(frozen=True)
    class Settings(TrainingSettings):
        #: Adam's learning rate, the authors' value. 1e-3 does much worse on DoorKey.
        learning_rate: NonNegativeFloat = 3e-4
        hidden: PositiveInt = 256  #: The hidden size of the embedding and the potential.
        discount: UnitInterval = 0.99  #: The parameter of the geometric distribution of gaps.
        memory_size: PositiveInt = 1024  #: Maximum steps of earlier rollouts to search.

    settings: Settings

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        s = self.settings
        self.encoder = make_frame_encoder(spec, s)
        self.embedding = _make_head(s.features, s.hidden, s.features)
        self.potential = _make_head(s.features, s.hidden, 1)
        self.memory = EpisodicKNNMemory(
            spec.num_envs, s.memory_size, s.features, compute_distances_to
        )
        dtype = torch.uint8 if spec.pixels else torch.float32
        shape = (spec.num_envs, 0, *spec.frame_shape)  # one for each slot of `memory`
        self.stored_frames = torch.zeros(shape, dtype=dtype, device=self.device)
        self.create_optimiser(self.parameters())

    def _embed_obs(self, obs: Tensor) -> Tensor:
        encodings = apply_network(self.encoder, self.spec.newest_frame(obs))
        return apply_network(self.embedding, encodings)

    @torch.no_grad()
    def reward(self, batch: Transitions) -> Tensor:
        # With stale features, a revisit would earn the distance that φ has moved in training.
        if (alive := self.memory.alive).any():
            frames = self.stored_frames[alive.to(self.device)]
            self.memory.stored[alive] = self._embed_obs(frames).cpu()
        next_features = self._embed_obs(batch.next_obs)
        features = evaluate_on_obs(self._embed_obs, next_features, batch)
        bonus = self.memory(features, batch.done, 1, next_features)[..., 0]
        frames = torch.cat(
            [self.stored_frames, self.spec.newest_frame(batch.obs).swapaxes(0, 1)], 1
        )
        self.stored_frames = frames[:, frames.shape[1] - self.memory.stored.shape[1] :]
        return bonus

    def make_samples(self, batch: Transitions) -> tuple[Tensor, ...]:
        steps = sample_future_steps(batch.done, self.settings.discount, self.generator)
        frames, next_frames = map(self.spec.newest_frame, (batch.obs, batch.next_obs))
        future_frames = next_frames[steps, torch.arange(steps.shape[1], device=self.device)]
        return (torch.stack([frames, future_frames], 2).flatten(0, 1),)

    def compute_loss(self, pairs: Array) -> Array:
        encodings = apply_network(self.encoder, pairs)
        features = apply_network(self.embedding, encodings)
        potentials = apply_network(self.potential, encodings[:, 1])[:, 0]
        return compute_contrastive_loss(features[:, 0], features[:, 1], potentials)
