"""The network's passes as CUDA graphs: launching its small kernels singly leaves a GPU idle."""

import warnings
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn


class Graphed(nn.Module):
    """`network` for batches of the shapes of `examples`. Each graph keeps its own memory."""

    def __init__(self, network: nn.Module, examples: Iterable[Tensor], bfloat: bool) -> None:
        super().__init__()
        # Graphs are recorded on a stream of their own, which it takes for a fault.
        warnings.filterwarnings("ignore", "The AccumulateGrad node's stream does not match")
        with torch.autocast("cuda", torch.bfloat16, enabled=bfloat, cache_enabled=False):
            self._by_shape: dict[torch.Size, Any] = {
                grey.shape: torch.cuda.make_graphed_callables(nn.Sequential(network), (grey,))
                for grey in examples
            }

    def forward(self, grey: Tensor) -> tuple[Tensor, Tensor]:
        return self._by_shape[grey.shape](grey)
