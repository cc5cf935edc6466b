import torch
import triton
import triton.language as tl
from torch import Tensor

from gnnkg.ops.incidence import SortedEdges


def sum_messages(a: Tensor, b: Tensor | None, edges: SortedEdges) -> Tensor:
    """Sum each chunk's messages, then each row's chunks."""
    chunk_sums = sum_segments(a, b, edges.first_index, edges.second_index, edges.weight, edges.chunk_ptr)
    return sum_segments(chunk_sums, None, None, None, None, edges.row_chunk_ptr)


def sum_segments(
    a: Tensor, b: Tensor | None, first: Tensor | None, second: Tensor | None, weight: Tensor | None, ptr: Tensor
) -> Tensor:
    num_channels = a.shape[1]
    out = a.new_empty(len(ptr) - 1, num_channels)
    block_channels = min(256, triton.next_power_of_2(num_channels))
    if out.numel():
        with torch.cuda.device_of(a):
            segment_kernel[len(out), triton.cdiv(num_channels, block_channels)](
                a,
                b,
                first,
                second,
                weight,
                ptr,
                out,
                num_channels,
                BLOCK_EDGES=2,
                BLOCK_CHANNELS=block_channels,
                num_warps=1,
            )
    return out


@triton.jit
def segment_kernel(
    a: tl.tensor,
    b: tl.tensor,
    first: tl.tensor,
    second: tl.tensor,
    weight: tl.tensor,
    ptr: tl.tensor,
    out: tl.tensor,
    NUM_CHANNELS: tl.constexpr,
    BLOCK_EDGES: tl.constexpr,
    BLOCK_CHANNELS: tl.constexpr,
) -> None:
    """Sum one segment of edges or, without `first`, of the rows of `a`."""
    segment = tl.program_id(0).to(tl.int64)
    k = tl.program_id(1) * BLOCK_CHANNELS + tl.arange(0, BLOCK_CHANNELS)
    start = tl.load(ptr + segment)
    stop = tl.load(ptr + segment + 1)
    total = tl.zeros([BLOCK_EDGES, BLOCK_CHANNELS], out.dtype.element_ty)
    while start < stop:
        edge = start + tl.arange(0, BLOCK_EDGES)
        edge_mask = edge < stop
        mask = edge_mask[:, None] & (k < NUM_CHANNELS)[None, :]
        i = edge if first is None else tl.load(first + edge, edge_mask, 0).to(tl.int64)
        message = tl.load(a + i[:, None] * NUM_CHANNELS + k[None, :], mask, 0.0)
        if b is not None:
            j = tl.load(second + edge, edge_mask, 0).to(tl.int64)
            message *= tl.load(b + j[:, None] * NUM_CHANNELS + k[None, :], mask, 0.0)
        if weight is not None:
            message *= tl.load(weight + edge, edge_mask, 0.0).to(total.dtype)[:, None]
        total += message
        start += BLOCK_EDGES
    tl.store(out + segment * NUM_CHANNELS + k, tl.sum(total, 0), k < NUM_CHANNELS)
