"""The RND paper's forward-dynamics baseline (Burda et al. 2018).

    bonus = mean((f̂(s, a) − f(x'))²)

It has RND's frozen target f, but predicts it from the current stack and the action, so that a
random transition keeps its prediction error. Its departures are RND's.
"""

from torch import Tensor, nn

from curiobench.bonuses.rnd import RND
from curiobench.learning.functional import apply_network, concatenate
from curiobench.learning.networks import Encoder, initialise_weights
from curiobench.learning.spec import Transitions
from curiobench.learning.tensors import Array


class _Predictor(nn.Module):
    """The action is appended to the input of each dense layer after the encoder."""

    def __init__(self, encoder: Encoder, action_size: int, layers: int) -> None:
        super().__init__()
        self.encoder = encoder
        self.activation = nn.ReLU()
        size = encoder.features
        self.layers = nn.ModuleList(nn.Linear(size + action_size, size) for _ in range(layers))
        initialise_weights(self.layers)

    def forward(self, obs: Array, action: Array) -> Array:
        features = apply_network(self.encoder, obs)
        for layer in self.layers:
            activations = apply_network(self.activation, features)
            features = apply_network(layer, concatenate([activations, action]))
        return features


class Dynamics(RND):
    def make_predictor(self) -> nn.Module:
        encoder = self.make_encoder(single_frame=False)
        return _Predictor(encoder, self.spec.action_size, max(2, self.settings.extra_layers))

    def make_inputs(self, batch: Transitions) -> tuple[Tensor, ...]:
        action = self.spec.encode_action(batch.action.flatten(0, 1))
        return self.normalise_obs(batch.obs.flatten(0, 1)), action
