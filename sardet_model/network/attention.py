"""The attention blocks: GC, EC and GE (section 3.2 of the paper) and EMA (3.5.1).

Every block maps (B, C, H, W) to the same shape.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class AttentionPool(nn.Module):
    """The mean over all positions, weighted by a learned softmax: (B, C, H, W) -> (B, C)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.key = nn.Linear(channels, 1, bias=False)  # a bias would cancel in the softmax

    def forward(self, x: Tensor) -> Tensor:
        positions = x.permute(0, 2, 3, 1).flatten(1, 2)
        weights = self.key(positions).transpose(1, 2).softmax(-1)
        return (weights @ positions).flatten(1)


class GCBlock(nn.Module):
    """Global context (equation 1): adds one transformed, pooled vector to every position."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        hidden = max(channels // 4, 8)
        expand = nn.Linear(hidden, channels)
        nn.init.zeros_(expand.weight)
        nn.init.zeros_(expand.bias)
        self.pool = AttentionPool(channels)
        self.transform = nn.Sequential(
            nn.Linear(channels, hidden), nn.LayerNorm(hidden), nn.ReLU(), expand
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.transform(self.pool(x))[:, :, None, None]


class ECBlock(nn.Module):
    """Efficient context (Algorithm 1): gates each channel by a 1-D convolution of the context."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.pool = AttentionPool(channels)
        # The value convolution is linear and the weights sum to one, so it runs after pooling.
        self.value = nn.Linear(channels, channels)
        self.mix = nn.Conv1d(1, 1, 3, padding=1, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        gate = self.mix(self.value(self.pool(x))[:, None]).sigmoid()
        return x * gate[:, 0, :, None, None]


class GEBlock(nn.Module):
    """GC then EC, added to the input (equations 7 to 9)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.gc = GCBlock(channels)
        self.ec = ECBlock(channels)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.ec(self.gc(x))


class SharedConv(nn.Conv2d):
    """One convolution of `width` channels, applied to each of `count` groups.

    The usual form moves the groups into the batch, which leaves convolutions of four channels;
    a block-diagonal kernel gives the same result without a copy.
    """

    identity: Tensor

    def __init__(self, width: int, count: int, kernel: int) -> None:
        super().__init__(width, width, kernel, padding=kernel // 2)
        self.register_buffer("identity", torch.eye(count), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        return F.conv2d(x, *self._spread(), padding=self.padding)

    def plain(self) -> nn.Conv2d:
        """An ordinary convolution that does the same."""
        kernel, bias = self._spread()
        conv = nn.Conv2d(len(bias), len(bias), kernel.shape[-1], padding=kernel.shape[-1] // 2)
        conv.weight, conv.bias = nn.Parameter(kernel, False), nn.Parameter(bias, False)
        return conv

    def _spread(self) -> tuple[Tensor, Tensor]:
        assert self.bias is not None
        blocks = self.identity[:, None, :, None, None, None] * self.weight[None, :, None]
        return blocks.flatten(0, 1).flatten(1, 2), self.bias.repeat(len(self.identity))


class EMA(nn.Module):
    """Efficient multi-scale attention: one spatial gate for each group of channels."""

    identity: Tensor

    def __init__(self, channels: int, groups: int = 8) -> None:
        super().__init__()
        self.groups, self.width = groups, channels // groups
        self.strip = SharedConv(self.width, groups, 1)
        self.local = SharedConv(self.width, groups, 3)
        self.norm = nn.GroupNorm(self.width, self.width)
        self.register_buffer("identity", torch.eye(groups), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        rows = self.strip(x.mean(3, keepdim=True)).sigmoid()
        columns = self.strip(x.mean(2, keepdim=True)).sigmoid()
        gain, shift = self.norm.weight.repeat(self.groups), self.norm.bias.repeat(self.groups)
        wide = F.group_norm(x * rows * columns, self.groups * self.width, gain, shift).to(x.dtype)
        local = self.local(x)
        # A normalised channel's mean is its shift, so `wide` needs no pooling.
        votes = self._vote(shift[None], local) + self._vote(local.mean((2, 3)), wide)
        return x * votes.sigmoid()

    def _vote(self, means: Tensor, x: Tensor) -> Tensor:
        """Each group's channels summed with weights softmax(`means`), repeated over the group."""
        weights = means.reshape(-1, self.groups, self.width).softmax(-1)
        blocks = weights[:, :, :, None, None] * self.identity[:, None, :, None]
        matrix = blocks.expand(-1, -1, -1, -1, self.width).flatten(3).flatten(1, 2)
        positions = x.permute(0, 2, 3, 1)
        return (positions.flatten(1, 2) @ matrix).view_as(positions).permute(0, 3, 1, 2)
