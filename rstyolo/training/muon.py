"""Muon (Jordan et al., 2024): momentum whose step is orthogonalised, so that rare directions are learnt as fast.

torch's own takes only matrices, one at a time and in bfloat16, which is very slow on CPUs without it.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor
from torch.optim.optimizer import ParamsT

# Each odd quintic is the minimax fit to 1 over the range that the one before leaves. Together they take singular
# values from [0.015, 1] into [0.83, 1.17], in three steps where one fixed polynomial needs five.
_QUINTICS = (7.7534, -21.5709, 15.2763), (3.3936, -2.4969, 0.4954), (2.3898, -1.7226, 0.4123)


def orthogonalise(matrices: Tensor) -> Tensor:
    """Bring the singular values of (..., rows, columns) matrices near 1, keeping their singular vectors."""
    if matrices.shape[-2] > matrices.shape[-1]:
        return orthogonalise(matrices.mT).mT
    x = matrices / matrices.norm(dim=(-2, -1), keepdim=True).clamp(min=1e-12)
    for step, (a, b, c) in enumerate(_QUINTICS):
        gram = x @ x.mT
        if not step:  # a much tighter bound on the largest singular value than the matrix's own norm
            bound = gram.norm(dim=(-2, -1), keepdim=True).clamp(min=1e-12)
            x, gram = x / bound.sqrt(), gram / bound
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


class Muon(torch.optim.Optimizer):
    """For convolution kernels. Those of one shape are orthogonalised together, in ``dtype``."""

    def __init__(self, kernels: ParamsT, lr: float, momentum: float, weight_decay: float, dtype: torch.dtype) -> None:
        super().__init__(kernels, {"lr": lr, "momentum": momentum, "weight_decay": weight_decay})
        self.dtype = dtype

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        """Take one step with Nesterov momentum and decoupled weight decay."""
        for group in self.param_groups:
            by_shape = defaultdict(list)
            for kernel in group["params"]:
                if kernel.grad is not None:
                    by_shape[kernel.shape].append(kernel)
            for kernels in by_shape.values():
                self._update(kernels, group)

    def _update(self, kernels: list[Any], group: dict[str, Any]) -> None:
        gradients = torch.stack([kernel.grad.permute(0, 2, 3, 1) for kernel in kernels])  # channels-last order
        state = self.state[kernels[0]]
        if not state:
            state["momentum"] = torch.zeros_like(gradients)
        state["momentum"].lerp_(gradients, 1 - group["momentum"])
        nesterov = gradients.lerp_(state["momentum"], group["momentum"]).flatten(2)
        updates = orthogonalise(nesterov.to(self.dtype)).to(nesterov.dtype)
        updates = updates.reshape(gradients.shape).permute(0, 1, 4, 2, 3)
        rows, columns = nesterov.shape[1:]
        # The kernels themselves are written, not permuted views of them: MPS has lost writes to such views.
        torch._foreach_mul_(kernels, 1 - group["lr"] * group["weight_decay"])
        torch._foreach_add_(kernels, updates.unbind(), alpha=-group["lr"] * max(1, rows / columns) ** 0.5)
