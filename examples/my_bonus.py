from dataclasses import dataclass

import torch

import curiobench


class FirstSight(curiobench.Bonus):
    """Rewards a view that differs from each of the last few in this episode."""

    episodic = True

    @dataclass(frozen=True)
    class Settings:
        window: int = 64

    def __init__(self, spec: curiobench.Spec) -> None:
        super().__init__(spec)
        self.encoder = curiobench.Encoder(spec, features=8)  # random, and never trained
        self.seen = torch.full((self.settings.window, spec.num_envs, 8), 1e3, device=spec.device)

    @torch.no_grad()
    def reward(self, batch: curiobench.Transitions) -> torch.Tensor:
        bonuses = []
        for view, done in zip(self.encoder(batch.next_obs), batch.done, strict=True):
            bonuses.append((self.seen - view).abs().sum(2).amin(0) > 1e-3)
            self.seen = torch.cat([self.seen[1:], view[None]]).masked_fill(done[:, None], 1e3)
        return torch.stack(bonuses).float()
