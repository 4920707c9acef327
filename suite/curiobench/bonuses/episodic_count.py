"""Exact counts within the episode (Henaff et al. 2023): the control for episodic bonuses.

    bonus = [N(s') = 1],   or 1 / √N(s') unless `first_visit`

N counts the newest frame of s' in this episode, this visit included. These are NovelD's and
RIDE's episodic terms alone. Where no frame repeats, the bonus is constant.

Departures: N counts the agent's own view, where the study counts positions or messages; and an
episode's first observation is not counted as seen.
"""

from dataclasses import dataclass

from torch import Tensor

from curiobench.bonuses.base import Bonus
from curiobench.bonuses.common.episodic_counts import EpisodicCounts, FrameHash
from curiobench.learning.spec import Spec, Transitions


class EpisodicCount(Bonus):
    episodic = True

    @dataclass(frozen=True)
    class Settings:
        first_visit: bool = True  #: Reward only the first visit. If false, the bonus is 1/√N.

    settings: Settings

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.hash = FrameHash(spec)
        self.counts = EpisodicCounts(spec)

    def reward(self, batch: Transitions) -> Tensor:
        counts = self.counts(self.hash(batch.next_obs), batch.done)
        return (counts == 1).float() if self.settings.first_visit else counts.rsqrt()
