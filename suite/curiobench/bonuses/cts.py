"""Pseudo-counts from a density model (Bellemare et al. 2016).

    bonus = (N + 0.01)^(−½),   N = 1 / (exp(ln ρ'(x') − ln ρ(x')) − 1)

ρ and ρ' are the CTS model's probabilities of the newest frame, at 42×42 and 8 grey levels, before
and after learning it once. The paper's β is the agent's `bonus_weight`.

Departures: both of a node's switching weights are updated from their old values, where the
author's code feeds one into the other; and a vector is modelled as an image of one row.
"""

import numpy as np
import torch
from torch import Tensor

from curiobench.bonuses.base import Bonus
from curiobench.bonuses.common.cts_model import LEVELS, DensityModel
from curiobench.learning.spec import Spec, Transitions
from curiobench.learning.tensors import to_numpy

_MAX_SIDE = 42


def compute_pseudo_count_bonus(gain: np.ndarray) -> np.ndarray:
    inverse_count = np.expm1(gain.clip(0, 50))
    return np.sqrt(inverse_count / (1 + 0.01 * inverse_count))


class CTS(Bonus):
    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        height, width = spec.obs_shape[:2] if spec.pixels else (1, spec.obs_shape[0])
        self.shape = (
            (min(height, _MAX_SIDE), min(width, _MAX_SIDE)) if spec.pixels else (height, width)
        )
        self.model = DensityModel(self.shape[0] * self.shape[1])

    def reward(self, batch: Transitions) -> Tensor:
        gain = self.model.learn(self._quantise(batch.next_obs.flatten(0, 1)))
        return (
            torch.from_numpy(compute_pseudo_count_bonus(gain))
            .float()
            .view(batch.done.shape)
            .to(self.device)
        )

    def _quantise(self, obs: Tensor) -> np.ndarray:
        space = self.spec.observation_space
        if self.spec.pixels:
            grey = self.spec.newest_frame(obs).float().mean(-1)
            fractions = to_numpy(torch.nn.functional.adaptive_avg_pool2d(grey, self.shape)) / 256
        elif space.is_bounded():
            fractions = (to_numpy(obs)[:, None] - space.low) / np.maximum(
                space.high - space.low, 1e-9
            )
        else:
            fractions = (1 + np.tanh(to_numpy(obs)[:, None])) / 2
        return (fractions * LEVELS).clip(0, LEVELS - 1).astype(np.uint8)
