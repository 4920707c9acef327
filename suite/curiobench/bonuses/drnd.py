"""Distributional random network distillation (Yang et al. 2024).

    bonus = α·‖f − μ‖² + (1 − α)·Σ √clip(|f² − μ²| / (B − μ²), 10⁻⁶, 1)

μ and B are the mean and mean square of several frozen targets, and the predictor f regresses on
one of them, sampled again for each sample. The second term then estimates 1/√visits.

Its settings are those of the authors' code, and its departures are RND's.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from curiobench.bonuses.rnd import RND
from curiobench.learning.functional import apply_network
from curiobench.learning.setting_types import PositiveInt, UnitInterval
from curiobench.learning.spec import Transitions


def compute_drnd_bonus(prediction: Tensor, targets: Tensor, alpha: float) -> Tensor:
    """`prediction` is (B, features) and `targets` is (B, targets, features)."""
    mean = targets.mean(1)
    variance = (targets - mean[:, None]).square().mean(1).clamp(min=1e-12)
    pseudo_count = ((prediction.square() - mean.square()).abs() / variance).clamp(1e-6, 1).sqrt()
    return alpha * (prediction - mean).square().sum(1) + (1 - alpha) * pseudo_count.sum(1)


class _Ensemble(nn.ModuleList):
    def forward(self, frames: Tensor) -> Tensor:
        return torch.stack([apply_network(network, frames) for network in self], 1)


class DRND(RND):
    @dataclass(frozen=True)
    class Settings(RND.Settings):
        targets: PositiveInt = 5  #: The number of target networks.
        alpha: UnitInterval = 0.95  #: α, the weight of the error against the pseudo-count.

    settings: Settings

    def make_target(self) -> nn.Module:
        return _Ensemble(self.make_encoder(single_frame=True) for _ in range(self.settings.targets))

    @torch.no_grad()
    def reward(self, batch: Transitions) -> Tensor:
        targets, frames = batch.once(self.compute_targets_and_inputs)
        bonus = compute_drnd_bonus(
            apply_network(self.predictor, frames), targets, self.settings.alpha
        )
        return bonus.view(batch.done.shape)

    def make_samples(self, batch: Transitions) -> tuple[Tensor, ...]:
        targets, frames = super().make_samples(batch)
        target_index = torch.randint(
            self.settings.targets, (len(frames), 1, 1), generator=self.generator
        )
        target_index = target_index.to(self.device, non_blocking=True)
        return targets.take_along_dim(target_index, 1)[:, 0], frames
