import torch
import triton
import triton.language as tl
from torch import Tensor


def update_nonzero_rows(
    weight: Tensor, exp_avg: Tensor, exp_avg_sq: Tensor, grad: Tensor, coefficients: Tensor
) -> None:
    num_rows, num_channels = weight.shape
    block_size = triton.next_power_of_2(num_channels)
    num_warps = min(16, max(1, block_size // 256))
    with torch.cuda.device_of(weight):
        row_adam_kernel[(num_rows,)](
            weight, exp_avg, exp_avg_sq, grad.contiguous(), coefficients, num_channels, block_size, num_warps=num_warps
        )


@triton.jit
def row_adam_kernel(
    weight: tl.tensor,
    exp_avg: tl.tensor,
    exp_avg_sq: tl.tensor,
    grad: tl.tensor,
    coefficients: tl.tensor,
    NUM_CHANNELS: tl.constexpr,
    BLOCK_SIZE: tl.constexpr,
) -> None:
    """Update one row, unless its gradient is zero. `coefficients` holds the fields of `AdamStep`."""
    channel = tl.arange(0, BLOCK_SIZE)
    offset = tl.program_id(0).to(tl.int64) * NUM_CHANNELS + channel
    mask = channel < NUM_CHANNELS
    gradient = tl.load(grad + offset, mask, 0.0)
    if tl.max((gradient != 0).to(tl.int32)) > 0:
        lr = tl.load(coefficients)
        eps = tl.load(coefficients + 1)
        beta1 = tl.load(coefficients + 2)
        beta2 = tl.load(coefficients + 3)
        decay_factor = tl.load(coefficients + 4)
        square = gradient * gradient
        mean = gradient + beta1 * (tl.load(exp_avg + offset, mask, 0.0) - gradient)
        mean_square = square + beta2 * (tl.load(exp_avg_sq + offset, mask, 0.0) - square)
        decayed = decay_factor * tl.load(weight + offset, mask, 0.0)
        tl.store(exp_avg + offset, mean, mask)
        tl.store(exp_avg_sq + offset, mean_square, mask)
        tl.store(weight + offset, decayed - lr * mean / (tl.sqrt(mean_square) + eps), mask)
