"""Large matrix products on a CPU, through oneDNN.

torch dispatches float32 products to MKL, which has half the throughput of oneDNN on AMD processors.
"""

from typing import Any

import torch
from torch import Tensor, nn

from gnnkg.ops.dispatch import has_cpu_kernels

MIN_MULTIPLICATIONS = 2**24  # smaller products do not amortize oneDNN's setup
MIN_DIMENSION = 32
MAX_MKL_GRADIENT_SIZE = 64 * 32  # elements; transposing an operand would cost more than oneDNN saves
HAS_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"


def matmul(a: Tensor, b: Tensor) -> Tensor:
    """Multiply `[n, k]` and `[k, m]` matrices."""
    can_use_onednn = HAS_ONEDNN and has_cpu_kernels(a) and has_cpu_kernels(b) and not torch.is_autocast_enabled("cpu")
    if can_use_onednn and min(*a.shape, b.shape[1]) >= MIN_DIMENSION and a.numel() * b.shape[1] >= MIN_MULTIPLICATIONS:
        return _OneDnnMatmul.apply(a, b)
    return a @ b


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        product = matmul(input, self.weight.T)
        return product if self.bias is None else product + self.bias


class _OneDnnMatmul(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor) -> Tensor:
        ctx.save_for_backward(a, b)
        weight = b.T if b.is_contiguous() else b.T.contiguous()
        return torch.ops.mkldnn._linear_pointwise(a.contiguous(), weight, None, "none", [], "")

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None]:
        a, b = ctx.saved_tensors
        grad_a = matmul(grad, b.T) if ctx.needs_input_grad[0] else None
        if not ctx.needs_input_grad[1]:
            return grad_a, None
        if b.numel() <= MAX_MKL_GRADIENT_SIZE:
            return grad_a, a.T @ grad
        # Transposing the left operand copies it, so the smaller operand goes on the left.
        return grad_a, matmul(a.T, grad) if a.numel() < grad.numel() else matmul(grad.T, a).T
