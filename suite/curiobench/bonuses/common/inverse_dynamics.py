"""Features learned by predicting the action, which ignore what the agent cannot control."""

from dataclasses import dataclass

from torch import Tensor, nn

from curiobench.bonuses.common.trainable import TrainedBonus, TrainingSettings, split_into_segments
from curiobench.learning.functional import (
    apply_network,
    compute_squared_error,
    concatenate,
    evaluate_categorical,
)
from curiobench.learning.networks import Encoder, mlp
from curiobench.learning.setting_types import PositiveInt
from curiobench.learning.spec import Spec, Transitions
from curiobench.learning.tensors import Array


class InverseDynamics(TrainedBonus):
    """Holds the encoder φ, and trains it to predict the action from φ(s) and φ(s')."""

    @dataclass(frozen=True)
    class Settings(TrainingSettings):
        hidden: PositiveInt = 256  #: The hidden size of the dynamics models.

    settings: Settings
    _obs_index = 0

    def __init__(self, spec: Spec, layer_norm: bool = True) -> None:
        super().__init__(spec)
        settings = self.settings
        # The ICM paper's features are its convolutions' outputs, with no layer after them.
        size = None if settings.architecture == "icm" else settings.features
        encoder = Encoder(spec, size, architecture=settings.architecture)
        self.features = encoder.features
        self.encoder = nn.Sequential(encoder)
        if layer_norm:
            self.encoder.append(nn.LayerNorm(self.features, elementwise_affine=False))
        self.inverse = mlp(2 * self.features, settings.hidden, spec.action_size)

    def make_samples(self, batch: Transitions) -> tuple[Tensor, ...]:
        return split_into_segments(batch)

    def compute_loss(self, obs: Array, action: Array, weight: Array) -> Array:
        return (self.compute_losses(apply_network(self.encoder, obs), action) * weight).mean()

    def compute_losses(self, features: Array, action: Array) -> Array:
        """Return each step's loss, from the (S, L + 1) features of S segments of L steps."""
        prediction = apply_network(self.inverse, concatenate([features[:, :-1], features[:, 1:]]))
        if not self.spec.discrete:
            return compute_squared_error(prediction, action)
        log_probability, _ = evaluate_categorical(prediction, action)
        return -log_probability
