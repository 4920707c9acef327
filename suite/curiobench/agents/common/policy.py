"""The actor-critic network, and the action distributions that its outputs parameterise."""

from functools import cached_property
from math import log, pi
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from curiobench.learning.dense.kernels import find_noisy_argmax
from curiobench.learning.dense.lstm import DenseLSTM
from curiobench.learning.functional import apply_network, evaluate_categorical
from curiobench.learning.networks import Architecture, Encoder, initialise_weights, mlp
from curiobench.learning.spec import Spec
from curiobench.learning.tensors import Array

Recurrence = Literal["none", "lstm", "gru"]
VALUE_HEADS = 2  # for the extrinsic and the intrinsic return


class Categorical(nn.Module):
    def sample_noise(self, shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
        """Return Gumbel noise: the argmax of logits plus noise is a sample."""
        return torch.empty(shape).exponential_(generator=generator).log_().neg_()

    def sample(self, logits: Array, noise: Array) -> Array:
        if isinstance(logits, Tensor):
            return (logits + noise).argmax(-1)
        action = np.zeros(len(logits), np.int64)  # returning an array from numba costs more
        find_noisy_argmax(logits, noise, action)
        return action

    def forward(self, logits: Array, action: Array) -> tuple[Array, Array]:
        """Return each action's log-probability, and the mean entropy."""
        log_probability, entropy = evaluate_categorical(logits, action)
        return log_probability, entropy.mean()


class Gaussian(nn.Module):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.log_deviation = nn.Parameter(torch.zeros(size))

    def sample_noise(self, shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
        return torch.randn(shape, generator=generator) * self.log_deviation.detach().exp().cpu()

    def sample(self, mean: Array, noise: Array) -> Array:
        return mean + noise

    def forward(self, mean: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        """Return each action's log-density, and the entropy."""
        normaliser = self.log_deviation + log(2 * pi) / 2
        distance = ((action - mean) / self.log_deviation.exp()).square() / 2
        return -(distance + normaliser).sum(-1), (normaliser + 0.5).sum()


class ActorCritic(nn.Module):
    """One trunk, whose outputs are the action distribution's parameters and then the values."""

    def __init__(
        self,
        spec: Spec,
        architecture: Architecture,
        hidden: tuple[int, ...],
        layer_norm: bool,
        recurrence: Recurrence,
        recurrent_size: int,
    ) -> None:
        super().__init__()
        self.encoder = make_trunk(spec, architecture, hidden)
        width = self.encoder.features
        self.activation = nn.Sequential()
        if layer_norm:
            self.activation.append(nn.LayerNorm(width, elementwise_affine=False))
        if hidden:  # convolutions end in their own activation
            self.activation.append(nn.ReLU(inplace=True))
        self.cell: nn.LSTMCell | nn.GRUCell | None = None
        self.hidden_state_size = 0
        if recurrence != "none":
            self.cell = (nn.LSTMCell if recurrence == "lstm" else nn.GRUCell)(width, recurrent_size)
            self.hidden_state_size = recurrent_size * (2 if recurrence == "lstm" else 1)
            width = recurrent_size
        self.head = nn.Linear(width, spec.action_size + VALUE_HEADS)
        with torch.no_grad():
            nn.init.orthogonal_(self.head.weight, 0.01)
            self.head.bias.zero_()
            # A value head without reward then stays at exactly 0, and adds no gradient.
            self.head.weight[-VALUE_HEADS:] = 0
        self.distribution = Categorical() if spec.discrete else Gaussian(spec.action_size)
        self.to(spec.device)

    # A cached property is not registered as a submodule, so `state_dict` has each layer once.
    @cached_property
    def trunk(self) -> nn.Sequential:
        """The layers before the recurrent cell or, without one, all the layers."""
        layers = nn.Sequential(self.encoder, self.activation)
        return layers.append(self.head) if self.cell is None else layers

    def forward(self, obs: Tensor, hidden_state: Tensor) -> tuple[Tensor, Tensor]:
        """Return one step's outputs, and the hidden state after it."""
        features, hidden_state = self.compute_features(obs, hidden_state)
        return self.head(features), hidden_state

    def compute_features(self, obs: Tensor, hidden_state: Tensor) -> tuple[Tensor, Tensor]:
        """Return one step's inputs to `head`, and the hidden state after it."""
        features = self.activation(self.encoder(obs))
        if self.cell is None:
            return features, hidden_state
        return self._step_cell(features, hidden_state)

    def unroll(self, obs: Array, hidden_state: Array, done: Array) -> Array:
        """Return the outputs for training rows, on either backend.

        A recurrent network's rows are (N, T) sequences, which start from `hidden_state` and reset
        it after each step that is `done`. Other networks ignore both.
        """
        features = apply_network(self.trunk, obs)
        if self.cell is None:
            return features
        if isinstance(self.cell, nn.LSTMCell) and not isinstance(features, Tensor):
            return apply_network(
                self.head, DenseLSTM(self.cell).record(features, hidden_state, done)
            )
        outputs = []
        for step_features, step_done in zip(features.unbind(1), done.unbind(1), strict=True):
            output, hidden_state = self._step_cell(step_features, hidden_state)
            hidden_state = hidden_state * ~step_done[:, None]
            outputs.append(output)
        return self.head(torch.stack(outputs, 1))

    def _step_cell(self, features: Tensor, hidden_state: Tensor) -> tuple[Tensor, Tensor]:
        if isinstance(self.cell, nn.LSTMCell):
            output, cell = self.cell(features, hidden_state.chunk(2, 1))
            return output, torch.cat([output, cell], 1)
        assert self.cell is not None
        output = self.cell(features, hidden_state)
        return output, output


def make_trunk(spec: Spec, architecture: Architecture, hidden: tuple[int, ...]) -> Encoder:
    """Return an encoder that ends in the dense layers `hidden`, the last without its activation."""
    encoder = Encoder(spec, None, hidden=hidden, architecture=architecture)
    if spec.pixels and hidden:
        encoder.dense = mlp(encoder.features, *hidden)
        encoder.features = hidden[-1]
        initialise_weights(encoder.dense)
    return encoder.to(spec.device)
