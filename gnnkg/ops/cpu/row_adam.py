from typing import Any

import numpy as np
from numba import prange
from torch import Tensor

from gnnkg.ops.cpu import Kernel
from gnnkg.ops.row_adam import AdamStep


def update_rows(
    weight: Tensor, exp_avg: Tensor, exp_avg_sq: Tensor, rows: Tensor, grad: Tensor, step: AdamStep
) -> None:
    _update_rows(weight, exp_avg, exp_avg_sq, rows, grad.contiguous(), np.array(step, np.float32))


@Kernel
def _update_rows(weight: Any, exp_avg: Any, exp_avg_sq: Any, rows: Any, grad: Any, step: Any) -> None:
    lr = step[0]
    eps = step[1]
    beta1 = step[2]
    beta2 = step[3]
    decay_factor = step[4]
    for index in prange(len(rows)):
        row = rows[index]
        for k in range(weight.shape[1]):
            gradient = grad[index, k]
            mean = gradient + beta1 * (exp_avg[row, k] - gradient)
            mean_square = gradient * gradient + beta2 * (exp_avg_sq[row, k] - gradient * gradient)
            exp_avg[row, k] = mean
            exp_avg_sq[row, k] = mean_square
            weight[row, k] = decay_factor * weight[row, k] - lr * mean / (np.sqrt(mean_square) + eps)
