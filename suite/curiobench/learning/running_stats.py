"""Running mean and variance."""

import torch
from torch import Tensor, nn


class RunningMeanStd(nn.Module):
    """The exact mean and population variance of all the samples seen, along the first axis."""

    mean: Tensor
    variance: Tensor
    count: Tensor

    def __init__(self, shape: tuple[int, ...] = ()) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(shape, dtype=torch.float64))
        self.register_buffer("variance", torch.ones(shape, dtype=torch.float64))
        self.register_buffer("count", torch.zeros((), dtype=torch.float64))

    def add(self, samples: Tensor) -> None:
        samples = samples.float()
        mean = samples.mean(0)
        variance = (samples - mean).square_().mean(0)  # several times as fast as torch.var
        self.count += len(samples)
        fraction = len(samples) / self.count
        shift = mean - self.mean
        self.mean += fraction * shift
        previous_term = (1 - fraction) * (self.variance + fraction * shift**2)
        self.variance.copy_(previous_term + fraction * variance)

    def whiten(self, samples: Tensor, floor: float) -> Tensor:
        """Standardise and clip to ±5. `floor` is added to the variance of constant features."""
        scale = (self.variance + floor).rsqrt().float()
        return (samples - self.mean.float()).mul_(scale).clamp_(-5, 5)
