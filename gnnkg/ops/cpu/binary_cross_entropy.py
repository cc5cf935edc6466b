from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from gnnkg.ops.cpu import Kernel
from gnnkg.ops.cpu.elementary import ONE, ZERO, exp, log1p


def compute_loss_and_gradient(
    logits: Tensor, is_positive: Tensor, negative_target: float, positive_target: float, weight: Tensor
) -> tuple[Tensor, Tensor]:
    losses = logits.new_empty(len(logits))
    gradient = torch.empty_like(logits)
    target_range = np.float32(positive_target - negative_target)
    _compute_rows(
        logits, is_positive.view(torch.uint8), np.float32(negative_target), target_range, weight, losses, gradient
    )
    return losses, gradient


@Kernel
def _compute_rows(
    logits: Any, is_positive: Any, negative_target: Any, target_range: Any, weight: Any, losses: Any, gradient: Any
) -> None:
    for row in prange(len(logits)):
        total = ZERO
        for column in range(logits.shape[1]):
            x = logits[row, column]
            target = negative_target + target_range * np.float32(is_positive[row, column])
            exp_negative_abs = exp(-abs(x))
            total += weight[column] * ((x if x > 0 else ZERO) - target * x + log1p(exp_negative_abs))
            gradient[row, column] = weight[column] * (
                (ONE if x > 0 else exp_negative_abs) / (ONE + exp_negative_abs) - target
            )
        losses[row] = total
