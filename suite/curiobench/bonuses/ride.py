"""Rewarding impact-driven exploration (Raileanu and Rocktäschel 2020).

    bonus = ‖φ(s') − φ(s)‖ / √N(s')

N counts visits in this episode, and φ is learned as in the ICM.

Departures: N counts the agent's own view, where the authors' code reads the full grid; and φ has
our ICM's losses and departures.
"""

import torch
from torch import Tensor

from curiobench.bonuses.common.episodic_counts import EpisodicCounts, FrameHash
from curiobench.bonuses.common.trainable import evaluate_on_obs
from curiobench.bonuses.icm import ICM
from curiobench.learning.functional import apply_network
from curiobench.learning.spec import Spec, Transitions


class RIDE(ICM):
    episodic = True
    replayable = False

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.hash = FrameHash(spec)
        self.counts = EpisodicCounts(spec)

    @torch.no_grad()
    def reward(self, batch: Transitions) -> Tensor:
        next_features = apply_network(self.encoder, batch.next_obs)
        impact = (next_features - evaluate_on_obs(self.encoder, next_features, batch)).norm(dim=-1)
        return impact / self.counts(self.hash(batch.next_obs), batch.done).sqrt()
