"""The optimisers of each recipe, their schedule, and the running average of the weights."""

import torch
from torch import nn

from sardet_model.settings import Recipe
from sardet_model.training.muon import Muon

WARM_UP, COOL_DOWN, LAST_RATE = 0.02, 0.7, 0.02  # shares of the run, and of the peak rate


def rate_factor(progress: float) -> float:
    """Rises, holds, then falls in a line. `progress` runs from 0 to 1."""
    return max(min(progress / WARM_UP, 1, (1 - progress) / COOL_DOWN), LAST_RATE)


class Optimisers:
    """SGD as in the paper, or Muon for the hidden convolutions with AdamW for the rest."""

    def __init__(self, network: nn.Module, recipe: Recipe, rate: float, fast_bfloat: bool) -> None:
        self.rate = rate
        kernels = [
            parameter
            for name, parameter in network.named_parameters()
            if name.endswith("conv.weight") and parameter.shape[1] > 3
        ]
        hidden = set(kernels)
        rest = [parameter for parameter in network.parameters() if parameter not in hidden]
        decay = recipe.weight_decay
        self.all: list[torch.optim.Optimizer]
        if recipe.optimiser == "sgd":
            groups: list[dict] = [{"params": kernels, "weight_decay": decay}, {"params": rest}]
            self.all = [torch.optim.SGD(groups, rate, momentum=0.937, nesterov=True)]
        else:
            self.all = [
                Muon(kernels, rate, decay, torch.bfloat16 if fast_bfloat else torch.float32),
                torch.optim.AdamW(rest, rate, (0.9, 0.99), weight_decay=0, fused=True),
            ]

    def step(self, progress: float) -> None:
        for optimiser in self.all:
            for group in optimiser.param_groups:
                group["lr"] = self.rate * rate_factor(progress)
            optimiser.step()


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
