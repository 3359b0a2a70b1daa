"""Muon (Jordan et al., 2024): momentum whose step is orthogonalised, so that rare directions are learnt as fast.

torch's own takes only matrices, one at a time and in bfloat16, which is very slow on CPUs without it. Here most
of the Newton-Schulz iteration runs on the Gram matrices X Xᵀ, which are small, and of one size for many shapes of X.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.optim.optimizer import ParamsT

# Each odd quintic is the minimax fit to 1 over the range that the one before leaves. Together they take singular
# values from [0.015, 1] into [0.83, 1.17], in three steps where one fixed polynomial needs five.
_QUINTICS = (7.7534, -21.5709, 15.2763), (3.3936, -2.4969, 0.4954), (2.3898, -1.7226, 0.4123)


def _step_factor(gram: Tensor, quintic: tuple[float, float, float]) -> Tensor:
    """Return a·I + b·G + c·G², by which one step multiplies X."""
    a, b, c = quintic
    factor = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
    factor.diagonal(dim1=1, dim2=2).add_(a)
    return factor


def _first_step(gram: Tensor) -> Tensor:
    """Return the factor of the first step, which also scales X so that no singular value is above 1."""
    largest = gram.amax((1, 2), keepdim=True).clamp(min=1e-30)  # dividing by it keeps the norm from underflowing
    bound = largest * (gram / largest).norm(dim=(1, 2), keepdim=True).clamp(min=1)
    return _step_factor(gram / bound, _QUINTICS[0]).mul_(bound.rsqrt())


def _last_steps(gram: Tensor) -> Tensor:
    """Return the other two steps as one factor. With the first in it too, bfloat16's rounding would grow 60-fold."""
    second = _step_factor(gram, _QUINTICS[1])
    third = _step_factor(second.bmm(gram).bmm(second), _QUINTICS[2])
    return third.bmm(second)


def _is_tall(matrices: Tensor) -> bool:
    return matrices.size(1) > matrices.size(2)


def _multiply(stacks: Sequence[Tensor], factor_of: Callable[[Tensor], Tensor]) -> list[Tensor]:
    """Multiply each matrix, on its shorter side, by a function of its Gram matrix."""
    grams_by_side: dict[int, dict[int, Tensor]] = defaultdict(dict)
    for index, x in enumerate(stacks):
        gram = x.mT.bmm(x) if _is_tall(x) else x.bmm(x.mT)
        grams_by_side[gram.size(1)][index] = gram
    factors: dict[int, Tensor] = {}
    for grams in grams_by_side.values():
        joined_factors = factor_of(torch.cat(list(grams.values())))
        counts = [len(gram) for gram in grams.values()]
        factors.update(zip(grams, joined_factors.split(counts), strict=True))
    return [x.bmm(factors[index]) if _is_tall(x) else factors[index].bmm(x) for index, x in enumerate(stacks)]


def orthogonalise(stacks: Sequence[Tensor]) -> list[Tensor]:
    """Bring the singular values of (N, rows, columns) stacks of matrices near 1, keeping their singular vectors."""
    return _multiply(_multiply(stacks, _first_step), _last_steps)


def _join(tensors: Sequence[Tensor]) -> Tensor:
    return torch.cat([tensor.flatten() for tensor in tensors])


def _split(flat: Tensor, shapes: Sequence[Sequence[int]]) -> list[Tensor]:
    """Undo ``_join``, with views."""
    parts = flat.split([math.prod(shape) for shape in shapes])
    return [part.view(shape) for part, shape in zip(parts, shapes, strict=True)]


class Muon(torch.optim.Optimizer):
    """For convolution kernels, which are orthogonalised in ``dtype``.

    Kernels of one shape make a channels-last stack, (N, out, height, width, in), whose momentum the first one holds.
    """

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
            if by_shape:
                self._update(list(by_shape.values()), group)

    def _momentum(self, kernel: Tensor, gradients: Tensor) -> Tensor:
        state = self.state[kernel]
        if not state:
            state["momentum"] = torch.zeros_like(gradients)
        return state["momentum"]

    def _update(self, stacks: list[list[Any]], group: dict[str, Any]) -> None:
        kernels = [kernel for stack in stacks for kernel in stack]
        shapes = [(len(stack), *stack[0].permute(0, 2, 3, 1).shape) for stack in stacks]
        flat = _join([kernel.grad.permute(0, 2, 3, 1) for kernel in kernels])
        gradients = _split(flat, shapes)
        momenta = [self._momentum(stack[0], x) for stack, x in zip(stacks, gradients, strict=True)]
        torch._foreach_lerp_(momenta, gradients, 1 - group["momentum"])
        torch._foreach_lerp_(gradients, momenta, group["momentum"])  # ``flat`` now holds Nesterov's direction

        matrices = orthogonalise([x.flatten(2) for x in _split(flat.to(self.dtype), shapes)])
        directions = _split(flat.copy_(_join(matrices)), shapes)
        torch._foreach_mul_(directions, [max(1, x.size(1) / x.size(2)) ** 0.5 for x in matrices])
        updates = [update for x in directions for update in x.permute(0, 1, 4, 2, 3).unbind()]
        # The kernels themselves are written, not permuted views of them: MPS has lost writes to such views.
        torch._foreach_mul_(kernels, 1 - group["lr"] * group["weight_decay"])
        torch._foreach_add_(kernels, updates, alpha=-group["lr"])
