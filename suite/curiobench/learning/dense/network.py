"""Forward and backward passes through a sequence of layers."""

from weakref import WeakKeyDictionary

import torch
from numpy import ndarray
from torch import Tensor, nn

from curiobench.learning.dense import kernels
from curiobench.learning.dense.layers import (
    Layer,
    StackedLinear,
    UnsupportedLayerError,
    append_layers,
)
from curiobench.learning.dense.unique_rows import UniqueRows
from curiobench.learning.dense.variable import Variable, get_value
from curiobench.learning.spec import Spec

# torch's BLAS has other kernels for matrices of a few rows, which round differently.
_MIN_UNIQUE_ROWS = 8
_MAX_UNIQUE_FRACTION = 0.75  # above it, selecting rows costs more than it saves


def supports_dense_backend(spec: Spec) -> bool:
    """Whether the networks for `spec` are dense and on the CPU."""
    return spec.device.type == "cpu" and not spec.pixels


class DenseNetwork:
    """Computes a CPU `module` on float32 arrays, and follows in-place changes to its weights."""

    def __init__(self, module: nn.Module) -> None:
        self._layers: list[Layer] = []
        append_layers(self._layers, module)
        self._parameters = list(module.parameters())
        self.is_row_wise = not any(isinstance(layer, StackedLinear) for layer in self._layers)

    def __call__(self, rows: ndarray) -> ndarray:
        """Return the outputs for a matrix, and record nothing."""
        for layer in self._layers:
            rows, _ = layer.forward(rows)
        return rows

    def record(self, inputs: Variable | ndarray | UniqueRows) -> Variable:
        """Return differentiable outputs for `inputs`, which may have several leading axes.

        Equal rows of a constant input are computed once.
        """
        if isinstance(inputs, ndarray) and self.is_row_wise:
            inputs = UniqueRows.from_array(inputs)
        if not isinstance(inputs, UniqueRows):
            return self._record_every_row(inputs)
        unique_outputs, indices = self._record_every_row(inputs.rows), inputs.indices

        def backward(gradient: ndarray) -> list[ndarray]:
            rows, row_count = gradient.reshape(indices.size, -1), len(unique_outputs.value)
            return [kernels.sum_rows_by_index(rows, indices.ravel(), row_count)]

        return Variable(unique_outputs.value.take(indices, 0), [unique_outputs], backward)

    def _record_every_row(self, inputs: Variable | ndarray) -> Variable:
        shape = get_value(inputs).shape
        rows, saved_values = get_value(inputs).reshape(-1, shape[-1]), []
        for layer in self._layers:
            rows, saved = layer.forward(rows)
            saved_values.append(saved)
        is_variable = isinstance(inputs, Variable) and bool(inputs.operands)

        def backward(gradient: ndarray) -> list[ndarray]:
            gradient = gradient.reshape(rows.shape)
            gradients: list[ndarray] = []
            for depth in reversed(range(len(self._layers))):
                gradient, *own = self._layers[depth].backward(
                    gradient, saved_values[depth], depth > 0 or is_variable
                )
                gradients = own + gradients
            return [gradient.reshape(shape), *gradients] if is_variable else gradients

        operands = [inputs, *self._parameters] if is_variable else self._parameters
        return Variable(rows.reshape(*shape[:-1], -1), operands, backward)


_NETWORKS: WeakKeyDictionary[nn.Module, DenseNetwork] = WeakKeyDictionary()


def get_dense_network(module: nn.Module) -> DenseNetwork:
    """Return `module`'s `DenseNetwork`, which is built on the first call."""
    if module not in _NETWORKS:
        _NETWORKS[module] = DenseNetwork(module)
    return _NETWORKS[module]


def infer_unique_rows(module: nn.Module, inputs: Tensor) -> Tensor:
    """Return `module(inputs)` on torch, for CPU float32 `inputs` without a gradient.

    If `module` computes each row independently of the others, equal rows are computed once.
    """
    try:
        is_row_wise = get_dense_network(module).is_row_wise
    except UnsupportedLayerError:
        is_row_wise = False
    if is_row_wise:
        matrix = inputs.flatten(0, -2)
        first_indices, inverse = map(torch.from_numpy, kernels.find_unique_rows(matrix.numpy()))
        if _MIN_UNIQUE_ROWS <= len(first_indices) <= _MAX_UNIQUE_FRACTION * len(matrix):
            outputs = module(matrix.index_select(0, first_indices))
            return outputs.index_select(0, inverse).unflatten(0, inputs.shape[:-1])
    return module(inputs)
