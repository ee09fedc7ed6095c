"""The network with its convolutions rounded to 8-bit integers, which OpenVINO then runs as such."""

import copy
from collections.abc import Iterable
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

Ranges = dict[str, np.ndarray]  # the lowest and highest input of each convolution, by its name


def _convolutions(network: nn.Module) -> dict[str, nn.Conv2d]:
    """The hidden ones. The first and last cost little, and would lose the most."""
    return {
        name: module
        for name, module in network.named_modules()
        if isinstance(module, nn.Conv2d)
        and module.in_channels > 1
        and name.endswith((".conv", ".local"))
    }


@torch.no_grad()
def input_ranges(network: nn.Module, batches: Iterable[Tensor]) -> Ranges:
    """The mean of the batches' extremes: a rare peak is clipped, so that the rest is finer."""

    def note(extremes: list[list[float]], _: nn.Module, inputs: tuple[Tensor]) -> None:
        extremes.append([min(float(inputs[0].min()), 0), max(float(inputs[0].max()), 1e-3)])

    network, seen = copy.deepcopy(network), dict[str, list[list[float]]]()
    for name, conv in _convolutions(network).items():
        conv.register_forward_pre_hook(partial(note, seen.setdefault(name, [])))
    for batch in batches:
        network(batch)
    return {name: np.array(extremes, np.float32).mean(0) for name, extremes in seen.items()}


class _Rounded(nn.Module):
    def __init__(self, conv: nn.Conv2d, low: float, high: float) -> None:
        super().__init__()
        self.conv, self.step = conv, (high - low) / 255
        self.zero = round(-low / self.step)
        self.kernel_steps = nn.Buffer(conv.weight.abs().amax((1, 2, 3)).clamp(min=1e-8) / 127)
        self.kernel_zeros = nn.Buffer(torch.zeros_like(self.kernel_steps, dtype=torch.int32))

    def forward(self, x: Tensor) -> Tensor:
        conv = self.conv
        x = torch.fake_quantize_per_tensor_affine(x, self.step, self.zero, 0, 255)
        kernel = torch.fake_quantize_per_channel_affine(
            conv.weight, self.kernel_steps, self.kernel_zeros, 0, -127, 127
        )
        return torch.conv2d(x, kernel, conv.bias, conv.stride, conv.padding, conv.dilation)


def rounded(network: nn.Module, ranges: Ranges) -> nn.Module:
    """A copy of a deployed network that rounds as the integer engine does."""
    network = copy.deepcopy(network)
    for name, conv in _convolutions(network).items():
        network.set_submodule(name, _Rounded(conv, *ranges[name].tolist()))
    return network
