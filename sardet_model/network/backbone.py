"""The large receptive field backbone, LRFB (section 3.3)."""

from collections.abc import Callable

from torch import Tensor, nn

from sardet_model.network.blocks import CBS, SPPF, LRBlock

WIDTHS = (32, 64, 128, 256)  # channels of P2 to P5
DEPTHS = (1, 2, 2, 1)


class LRFB(nn.Module):
    """Image -> [P2, P3, P4, P5], at strides 4, 8, 16 and 32."""

    def __init__(
        self, channels: int, block: Callable[[int, int, int], nn.Module] = LRBlock
    ) -> None:
        super().__init__()
        self.stem = CBS(channels, WIDTHS[0] // 2, 3, 2)
        self.stages = nn.ModuleList(
            nn.Sequential(CBS(width // 2, width, 3, 2), block(width, width, depth))
            for width, depth in zip(WIDTHS, DEPTHS, strict=True)
        )
        self.sppf = SPPF(WIDTHS[-1])

    def forward(self, image: Tensor) -> list[Tensor]:
        levels = [self.stem(image)]
        for stage in self.stages:
            levels.append(stage(levels[-1]))
        return [*levels[1:-1], self.sppf(levels[-1])]
