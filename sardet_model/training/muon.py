"""The Muon optimiser (Jordan and others, 2024), for convolution kernels.

PyTorch's own always works in bfloat16, which most processors emulate very slowly.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

MOMENTUM = 0.9
QUINTIC = (3.4445, -4.7750, 2.0315)  # five rounds of it take most singular values to about 1
ADAMW_SIZE = 0.2  # the root mean square of a usual AdamW update, so that both can share a rate


def orthogonalised(matrix: Tensor) -> Tensor:
    """`matrix` with its singular values brought near 1, by Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    first, third, fifth = QUINTIC
    x = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(5):
        gram = x @ x.T
        x = x.addmm(gram.addmm(gram, gram, beta=third, alpha=fifth), x, beta=first)
    return x


class Muon(torch.optim.Optimizer):
    """Nesterov momentum whose update is orthogonalised, in `precision`."""

    def __init__(
        self, kernels: Iterable[Tensor], rate: float, decay: float, precision: torch.dtype
    ) -> None:
        super().__init__(kernels, {"lr": rate, "weight_decay": decay})
        self.precision = precision

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        [group] = self.param_groups
        for kernel in group["params"]:
            momentum = self.state[kernel].setdefault("momentum", torch.zeros_like(kernel))
            momentum.lerp_(kernel.grad, 1 - MOMENTUM)
            ahead = _as_matrix(kernel.grad.lerp(momentum, MOMENTUM))
            update = orthogonalised(ahead.to(self.precision))
            kernel.mul_(1 - group["lr"] * group["weight_decay"])
            size = ADAMW_SIZE * max(update.shape) ** 0.5
            _as_matrix(kernel).sub_(update, alpha=group["lr"] * size)


def _as_matrix(kernel: Tensor) -> Tensor:
    """A channels-last kernel, viewed with a row for each output."""
    return kernel.permute(0, 2, 3, 1).view(len(kernel), -1)
