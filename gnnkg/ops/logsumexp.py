"""Operations on logits for softmax losses."""

from typing import Any

import torch
from torch import Tensor

MASKED_LOGIT = -1e4  # has no weight in a softmax, yet is finite in half precision


def compute_logsumexp_and_mean(logits: Tensor) -> tuple[Tensor, Tensor]:
    """Compute `logits.logsumexp(1)` and `logits.mean(1)`, with a third of the memory passes of autograd."""
    return _LogSumExpAndMean.apply(logits)


class _LogSumExpAndMean(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, logits: Tensor) -> tuple[Tensor, Tensor]:
        probabilities = logits.softmax(1)
        ctx.save_for_backward(probabilities)
        return logits.amax(1) - probabilities.amax(1).log(), logits.mean(1)

    @staticmethod
    def backward(ctx: Any, grad_logsumexp: Tensor, grad_mean: Tensor) -> Tensor:
        (probabilities,) = ctx.saved_tensors
        return (probabilities * grad_logsumexp[:, None]).add_(grad_mean[:, None] / probabilities.shape[1])


def correct_sampled_logits(logits: Tensor, expected_count: Tensor, is_excluded: Tensor | None = None) -> Tensor:
    """Apply the log-Q correction of sampled softmax (Bengio and Senécal, 2008). Overwrites `logits`.

    Args:
        logits: `[..., num_candidates]` logits of sampled candidates.
        expected_count: How often each candidate is expected in the sample; broadcast to `logits`.
        is_excluded: A mask of the candidates that must not compete, such as true answers.
    """
    offset = -expected_count.log()
    return logits.add_(offset if is_excluded is None else torch.where(is_excluded, MASKED_LOGIT, offset))
