"""ETD's asymmetric distance and its contrastive loss, on torch and on the dense backend.

d(x, y) is the largest of 0 and the first half of x − y, plus the norm of the second half.
"""

import numba
import numpy as np
import torch
from numpy import float32, ndarray
from torch import Tensor

from curiobench.learning.dense.variable import Variable
from curiobench.learning.tensors import Array

_EPSILON = 1e-8  # under the square root, whose gradient is infinite at 0
_compile = numba.njit(cache=True, error_model="numpy", fastmath={"reassoc", "contract"})


def compute_distances_to(targets: ndarray, sources: ndarray) -> ndarray:
    """Return d(source, target), with one row for each target."""
    maxima, norms = _compute_terms(*_arrange(-targets, -sources))  # d(x, y) = d(−y, −x)
    return maxima + norms


def compute_contrastive_loss(sources: Array, targets: Array, potentials: Array) -> Array:
    """Return the InfoNCE loss of the logits potentials[j] − d(sources[i], targets[j]).

    It is the mean cross-entropy of the diagonal, over the rows' softmaxes and the columns'.
    """
    if isinstance(sources, Tensor):
        first, second = (sources[:, None] - targets).tensor_split([sources.shape[1] // 2], 2)
        maxima = torch.nn.functional.pad(first, (1, 0)).max(2).values
        logits = potentials - maxima - (second.square().sum(2) + _EPSILON).sqrt()
        return -sum(logits.log_softmax(axis).diagonal().mean() for axis in (0, 1)) / 2
    rows, columns = _arrange(sources.value, targets.value)
    maxima, norms = _compute_terms(rows, columns)
    scores = potentials.value - maxima - norms
    loss, score_gradient = float32(0), -2 * np.eye(len(rows), dtype=float32)
    for axis in (0, 1):
        shifted = scores - scores.max(axis, keepdims=True)
        weights = np.exp(shifted)
        totals = weights.sum(axis, keepdims=True)
        loss += (np.log(totals).mean() - shifted.diagonal().mean()) / 2
        score_gradient += weights / totals

    def backward(gradient: ndarray) -> list[ndarray]:
        scaled = score_gradient * float32(gradient / (2 * len(rows)))
        row_gradient, column_gradient = _backpropagate(-scaled, rows, columns, maxima, norms)
        return [row_gradient, column_gradient.T, scaled.sum(0)]

    return Variable(np.asarray(loss), [sources, targets, potentials], backward)


def _arrange(sources: ndarray, targets: ndarray) -> tuple[ndarray, ndarray]:
    """Put the targets in columns, so that the kernels vectorise across them."""
    return np.ascontiguousarray(sources), np.ascontiguousarray(targets.T)


@_compile
def _compute_terms(rows: ndarray, columns: ndarray) -> tuple[ndarray, ndarray]:
    """Return the two terms of d(row, column) for each pair."""
    size, count = columns.shape
    maxima = np.zeros((len(rows), count), float32)
    norms = np.full((len(rows), count), _EPSILON, float32)
    for i in range(len(rows)):
        for feature in range(size // 2):
            value = rows[i, feature]
            for j in range(count):
                maxima[i, j] = max(maxima[i, j], value - columns[feature, j])
        for feature in range(size // 2, size):
            value = rows[i, feature]
            for j in range(count):
                difference = value - columns[feature, j]
                norms[i, j] += difference * difference
        for j in range(count):
            norms[i, j] = np.sqrt(norms[i, j])
    return maxima, norms


@_compile
def _backpropagate(
    gradient: ndarray, rows: ndarray, columns: ndarray, maxima: ndarray, norms: ndarray
) -> tuple[ndarray, ndarray]:
    """Map a `gradient` at the distances to the gradients at `rows` and `columns`."""
    size, count = columns.shape
    row_gradient, column_gradient = np.empty_like(rows), np.zeros_like(columns)
    pending, scales = np.empty(count, float32), np.empty(count, float32)
    for i in range(len(rows)):
        for j in range(count):
            pending[j] = gradient[i, j] * float32(maxima[i, j] > 0)
            scales[j] = gradient[i, j] / norms[i, j]
        for feature in range(size):
            value, total = rows[i, feature], float32(0)
            if feature < size // 2:  # the first feature that attains a maximum takes its gradient
                for j in range(count):
                    term = pending[j] * float32(value - columns[feature, j] == maxima[i, j])
                    pending[j] -= term
                    column_gradient[feature, j] -= term
                    total += term
            else:
                for j in range(count):
                    term = scales[j] * (value - columns[feature, j])
                    column_gradient[feature, j] -= term
                    total += term
            row_gradient[i, feature] = total
    return row_gradient, column_gradient
