"""Counts of hashed observations (Tang et al. 2017).

    bonus = 1 / √n(sign(A·x'))

A is a fixed standard-normal matrix, x' is the newest frame of s', and n counts over the
entire run, this visit included.

Departures: frames are centred on the random policy's mean, without which most signs never
change; and the counts share one table of about a million slots.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from curiobench.bonuses.base import Bonus, Statistics
from curiobench.bonuses.common.episodic_counts import compute_running_counts
from curiobench.learning.running_stats import RunningMeanStd
from curiobench.learning.setting_types import NonNegativeInt, PositiveInt
from curiobench.learning.spec import Spec, Transitions

_SLOT_COUNT = 999_983


class SimHash(Bonus):
    @dataclass(frozen=True)
    class Settings:
        bits: PositiveInt = 32  #: The length of the hash.
        warmup_steps: NonNegativeInt = 2048  #: Random-policy steps that give the mean frame.

    settings: Settings

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.warmup_steps = self.settings.warmup_steps
        size, bits = torch.Size(spec.frame_shape).numel(), self.settings.bits
        self.centre = RunningMeanStd((size,)).to(self.device)
        self.projection = torch.randn(size, bits, generator=self.generator).to(self.device)
        self.keys = torch.randint(_SLOT_COUNT, (bits,), generator=self.generator).to(self.device)
        self.counts = torch.zeros(_SLOT_COUNT, dtype=torch.int32, device=self.device)

    def _flatten_frames(self, batch: Transitions) -> Tensor:
        return self.spec.newest_frame(batch.next_obs).flatten(2).flatten(0, 1)

    def _compute_slots(self, batch: Transitions) -> Tensor:
        signs = (self._flatten_frames(batch) - self.centre.mean.float()) @ self.projection > 0
        return (signs * self.keys).sum(1) % _SLOT_COUNT

    def reward(self, batch: Transitions) -> Tensor:
        slots = batch.once(self._compute_slots)
        return (self.counts[slots] + compute_running_counts(slots)).rsqrt().view(batch.done.shape)

    def update(self, batch: Transitions) -> Statistics:
        slots = batch.once(self._compute_slots)
        self.counts.index_add_(0, slots, torch.ones_like(slots, dtype=torch.int32))
        return {}

    def warm_up(self, batch: Transitions) -> Statistics:
        self.centre.add(self._flatten_frames(batch))
        return {}
