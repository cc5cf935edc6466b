"""Index arithmetic on rows and CSR segments."""

import torch
import torch.nn.functional as F
from torch import Tensor

from gnnkg.errors import IndexRangeError


def counts_to_ptr(counts: Tensor) -> Tensor:
    """Convert `[num_segments]` segment lengths to `[num_segments + 1]` CSR offsets."""
    return F.pad(counts.cumsum(0), (1, 0))


def scatter_sum(index: Tensor, size: int, weight: Tensor | None = None) -> Tensor:
    """Sum `weight` by `index` into `[size]`. Unlike `bincount`, this is differentiable and has a static shape."""
    weight = torch.ones_like(index) if weight is None else weight
    return weight.new_zeros(size).index_put((index,), weight, accumulate=True)


def expand_segments(counts: Tensor, total: int | None = None) -> tuple[Tensor, Tensor]:
    """Return each element's segment and its offset in that segment, both `[total]`.

    Args:
        counts: `[num_segments]` segment lengths.
        total: `counts.sum()`. Passing it avoids a host synchronization.
    """
    segment = torch.repeat_interleave(counts, output_size=total)
    return segment, torch.arange(segment.shape[0], device=counts.device) - counts_to_ptr(counts)[segment]


def split_segments(ptr: Tensor, max_length: int) -> tuple[Tensor, Tensor]:
    """Split CSR segments into chunks. Returns the `[num_chunks + 1]` chunk offsets and each chunk's segment."""
    segment, chunk_index = expand_segments((ptr.diff() + max_length - 1) // max_length)
    return torch.cat([ptr[segment] + chunk_index * max_length, ptr[-1:]]), segment


def take(table: Tensor, index: Tensor) -> Tensor:
    """Return `table[index]`, with a deterministic gradient."""
    rows = F.embedding(index, table.flatten(1) if table.dim() > 1 else table[:, None])
    return rows.view(*index.shape, *table.shape[1:])


# A custom operator, so that compiled code also runs the check, and before any kernel reads the result.
@torch.library.custom_op("gnnkg::validate_index", mutates_args=())
def validate_index(index: Tensor, size: int, name: str) -> Tensor:
    """Return an int64 copy of `index`, or raise `IndexRangeError` if a value is outside `[0, size)`."""
    if index.numel():
        minimum, maximum = map(int, index.aminmax())
        if minimum < 0 or maximum >= size:
            raise IndexRangeError(f"{name} must be in [0, {size}), got values from {minimum} to {maximum}.")
    return index.to(torch.long, memory_format=torch.contiguous_format, copy=True)


validate_index.register_fake(lambda index, size, name: index.new_empty(index.shape, dtype=torch.long))
