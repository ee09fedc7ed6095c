"""The information fusion module, IFM (section 3.4)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sardet_model.network.attention import GEBlock
from sardet_model.network.blocks import CBS


class FAM(nn.Module):
    """Feature alignment: brings every level to the size and width of level `target`."""

    def __init__(self, widths: tuple[int, ...], target: int) -> None:
        super().__init__()
        self.target = target
        self.convs = nn.ModuleList(CBS(width, widths[target]) for width in widths)

    def forward(self, levels: list[Tensor]) -> list[Tensor]:
        aligned = []
        for index, (conv, level) in enumerate(zip(self.convs, levels, strict=True)):
            factor = 2 ** abs(index - self.target)
            # The convolution runs on whichever side of the resampling is smaller.
            x = conv(F.avg_pool2d(level, factor) if index < self.target else level)
            if index > self.target:
                x = F.interpolate(x, scale_factor=float(factor), mode="bilinear")
            aligned.append(x)
        return aligned


class FFM(nn.Module):
    """Feature fusion: a 1 x 1 convolution over the aligned levels, then GE (equations 13, 14)."""

    def __init__(self, width: int, count: int) -> None:
        super().__init__()
        self.fuse = CBS(width * count, width)
        self.ge = GEBlock(width)

    def forward(self, aligned: list[Tensor]) -> Tensor:
        return self.ge(self.fuse(torch.cat(aligned, 1)))


class IFM(nn.Module):
    """[P3, P4, P5] -> [P3', P4', P5'] of the same shapes, each drawn from all three."""

    def __init__(self, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.targets = nn.ModuleList(
            nn.Sequential(FAM(widths, target), FFM(width, len(widths)))
            for target, width in enumerate(widths)
        )

    def forward(self, levels: list[Tensor]) -> list[Tensor]:
        return [target(levels) for target in self.targets]
