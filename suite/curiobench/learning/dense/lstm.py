"""An LSTM cell on the backend, with backpropagation through time."""

from collections.abc import Callable

import numpy as np
from numpy import ndarray
from torch import nn

from curiobench.learning.dense.layers import Linear
from curiobench.learning.dense.variable import Variable

# From the gradients at a step's new h and c to those at its gates' inputs and its previous c.
type _StepBackward = Callable[[ndarray, ndarray], tuple[ndarray, ndarray]]


class DenseLSTM:
    """Computes an `nn.LSTMCell`. A `state` has the hidden values h, then the cell values c."""

    def __init__(self, module: nn.LSTMCell) -> None:
        self._input_layer = Linear(module.weight_ih, module.bias_ih)
        self._hidden_layer = Linear(module.weight_hh, module.bias_hh)
        self._parameters = [module.weight_ih, module.weight_hh, module.bias_ih, module.bias_hh]
        self._size = module.hidden_size
        # sigmoid(x) = tanh(x / 2) / 2 + 1 / 2, so one tanh activates the gates i, f, g and o.
        self._scale = np.repeat(np.array([0.5, 0.5, 1, 0.5], np.float32), self._size)
        self._offset = 1 - self._scale

    def __call__(self, inputs: ndarray, state: ndarray) -> tuple[ndarray, ndarray]:
        """Return one step's h and new state."""
        projected, _ = self._input_layer.forward(inputs)
        hidden, cell, _ = self._step(projected, state[:, : self._size], state[:, self._size :])
        return hidden, np.concatenate([hidden, cell], 1)

    def record(self, inputs: Variable, state: ndarray, done: ndarray) -> Variable:
        """Return h for (N, T) sequences, with the state reset after each step that is `done`."""
        projected, saved = self._input_layer.forward(inputs.value.reshape(done.size, -1))
        projected = projected.reshape(*done.shape, -1)
        continues = (~done[..., None]).astype(np.float32)
        outputs, previous_hidden = np.empty((2, *done.shape, self._size), np.float32)
        hidden, cell = state[:, : self._size], state[:, self._size :]
        step_backwards = []
        for t in range(done.shape[1]):
            previous_hidden[:, t] = hidden
            outputs[:, t], cell, step_backward = self._step(projected[:, t], hidden, cell)
            hidden, cell = outputs[:, t] * continues[:, t], cell * continues[:, t]
            step_backwards.append(step_backward)

        def backward(gradient: ndarray) -> list[ndarray]:
            gate_gradients = np.empty_like(projected)
            hidden_gradient = cell_gradient = np.zeros_like(cell)
            for t in reversed(range(done.shape[1])):
                gate_gradients[:, t], cell_gradient = step_backwards[t](
                    gradient[:, t] + hidden_gradient * continues[:, t],
                    cell_gradient * continues[:, t],
                )
                hidden_gradient = gate_gradients[:, t].dot(self._hidden_layer.weight)
            rows = gate_gradients.reshape(done.size, -1)
            input_gradient, weight_ih, bias = self._input_layer.backward(rows, saved, True)
            weight_hh = rows.T.dot(previous_hidden.reshape(done.size, -1))
            return [input_gradient.reshape(inputs.value.shape), weight_ih, weight_hh, bias, bias]

        return Variable(outputs, [inputs, *self._parameters], backward)

    def _step(
        self, projected: ndarray, hidden: ndarray, cell: ndarray
    ) -> tuple[ndarray, ndarray, _StepBackward]:
        """Return the new h and c, and the step's backward function."""
        scale = self._scale
        centred = np.tanh((projected + self._hidden_layer.forward(hidden)[0]) * scale) * scale
        i, f, g, o = (centred + self._offset).reshape(len(cell), 4, -1).swapaxes(0, 1)
        new_cell = f * cell + i * g
        activated_cell = np.tanh(new_cell)

        def backward(hidden_gradient: ndarray, cell_gradient: ndarray) -> tuple[ndarray, ndarray]:
            total = cell_gradient + hidden_gradient * o * (1 - activated_cell**2)
            by_gate = [total * g, total * cell, total * i, hidden_gradient * activated_cell]
            return np.concatenate(by_gate, 1) * (scale**2 - centred**2), total * f

        return o * activated_cell, new_cell, backward
