"""The optimisers of each recipe, their schedule, and the running average of the weights."""

import torch
from torch import Tensor, nn

from sardet_model.settings import Recipe

WARM_UP, COOL_DOWN, LAST_RATE = 0.02, 0.7, 0.02  # shares of the run, and of the peak rate


def rate_factor(progress: float) -> float:
    """Rises, holds, then falls in a line. `progress` runs from 0 to 1."""
    return max(min(progress / WARM_UP, 1, (1 - progress) / COOL_DOWN), LAST_RATE)


class Optimisers:
    """SGD as in the paper, or Muon for the hidden convolutions with AdamW for the rest."""

    def __init__(self, network: nn.Module, recipe: Recipe, rate: float, fast_bfloat: bool) -> None:
        self.rate = rate
        # Muon takes matrices, and a channels-last kernel can be viewed as one.
        self._kernels = [
            parameter
            for name, parameter in network.named_parameters()
            if name.endswith("conv.weight") and parameter.shape[1] > 3
        ]
        self._matrices = [_as_matrix(kernel.detach()) for kernel in self._kernels]
        hidden = set(self._kernels)
        rest = [parameter for parameter in network.parameters() if parameter not in hidden]
        decay = recipe.weight_decay
        groups: list[dict] = [{"params": self._kernels, "weight_decay": decay}, {"params": rest}]
        self.all: list[torch.optim.Optimizer]
        if recipe.optimiser == "sgd":
            self.all = [torch.optim.SGD(groups, rate, momentum=0.937, nesterov=True)]
        elif fast_bfloat:
            self.all = [
                torch.optim.Muon(self._matrices, rate, decay, 0.9, adjust_lr_fn="match_rms_adamw"),
                torch.optim.AdamW(rest, rate, (0.9, 0.99), weight_decay=0, fused=True),
            ]
        else:  # Muon works in bfloat16, which other processors emulate very slowly
            self.all = [torch.optim.AdamW(groups, rate, (0.9, 0.99), weight_decay=0, fused=True)]

    def step(self, progress: float) -> None:
        for kernel, matrix in zip(self._kernels, self._matrices, strict=True):
            assert kernel.grad is not None
            matrix.grad = _as_matrix(kernel.grad)
        for optimiser in self.all:
            for group in optimiser.param_groups:
                group["lr"] = self.rate * rate_factor(progress)
            optimiser.step()


def _as_matrix(kernel: Tensor) -> Tensor:
    return kernel.permute(0, 2, 3, 1).view(len(kernel), -1)


@torch.no_grad()
def update_average(average: nn.Module, network: nn.Module, step: int) -> None:
    """Move `average` toward `network`; it remembers about the last tenth of the steps."""
    pairs = zip(
        [*average.parameters(), *average.buffers()],
        [*network.parameters(), *network.buffers()],
        strict=True,
    )
    old, new = zip(*(pair for pair in pairs if pair[0].is_floating_point()), strict=True)
    torch._foreach_lerp_(old, new, max(10 / (step + 10), 0.001))
