"""The Muon optimiser (Jordan and others, 2024), for convolution kernels.

PyTorch's own always works in bfloat16, which most processors emulate very slowly.
"""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor

MOMENTUM = 0.9
QUINTIC = (3.4445, -4.7750, 2.0315)  # five rounds of it take most singular values to about 1
ADAMW_SIZE = 0.2  # the root mean square of a usual AdamW update, so that both can share a rate


def orthogonalised(matrices: Tensor) -> Tensor:
    """`matrices` (N, rows, columns) with singular values near 1, by Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    first, third, fifth = QUINTIC
    x = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    for _ in range(5):
        gram = x.bmm(x.mT)
        x = x.baddbmm(gram.baddbmm(gram, gram, beta=third, alpha=fifth), x, beta=first)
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
        kernels, by_shape = group["params"], defaultdict(list)
        for kernel in kernels:
            if not self.state[kernel]:
                self.state[kernel]["momentum"] = torch.zeros_like(kernel)
        momenta = [self.state[kernel]["momentum"] for kernel in kernels]
        gradients = [kernel.grad for kernel in kernels]
        torch._foreach_lerp_(momenta, gradients, 1 - MOMENTUM)
        torch._foreach_mul_(kernels, 1 - group["lr"] * group["weight_decay"])
        aheads = torch._foreach_lerp(gradients, momenta, MOMENTUM)
        for kernel, ahead in zip(kernels, aheads, strict=True):
            by_shape[kernel.shape].append((_as_matrix(kernel), _as_matrix(ahead)))
        for same in by_shape.values():  # a GPU takes as long over one small matrix as over ten
            matrices, directions = zip(*same, strict=True)
            updates = orthogonalised(torch.stack(directions).to(self.precision))
            step = group["lr"] * ADAMW_SIZE * max(updates.shape[1:]) ** 0.5
            torch._foreach_sub_(matrices, updates.float().contiguous().unbind(), alpha=step)


def _as_matrix(kernel: Tensor) -> Tensor:
    """A channels-last kernel, viewed with a row for each output."""
    return kernel.permute(0, 2, 3, 1).view(len(kernel), -1)
