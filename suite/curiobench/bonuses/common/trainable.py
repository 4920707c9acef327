"""The base class of bonuses that train a network on each rollout."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from math import gcd
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from curiobench.bonuses.base import Bonus, Statistics
from curiobench.bonuses.common.backend import can_train_dense
from curiobench.learning.cuda_graphs import wrap_in_cuda_graph
from curiobench.learning.networks import Architecture, Encoder
from curiobench.learning.optimiser import Adam, iterate_minibatches
from curiobench.learning.setting_types import NonNegativeFloat, PositiveInt
from curiobench.learning.spec import Spec, Transitions
from curiobench.learning.tensors import Array

_MAX_SEGMENT_LENGTH = 8


@dataclass(frozen=True)
class TrainingSettings:
    architecture: Architecture = "small"  #: The convolutions, on image tasks.
    features: PositiveInt = 64  #: The length of the encoder's output.
    learning_rate: NonNegativeFloat = 5e-4  #: Adam's learning rate.
    epochs: PositiveInt = 1  #: Passes over each rollout.
    minibatches: PositiveInt = 8  #: Gradient steps in each pass.


class TrainedBonus(Bonus):
    """Minimises `compute_loss` over shuffled minibatches of the rows of `make_samples`."""

    settings: TrainingSettings
    _obs_index: ClassVar[int | None] = None  # in `make_samples`; see `Adam.convert_columns`

    def create_optimiser(self, parameters: Iterable[nn.Parameter]) -> None:
        """Move the bonus to its device and train `parameters`. Call last in `__init__`."""
        self.to(self.device)
        self.optimiser = Adam(parameters, self.settings.learning_rate, dense=can_train_dense(self))
        self._step = wrap_in_cuda_graph(
            lambda *rows: self.optimiser.minimise(self.compute_loss(*rows)), self.device
        )

    def make_samples(self, batch: Transitions) -> tuple[Tensor, ...]:
        raise NotImplementedError

    def compute_loss(self, *rows: Any, **_: Any) -> Array:
        """Return a minibatch's loss. The built-in losses use `learning.functional`."""
        raise NotImplementedError

    def update(self, batch: Transitions) -> Statistics:
        samples = self.optimiser.convert_columns(self.make_samples(batch), self._obs_index)
        count, epochs = self.settings.minibatches, self.settings.epochs
        minibatches = iterate_minibatches(samples, count, epochs, self.generator)
        losses = [self._step(*minibatch) for minibatch in minibatches]
        return {"bonus_loss": sum(losses) / len(losses)}


def make_frame_encoder(spec: Spec, settings: TrainingSettings) -> nn.Sequential:
    """Return an encoder of one frame, whose features are layer-normalised."""
    return nn.Sequential(
        Encoder(spec, settings.features, architecture=settings.architecture, single_frame=True),
        nn.LayerNorm(settings.features, elementwise_affine=False),
    )


def evaluate_on_obs(
    function: Callable[[Tensor], Tensor], next_values: Tensor, batch: Transitions
) -> Tensor:
    """Return `function(batch.obs)`, shaped (T, N, ...).

    Reuses `next_values = function(batch.next_obs)` shifted by one step, and evaluates `function`
    only at t = 0 and after `done`.
    """
    values = next_values.roll(1, dims=0)
    is_start = batch.done.roll(1, dims=0)
    is_start[0] = True
    values[is_start] = function(batch.obs[is_start])
    return values


def split_into_segments(batch: Transitions) -> tuple[Tensor, Tensor, Tensor]:
    """Split `batch` into segments of L consecutive steps, which need L + 1 encodings, not 2L.

    Returns observations (S, L + 1, ...), actions (S, L, ...) and weights (S, L). A weight is 0
    where the following observation belongs to the next episode, so that no reset is learned.
    """
    length = gcd(len(batch.obs), _MAX_SEGMENT_LENGTH)

    def split_time_axis(rows: Tensor) -> Tensor:
        return rows.unflatten(0, (-1, length)).transpose(1, 2)

    obs = torch.cat([split_time_axis(batch.obs), split_time_axis(batch.next_obs)[:, :, -1:]], dim=2)
    weight = split_time_axis(~batch.done).float().contiguous()
    weight[:, :, -1] = 1
    return obs.flatten(0, 1), split_time_axis(batch.action).flatten(0, 1), weight.flatten(0, 1)
