"""Binary cross-entropy with smoothed labels. On a CPU, one kernel computes the loss and its gradient."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from gnnkg.ops.backend import load_kernels
from gnnkg.ops.dispatch import has_cpu_kernels


def compute_binary_cross_entropy(
    logits: Tensor, is_positive: Tensor, negative_target: float, positive_target: float, weight: Tensor
) -> Tensor:
    """Compute the weighted sum of the losses in each row. Returns `[batch_size]`.

    Args:
        logits, is_positive: `[batch_size, num_candidates]`.
        weight: `[num_candidates]`.
    """
    if has_cpu_kernels(logits):
        return _BinaryCrossEntropy.apply(logits.contiguous(), is_positive, negative_target, positive_target, weight)
    return compute_binary_cross_entropy_reference(logits, is_positive, negative_target, positive_target, weight)


def compute_binary_cross_entropy_reference(
    logits: Tensor, is_positive: Tensor, negative_target: float, positive_target: float, weight: Tensor
) -> Tensor:
    target = torch.full_like(logits, negative_target, dtype=torch.promote_types(logits.dtype, torch.float32))
    target.masked_fill_(is_positive, positive_target)
    losses = F.binary_cross_entropy_with_logits(logits.to(target), target, reduction="none")
    return (losses * weight).sum(1)


class _BinaryCrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, logits: Tensor, *arguments: Any) -> Tensor:
        losses, gradient = load_kernels("binary_cross_entropy", logits).compute_loss_and_gradient(logits, *arguments)
        ctx.save_for_backward(gradient)
        return losses

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        return ctx.saved_tensors[0] * grad[:, None], None, None, None, None
