"""The whole network."""

from torch import Tensor, nn

from sardet_model.network.backbone import LRFB, WIDTHS
from sardet_model.network.blocks import C2f, LRBlock
from sardet_model.network.fusion import IFM
from sardet_model.network.head import Head
from sardet_model.network.neck import MSFFNet, PANet
from sardet_model.settings import VARIANTS


class LRMSNet(nn.Module):
    """Grey levels 0 to 255, (B, channels, H, W) -> the head's class and side logits.

    H and W are multiples of 32. `variant` names a row of the paper's ablation.
    """

    def __init__(self, classes: int, channels: int = 1, variant: str = "lrmsnet") -> None:
        super().__init__()
        parts = VARIANTS[variant]
        self.backbone = LRFB(channels, LRBlock if "lrfb" in parts else C2f)
        self.ifm = IFM(WIDTHS[1:]) if "ifm" in parts else nn.Identity()
        self.neck = MSFFNet(WIDTHS) if "msffnet" in parts else PANet(WIDTHS)
        self.head = Head(WIDTHS[1:], classes)

    def forward(self, grey: Tensor) -> tuple[Tensor, Tensor]:
        # The root spreads the dark end, where sea and faint targets differ.
        levels = self.backbone((grey / 255).sqrt() * 4 - 1)
        return self.head(self.neck(levels, self.ifm(levels[1:])))
