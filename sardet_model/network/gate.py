"""The screen's network. It is ours, not the paper's, and costs a hundredth of LRMSNet."""

from torch import Tensor, nn


class Gate(nn.Module):
    """Pooled grey (B, 2, H / 4, W / 4) -> a 1-tuple of logits (B, 1, H / 16, W / 16)."""

    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for inputs, outputs, stride, dilation in (
            (2, 16, 2, 1),
            (16, 32, 2, 1),
            (32, 32, 1, 1),
            (32, 32, 1, 2),
        ):
            conv = nn.Conv2d(inputs, outputs, 3, stride, dilation, dilation, bias=False)
            layers += [conv, nn.BatchNorm2d(outputs), nn.ReLU()]
        self.layers = nn.Sequential(*layers, nn.Conv2d(32, 1, 1))

    def forward(self, pooled: Tensor) -> tuple[Tensor]:
        return (self.layers((pooled.float() / 255).sqrt() * 4 - 1).float(),)
