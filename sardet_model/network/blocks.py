"""The convolutional blocks that the backbone and the neck are built from."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sardet_model.network.attention import EMA, GEBlock


class CBS(nn.Module):
    """Convolution, batch normalisation, SiLU."""

    def __init__(
        self, inputs: int, outputs: int, kernel: int = 1, stride: int = 1, dilation: int = 1
    ) -> None:
        super().__init__()
        padding = kernel // 2 * dilation
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, padding, dilation, bias=False)
        self.norm = nn.BatchNorm2d(outputs, eps=1e-3, momentum=0.03)

    def forward(self, x: Tensor) -> Tensor:
        return F.silu(self.norm(self.conv(x)))


class Bottleneck(nn.Module):
    """Two convolutions added to their input."""

    def __init__(self, channels: int, first_kernel: int = 3) -> None:
        super().__init__()
        self.first = CBS(channels, channels, first_kernel)
        self.second = CBS(channels, channels, 3)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.second(self.first(x))


class LRBottleneck(nn.Module):
    """5 x 5, 3 x 3, GE and a feed-forward pair, added to the input (Algorithm 2)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.large = CBS(channels, channels, 5)
        self.small = CBS(channels, channels, 3)
        self.ge = GEBlock(channels)
        self.ffn = nn.Sequential(CBS(channels, channels), CBS(channels, channels))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.ffn(self.ge(self.small(self.large(x))))


class EMABottleneck(nn.Module):
    """EMA after the residual sum (equation 15)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.residual = Bottleneck(channels)
        self.ema = EMA(channels)

    def forward(self, x: Tensor) -> Tensor:
        return self.ema(self.residual(x))


class C3(nn.Module):
    """Two 1 x 1 branches, one through `depth` bottlenecks, joined by a third 1 x 1."""

    def __init__(
        self, inputs: int, outputs: int, depth: int, bottleneck: Callable[[int], nn.Module]
    ) -> None:
        super().__init__()
        half = outputs // 2
        self.deep = nn.Sequential(CBS(inputs, half), *(bottleneck(half) for _ in range(depth)))
        self.shallow = CBS(inputs, half)
        self.join = CBS(outputs, outputs)

    def forward(self, x: Tensor) -> Tensor:
        return self.join(torch.cat([self.deep(x), self.shallow(x)], 1))


class LRBlock(C3):
    """The large receptive field block (section 3.3)."""

    def __init__(self, inputs: int, outputs: int, depth: int = 1) -> None:
        super().__init__(inputs, outputs, depth, LRBottleneck)


class C3EMA(C3):
    """C3 with EMA in its bottleneck (section 3.5.1)."""

    def __init__(self, inputs: int, outputs: int, depth: int = 1) -> None:
        super().__init__(inputs, outputs, depth, EMABottleneck)


class C2f(nn.Module):
    """The baseline's block, which joins every bottleneck's output. Only ablations use it."""

    def __init__(self, inputs: int, outputs: int, depth: int = 1) -> None:
        super().__init__()
        half = outputs // 2
        self.split = CBS(inputs, outputs)
        self.chain = nn.ModuleList(Bottleneck(half) for _ in range(depth))
        self.join = CBS((2 + depth) * half, outputs)

    def forward(self, x: Tensor) -> Tensor:
        parts = list(self.split(x).chunk(2, 1))
        for bottleneck in self.chain:
            parts.append(bottleneck(parts[-1]))
        return self.join(torch.cat(parts, 1))


class SPPF(nn.Module):
    """Spatial pyramid pooling: three 5 x 5 maxima in a row see 5, 9 and 13 cells."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.reduce = CBS(channels, channels // 2)
        self.join = CBS(channels * 2, channels)

    def forward(self, x: Tensor) -> Tensor:
        pyramid = [self.reduce(x)]
        for _ in range(3):
            pyramid.append(F.max_pool2d(pyramid[-1], 5, 1, 2))
        return self.join(torch.cat(pyramid, 1))
