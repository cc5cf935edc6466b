"""Dropout with a counter-based mask on a CPU, where torch draws the mask sequentially on one core."""

from typing import Any

import torch
from torch import Tensor, nn

from gnnkg.ops.backend import load_kernels
from gnnkg.ops.dispatch import has_cpu_kernels


class Dropout(nn.Dropout):
    def forward(self, input: Tensor) -> Tensor:
        if has_cpu_kernels(input) and self.training and 0 < self.p < 1:
            return _HashedDropout.apply(input, self.p, int(torch.randint(2**32, ())))
        return super().forward(input)


class _HashedDropout(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, p: float, seed: int) -> Tensor:
        ctx.p = p
        ctx.seed = seed
        return load_kernels("dropout", x).apply_dropout(x, p, seed)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        return _HashedDropout.apply(grad, ctx.p, ctx.seed), None, None
