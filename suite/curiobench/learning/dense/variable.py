"""Reverse-mode differentiation of the few `Tensor` operations that the built-in losses use."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy import ndarray
from torch import Tensor

# Maps a loss's gradient at an operation's result to its gradient at each operand.
type Backward = Callable[[ndarray], Sequence[ndarray]]
type Operand = Variable | ndarray | float


class Variable:
    """A float32 array, and the operation that computed it. The methods match `Tensor`'s.

    Each of `operands` is a `Variable`, a torch parameter or a constant. Only constants broadcast.
    """

    __slots__ = ("backward", "gradient", "operands", "value")
    __array_ufunc__ = None  # NumPy must not treat a `Variable` as a scalar object

    def __init__(self, value: ndarray, operands: Sequence[object], backward: Backward) -> None:
        self.value = value
        self.operands = operands
        self.backward = backward
        self.gradient: Any = None  # accumulates during `compute_gradients`

    def detach(self) -> ndarray:
        return self.value

    def __add__(self, other: Operand) -> "Variable":
        value = self.value + get_value(other)
        return Variable(value, (self, other), lambda gradient: (gradient, gradient))

    def __sub__(self, other: Operand) -> "Variable":
        if not isinstance(other, Variable):
            return Variable(self.value - other, (self,), lambda gradient: (gradient,))
        value = self.value - other.value
        return Variable(value, (self, other), lambda gradient: (gradient, -gradient))

    def __mul__(self, factor: ndarray | float) -> "Variable":
        if isinstance(factor, Variable):
            return NotImplemented
        return Variable(self.value * factor, (self,), lambda gradient: (gradient * factor,))

    __rmul__ = __mul__

    def __neg__(self) -> "Variable":
        return self * -1.0

    def __getitem__(self, index: Any) -> "Variable":
        """Select by integers and slices. Index arrays could repeat an element: see `gather`."""

        def backward(gradient: ndarray) -> tuple[ndarray]:
            padded = np.zeros(self.value.shape, np.float32)
            padded[index] = gradient
            return (padded,)

        return Variable(self.value[index], (self,), backward)

    def gather(self, axis: int, index: ndarray) -> "Variable":
        """Select one element from each row of a matrix, by an `index` of shape (rows, 1)."""
        if axis != 1 or index.shape != (len(self.value), 1):
            raise ValueError(f"gather needs axis=1 and one index per row, got {index.shape}.")
        return self[np.arange(len(index))[:, None], index]

    def exp(self) -> "Variable":
        value = np.exp(self.value)
        return Variable(value, (self,), lambda gradient: (gradient * value,))

    def clamp(self, low: float, high: float) -> "Variable":
        value = np.minimum(np.maximum(self.value, low), high)
        return Variable(value, (self,), lambda gradient: (gradient * (value == self.value),))

    def minimum(self, other: "Variable") -> "Variable":
        """Where the two are equal, `self` receives the gradient."""
        is_own = self.value <= other.value
        value = np.minimum(self.value, other.value)
        return Variable(
            value, (self, other), lambda gradient: (gradient * is_own, gradient * ~is_own)
        )

    def mean(self) -> "Variable":
        size = self.value.size

        def backward(gradient: ndarray) -> tuple[ndarray]:
            filled = np.empty(self.value.shape, np.float32)
            filled.fill(gradient / size)
            return (filled,)

        return Variable(np.add.reduce(self.value, None) / size, (self,), backward)


def get_value(operand: Operand) -> Any:
    return operand.value if isinstance(operand, Variable) else operand


def compute_gradients(loss: Variable, parameters: Iterable[Tensor]) -> list[ndarray]:
    """Return the gradient of the scalar `loss` at each parameter, like `torch.autograd.grad`."""
    parameter_gradients: dict[int, ndarray] = {}
    loss.gradient = np.float32(1)
    for variable in reversed(_sort_topologically(loss, {})):
        gradient, variable.gradient = variable.gradient, None
        if gradient.shape != variable.value.shape:
            raise ValueError(
                f"A Variable of shape {variable.value.shape} was broadcast to {gradient.shape}."
            )
        for operand, term in zip(variable.operands, variable.backward(gradient), strict=True):
            if type(operand) is Variable:
                operand.gradient = term if operand.gradient is None else operand.gradient + term
            elif isinstance(operand, Tensor):
                previous = parameter_gradients.get(id(operand))
                parameter_gradients[id(operand)] = term if previous is None else previous + term
    return [parameter_gradients[id(parameter)] for parameter in parameters]


def _sort_topologically(variable: Variable, order: dict[Variable, None]) -> dict[Variable, None]:
    """Add `variable` to the ordered set `order`, after everything that it depends on."""
    for operand in variable.operands:
        if type(operand) is Variable and operand not in order:
            _sort_topologically(operand, order)
    order[variable] = None
    return order
