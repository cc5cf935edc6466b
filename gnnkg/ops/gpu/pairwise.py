from typing import Any, NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from gnnkg.ops.gpu.aggregate import sum_segments
from gnnkg.ops.reductions import REDUCTION_CODES
from gnnkg.ops.rows import counts_to_ptr

ABS, SIGMOID, SQUARE, NORM = (tl.constexpr(REDUCTION_CODES[kind]) for kind in ("abs", "sigmoid", "square", "norm"))
TARGET_PROGRAM_COUNT = 1024  # several waves on a large GPU
PAIRS_PER_CHUNK = 32  # occurrences of one candidate per program


class PairGradients(NamedTuple):
    """Score gradients, grouped by the row that receives them. Dense scores need only `grad`.

    Attributes:
        grad: The gradient of each query-candidate pair's score.
        other_index: Each pair's row in the opposite operand.
        ptr: The CSR offsets of the segments of pairs.
        segment_rows: The row that each segment belongs to.
    """

    grad: Tensor
    other_index: Tensor | None = None
    ptr: Tensor | None = None
    segment_rows: Tensor | None = None


def forward(kind: int, shift: Any, scale: Any, table: Tensor, index: Tensor | None) -> Tensor:
    num_queries = len(scale if shift is None else shift)
    table_size, window, num_channels = table.shape
    out = table.new_empty((num_queries, table_size) if index is None else index.shape)
    if not out.numel():
        return out
    with torch.cuda.device_of(table):
        if index is None:
            # With rows innermost, the loads of a tile coalesce as in a matrix product.
            operands = (
                None if operand is None else operand.permute(1, 2, 0).contiguous() for operand in (shift, scale, table)
            )
            uses_few_registers = window == 1 and (shift is None or scale is None)  # more operands need more registers
            tile = (32, 128) if uses_few_registers else (32, 64)
            num_warps = 1 if uses_few_registers else 4
            grid = (triton.cdiv(table_size, tile[1]) * triton.cdiv(num_queries, tile[0]),)
            all_pairs_kernel[grid](
                *operands, out, num_queries, table_size, kind, window, num_channels, *tile, num_warps=num_warps
            )
        else:
            torch._assert_async(((index >= 0) & (index < table_size)).all(), "index must be in [0, len(table)).")
            num_candidates = index.shape[1]
            block_rows = min(16, triton.next_power_of_2(num_candidates))
            grid = (triton.cdiv(num_candidates, block_rows) * num_queries,)
            indexed_pairs_kernel[grid](
                shift, scale, table, index, out, num_candidates, kind, window, num_channels, block_rows, 128
            )
    return out


def backward(
    kind: int, shift: Any, scale: Any, table: Tensor, index: Tensor | None, grad: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    num_queries, num_candidates = grad.shape
    table_size = len(table)
    if index is None:
        grad_shift, grad_scale = _compute_gradients(
            kind, shift, scale, table, PairGradients(grad.T.contiguous()), num_queries, table_size, False
        )
        return (
            grad_shift,
            grad_scale,
            _compute_gradients(kind, shift, scale, table, PairGradients(grad), table_size, num_queries, True)[0],
        )
    by_query = PairGradients(grad, index, torch.arange(num_queries + 1, device=index.device) * num_candidates)
    grad_shift, grad_scale = _compute_gradients(kind, shift, scale, table, by_query, num_queries, table_size, False)
    candidates, order = index.flatten().sort(stable=True)
    starts = torch.searchsorted(candidates, torch.arange(table_size + 1, device=index.device))
    chunk_ptr, segment_rows, first_chunk = _split_segments_padded(starts, len(order))
    by_candidate = PairGradients(grad.flatten()[order], order // max(num_candidates, 1), chunk_ptr, segment_rows)
    chunk_sums, _ = _compute_gradients(kind, shift, scale, table, by_candidate, len(segment_rows), num_queries, True)
    return (
        grad_shift,
        grad_scale,
        sum_segments(chunk_sums.flatten(1), None, None, None, None, first_chunk).view_as(table),
    )


def _split_segments_padded(ptr: Tensor, total: int) -> tuple[Tensor, Tensor, Tensor]:
    """Split CSR segments into chunks, so that a frequent candidate does not stall the grid.

    Empty chunks pad the result to a static shape, as a CUDA graph requires.

    Returns:
        The chunk offsets, each chunk's segment, and each segment's first chunk.
    """
    first_chunk = counts_to_ptr((ptr.diff() + PAIRS_PER_CHUNK - 1) // PAIRS_PER_CHUNK)
    chunk = torch.arange(total // PAIRS_PER_CHUNK + min(total, len(ptr) - 1) + 1, device=ptr.device)
    segment_rows = torch.searchsorted(first_chunk, chunk, right=True) - 1
    chunk_ptr = (ptr[segment_rows] + (chunk - first_chunk[segment_rows]) * PAIRS_PER_CHUNK).clamp(max=total)
    return chunk_ptr, segment_rows[:-1].clamp(max=len(ptr) - 2), first_chunk


def _compute_gradients(
    kind: int,
    shift: Any,
    scale: Any,
    table: Tensor,
    pairs: PairGradients,
    num_rows: int,
    num_other_rows: int,
    for_table: bool,
) -> tuple[Tensor, Tensor]:
    """Return the gradients of `shift` and `scale` or, with `for_table`, that of `table` and a placeholder."""
    _, window, num_channels = table.shape
    if pairs.other_index is not None:
        tile = (4 // min(window, 2), 128)
        num_warps = 4
    elif window == 1:
        tile = (8, min(256, triton.next_power_of_2(num_channels)))
        num_warps = 2
    else:
        tile = (16, 64)
        num_warps = 4
    grid = triton.cdiv(num_rows, tile[0]), triton.cdiv(num_channels, tile[1]) * window
    # A small grid underutilizes the GPU, so the reduction is split, as in split-K matrix multiplication.
    num_splits = (
        1
        if pairs.other_index is not None
        else max(1, min(TARGET_PROGRAM_COUNT // max(1, grid[0] * grid[1]), num_other_rows // 64))
    )
    first_out = table.new_empty(num_splits, num_rows, window, num_channels)
    second_out = torch.empty_like(first_out) if scale is not None and not for_table else None
    if first_out.numel():
        with torch.cuda.device_of(table):
            gradient_kernel[*grid, num_splits](
                shift,
                scale,
                table,
                *pairs,
                first_out,
                second_out,
                num_rows,
                num_other_rows,
                triton.cdiv(num_other_rows, num_splits),
                kind,
                window,
                num_channels,
                for_table,
                *tile,
                num_warps=num_warps,
            )
    placeholder = table.new_empty(num_rows, window, num_channels)
    return first_out.sum(0) if num_splits > 1 else first_out[0], placeholder if second_out is None else second_out.sum(
        0
    )


@triton.jit
def _load_u(
    shift: tl.tensor,
    scale: tl.tensor,
    table: tl.tensor,
    query: tl.tensor,
    query_mask: tl.tensor,
    entry: tl.tensor,
    entry_mask: tl.tensor,
) -> tl.tensor:
    u = tl.load(table + entry, entry_mask, 0.0)
    u = -u if scale is None else u * tl.load(scale + query, query_mask, 0.0)
    if shift is not None:
        u = u + tl.load(shift + query, query_mask, 0.0)
    return u


@triton.jit
def _sum_window(
    shift: tl.tensor,
    scale: tl.tensor,
    table: tl.tensor,
    query: tl.tensor,
    query_mask: tl.tensor,
    query_stride: tl.tensor,
    entry: tl.tensor,
    entry_mask: tl.tensor,
    entry_stride: tl.tensor,
    KIND: tl.constexpr,
    WINDOW: tl.constexpr,
) -> tl.tensor:
    u = _load_u(shift, scale, table, query, query_mask, entry, entry_mask)
    total = u * u if KIND >= SQUARE else u
    for w in tl.static_range(1, WINDOW):
        u = _load_u(shift, scale, table, query + w * query_stride, query_mask, entry + w * entry_stride, entry_mask)
        total += u * u if KIND >= SQUARE else u
    return total


@triton.jit
def _apply_activation(total: tl.tensor, KIND: tl.constexpr) -> tl.tensor:
    if KIND == ABS:
        total = tl.abs(total)
    elif KIND == SIGMOID:
        total = tl.sigmoid(total)
    elif KIND == NORM:
        total = tl.sqrt(total)
    return total


@triton.jit
def _compute_derivative(total: tl.tensor, grad: tl.tensor, KIND: tl.constexpr) -> tl.tensor:
    """Return the gradient with respect to u, divided by u for SQUARE and NORM."""
    if KIND == ABS:
        derivative = tl.where(total > 0, grad, tl.where(total < 0, -grad, 0.0))
    elif KIND == SIGMOID:
        derivative = grad * tl.sigmoid(total) * tl.sigmoid(-total)
    elif KIND == NORM:
        derivative = grad * tl.rsqrt(total + 1e-30)
    else:
        derivative = grad * (2 if KIND == SQUARE else 1) + tl.zeros_like(total)
    return derivative


@triton.jit
def all_pairs_kernel(
    shift: tl.tensor,
    scale: tl.tensor,
    table: tl.tensor,
    out: tl.tensor,
    num_queries: tl.tensor,
    table_size: tl.tensor,
    KIND: tl.constexpr,
    WINDOW: tl.constexpr,
    NUM_CHANNELS: tl.constexpr,
    BLOCK_ROWS: tl.constexpr,
    BLOCK_COLUMNS: tl.constexpr,
) -> None:
    program = tl.program_id(0).to(tl.int64)
    num_tiles = tl.cdiv(num_queries, BLOCK_ROWS)
    m = program % num_tiles * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    n = program // num_tiles * BLOCK_COLUMNS + tl.arange(0, BLOCK_COLUMNS)[None, :]
    query_stride = tl.cast(num_queries, tl.int64) * NUM_CHANNELS
    entry_stride = tl.cast(table_size, tl.int64) * NUM_CHANNELS
    query = m
    entry = n
    result = tl.zeros([BLOCK_ROWS, BLOCK_COLUMNS], out.dtype.element_ty)
    for _ in tl.range(NUM_CHANNELS, loop_unroll_factor=4):
        total = _sum_window(
            shift, scale, table, query, m < num_queries, query_stride, entry, n < table_size, entry_stride, KIND, WINDOW
        )
        result += _apply_activation(total, KIND)
        query += num_queries
        entry += table_size
    tl.store(out + m * table_size + n, result, (m < num_queries) & (n < table_size))


@triton.jit
def indexed_pairs_kernel(
    shift: tl.tensor,
    scale: tl.tensor,
    table: tl.tensor,
    index: tl.tensor,
    out: tl.tensor,
    num_candidates: tl.tensor,
    KIND: tl.constexpr,
    WINDOW: tl.constexpr,
    NUM_CHANNELS: tl.constexpr,
    BLOCK_ROWS: tl.constexpr,
    BLOCK_COLUMNS: tl.constexpr,
) -> None:
    program = tl.program_id(0).to(tl.int64)
    num_tiles = tl.cdiv(num_candidates, BLOCK_ROWS)
    m = program // num_tiles
    j = program % num_tiles * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)
    n = tl.load(index + m * num_candidates + j, j < num_candidates, 0).to(tl.int64)[:, None]
    result = tl.zeros([BLOCK_ROWS, BLOCK_COLUMNS], out.dtype.element_ty)
    for start in range(0, NUM_CHANNELS, BLOCK_COLUMNS):
        k = start + tl.arange(0, BLOCK_COLUMNS)[None, :]
        query = m * WINDOW * NUM_CHANNELS + k
        entry = n * WINDOW * NUM_CHANNELS + k
        total = _sum_window(
            shift,
            scale,
            table,
            query,
            k < NUM_CHANNELS,
            NUM_CHANNELS,
            entry,
            k < NUM_CHANNELS,
            NUM_CHANNELS,
            KIND,
            WINDOW,
        )
        result += tl.where(k < NUM_CHANNELS, _apply_activation(total, KIND), 0.0)
    tl.store(out + m * num_candidates + j, tl.sum(result, 1), j < num_candidates)


@triton.jit
def gradient_kernel(
    shift: tl.tensor,
    scale: tl.tensor,
    table: tl.tensor,
    grad: tl.tensor,
    other_index: tl.tensor,
    ptr: tl.tensor,
    segment_rows: tl.tensor,
    first_out: tl.tensor,
    second_out: tl.tensor,
    num_rows: tl.tensor,
    num_other_rows: tl.tensor,
    split_size: tl.tensor,
    KIND: tl.constexpr,
    WINDOW: tl.constexpr,
    NUM_CHANNELS: tl.constexpr,
    FOR_TABLE: tl.constexpr,
    BLOCK_ROWS: tl.constexpr,
    BLOCK_COLUMNS: tl.constexpr,
) -> None:
    """Compute the gradients of a tile of queries or candidates, summed over their pairs."""
    row = tl.program_id(0).to(tl.int64) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    k = tl.program_id(1) // WINDOW * BLOCK_COLUMNS + tl.arange(0, BLOCK_COLUMNS)[None, :]
    window_offset = tl.program_id(1) % WINDOW * NUM_CHANNELS
    split = tl.program_id(2).to(tl.int64)
    operand_row = row if segment_rows is None else tl.load(segment_rows + row, row < num_rows, 0)
    row_offset = operand_row * WINDOW * NUM_CHANNELS + k
    row_mask = (row < num_rows) & (k < NUM_CHANNELS)
    if other_index is None:
        num_steps = tl.minimum(split_size, num_other_rows - split * split_size)
    else:
        start = tl.load(ptr + row, row < num_rows, 0)
        length = tl.load(ptr + row + 1, row < num_rows, 0) - start
        num_steps = tl.max(length)
    first_sum = tl.zeros([BLOCK_ROWS, BLOCK_COLUMNS], first_out.dtype.element_ty)
    second_sum = tl.zeros([BLOCK_ROWS, BLOCK_COLUMNS], first_out.dtype.element_ty)
    for step in tl.range(num_steps, loop_unroll_factor=2):
        if other_index is None:
            other_row = split * split_size + step
            grad_score = tl.load(grad + other_row * num_rows + row, row < num_rows, 0.0)
        else:
            other_row = tl.load(other_index + start + step, step < length, 0).to(tl.int64)
            grad_score = tl.load(grad + start + step, step < length, 0.0)
        if FOR_TABLE:
            query = other_row * WINDOW * NUM_CHANNELS + k
            query_mask = k < NUM_CHANNELS
            entry = row_offset
            entry_mask = row_mask
        else:
            query = row_offset
            query_mask = row_mask
            entry = other_row * WINDOW * NUM_CHANNELS + k
            entry_mask = k < NUM_CHANNELS
        total = _sum_window(
            shift, scale, table, query, query_mask, NUM_CHANNELS, entry, entry_mask, NUM_CHANNELS, KIND, WINDOW
        )
        grad_u = _compute_derivative(total, grad_score, KIND)
        if KIND >= SQUARE:
            grad_u *= _load_u(shift, scale, table, query + window_offset, query_mask, entry + window_offset, entry_mask)
        if FOR_TABLE:
            first_sum += -grad_u if scale is None else grad_u * tl.load(scale + query + window_offset, query_mask, 0.0)
        else:
            first_sum += grad_u
        if second_out is not None:
            second_sum += grad_u * tl.load(table + entry + window_offset, entry_mask, 0.0)
    out_offset = (split * num_rows + row) * WINDOW * NUM_CHANNELS + k + window_offset
    tl.store(first_out + out_offset, first_sum, row_mask)
    if second_out is not None:
        tl.store(second_out + out_offset, second_sum, row_mask)
