"""Exact visit counts within each environment's current episode."""

import numba
import numpy as np
import torch
from torch import Tensor

from curiobench.learning.serialisation import Stateful
from curiobench.learning.spec import Spec


def compute_running_counts(codes: Tensor) -> Tensor:
    """For each index i, count the indices j ≤ i with `codes[j] == codes[i]`."""
    ordered, order = codes.sort(stable=True)
    position = torch.arange(len(codes), device=codes.device)
    return torch.empty_like(order).scatter_(
        0, order, position - torch.searchsorted(ordered, ordered) + 1
    )


def compute_episode_indices(done: Tensor) -> tuple[Tensor, Tensor]:
    """Return each step's episode index (T, N), from 0, and that of the following step (1, N)."""
    ends = done.cumsum(0)
    return ends - done.long(), ends[-1:]


class FrameHash(Stateful):
    """A 64-bit code for the exact content of an observation's newest frame."""

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self.spec = spec
        size = torch.Size(spec.frame_shape).numel()
        self.keys = torch.randint(2**62, (size,), generator=spec.generator).to(spec.device)

    def forward(self, obs: Tensor) -> Tensor:
        frames = self.spec.newest_frame(obs).flatten(2)
        bits = frames.view(torch.int32) if frames.is_floating_point() else frames
        if not bits.is_cpu:
            return (bits * self.keys).sum(-1)  # modulo 2⁶⁴
        return torch.from_numpy(_sum_products(bits.numpy(), self.keys.numpy()))


@numba.njit(cache=True)
def _sum_products(bits: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Return `(bits * keys).sum(2)`, without the temporary arrays of 64-bit integers."""
    sums = np.empty(bits.shape[:2], np.int64)
    for t, env in np.ndindex(sums.shape):
        total = 0
        for index in range(len(keys)):
            total += bits[t, env, index] * keys[index]
        sums[t, env] = total
    return sums


class EpisodicCounts(Stateful):
    """Counts a whole rollout with one sort, carrying unfinished episodes to the next call."""

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self.device = spec.device
        self.salts = torch.randint(2**62, (spec.num_envs,), generator=spec.generator).to(
            self.device
        )
        self.codes = torch.zeros(0, dtype=torch.long, device=self.device)
        self.envs = torch.zeros(0, dtype=torch.long, device=self.device)

    def forward(self, codes: Tensor, done: Tensor) -> Tensor:
        """Count each (T, N) code's occurrences in its episode, including the current step."""
        episode, next_episode = compute_episode_indices(done)
        envs = torch.arange(done.shape[1], device=self.device).expand_as(done)
        salted = codes + self.salts * (2 * episode + 1)
        earlier = self.codes + self.salts[self.envs]
        counts = compute_running_counts(torch.cat([earlier, salted.flatten()]))[len(earlier) :]
        keep_mask, add_mask = next_episode[0, self.envs] == 0, episode == next_episode
        self.codes = torch.cat([self.codes[keep_mask], codes[add_mask]])
        self.envs = torch.cat([self.envs[keep_mask], envs[add_mask]])
        return counts.view(done.shape)
