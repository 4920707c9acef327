"""One step of a GRU cell on the backend."""

import numpy as np
from numpy import ndarray
from torch import nn

from curiobench.learning.dense.layers import Linear
from curiobench.learning.dense.variable import Variable, get_value


def apply_sigmoid(values: ndarray) -> ndarray:
    return np.tanh(values * 0.5) * 0.5 + 0.5  # unlike exp, tanh cannot overflow


def record_gru_step(
    cell: nn.GRUCell, inputs: Variable | ndarray, hidden_state: Variable | ndarray
) -> Variable:
    """Return the differentiable `cell(inputs, hidden_state)`."""
    input_layer = Linear(cell.weight_ih, cell.bias_ih)
    hidden_layer = Linear(cell.weight_hh, cell.bias_hh)
    previous = get_value(hidden_state)
    input_terms, input_saved = input_layer.forward(get_value(inputs))
    hidden_terms, hidden_saved = hidden_layer.forward(previous)
    (input_r, input_z, input_n), (hidden_r, hidden_z, hidden_n) = (
        terms.reshape(len(previous), 3, -1).swapaxes(0, 1) for terms in (input_terms, hidden_terms)
    )
    reset, update = apply_sigmoid(input_r + hidden_r), apply_sigmoid(input_z + hidden_z)
    candidate = np.tanh(input_n + reset * hidden_n)
    carried = update * (previous - candidate)

    def backward(gradient: ndarray) -> list[ndarray]:
        # At the three gates' values before their activations.
        replaced = gradient * (1 - update)
        at_candidate, at_update = replaced * (1 - candidate * candidate), replaced * carried
        at_hidden_n = at_candidate * reset
        at_reset = at_hidden_n * hidden_n * (1 - reset)
        at_inputs, *at_input_parameters = input_layer.backward(
            np.hstack([at_reset, at_update, at_candidate]), input_saved, True
        )
        at_previous, *at_hidden_parameters = hidden_layer.backward(
            np.hstack([at_reset, at_update, at_hidden_n]), hidden_saved, True
        )
        at_previous += gradient * update
        return [at_inputs, at_previous, *at_input_parameters, *at_hidden_parameters]

    parameters = [cell.weight_ih, cell.bias_ih, cell.weight_hh, cell.bias_hh]
    return Variable(candidate + carried, [inputs, hidden_state, *parameters], backward)
