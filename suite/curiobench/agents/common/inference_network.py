"""Choose the device of the network that selects actions."""

from copy import deepcopy

import torch
from torch import nn

from curiobench.learning.spec import Spec

_MAX_ENVS_ON_CPU = 32


class InferenceNetwork[N: nn.Module]:
    """The trained network itself, or a CPU copy of it when few environments train on a GPU.

    A sweep's workers are time-sliced on the GPU. Using it at each step, to select 16 actions, costs
    more than the CPU's forward pass and delays every other run.
    """

    def __init__(self, trained_network: N, spec: Spec) -> None:
        self._trained_network = trained_network
        self.device = torch.device("cpu") if spec.num_envs <= _MAX_ENVS_ON_CPU else spec.device
        is_copy = self.device != spec.device
        self.network = deepcopy(trained_network).cpu() if is_copy else trained_network
        self.is_dense = self.device.type == "cpu" and not spec.pixels

    @torch.no_grad()
    def refresh(self) -> None:
        """Copy the trained weights in place."""
        if self.network is not self._trained_network:
            self.network.load_state_dict(self._trained_network.state_dict())
