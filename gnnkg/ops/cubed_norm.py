"""The N3 regularizer, with half the memory passes of autograd."""

from typing import Any

import torch
from torch import Tensor


def compute_cubed_norm(rows: Tensor, paired: bool = False) -> Tensor:
    """Compute Σ |x|³ over the last dimension. With `paired`, it holds the real parts, then the imaginary parts."""
    return _CubedNorm.apply(rows, paired)


class _CubedNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, paired: bool) -> Tensor:
        if paired:
            parts = rows.unflatten(-1, (2, -1))
            real, imaginary = parts.unbind(-2)
            modulus = real.square().addcmul_(imaginary, imaginary).sqrt_()
            signed_square = (parts * modulus[..., None, :]).flatten(-2)
        else:
            signed_square = rows.abs().mul_(rows)
        ctx.save_for_backward(signed_square)
        return torch.linalg.vecdot(signed_square, rows)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return ctx.saved_tensors[0] * (3 * grad[..., None]), None
