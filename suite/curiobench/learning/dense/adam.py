"""Adam's step on the backend."""

from collections.abc import Sequence
from math import sqrt

import numpy as np
from torch import Tensor

from curiobench.learning.dense import kernels


class DenseAdamStep:
    """Updates contiguous CPU parameters, and the optimiser's state for them, in place."""

    def __init__(self, *state: Sequence[Tensor]) -> None:
        """`state` is the parameters, then each one's `exp_avg`, `exp_avg_sq` and step count."""
        self._vectors = [
            [tensor.detach().view(-1).numpy() for tensor in tensors]
            for tensors in zip(*state, strict=True)
        ]

    def __call__(
        self,
        gradients: Sequence[np.ndarray | Tensor],
        learning_rate: float,
        betas: tuple[float, float],
        eps: float,
        max_norm: float | None,
    ) -> None:
        flat_gradients = [np.asarray(gradient).ravel() for gradient in gradients]
        scale = 1.0
        if max_norm is not None:
            norm = sqrt(sum(float(gradient.dot(gradient)) for gradient in flat_gradients))
            scale = 1 / max(norm / max_norm, 1)
        for vectors, gradient in zip(self._vectors, flat_gradients, strict=True):
            kernels.step_adam(*vectors, gradient, scale, float(learning_rate), betas, eps)
