"""CUDA graphs: one kernel launch instead of hundreds, for launch-bound networks."""

from collections.abc import Callable
from typing import Any, cast

import torch
from torch import Tensor

_EAGER_CALLS = 2  # the first calls allocate optimiser state and choose kernels


def wrap_in_cuda_graph[F: Callable[..., Any]](function: F, device: torch.device) -> F:
    """Return `function` itself on a CPU, and a function that replays its graph on CUDA.

    `function` takes tensors, which may be on the CPU, and returns a tensor or a tuple of them.
    It must change state in place only, read nothing back to the host, and draw no random numbers.
    """
    return cast(F, _CudaGraphFunction(function, device)) if device.type == "cuda" else function


class _CudaGraphFunction:
    def __init__(self, function: Callable[..., Any], device: torch.device) -> None:
        self._function = function
        self._device = device
        self._stream = torch.cuda.Stream(device)
        self._call_counts: dict[Any, int] = {}
        self._graphs: dict[Any, tuple[torch.cuda.CUDAGraph, list[Tensor], Any]] = {}

    def __call__(self, *arguments: Tensor) -> Any:
        shapes = tuple(argument.shape for argument in arguments)
        if shapes not in self._graphs:
            inputs = [
                argument.to(self._device, non_blocking=True, copy=True) for argument in arguments
            ]
            self._call_counts[shapes] = self._call_counts.get(shapes, 0) + 1
            if self._call_counts[shapes] <= _EAGER_CALLS:
                return self._warm_up(inputs)
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, stream=self._stream):
                self._graphs[shapes] = graph, inputs, self._function(*inputs)
        graph, inputs, outputs = self._graphs[shapes]
        for target, argument in zip(inputs, arguments, strict=True):
            target.copy_(argument, non_blocking=True)
        graph.replay()
        if isinstance(outputs, Tensor):
            return outputs.clone()
        return tuple(output.clone() for output in outputs)

    def _warm_up(self, inputs: list[Tensor]) -> Any:
        torch.cuda.synchronize()
        with torch.cuda.stream(self._stream):
            outputs = self._function(*inputs)
        torch.cuda.synchronize()
        return outputs
