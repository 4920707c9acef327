"""Sample actions from an `ActorCritic`, on torch or on the dense backend."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from curiobench.agents.common.inference_network import InferenceNetwork
from curiobench.agents.common.policy import VALUE_HEADS, ActorCritic
from curiobench.learning.cuda_graphs import wrap_in_cuda_graph
from curiobench.learning.dense.lstm import DenseLSTM
from curiobench.learning.dense.network import DenseNetwork
from curiobench.learning.spec import Spec
from curiobench.learning.tensors import Array, stack_to_tensor, to_numpy


class TorchPolicy:
    def __init__(self, inference: InferenceNetwork[ActorCritic]) -> None:
        self.inference = inference
        self._graphed_step = wrap_in_cuda_graph(self._step, inference.device)

    def convert(self, tensor: Tensor) -> Tensor:
        return tensor

    @torch.no_grad()
    def act(
        self, obs: np.ndarray, hidden_state: Tensor, done: np.ndarray, noise: Tensor
    ) -> tuple[np.ndarray, Tensor, Tensor]:
        """Reset `hidden_state` where `done`. Return actions, outputs and the next hidden state."""
        if hidden_state.shape[1] and done.any():
            hidden_state = hidden_state * torch.from_numpy(~done[:, None]).to(hidden_state.device)
        action, outputs, hidden_state = self._graphed_step(
            torch.from_numpy(obs), hidden_state, noise
        )
        return to_numpy(action), outputs, hidden_state

    def _step(self, obs: Tensor, hidden_state: Tensor, noise: Tensor) -> tuple[Tensor, ...]:
        network = self.inference.network
        outputs, hidden_state = network.forward(obs, hidden_state)
        return network.distribution.sample(outputs[:, :-VALUE_HEADS], noise), outputs, hidden_state


class DensePolicy:
    """`TorchPolicy`'s interface on the dense backend."""

    def __init__(self, inference: InferenceNetwork[ActorCritic]) -> None:
        self.inference = inference
        network = inference.network
        self._trunk = DenseNetwork(network.trunk)
        self._lstm = DenseLSTM(network.cell) if isinstance(network.cell, nn.LSTMCell) else None
        self._head = DenseNetwork(network.head)
        self._sample = network.distribution.sample

    def convert(self, tensor: Tensor) -> np.ndarray:
        return tensor.numpy()

    def act(
        self, obs: np.ndarray, hidden_state: np.ndarray, done: np.ndarray, noise: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        outputs = self._trunk(obs)
        if self._lstm is not None:
            features, hidden_state = self._lstm(outputs, hidden_state * ~done[:, None])
            outputs = self._head(features)
        return self._sample(outputs[:, :-VALUE_HEADS], noise), outputs, hidden_state


type Policy = TorchPolicy | DensePolicy


def make_policy(network: ActorCritic, spec: Spec) -> Policy:
    inference = InferenceNetwork(network, spec)
    if inference.is_dense and not isinstance(network.cell, nn.GRUCell):
        return DensePolicy(inference)
    return TorchPolicy(inference)


class RolloutActor:
    """An actor that stores the network's outputs, so that no forward pass is repeated."""

    def __init__(
        self, policy: Policy, spec: Spec, step_count: int, hidden_state: Tensor, greedy: bool
    ) -> None:
        """Unless `greedy`, draw noise from `spec.generator` for `step_count` steps at a time."""
        policy.inference.refresh()
        self._policy = policy
        self._spec = spec
        self._step_count = step_count
        self._greedy = greedy
        self._noise: list[Array] = []
        self.outputs: list[Array] = []
        # The state before the first step, and after each.
        self.hidden_states: list[Array] = [policy.convert(hidden_state.to(policy.inference.device))]

    def __call__(self, obs: np.ndarray, done: np.ndarray) -> np.ndarray:
        if not self._noise:
            distribution = self._policy.inference.network.distribution
            shape = (self._step_count, len(obs), self._spec.action_size)
            if self._greedy:
                noise = torch.zeros(shape)
            else:
                noise = distribution.sample_noise(shape, self._spec.generator)
            self._noise = list(self._policy.convert(noise))
        action, outputs, hidden_state = self._policy.act(
            obs, self.hidden_states[-1], done, self._noise.pop()
        )
        self.outputs.append(outputs)
        self.hidden_states.append(hidden_state)
        return action

    @cached_property
    def stacked_hidden_states(self) -> Tensor:
        """`hidden_states` on the training device. Read it only after the last step."""
        return stack_to_tensor(self.hidden_states).to(self._spec.device)
