"""An AdamW update of selected rows of an embedding matrix."""

from typing import NamedTuple

from torch import Tensor

from gnnkg.ops.backend import load_kernels
from gnnkg.ops.dispatch import has_cpu_kernels, has_gpu_kernels
from gnnkg.ops.reference import update_adam_nonzero_rows_reference, update_adam_rows_reference


class AdamStep(NamedTuple):
    """The coefficients of one update. `lr` and `eps` include the bias correction."""

    lr: float
    eps: float
    beta1: float
    beta2: float
    decay_factor: float  # 1 - lr * weight_decay


def update_adam_rows(
    weight: Tensor, exp_avg: Tensor, exp_avg_sq: Tensor, rows: Tensor, grad: Tensor, step: AdamStep
) -> None:
    """Update `weight` and its moments in place, at unique `rows`, from a `[len(rows), num_channels]` `grad`."""
    update = load_kernels("row_adam", weight).update_rows if has_cpu_kernels(weight) else update_adam_rows_reference
    update(weight, exp_avg, exp_avg_sq, rows, grad, step)


def update_adam_nonzero_rows(weight: Tensor, exp_avg: Tensor, exp_avg_sq: Tensor, grad: Tensor, step: Tensor) -> None:
    """Update the rows at which the dense `grad` is nonzero, with fixed shapes and no host synchronization.

    Args:
        step: The `[5]` fields of `AdamStep`, on the device.
    """
    if has_gpu_kernels(weight):
        load_kernels("row_adam", weight).update_nonzero_rows(weight, exp_avg, exp_avg_sq, grad, step)
    else:
        update_adam_nonzero_rows_reference(weight, exp_avg, exp_avg_sq, grad, step)
