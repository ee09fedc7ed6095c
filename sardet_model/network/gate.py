"""The screen's network. It is ours, not the paper's, and costs a hundredth of LRMSNet."""

from torch import Tensor, nn

from sardet_model.network.blocks import CBS


class Gate(nn.Module):
    """Pooled grey (B, 2, H / 4, W / 4) -> a 1-tuple of logits (B, 1, H / 16, W / 16)."""

    def __init__(self) -> None:
        super().__init__()
        last = nn.Conv2d(32, 1, 1)
        assert last.bias is not None
        nn.init.constant_(last.bias, -4)
        context = [CBS(32, 32, 3, dilation=dilation) for dilation in (1, 2, 3, 1)]
        self.layers = nn.Sequential(CBS(2, 16, 3, 2), CBS(16, 32, 3, 2), *context, last)

    def forward(self, pooled: Tensor) -> tuple[Tensor]:
        return (self.layers((pooled.float() / 255).sqrt() * 4 - 1).float(),)
