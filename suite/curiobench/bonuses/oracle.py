"""The grid oracle of the episodic curiosity paper (Savinov et al. 2019).

    bonus = 1 for each position that is new in this episode

It is privileged: it reads the true position, which no agent can see. It shows what exact
position counts achieve. Departure: a position is a tile on MiniGrid, and a room on Atari.
"""

from torch import Tensor

from curiobench.bonuses.base import Bonus
from curiobench.bonuses.common.episodic_counts import EpisodicCounts
from curiobench.errors import CuriobenchError
from curiobench.learning.spec import Spec, Transitions


class GridOracle(Bonus):
    episodic = True
    privileged = True

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.counts = EpisodicCounts(spec)

    def reward(self, batch: Transitions) -> Tensor:
        if batch.position_id is None:
            raise CuriobenchError("The oracle bonus needs a task that reports positions or rooms.")
        return (self.counts(batch.position_id, batch.done) == 1).float()
