"""Exploration by disagreement (Pathak et al. 2019).

    bonus = mean over features of the variance, across an ensemble, of f(φ(s), a)

φ is a frozen random encoder. s' only trains the models, so noise that they all learn to
average gives no bonus. Each model trains on its own random 80% of the samples.

Departures: each model has one hidden layer, not four residual blocks, and φ is layer-normalised.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from curiobench.bonuses.common.trainable import TrainedBonus, TrainingSettings, evaluate_on_obs
from curiobench.learning.functional import apply_network, compute_squared_error
from curiobench.learning.networks import Encoder, EnsembleLinear
from curiobench.learning.setting_types import PositiveInt, UnitInterval
from curiobench.learning.spec import Spec, Transitions
from curiobench.learning.tensors import Array, get_namespace


class Disagreement(TrainedBonus):
    replayable = True

    @dataclass(frozen=True)
    class Settings(TrainingSettings):
        hidden: PositiveInt = 256  #: The hidden size of each forward model.
        models: PositiveInt = 5  #: The number of forward models.
        train_share: UnitInterval = 0.8  #: The fraction of samples that each model trains on.

    settings: Settings

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        s = self.settings
        encoder = Encoder(spec, s.features, architecture=s.architecture).requires_grad_(False)
        self.encoder = nn.Sequential(encoder, nn.LayerNorm(s.features, elementwise_affine=False))
        self.ensemble = nn.Sequential(
            EnsembleLinear(s.models, s.features + spec.action_size, s.hidden),
            nn.ReLU(True),
            EnsembleLinear(s.models, s.hidden, s.features),
        )
        self.create_optimiser(self.parameters())

    @torch.no_grad()
    def _make_inputs_and_targets(self, batch: Transitions) -> tuple[Tensor, Tensor]:
        next_features = apply_network(self.encoder, batch.next_obs)
        inputs = [
            evaluate_on_obs(self.encoder, next_features, batch),
            self.spec.encode_action(batch.action),
        ]
        return torch.cat(inputs, -1).flatten(0, 1), next_features.flatten(0, 1)

    def predict(self, inputs: Array) -> Array:
        """Return each model's predictions, of shape (models, rows, features)."""
        shape = (self.settings.models, *inputs.shape)
        return apply_network(self.ensemble, get_namespace(inputs).broadcast_to(inputs, shape))

    @torch.no_grad()
    def reward(self, batch: Transitions) -> Tensor:
        predictions = self.predict(batch.once(self._make_inputs_and_targets)[0])
        return (predictions - predictions.mean(0)).square().mean((0, 2)).view(batch.done.shape)

    def make_samples(self, batch: Transitions) -> tuple[Tensor, ...]:
        uniform = torch.rand(batch.done.numel(), self.settings.models, generator=self.generator)
        train_mask = (uniform < self.settings.train_share).to(self.device, non_blocking=True)
        return *batch.once(self._make_inputs_and_targets), train_mask

    def compute_loss(self, inputs: Array, next_features: Array, train_mask: Array) -> Array:
        return (compute_squared_error(self.predict(inputs), next_features) * train_mask.T).mean()
