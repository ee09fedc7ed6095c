"""The multi-scale feature fusion network, MSFFNet (section 3.5), and the baseline's neck."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sardet_model.network.attention import GEBlock
from sardet_model.network.blocks import C3EMA, CBS, C2f


def _doubled(x: Tensor) -> Tensor:
    return F.interpolate(x, scale_factor=2.0)


class FusionNode(nn.Module):
    """One node of the pyramid: BiFPN's fast normalised weights, concatenation, then C3_EMA."""

    def __init__(self, inputs: tuple[int, ...], outputs: int) -> None:
        super().__init__()
        self.shares = nn.Parameter(torch.ones(len(inputs)))
        self.block = C3EMA(sum(inputs), outputs)

    def forward(self, *inputs: Tensor) -> Tensor:
        shares = self.shares.relu()
        shares = shares / (shares.sum() + 1e-4)
        return self.block(torch.cat([x * shares[i] for i, x in enumerate(inputs)], 1))


class MSFFNet(nn.Module):
    """The backbone's [P2..P5] and the IFM's [P3'..P5'] -> the head's [F3, F4, F5]."""

    def __init__(self, widths: tuple[int, ...]) -> None:
        super().__init__()
        c2, c3, c4, c5 = widths
        self.context = nn.ModuleList(GEBlock(width) for width in (c3, c4, c5))
        self.down2, self.down3, self.down4 = CBS(c2, c3, 5, 2), CBS(c3, c3, 3, 2), CBS(c4, c4, 3, 2)
        self.middle4 = FusionNode((c5, c4, c4), c4)
        self.out3 = FusionNode((c4, c3, c3, c3), c3)
        self.out4 = FusionNode((c3, c4, c4), c4)
        self.out5 = FusionNode((c4, c5, c5), c5)

    def forward(self, backbone: list[Tensor], fused: list[Tensor]) -> list[Tensor]:
        ge3, ge4, ge5 = (ge(x) for ge, x in zip(self.context, backbone[1:], strict=True))
        middle4 = self.middle4(_doubled(fused[2]), fused[1], backbone[2])
        f3 = self.out3(_doubled(middle4), fused[0], self.down2(backbone[0]), ge3)
        f4 = self.out4(self.down3(f3), middle4, ge4)
        return [f3, f4, self.out5(self.down4(f4), fused[2], ge5)]


class PANet(nn.Module):
    """The baseline's neck, with MSFFNet's inputs and outputs. Only ablations use it."""

    def __init__(self, widths: tuple[int, ...]) -> None:
        super().__init__()
        _, c3, c4, c5 = widths
        self.down3, self.down4 = CBS(c3, c3, 3, 2), CBS(c4, c4, 3, 2)
        self.middle4, self.out3 = C2f(c5 + c4, c4), C2f(c4 + c3, c3)
        self.out4, self.out5 = C2f(c3 + c4, c4), C2f(c4 + c5, c5)

    def forward(self, backbone: list[Tensor], fused: list[Tensor]) -> list[Tensor]:
        middle4 = self.middle4(torch.cat([_doubled(fused[2]), fused[1]], 1))
        f3 = self.out3(torch.cat([_doubled(middle4), fused[0]], 1))
        f4 = self.out4(torch.cat([self.down3(f3), middle4], 1))
        return [f3, f4, self.out5(torch.cat([self.down4(f4), fused[2]], 1))]
