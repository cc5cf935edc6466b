"""Filtered ranks, computed by counting instead of sorting."""

import torch
from torch import Tensor

from gnnkg.errors import DivergenceError

MAX_EXACT_FLOAT32_INTEGER = 2**24


def compute_ranks(scores: Tensor, answer: Tensor, filtered: tuple[Tensor, Tensor] | None = None) -> Tensor:
    """Return the `[num_queries]` float64 ranks on the CPU, from 1. Tied candidates get their mean rank.

    Args:
        scores: `[num_queries, num_candidates]`; overwritten.
        answer: `[num_queries]` columns of the true answers.
        filtered: The rows and columns of other true answers, which are excluded. May include the answer itself.
    """
    num_candidates = scores.shape[1]
    # The answer's score comes from the same matrix as the others, so ties are exact.
    signs = scores.sub_(scores.gather(1, answer[:, None]))
    require_finite(signs)
    signs.sign_()
    if filtered is not None:
        signs[filtered] = -1
        signs.scatter_(1, answer[:, None], 0)
    dtype = None if num_candidates < MAX_EXACT_FLOAT32_INTEGER else torch.float64
    return (num_candidates + 1 + signs.sum(1, dtype=dtype).cpu().double()) / 2


def require_finite(scores: Tensor) -> None:
    if not scores.sum(1).isfinite().all():
        raise DivergenceError("The model gives scores that are NaN or infinite. Train again with a lower lr.")


def get_eval_batch_size(num_candidates: int, device: torch.device) -> int:
    """Return the number of queries whose scores fit a CPU's cache, or saturate a GPU."""
    return max(64, (2**22 if device.type == "cpu" else 2**27) // max(num_candidates, 512))
