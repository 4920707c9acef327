"""Conversions between torch and NumPy, and support for code that runs on both."""

from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor

# A `Tensor` on torch. On the dense backend, an `ndarray`, or a `Variable` if it has a gradient.
type Array = Any


def to_numpy(tensor: Tensor) -> np.ndarray:
    """Return `tensor` on the host. Sleep while waiting for a GPU, to leave the core to others."""
    if tensor.is_cuda:
        tensor = tensor.to("cpu", non_blocking=True)
        copied = torch.cuda.Event(blocking=True)
        copied.record()
        copied.synchronize()
    return tensor.numpy()


def get_namespace(array: np.ndarray | Tensor) -> ModuleType:
    """Return `numpy` or `torch`, whichever `array` belongs to."""
    return np if isinstance(array, np.ndarray) else torch


def select_rows(array: Array, indices: Array) -> Array:
    """Return `array[indices]`, by the library's faster special case."""
    if isinstance(array, Tensor):
        return array.index_select(0, indices)
    return array.take(indices, 0)


def stack_arrays(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """Return `np.stack(arrays)`, in a fraction of its time on many small arrays."""
    return np.concatenate(arrays).reshape(len(arrays), *arrays[0].shape)


def stack_columns(rows: Sequence[tuple[Any, ...]]) -> list[Any]:
    """Stack T rows of (N, ...) arrays into (T, N, ...) columns. A column of None becomes None."""
    columns = zip(*rows, strict=True)
    return [None if column[0] is None else stack_arrays(column) for column in columns]


def stack_to_tensor(arrays: list[Array]) -> Tensor:
    if isinstance(arrays[0], np.ndarray):
        return torch.from_numpy(stack_arrays(arrays))
    return torch.stack(arrays)
