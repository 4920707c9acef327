"""The layers that the backend implements."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy import ndarray
from torch import Tensor, nn

from curiobench.learning.dense import kernels
from curiobench.learning.networks import Encoder, EnsembleLinear


class UnsupportedLayerError(TypeError):
    """The module contains a layer that the dense backend does not implement."""


class Layer(ABC):
    """A function of a matrix with one row per sample. No method modifies its arguments."""

    @abstractmethod
    def forward(self, inputs: ndarray) -> tuple[ndarray, Any]:
        """Return the outputs, and the values that `backward` receives as `saved`."""

    @abstractmethod
    def backward(self, gradient: ndarray, saved: Any, needs_input_gradient: bool) -> list[Any]:
        """Map a loss's `gradient` at the outputs to its gradients at the inputs and parameters.

        The first, at the inputs, may be None unless `needs_input_gradient` is true.
        """


class Linear(Layer):
    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        self.weight = weight.detach().numpy()
        self.bias = bias.detach().numpy()
        self._transposed_weight = self.weight.T
        self.has_relu = False  # whether the ReLU that follows is fused into this layer

    def forward(self, inputs: ndarray) -> tuple[ndarray, Any]:
        outputs = inputs.dot(self._transposed_weight)
        kernels.add_bias(outputs, self.bias, self.has_relu)
        return outputs, (inputs, outputs)

    def backward(self, gradient: ndarray, saved: Any, needs_input_gradient: bool) -> list[Any]:
        inputs, outputs = saved
        if self.has_relu:
            bias_gradient = np.zeros(len(self.bias), np.float32)
            gradient = kernels.backpropagate_relu(gradient, outputs, bias_gradient)
        else:
            bias_gradient = kernels.sum_rows(gradient)
        input_gradient = gradient.dot(self.weight) if needs_input_gradient else None
        return [input_gradient, gradient.T.dot(inputs), bias_gradient]


class StackedLinear(Layer):
    """An `EnsembleLinear`, on the rows of its first model, then those of the second, and so on."""

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        self.weight = weight.detach().numpy()
        self.bias = bias.detach().numpy()

    def forward(self, inputs: ndarray) -> tuple[ndarray, Any]:
        stacked = inputs.reshape(len(self.weight), -1, inputs.shape[1])
        outputs = stacked @ self.weight
        for model_outputs, bias in zip(outputs, self.bias, strict=True):
            kernels.add_bias(model_outputs, bias[0], False)
        return outputs.reshape(len(inputs), -1), stacked

    def backward(self, gradient: ndarray, saved: Any, needs_input_gradient: bool) -> list[Any]:
        stacked = gradient.reshape(*saved.shape[:2], -1)
        input_gradient = None
        if needs_input_gradient:
            input_gradient = (stacked @ self.weight.mT).reshape(len(gradient), -1)
        return [input_gradient, saved.mT @ stacked, stacked.sum(1, keepdims=True)]


class ReLU(Layer):
    def forward(self, inputs: ndarray) -> tuple[ndarray, Any]:
        outputs = kernels.zero_inactive(inputs, inputs)
        return outputs, outputs

    def backward(self, gradient: ndarray, saved: Any, needs_input_gradient: bool) -> list[Any]:
        return [kernels.zero_inactive(gradient, saved)]


class LayerNorm(Layer):
    def __init__(self, eps: float) -> None:
        self.eps = eps

    def forward(self, inputs: ndarray) -> tuple[ndarray, Any]:
        outputs, scales = kernels.normalise_rows(inputs, self.eps)
        return outputs, (outputs, scales)

    def backward(self, gradient: ndarray, saved: Any, needs_input_gradient: bool) -> list[Any]:
        return [kernels.normalise_rows_backward(gradient, *saved)]


def append_layers(layers: list[Layer], module: nn.Module) -> None:
    """Append the layers that compute `module`, on its parameters' memory.

    Raises:
        UnsupportedLayerError: A layer has no implementation here. A subclass has none either,
            because it may override `forward`.
    """
    if type(module) is nn.Sequential:
        for child in module:
            append_layers(layers, child)
    elif type(module) is Encoder and module.convolutions is None:
        append_layers(layers, module.dense)
    elif type(module) is nn.Linear and module.bias is not None:
        layers.append(Linear(module.weight, module.bias))
    elif type(module) is EnsembleLinear:
        layers.append(StackedLinear(module.weight, module.bias))
    elif type(module) is nn.ReLU and layers and isinstance(layers[-1], Linear):
        layers[-1].has_relu = True
    elif type(module) is nn.ReLU:
        layers.append(ReLU())
    elif (
        type(module) is nn.LayerNorm and module.weight is None and len(module.normalized_shape) == 1
    ):
        layers.append(LayerNorm(module.eps))
    elif type(module) is not nn.Identity:
        raise UnsupportedLayerError(
            f"The dense backend does not implement {type(module).__name__}({module.extra_repr()}). "
            "It has Linear with a bias, ReLU, and LayerNorm on one axis without affine parameters."
        )
