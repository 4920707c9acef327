"""The ICM paper's baseline that predicts the next observation itself (Pathak et al. 2017).

    bonus = ½ · mean((g(φ(s), a) − s')²)

There is no inverse model, so φ keeps whatever helps to predict s', controllable or not.

Departures: images are standardised, not divided by 255; the decoder mirrors whichever encoder
is chosen; and on vector tasks both are small dense networks.
"""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from curiobench.bonuses.common.trainable import TrainedBonus, TrainingSettings
from curiobench.learning.functional import apply_network, compute_squared_error, concatenate
from curiobench.learning.networks import (
    CONVOLUTIONS,
    Encoder,
    make_activation,
    mlp,
    standardise_images,
)
from curiobench.learning.setting_types import PositiveInt
from curiobench.learning.spec import Spec, Transitions
from curiobench.learning.tensors import Array


def _make_decoder(
    spec: Spec, inputs: int, architecture: Literal["small", "patch", "icm"]
) -> nn.Sequential:
    """Transposed convolutions that invert the encoder's shapes exactly."""
    *sides, channels = spec.obs_shape
    layers: list[nn.Module] = []
    for outputs, kernel, stride, padding in CONVOLUTIONS[architecture]:
        divisions = [divmod(side + 2 * padding - kernel, stride) for side in sides]
        output_padding = (divisions[0][1], divisions[1][1])
        transposed = nn.ConvTranspose2d(outputs, channels, kernel, stride, padding, output_padding)
        layers = [make_activation(architecture), transposed, *layers]
        sides, channels = [quotient + 1 for quotient, _ in divisions], outputs
    return nn.Sequential(
        nn.Linear(inputs, sides[0] * sides[1] * channels),
        nn.Unflatten(1, (*sides, channels)),
        _Permute(0, 3, 1, 2),
        *layers,
        _Permute(0, 2, 3, 1),
    ).to(memory_format=torch.channels_last)


class _Permute(nn.Module):
    def __init__(self, *axes: int) -> None:
        super().__init__()
        self.axes = axes

    def forward(self, maps: Tensor) -> Tensor:
        return maps.permute(self.axes)


class ICMPixels(TrainedBonus):
    replayable = True

    @dataclass(frozen=True)
    class Settings(TrainingSettings):
        architecture: Literal["small", "patch", "icm"] = "small"
        hidden: PositiveInt = 256  #: The hidden size of the decoder.

    settings: Settings

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        settings = self.settings
        size = None if settings.architecture == "icm" else settings.features
        self.encoder = Encoder(spec, size, architecture=settings.architecture)
        inputs = self.encoder.features + spec.action_size
        if not spec.pixels:
            self.decoder = mlp(inputs, settings.hidden, *spec.obs_shape)
        elif size is None:
            self.decoder = _make_decoder(spec, inputs, settings.architecture)
        else:
            # A hidden layer lets the action change the prediction, as in the ICM's forward model.
            mixer = nn.Sequential(nn.Linear(inputs, settings.hidden), nn.ReLU(True))
            self.decoder = mixer + _make_decoder(spec, settings.hidden, settings.architecture)
        self.create_optimiser(self.parameters())

    def compute_error(self, obs: Array, action: Array, next_obs: Array) -> Array:
        inputs = concatenate([apply_network(self.encoder, obs), self.spec.encode_action(action)])
        prediction = apply_network(self.decoder, inputs)
        if self.spec.pixels:
            prediction = prediction.flatten(1)
            next_obs = standardise_images(next_obs, self.spec).flatten(1)
        return 0.5 * compute_squared_error(prediction, next_obs)

    @torch.no_grad()
    def reward(self, batch: Transitions) -> Tensor:
        chunks = zip(*(column.split(512) for column in self.make_samples(batch)), strict=True)
        return torch.cat([self.compute_error(*chunk) for chunk in chunks]).view(batch.done.shape)

    def make_samples(self, batch: Transitions) -> tuple[Tensor, ...]:
        return tuple(rows.flatten(0, 1) for rows in (batch.obs, batch.action, batch.next_obs))

    def compute_loss(self, obs: Array, action: Array, next_obs: Array) -> Array:
        return self.compute_error(obs, action, next_obs).mean()
