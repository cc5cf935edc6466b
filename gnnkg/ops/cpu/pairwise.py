import functools
from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from gnnkg.ops.cpu import Kernel, inline
from gnnkg.ops.cpu.elementary import ONE, ZERO, exp
from gnnkg.ops.reductions import ABS, NORM, SIGMOID, SQUARE

TILE_BYTES = 16384  # a tile of candidates stays in the L1 cache across all queries
INDEXED_TILE_BYTES = 2**23  # likewise for the last-level cache, when `index` selects the candidates
EPSILON = np.float32(1e-30)


def forward(kind: int, shift: Tensor | None, scale: Tensor | None, table: Tensor, index: Tensor | None) -> Tensor:
    num_queries, (compute_scores, _), arguments = _prepare_launch(kind, shift, scale, table, index)
    out = table.new_empty((num_queries, len(table)) if index is None else index.shape)
    compute_scores(*arguments, out)
    return out


def backward(
    kind: int, shift: Tensor | None, scale: Tensor | None, table: Tensor, index: Tensor | None, grad: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    num_queries, (_, compute_gradients), arguments = _prepare_launch(kind, shift, scale, table, index)
    # Each thread writes a range of candidate gradients, and a private copy of the query gradients.
    num_threads = arguments[-1]
    grad_shift, grad_scale = (
        table.new_zeros(0 if operand is None else num_threads, num_queries, *table.shape[1:])
        for operand in (shift, scale)
    )
    grad_table = torch.zeros_like(table)
    compute_gradients(*arguments, grad, grad_shift, grad_scale, grad_table)
    return grad_shift.sum(0), grad_scale.sum(0), grad_table


def _prepare_launch(kind: int, shift: Any, scale: Any, table: Tensor, index: Tensor | None) -> tuple[int, Any, tuple]:
    """Return the query count, the forward and backward kernels, and their common arguments."""
    if index is not None and index.numel() and not 0 <= int(index.min()) <= int(index.max()) < len(table):
        raise IndexError(
            f"index must be in [0, {len(table)}), got values from {int(index.min())} to {int(index.max())}."
        )
    kernels = _build_kernels(kind, table.shape[1], shift is not None, scale is not None, table.element_size() == 8)
    # The kernels ignore a missing operand, but need an array in its position.
    shift = scale if shift is None else shift
    scale = shift if scale is None else scale
    row_bytes = table.shape[1] * table.shape[2] * table.element_size()
    tile_size = max(16, TILE_BYTES // row_bytes)
    if index is not None:  # each tile costs a pass over the index, which only long rows amortize
        tile_size = max(INDEXED_TILE_BYTES // row_bytes, len(table) * 64 // row_bytes, 1)
    index = torch.empty(0, 0, dtype=torch.long) if index is None else index.long()
    return len(shift), kernels, (shift, scale, table, index, tile_size, torch.get_num_threads())


@inline
def _compute_u(shift: Any, scale: Any, entry: Any, has_shift: bool, has_scale: bool) -> Any:
    product = scale * entry if has_scale else -entry
    return shift + product if has_shift else product


@inline
def _apply_activation(kind: int, total: Any, is_float64: bool) -> Any:
    if kind == ABS:
        return abs(total)
    if kind == NORM:
        return np.sqrt(total)
    if kind == SIGMOID:
        return ONE / (ONE + np.exp(-total)) if is_float64 else ONE / (ONE + exp(-total))
    return total


@inline
def _compute_derivative(kind: int, total: Any, grad: Any, is_float64: bool) -> Any:
    """Return the gradient with respect to u, divided by u for SQUARE and NORM."""
    if kind == ABS:
        return (grad if total > 0 else ZERO) - (grad if total < 0 else ZERO)
    if kind == NORM:
        return grad / np.sqrt(total + EPSILON)
    if kind == SIGMOID:
        value = _apply_activation(kind, total, is_float64)
        return grad * value * (ONE - value)
    return grad + grad if kind == SQUARE else grad


@functools.cache
def _build_kernels(kind: int, window: int, has_shift: bool, has_scale: bool, is_float64: bool) -> tuple[Any, Any]:
    """Build the forward and backward kernels with these constants. An empty `index` selects every candidate."""
    is_squared = kind in (SQUARE, NORM)

    @Kernel
    def compute_scores(
        shift: Any, scale: Any, table: Any, index: Any, tile_size: int, num_threads: int, out: Any
    ) -> None:
        num_rows = len(table)
        num_channels = table.shape[2]
        has_index = len(index) > 0
        num_queries, num_candidates = out.shape
        for thread in prange(num_threads):
            first_row = num_rows * thread // num_threads
            end_row = num_rows * (thread + 1) // num_threads
            for start in range(first_row, end_row, tile_size):
                stop = min(start + tile_size, end_row)
                for m in range(num_queries):
                    for j in range(0 if has_index else start, num_candidates if has_index else stop):
                        n = index[m, j] if has_index else j
                        if not start <= n < stop:
                            continue
                        result = ZERO
                        for k in range(num_channels):
                            total = ZERO
                            for w in range(window):
                                u = _compute_u(shift[m, w, k], scale[m, w, k], table[n, w, k], has_shift, has_scale)
                                total += u * u if is_squared else u
                            result += _apply_activation(kind, total, is_float64)
                        out[m, j] = result

    @Kernel
    def compute_gradients(
        shift: Any,
        scale: Any,
        table: Any,
        index: Any,
        tile_size: int,
        num_threads: int,
        grad: Any,
        grad_shift: Any,
        grad_scale: Any,
        grad_table: Any,
    ) -> None:
        num_rows = len(table)
        num_channels = table.shape[2]
        has_index = len(index) > 0
        num_queries, num_candidates = grad.shape
        for thread in prange(num_threads):
            first_row = num_rows * thread // num_threads
            end_row = num_rows * (thread + 1) // num_threads
            for start in range(first_row, end_row, tile_size):
                stop = min(start + tile_size, end_row)
                for m in range(num_queries):
                    for j in range(0 if has_index else start, num_candidates if has_index else stop):
                        n = index[m, j] if has_index else j
                        grad_score = grad[m, j]
                        if grad_score == 0 or not start <= n < stop:
                            continue
                        for k in range(num_channels):
                            total = ZERO
                            for w in range(window):
                                u = _compute_u(shift[m, w, k], scale[m, w, k], table[n, w, k], has_shift, has_scale)
                                total += u * u if is_squared else u
                            derivative = _compute_derivative(kind, total, grad_score, is_float64)
                            for w in range(window):
                                factor = scale[m, w, k]
                                entry = table[n, w, k]
                                grad_u = derivative
                                if is_squared:
                                    grad_u *= _compute_u(shift[m, w, k], factor, entry, has_shift, has_scale)
                                if has_shift:
                                    grad_shift[thread, m, w, k] += grad_u
                                if has_scale:
                                    grad_scale[thread, m, w, k] += grad_u * entry
                                grad_table[n, w, k] += grad_u * factor if has_scale else -grad_u

    return compute_scores, compute_gradients
