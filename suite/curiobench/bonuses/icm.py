"""The Intrinsic Curiosity Module (Pathak et al. 2017).

    bonus = ½ ‖f(φ(s), a) − φ(s')‖²

The encoder φ learns by predicting the action from φ(s) and φ(s'), with loss
(1 − β)·inverse + β·forward.

Departures under the default settings: the features are layer-normalised and the forward loss
does not train them, which keeps the bonus's scale steady; the squared error is a mean over
features; and the module has its own Adam. `paper_losses` undoes the first two.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from curiobench.bonuses.common.inverse_dynamics import InverseDynamics
from curiobench.bonuses.common.trainable import evaluate_on_obs
from curiobench.learning.functional import apply_network, compute_squared_error, concatenate
from curiobench.learning.networks import mlp
from curiobench.learning.setting_types import UnitInterval
from curiobench.learning.spec import Spec, Transitions
from curiobench.learning.tensors import Array


class ICM(InverseDynamics):
    replayable = True

    @dataclass(frozen=True)
    class Settings(InverseDynamics.Settings):
        forward_weight: UnitInterval = 0.2  #: β, the weight of the forward loss.
        #: Use the paper's losses: no layer normalisation, a summed error, and a forward loss that
        #: trains φ.
        paper_losses: bool = False

    settings: Settings

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec, layer_norm=not (spec.settings and spec.settings.paper_losses))
        self.dynamics = mlp(self.features + spec.action_size, self.settings.hidden, self.features)
        self.create_optimiser(self.parameters())

    def compute_error(self, features: Array, action: Array, next_features: Array) -> Array:
        inputs = concatenate([features, self.spec.encode_action(action)])
        error = compute_squared_error(apply_network(self.dynamics, inputs), next_features)
        return error * (self.features / 2) if self.settings.paper_losses else error

    @torch.no_grad()
    def reward(self, batch: Transitions) -> Tensor:
        next_features = apply_network(self.encoder, batch.next_obs)
        features = evaluate_on_obs(self.encoder, next_features, batch)
        return self.compute_error(features, batch.action, next_features)

    def compute_losses(self, features: Array, action: Array) -> Array:
        inverse = super().compute_losses(features, action)
        features = features if self.settings.paper_losses else features.detach()
        forward = self.compute_error(features[:, :-1], action, features[:, 1:])
        beta = self.settings.forward_weight
        return (1 - beta) * inverse + beta * forward
