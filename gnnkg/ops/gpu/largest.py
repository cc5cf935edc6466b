import torch
import triton
import triton.language as tl
from torch import Tensor

from gnnkg.ops.gpu.aggregate import sum_segments
from gnnkg.ops.incidence import SortedEdges

BLOCK_CHANNELS = 128


def compute_max(a: Tensor, b: Tensor, edges: SortedEdges, edge_id: Tensor) -> tuple[Tensor, Tensor]:
    """Return the maxima and the ids of their edges, both `[num_rows, num_channels]`."""
    out = a.new_empty(len(edges.ptr) - 1, a.shape[1])
    argmax = torch.empty_like(out, dtype=torch.int32)
    _launch_kernel(max_kernel, out, a, b, *edges[:4], edge_id, argmax)
    return out, argmax


def compute_max_gradient(grad: Tensor, argmax: Tensor, other: Tensor, edges: SortedEdges, edge_id: Tensor) -> Tensor:
    chunk_sums = grad.new_empty(len(edges.chunk_ptr) - 1, grad.shape[1])
    _launch_kernel(
        max_gradient_kernel,
        chunk_sums,
        grad,
        argmax,
        other,
        edges.chunk_ptr,
        edges.first_index,
        edges.second_index,
        edge_id,
    )
    return sum_segments(chunk_sums, None, None, None, None, edges.row_chunk_ptr)


def _launch_kernel(kernel: triton.JITFunction, out: Tensor, *inputs: Tensor) -> None:
    num_rows, num_channels = out.shape
    if out.numel():
        with torch.cuda.device_of(out):
            kernel[num_rows, triton.cdiv(num_channels, BLOCK_CHANNELS)](
                *inputs, out, num_channels, BLOCK_CHANNELS=BLOCK_CHANNELS, num_warps=1
            )


@triton.jit
def max_kernel(
    a: tl.tensor,
    b: tl.tensor,
    ptr: tl.tensor,
    first: tl.tensor,
    second: tl.tensor,
    weight: tl.tensor,
    edge_id: tl.tensor,
    argmax: tl.tensor,
    out: tl.tensor,
    NUM_CHANNELS: tl.constexpr,
    BLOCK_CHANNELS: tl.constexpr,
) -> None:
    row = tl.program_id(0).to(tl.int64)
    k = tl.program_id(1) * BLOCK_CHANNELS + tl.arange(0, BLOCK_CHANNELS)
    edge = tl.load(ptr + row)
    stop = tl.load(ptr + row + 1)
    max_value = tl.full([BLOCK_CHANNELS], float("-inf"), out.dtype.element_ty)
    max_id = tl.full([BLOCK_CHANNELS], -1, tl.int32)
    while edge < stop:
        i = tl.load(first + edge).to(tl.int64)
        j = tl.load(second + edge).to(tl.int64)
        message = tl.load(a + i * NUM_CHANNELS + k, k < NUM_CHANNELS, 0.0)
        message *= tl.load(b + j * NUM_CHANNELS + k, k < NUM_CHANNELS, 0.0)
        if tl.load(weight + edge) != 0:
            max_id = tl.where(message > max_value, tl.load(edge_id + edge).to(tl.int32), max_id)
            max_value = tl.maximum(message, max_value)
        edge += 1
    tl.store(out + row * NUM_CHANNELS + k, max_value, k < NUM_CHANNELS)
    tl.store(argmax + row * NUM_CHANNELS + k, max_id, k < NUM_CHANNELS)


@triton.jit
def max_gradient_kernel(
    grad: tl.tensor,
    argmax: tl.tensor,
    other: tl.tensor,
    ptr: tl.tensor,
    first: tl.tensor,
    second: tl.tensor,
    edge_id: tl.tensor,
    out: tl.tensor,
    NUM_CHANNELS: tl.constexpr,
    BLOCK_CHANNELS: tl.constexpr,
) -> None:
    chunk = tl.program_id(0).to(tl.int64)
    k = tl.program_id(1) * BLOCK_CHANNELS + tl.arange(0, BLOCK_CHANNELS)
    edge = tl.load(ptr + chunk)
    stop = tl.load(ptr + chunk + 1)
    total = tl.zeros([BLOCK_CHANNELS], out.dtype.element_ty)
    while edge < stop:
        i = tl.load(first + edge).to(tl.int64)
        j = tl.load(second + edge).to(tl.int64)
        is_argmax = tl.load(argmax + i * NUM_CHANNELS + k, k < NUM_CHANNELS, -1) == tl.load(edge_id + edge)
        total += tl.load(grad + i * NUM_CHANNELS + k, is_argmax, 0.0) * tl.load(
            other + j * NUM_CHANNELS + k, is_argmax, 0.0
        )
        edge += 1
    tl.store(out + chunk * NUM_CHANNELS + k, total, k < NUM_CHANNELS)
