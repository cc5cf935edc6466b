"""Query-candidate scores that are not a matrix product, without a `[queries, candidates, channels]` tensor."""

from typing import Any

import torch
from torch import Tensor

from gnnkg.ops.backend import load_kernels, upcast_to_float32
from gnnkg.ops.dispatch import has_kernels
from gnnkg.ops.reductions import REDUCTION_CODES, Reduction
from gnnkg.ops.reference import add_window_dim, compute_pairwise_reference


def pairwise(
    kind: Reduction, shift: Tensor | None, scale: Tensor | None, table: Tensor, index: Tensor | None = None
) -> Tensor:
    """Reduce `u = shift[m] + scale[m] * table[n]` to a `[num_queries, num_candidates]` matrix.

    A row has shape `[num_channels]` or `[window, num_channels]`. With Σ over the window, the result is the sum over
    channels of Σu (`sum`), |Σu| (`abs`), sigmoid(Σu) (`sigmoid`), Σu² (`square`) or √Σu² (`norm`).

    Args:
        shift: One row per query. None means 0.
        scale: One row per query. None means -1, which makes u a difference.
        table: One row per candidate.
        index: `[num_queries, num_candidates]` row indices into `table`. None selects every row.
    """
    shapes = [tuple(operand.shape) for operand in (shift, scale) if operand is not None]
    if not shapes:
        raise ValueError("shift and scale must not both be None.")
    num_queries = shapes[0][0]
    expected_shape = (num_queries, *table.shape[1:])
    if any(shape != expected_shape for shape in shapes):
        raise ValueError(f"shift and scale must have shape {expected_shape}, got {shapes}.")
    if index is not None and len(index) != num_queries:
        raise ValueError(f"index must have one row per query, got {len(index)} rows for {num_queries} queries.")
    # The reference scores one query in less time than the kernels take to load.
    is_single_prediction = num_queries == 1 and not torch.is_grad_enabled()
    if is_single_prediction or not has_kernels(table):
        return compute_pairwise_reference(kind, shift, scale, table, index)
    operands = (
        None if operand is None else upcast_to_float32(add_window_dim(operand)) for operand in (shift, scale, table)
    )
    return _Pairwise.apply(REDUCTION_CODES[kind], *operands, None if index is None else index.contiguous())


@torch.library.custom_op("gnnkg::pairwise", mutates_args=())
def _compute_scores(
    kind: int, shift: Tensor | None, scale: Tensor | None, table: Tensor, index: Tensor | None
) -> Tensor:
    return load_kernels("pairwise", table).forward(kind, shift, scale, table, index)


@_compute_scores.register_fake
def _allocate_scores(kind: int, shift: Any, scale: Any, table: Tensor, index: Tensor | None) -> Tensor:
    return table.new_empty((len(scale if shift is None else shift), len(table)) if index is None else index.shape)


@torch.library.custom_op("gnnkg::pairwise_backward", mutates_args=())
def _compute_gradients(
    kind: int, shift: Tensor | None, scale: Tensor | None, table: Tensor, index: Tensor | None, grad: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    return load_kernels("pairwise", table).backward(kind, shift, scale, table, index, grad)


@_compute_gradients.register_fake
def _allocate_gradients(
    kind: int, shift: Any, scale: Any, table: Tensor, index: Any, grad: Tensor
) -> tuple[Tensor, ...]:
    return tuple(table.new_empty(num_rows, *table.shape[1:]) for num_rows in (len(grad), len(grad), len(table)))


class _Pairwise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, kind: int, shift: Any, scale: Any, table: Tensor, index: Tensor | None) -> Tensor:
        ctx.kind = kind
        ctx.save_for_backward(shift, scale, table, index)
        return _compute_scores(kind, shift, scale, table, index)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        shift, scale, table, index = ctx.saved_tensors
        grad_shift, grad_scale, grad_table = _compute_gradients(ctx.kind, shift, scale, table, index, grad.contiguous())
        return None, None if shift is None else grad_shift, None if scale is None else grad_scale, grad_table, None
