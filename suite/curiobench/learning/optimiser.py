"""Adam, and the minibatches that it trains on."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from curiobench.learning.dense.adam import DenseAdamStep
from curiobench.learning.dense.unique_rows import UniqueRows
from curiobench.learning.dense.variable import compute_gradients
from curiobench.learning.serialisation import Stateful
from curiobench.learning.tensors import Array, select_rows

_BETAS = (0.9, 0.999)


class Adam(Stateful):
    """Minimises a loss in one call, with optional clipping of the gradient's norm.

    With `dense`, it trains on the dense backend: compute losses from `convert_columns`' arrays.
    On torch it calls the functional `adam`, because on small networks the bookkeeping of
    `torch.optim.Adam` and `clip_grad_norm_` costs more than their arithmetic.
    """

    _dense_step: DenseAdamStep | None = None  # on the class, so that a checkpoint has no such key

    def __init__(
        self,
        parameters: Iterable[nn.Parameter],
        learning_rate: float,
        *,
        max_norm: float | None = None,
        eps: float = 1e-8,
        dense: bool = False,
    ) -> None:
        super().__init__()
        trained: list[Tensor] = [parameter for parameter in parameters if parameter.requires_grad]
        # A function is not saved, so a checkpoint holds the parameters once, in their own module.
        self._get_parameters = lambda: trained
        self.learning_rate = learning_rate
        self.max_norm = max_norm
        self.eps = eps
        self.means = [torch.zeros_like(parameter) for parameter in trained]  # torch's exp_avg
        self.squares = [torch.zeros_like(parameter) for parameter in trained]  # and exp_avg_sq
        self.steps = [torch.zeros((), device=parameter.device) for parameter in trained]
        if dense:
            self._dense_step = DenseAdamStep(trained, self.means, self.squares, self.steps)

    def convert_columns(
        self, columns: Iterable[Tensor], obs_index: int | None = None
    ) -> list[Array]:
        """Return the training data `columns` as arrays of this optimiser's backend, uncopied.

        The loss may use the column at `obs_index` only as the input of `apply_network`. The dense
        backend finds its repeated rows here, once for all minibatches.
        """
        if self._dense_step is None:
            return list(columns)
        arrays: list[Array] = [column.detach().numpy() for column in columns]
        if obs_index is not None:
            arrays[obs_index] = UniqueRows.from_array(arrays[obs_index])
        return arrays

    def minimise(self, loss: Array) -> Array:
        """Take one step, and return the loss without its graph."""
        differentiate = torch.autograd.grad if isinstance(loss, Tensor) else compute_gradients
        gradients = differentiate(loss, self._get_parameters())
        if self._dense_step is None:
            self._step_in_torch(gradients)
        else:
            self._dense_step(gradients, self.learning_rate, _BETAS, self.eps, self.max_norm)
        return loss.detach()

    @torch.no_grad()
    def _step_in_torch(self, gradients: Sequence[Array]) -> None:
        # The fused kernel pairs elements by their order in memory.
        gradients = [
            gradient
            if gradient.stride() == mean.stride()
            else torch.empty_like(mean).copy_(gradient)
            for gradient, mean in zip(gradients, self.means, strict=True)
        ]
        divisor = None
        if self.max_norm is not None:
            divisor = (nn.utils.get_total_norm(gradients) / self.max_norm).clamp_(min=1)
        adam(
            self._get_parameters(), gradients, self.means, self.squares, [], self.steps,
            fused=True, grad_scale=divisor, lr=self.learning_rate, eps=self.eps,
            beta1=_BETAS[0], beta2=_BETAS[1], weight_decay=0, amsgrad=False, maximize=False,
        )  # fmt: skip


def iterate_minibatches(
    columns: Sequence[Array], count: int, epochs: int, generator: torch.Generator
) -> Iterator[list[Array]]:
    """Yield the `columns` of `count` minibatches for each of `epochs` shuffled passes."""
    reference = columns[0]
    size = len(reference)
    orders: Array = torch.stack([torch.randperm(size, generator=generator) for _ in range(epochs)])
    if isinstance(reference, Tensor):
        orders = orders.to(reference.device, non_blocking=True)
    else:
        orders = orders.numpy()
    base_size, remainder = divmod(size, min(count, size))
    bounds = [index * base_size + min(index, remainder) for index in range(min(count, size) + 1)]
    for order in orders:
        for start, end in pairwise(bounds):
            indices = order[start:end]
            yield [select_rows(column, indices) for column in columns]
