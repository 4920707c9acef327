"""The functions that losses are written in, so that each loss has one source for both backends.

Given tensors, each function runs on torch. Given NumPy arrays or `Variable`s, it runs on the dense
backend and returns a `Variable`, whose arithmetic and methods match a tensor's.
"""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from curiobench.learning.dense import kernels
from curiobench.learning.dense.gru import apply_sigmoid, record_gru_step
from curiobench.learning.dense.network import get_dense_network, infer_unique_rows
from curiobench.learning.dense.variable import Variable, get_value
from curiobench.learning.tensors import Array

_MIN_DEDUPLICATED_SIZE = 2**16  # elements; on smaller inputs, finding equal rows saves no time


def apply_network(module: nn.Module, inputs: Array) -> Array:
    """Return `module(inputs)`."""
    if not isinstance(inputs, Tensor):
        return get_dense_network(module).record(inputs)
    is_cpu_inference = inputs.is_cpu and not (torch.is_grad_enabled() or inputs.requires_grad)
    is_large = inputs.ndim > 1 and inputs.numel() >= _MIN_DEDUPLICATED_SIZE
    if is_cpu_inference and is_large and inputs.dtype == torch.float32:
        return infer_unique_rows(module, inputs)
    return module(inputs)


def apply_gru_cell(cell: nn.GRUCell, inputs: Array, hidden_state: Array) -> Array:
    """Return `cell(inputs, hidden_state)`."""
    if isinstance(inputs, Tensor):
        return cell(inputs, hidden_state)
    return record_gru_step(cell, inputs, hidden_state)


def concatenate(parts: Sequence[Array]) -> Array:
    """Join `parts` along their last axis."""
    if isinstance(parts[0], Tensor):
        return torch.cat(list(parts), -1)
    values = [get_value(part) for part in parts]
    joined = np.concatenate(values, -1)
    if not any(isinstance(part, Variable) for part in parts):
        return Variable(joined, (), lambda gradient: ())  # a constant, which needs no gradient
    ends = list(accumulate(value.shape[-1] for value in values))
    slices = list(map(slice, [0, *ends], ends))
    return Variable(joined, parts, lambda gradient: [gradient[..., part] for part in slices])


def compute_squared_error(prediction: Array, target: Array) -> Array:
    """Return the squared error, averaged over the last axis."""
    error = prediction - target
    if isinstance(error, Tensor):
        return error.square().mean(-1)
    value, width = error.value, error.value.shape[-1]
    if width == 2:  # the value heads; `einsum` is slow on such short rows
        squares = value * value
        sums = squares[..., 0] + squares[..., 1]
    else:
        sums = np.einsum("...i,...i->...", value, value)

    def backward(gradient: np.ndarray) -> list[np.ndarray]:
        factors = (gradient * (2 / width)).ravel()
        return [kernels.scale_rows(value.reshape(-1, width), factors).reshape(value.shape)]

    return Variable(sums / width, [error], backward)


def compute_huber_loss(prediction: Array, target: Array) -> Array:
    """Return each element's Huber loss, with δ = 1."""
    if isinstance(prediction, Tensor):
        return F.huber_loss(prediction, target, reduction="none")
    error = prediction - target
    clipped = error.value.clip(-1, 1)
    losses = clipped * (error.value - clipped / 2)
    return Variable(losses, [error], lambda gradient: [gradient * clipped])


def evaluate_categorical(logits: Array, action: Array) -> tuple[Array, Array]:
    """Return the log-probability of each `action`, and each distribution's entropy."""
    if isinstance(logits, Tensor):
        # With the few actions on the first axis, the CPU kernels vectorise across samples.
        logs = logits.movedim(-1, 0).contiguous().log_softmax(0)
        return logs.gather(0, action[None])[0], -(logs.exp() * logs).sum(0)
    shape, indices = logits.value.shape, action.ravel()
    results, *saved = kernels.evaluate_categorical(logits.value.reshape(len(indices), -1), indices)

    def backward(gradient: np.ndarray) -> list[np.ndarray]:
        gradient = gradient.reshape(results.shape)
        gradient = kernels.evaluate_categorical_backward(gradient, indices, results, *saved)
        return [gradient.reshape(shape)]

    both = Variable(results.reshape(2, *action.shape), [logits], backward)
    return both[0], both[1]


def compute_dot_product(left: Array, right: Array) -> Array:
    """Return the dot product along the last axis of two arrays of the same shape."""
    if isinstance(left, Tensor):
        return (left * right).sum(-1)
    left_value, right_value = get_value(left), get_value(right)
    return Variable(
        np.einsum("...i,...i->...", left_value, right_value),
        [left, right],
        lambda gradient: [gradient[..., None] * right_value, gradient[..., None] * left_value],
    )


def compute_binary_cross_entropy(logits: Array, label: Array) -> Array:
    """Return each element's cross-entropy between `label` and the sigmoid of `logits`."""
    if isinstance(logits, Tensor):
        return F.binary_cross_entropy_with_logits(logits, label, reduction="none")
    value = logits.value
    losses = np.maximum(value, 0) + np.log1p(np.exp(-abs(value))) - value * label
    return Variable(losses, [logits], lambda gradient: [gradient * (apply_sigmoid(value) - label)])
