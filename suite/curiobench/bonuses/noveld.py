"""NovelD (Zhang et al. 2021).

    bonus = max(n(s') − α·n(s), 0) · [s' is new in this episode]

n is the unsquared error of random network distillation.

Departures: the episodic test is on the agent's own view, where the authors' code reads the full
grid; and an episode's first observation is not counted as seen.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from curiobench.bonuses.common.episodic_counts import EpisodicCounts, FrameHash
from curiobench.bonuses.common.trainable import evaluate_on_obs
from curiobench.bonuses.rnd import RND
from curiobench.learning.setting_types import UnitInterval
from curiobench.learning.spec import Spec, Transitions


class NovelD(RND):
    episodic = True
    replayable = False

    @dataclass(frozen=True)
    class Settings(RND.Settings):
        discount: UnitInterval = 0.5  #: α, the weight of the previous frame's error.

    settings: Settings

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.hash = FrameHash(spec)
        self.counts = EpisodicCounts(spec)

    def compute_novelty(self, obs: Tensor) -> Tensor:
        frames = self.normalise_obs(self.spec.newest_frame(obs))
        return (self.predictor(frames) - self.target(frames)).norm(dim=-1)

    @torch.no_grad()
    def reward(self, batch: Transitions) -> Tensor:
        next_novelty = (super().reward(batch) * self.settings.features).sqrt()
        novelty = evaluate_on_obs(self.compute_novelty, next_novelty, batch)
        is_new = self.counts(self.hash(batch.next_obs), batch.done) == 1
        return (next_novelty - self.settings.discount * novelty).clamp(min=0) * is_new
