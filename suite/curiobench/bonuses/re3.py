"""Random encoders for efficient exploration (Seo et al. 2021).

    bonus = ln(1 + distance from φ(s') to its k-th nearest stored feature)

φ is a frozen random encoder.

Departures: each environment searches its own recent steps, across episodes, not one shared
buffer; and the bonus enters the return, where the authors' MiniGrid code adds it to advantages.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from curiobench.bonuses.base import Bonus
from curiobench.bonuses.common.knn_memory import EpisodicKNNMemory
from curiobench.learning.functional import apply_network
from curiobench.learning.networks import Architecture, Encoder
from curiobench.learning.setting_types import PositiveInt
from curiobench.learning.spec import Spec, Transitions


class RE3(Bonus):
    @dataclass(frozen=True)
    class Settings:
        architecture: Architecture = "small"  #: The convolutions, on image tasks.
        features: PositiveInt = 64  #: The length of the encoder's output.
        neighbour: PositiveInt = 3  #: k, the rank of the neighbour.
        memory_size: PositiveInt = 1024  #: Recent steps that each environment searches.

    settings: Settings

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        s = self.settings
        self.encoder = Encoder(spec, s.features, architecture=s.architecture)
        self.memory = EpisodicKNNMemory(spec.num_envs, s.memory_size, s.features)

    @torch.no_grad()
    def reward(self, batch: Transitions) -> Tensor:
        no_resets = torch.zeros_like(batch.done)
        distances_squared = self.memory(
            apply_network(self.encoder, batch.next_obs), no_resets, self.settings.neighbour
        )[..., -1]
        return distances_squared.nan_to_num(posinf=0).sqrt().log1p()
