"""A step replayed as a CUDA graph: launching its thousands of kernels singly leaves a GPU idle."""

from collections.abc import Callable

import torch
from torch import Tensor


class Replayed:
    """`step`, recorded the second time that it meets inputs of some shapes, and then replayed.

    It may keep only tensors that it updates in place, and must never wait for a value. The graphs
    share their memory, so a result lasts until the next call.
    """

    def __init__(self, step: Callable[..., Tensor], device: torch.device) -> None:
        self._step, self._device = step, device
        self._stream, self._memory = torch.cuda.Stream(device), torch.cuda.graph_pool_handle()
        self._inputs: dict[tuple[torch.Size, ...], list[Tensor]] = {}
        self._graphs: dict[tuple[torch.Size, ...], tuple[torch.cuda.CUDAGraph, Tensor]] = {}

    def __call__(self, *inputs: Tensor) -> Tensor:
        self._stream.wait_stream(torch.cuda.current_stream(self._device))
        with torch.cuda.device(self._device), torch.cuda.stream(self._stream):
            result = self._run(inputs)
        self._stream.synchronize()
        return result

    def _run(self, inputs: tuple[Tensor, ...]) -> Tensor:
        shapes = tuple(tensor.shape for tensor in inputs)
        if shapes not in self._inputs:
            self._inputs[shapes] = [tensor.to(self._device, copy=True) for tensor in inputs]
            return self._step(*self._inputs[shapes])
        for kept, tensor in zip(self._inputs[shapes], inputs, strict=True):
            kept.copy_(tensor, non_blocking=True)
        if shapes not in self._graphs:
            graph = torch.cuda.CUDAGraph()
            # Meanwhile the loader's thread goes on pinning memory.
            with torch.cuda.graph(
                graph, self._memory, self._stream, capture_error_mode="thread_local"
            ):
                self._graphs[shapes] = graph, self._step(*self._inputs[shapes])
        graph, result = self._graphs[shapes]
        graph.replay()
        return result
