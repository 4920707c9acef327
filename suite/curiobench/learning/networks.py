"""Network builders that let one bonus class run on vectors and on images."""

from collections.abc import Callable
from itertools import pairwise
from typing import Literal

import torch
from torch import Tensor, nn

from curiobench.learning.spec import Spec

Architecture = Literal["small", "patch", "icm", "nature", "rnd-policy", "resnet18"]

# Each convolution's channels, kernel, stride and padding.
CONVOLUTIONS = {
    "small": [(32, 6, 3, 0), (64, 3, 2, 0)],
    "patch": [(16, 6, 6, 0)],
    "icm": [(32, 3, 2, 1)] * 4,
    "nature": [(32, 8, 4, 0), (64, 4, 2, 0), (64, 3, 1, 0)],
    "rnd-policy": [(32, 8, 4, 0), (64, 4, 2, 0), (64, 4, 1, 0)],
}
_NEGATIVE_SLOPES = {"small": 0.01, "patch": 0.01, "nature": 0.2, "rnd-policy": 0.0}
_CPU_CHUNK_SIZE = 256  # images whose activations stay in the cache


def initialise_weights(network: nn.Module) -> None:
    for layer in network.modules():
        if isinstance(layer, nn.Linear | nn.Conv2d | nn.ConvTranspose2d):
            nn.init.orthogonal_(layer.weight, 2**0.5)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)


def mlp(*sizes: int) -> nn.Sequential:
    """Build a multilayer perceptron.

    Args:
        *sizes: The number of inputs, then the number of outputs of each linear layer.

    Returns:
        The linear layers, with a ReLU between each two and none after the last.
    """
    layers = [layer for pair in pairwise(sizes) for layer in (nn.ReLU(True), nn.Linear(*pair))]
    return nn.Sequential(*layers[1:])


class EnsembleLinear(nn.Module):
    """One linear layer of each of several models, for inputs of shape (models, rows, features)."""

    def __init__(self, models: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(models, inputs, outputs) / inputs**0.5)
        self.bias = nn.Parameter(torch.zeros(models, 1, outputs))

    def forward(self, rows: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, rows, self.weight)


def make_activation(architecture: Architecture) -> nn.Module:
    if architecture == "icm":
        return nn.ELU(inplace=True)
    return nn.LeakyReLU(_NEGATIVE_SLOPES[architecture], inplace=True)


class _Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.body = nn.Sequential(
            _make_normalised_convolution(inputs, outputs, 3, stride),
            nn.ReLU(),
            _make_normalised_convolution(outputs, outputs, 3, 1),
        )
        self.skip = (
            nn.Identity()
            if stride == 1
            else _make_normalised_convolution(inputs, outputs, 1, stride)
        )

    def forward(self, x: Tensor) -> Tensor:
        return (self.body(x) + self.skip(x)).relu()


def _make_normalised_convolution(
    inputs: int, outputs: int, kernel: int, stride: int
) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


def make_convolutions(architecture: Architecture, channels: int) -> nn.Sequential:
    if architecture == "resnet18":
        widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
        stem = [_make_normalised_convolution(channels, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
        blocks = [_Residual(*pair) for pair in pairwise(widths)]
        return nn.Sequential(*stem, *blocks, nn.AdaptiveAvgPool2d(1))
    layers = nn.Sequential()
    for outputs, kernel, stride, padding in CONVOLUTIONS[architecture]:
        layers.append(nn.Conv2d(channels, outputs, kernel, stride, padding))
        layers.append(make_activation(architecture))
        channels = outputs
    return layers


def standardise_images(obs: Tensor, spec: Spec) -> Tensor:
    """Convert uint8 images to floats of about unit variance. Return floats unchanged."""
    if obs.dtype != torch.uint8:
        return obs
    return obs.float().sub_(spec.pixel_mean).mul_(1 / spec.pixel_std)


class Encoder(nn.Module):
    """Maps observations with any leading axes to feature vectors.

    Args:
        spec: The task's `Spec`. Images that come as uint8 are standardised with its statistics.
        features: The output size. With None, the output is the last hidden layer or the flattened
            convolutions. The attribute `features` holds the resulting size.
        hidden: The sizes of the hidden layers, on vector tasks.
        architecture: The convolutions, on image tasks.
        single_frame: Whether the input is `spec.newest_frame(obs)` instead of a whole stack.
    """

    def __init__(
        self,
        spec: Spec,
        features: int | None = 64,
        *,
        hidden: tuple[int, ...] = (64,),
        architecture: Architecture = "small",
        single_frame: bool = False,
    ) -> None:
        super().__init__()
        self.spec = spec
        self.shape = spec.frame_shape if single_frame else spec.obs_shape
        self.convolutions = make_convolutions(architecture, self.shape[-1]) if spec.pixels else None
        if self.convolutions is None:
            sizes = [*self.shape, *hidden]
        else:
            with torch.no_grad():
                blank = torch.zeros(1, *self.shape).permute(0, 3, 1, 2)
                sizes = [self.convolutions.eval()(blank).numel()]
        self.dense = mlp(*sizes, *([features] if features else []))
        self.features = features or sizes[-1]
        initialise_weights(self.train())
        self.to(spec.device)
        self.to(memory_format=torch.channels_last)

    def forward(self, obs: Tensor) -> Tensor:
        if self.convolutions is None:
            return self.dense(obs)
        images = obs.reshape(-1, *self.shape)
        if obs.is_cuda or torch.is_grad_enabled():
            features = self._encode_images(self.convolutions, images)
        else:
            chunks = images.split(_CPU_CHUNK_SIZE)
            features = torch.cat(
                [self._encode_images(self.convolutions, chunk) for chunk in chunks]
            )
        return features.view(*obs.shape[:-3], self.features)

    def _encode_images(self, convolve: Callable[[Tensor], Tensor], images: Tensor) -> Tensor:
        use_bfloat16 = self.spec.precision == "bfloat16"
        with torch.autocast(images.device.type, torch.bfloat16, use_bfloat16, cache_enabled=False):
            # Both permutations are free: the data stays channels-last throughout.
            maps = convolve(standardise_images(images, self.spec).permute(0, 3, 1, 2))
            return self.dense(maps.permute(0, 2, 3, 1).flatten(1)).float()
