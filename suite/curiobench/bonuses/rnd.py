"""Random network distillation (Burda et al. 2018).

    bonus = mean((f̂(x') − f(x'))²)

f is a frozen random network, f̂ learns to copy it, and x' is the newest frame of s',
whitened by running per-feature statistics and clipped to ±5.

Departures under the default settings: smaller networks, a shorter warm-up, and an Adam of its
own where the paper adds the loss to PPO's.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from curiobench.bonuses.base import Statistics
from curiobench.bonuses.common.trainable import TrainedBonus, TrainingSettings
from curiobench.learning.functional import apply_network, compute_squared_error
from curiobench.learning.networks import Encoder, initialise_weights, mlp, standardise_images
from curiobench.learning.running_stats import RunningMeanStd
from curiobench.learning.setting_types import NonNegativeInt, PositiveInt, UnitInterval
from curiobench.learning.spec import Spec, Transitions
from curiobench.learning.tensors import Array


class RND(TrainedBonus):
    replayable = True

    @dataclass(frozen=True)
    class Settings(TrainingSettings):
        #: The hidden sizes of both networks, on vector tasks.
        hidden: tuple[PositiveInt, ...] = (64,)
        extra_layers: NonNegativeInt = 2  #: Layers that the predictor has beyond the target's.
        whiten: bool = True  #: Standardise the inputs with running statistics.
        #: Random-policy steps that initialise the statistics of `whiten`.
        warmup_steps: NonNegativeInt = 8192
        #: The fraction of each rollout that the predictor trains on.
        train_share: UnitInterval = 1.0

    settings: Settings
    _obs_index = 1

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.warmup_steps = self.settings.warmup_steps if self.settings.whiten else 0
        self.moments = RunningMeanStd(spec.frame_shape)
        self.target = self.make_target().requires_grad_(False)
        self.predictor = self.make_predictor()
        self.create_optimiser(self.predictor.parameters())

    def make_encoder(self, *, single_frame: bool) -> Encoder:
        settings = self.settings
        return Encoder(
            self.spec,
            settings.features,
            hidden=settings.hidden,
            architecture=settings.architecture,
            single_frame=single_frame,
        )

    def make_target(self) -> nn.Module:
        return self.make_encoder(single_frame=True)

    def make_predictor(self) -> nn.Module:
        encoder = self.make_encoder(single_frame=True)
        if not self.settings.extra_layers:
            return encoder
        head = mlp(*[self.settings.features] * (1 + self.settings.extra_layers))
        initialise_weights(head)
        return nn.Sequential(encoder, nn.ReLU(), head)

    def normalise_obs(self, obs: Tensor) -> Tensor:
        """Whiten a frame, or each frame of a stack."""
        if not self.settings.whiten:
            return standardise_images(obs, self.spec)
        if obs.shape[-1] == self.spec.frame_shape[-1]:
            return self.moments.whiten(obs, floor=1e-2 if self.spec.pixels else 1e-8)
        return torch.cat(
            [self.normalise_obs(frame) for frame in obs.chunk(self.spec.frames, -1)], -1
        )

    def make_inputs(self, batch: Transitions) -> tuple[Tensor, ...]:
        """Return the predictor's arguments."""
        return (batch.once(self._normalise_next_frames),)

    def _normalise_next_frames(self, batch: Transitions) -> Tensor:
        return self.normalise_obs(self.spec.newest_frame(batch.next_obs).flatten(0, 1))

    @torch.no_grad()
    def compute_targets_and_inputs(self, batch: Transitions) -> tuple[Tensor, ...]:
        """Return each transition's target, followed by the predictor's arguments."""
        frames = batch.once(self._normalise_next_frames)
        return apply_network(self.target, frames), *self.make_inputs(batch)

    @torch.no_grad()
    def reward(self, batch: Transitions) -> Tensor:
        target, *inputs = batch.once(self.compute_targets_and_inputs)
        return self.compute_error(target, *inputs).view(batch.done.shape)

    def make_samples(self, batch: Transitions) -> tuple[Tensor, ...]:
        rows = batch.once(self.compute_targets_and_inputs)
        if self.settings.train_share == 1:
            return rows
        sample_count = max(1, round(self.settings.train_share * len(rows[0])))
        indices = torch.randperm(len(rows[0]), generator=self.generator)[:sample_count]
        indices = indices.to(self.device, non_blocking=True)
        return tuple(column[indices] for column in rows)

    def compute_error(self, target: Array, *inputs: Array) -> Array:
        if len(inputs) > 1:  # not a plain sequence of layers, so its `forward` must run
            return compute_squared_error(self.predictor(*inputs), target)
        return compute_squared_error(apply_network(self.predictor, inputs[0]), target)

    def compute_loss(self, target: Array, *inputs: Array) -> Array:
        return self.compute_error(target, *inputs).mean()

    def update(self, batch: Transitions) -> Statistics:
        statistics = super().update(batch)
        self.warm_up(batch)
        return statistics

    def warm_up(self, batch: Transitions) -> Statistics:
        if self.settings.whiten:
            self.moments.add(self.spec.newest_frame(batch.next_obs).flatten(0, 1))
        return {}
