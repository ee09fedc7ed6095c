"""The anchor-free decoupled head."""

import math

import torch
from torch import Tensor, nn

from sardet_model.network.blocks import CBS

BINS = 16
# Distances start at -1 stride, so that an anchor just outside a 3-pixel ship can still fit it.
FIRST_BIN = -1


def _branch(inputs: int, hidden: int, bias: Tensor) -> nn.Sequential:
    last = nn.Conv2d(hidden, len(bias), 1)
    last.bias = nn.Parameter(bias.clone())
    return nn.Sequential(CBS(inputs, hidden, 3), CBS(hidden, hidden, 3), last)


def _per_anchor(branches: nn.ModuleList, levels: list[Tensor]) -> Tensor:
    maps = [branch(level) for branch, level in zip(branches, levels, strict=True)]
    return torch.cat([x.permute(0, 2, 3, 1).flatten(1, 2) for x in maps], 1)


class Head(nn.Module):
    """[F3, F4, F5] -> class logits (B, A, classes) and side logits (B, A, 4 * BINS)."""

    def __init__(self, widths: tuple[int, ...], classes: int) -> None:
        super().__init__()
        hidden = max(widths[0], min(classes, 100))
        rare = torch.full((classes,), math.log(0.002))
        near = -0.5 * (torch.arange(BINS) + FIRST_BIN - 1.5).abs().repeat(4)
        self.classify = nn.ModuleList(_branch(width, hidden, rare) for width in widths)
        self.locate = nn.ModuleList(_branch(width, 4 * BINS, near) for width in widths)

    def forward(self, levels: list[Tensor]) -> tuple[Tensor, Tensor]:
        return _per_anchor(self.classify, levels), _per_anchor(self.locate, levels)


def distances(sides: Tensor) -> Tensor:
    """Side logits (..., 4 * BINS) -> strides from the anchor to left, top, right and bottom."""
    bins = torch.arange(FIRST_BIN, FIRST_BIN + BINS, device=sides.device, dtype=torch.float32)
    return (sides.float().unflatten(-1, (4, BINS)).softmax(-1) * bins).sum(-1)
