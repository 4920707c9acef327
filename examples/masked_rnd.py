from dataclasses import dataclass

import torch

import curiobench
from curiobench.bonuses.rnd import RND


class MaskedRND(RND):
    """RND's error to a power, and zero for a step that leaves the observation unchanged."""

    @dataclass(frozen=True)
    class Settings(RND.Settings):
        power: float = 0.5
        masked: bool = True

    settings: Settings

    def reward(self, batch: curiobench.Transitions) -> torch.Tensor:
        bonus = super().reward(batch) ** self.settings.power
        has_changed = (batch.next_obs != batch.obs).flatten(2).any(2)
        return bonus * has_changed if self.settings.masked else bonus
