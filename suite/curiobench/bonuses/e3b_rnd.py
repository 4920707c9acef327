"""The product of an episodic and a global bonus, E3B × RND (Henaff et al. 2023).

    bonus = φ(s')ᵀ C⁻¹ φ(s') · ‖f̂(x') − f(x')‖

The first factor is E3B's bonus. The second is RND's error on the newest frame x' of s', unsquared
as in the authors' code.

Departures: those of our E3B and RND; and f and f̂ read the frame, where the authors' read a frozen
random encoding of it.
"""

from dataclasses import dataclass

from torch import Tensor

from curiobench.bonuses.base import Statistics
from curiobench.bonuses.common.lifelong import LifelongSettings, make_lifelong_rnd
from curiobench.bonuses.e3b import E3B
from curiobench.learning.spec import Spec, Transitions


class E3BRND(E3B):
    @dataclass(frozen=True)
    class Settings(LifelongSettings, E3B.Settings):
        """E3B's settings, and those of the RND factor."""

    settings: Settings

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.lifelong = make_lifelong_rnd(self)
        self.warmup_steps = self.lifelong.warmup_steps

    def reward(self, batch: Transitions) -> Tensor:
        error = (self.lifelong.reward(batch) * self.settings.features).sqrt()
        return super().reward(batch) * error

    def update(self, batch: Transitions) -> Statistics:
        rnd_loss = self.lifelong.update(batch)["bonus_loss"]
        return {**super().update(batch), "rnd_loss": rnd_loss}

    def warm_up(self, batch: Transitions) -> Statistics:
        return self.lifelong.warm_up(batch)
