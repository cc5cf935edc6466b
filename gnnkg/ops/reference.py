"""Torch implementations of `aggregate`, `largest` and `pairwise`, tiled to bound their memory."""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from gnnkg.ops import backend
from gnnkg.ops.incidence import Incidence
from gnnkg.ops.reductions import Reduction


def aggregate_reference(incidence: Incidence, a: Tensor, b: Tensor | None = None) -> Tensor:
    """Compute `aggregate` in tiles of edges."""
    edges = incidence.sorted_edges[0]
    rows = torch.repeat_interleave(edges.ptr.diff(), output_size=len(edges.weight))

    def sum_tile(a: Tensor, b: Tensor | None, tile: slice) -> Tensor:
        messages = edges.weight[tile, None].to(a.dtype) * a[edges.first_index[tile]]
        if b is not None:
            messages = messages * b[edges.second_index[tile]]
        return messages.new_zeros(len(edges.ptr) - 1, a.shape[1]).index_add(0, rows[tile], messages)

    tile_size = max(1, backend.TILE // a.shape[1])
    if len(rows) <= tile_size:
        return sum_tile(a, b, slice(None))
    tiles = (slice(start, start + tile_size) for start in range(0, len(rows), tile_size))
    return functools.reduce(torch.add, (_call_checkpointed(sum_tile, a, b, tile) for tile in tiles))


def compute_largest_reference(incidence: Incidence, a: Tensor, b: Tensor) -> Tensor:
    """Compute `largest` in tiles of channels."""
    edges = incidence.sorted_edges[0]
    rows = torch.repeat_interleave(edges.ptr.diff(), output_size=len(edges.weight))

    def reduce_tile(a: Tensor, b: Tensor) -> Tensor:
        messages = (a[edges.first_index] * b[edges.second_index]).masked_fill(edges.weight[:, None] == 0, -torch.inf)
        initial = messages.new_full((incidence.sizes[0], a.shape[1]), -torch.inf)
        return initial.scatter_reduce(0, rows[:, None].expand_as(messages), messages, "amax")

    tile_size = max(1, backend.TILE // max(1, len(rows)))
    tiles = zip(a.split(tile_size, 1), b.split(tile_size, 1))
    return torch.cat([_call_checkpointed(reduce_tile, *tile) for tile in tiles], 1)


def compute_pairwise_reference(
    kind: Reduction, shift: Tensor | None, scale: Tensor | None, table: Tensor, index: Tensor | None = None
) -> Tensor:
    """Compute `pairwise` in tiles of queries and, if one query exceeds a tile, of candidates."""
    num_queries = max(len(operand) for operand in (shift, scale) if operand is not None)
    elements_per_query = (len(table) if index is None else index.shape[1]) * math.prod(table.shape[1:])
    if num_queries * elements_per_query <= backend.TILE:
        return _compute_pairwise_tile(kind, shift, scale, table, index)
    if index is None and elements_per_query > backend.TILE and len(table) > 1:
        return torch.cat([compute_pairwise_reference(kind, shift, scale, half) for half in table.chunk(2)], 1)
    tile_size = max(1, backend.TILE // elements_per_query)
    tiles = []
    for start in range(0, num_queries, tile_size):
        tile_shift, tile_scale, tile_index = (
            None if operand is None else operand[start : start + tile_size] for operand in (shift, scale, index)
        )
        tiles.append(_call_checkpointed(_compute_pairwise_tile, kind, tile_shift, tile_scale, table, tile_index))
    return torch.cat(tiles)


def _compute_pairwise_tile(
    kind: Reduction, shift: Tensor | None, scale: Tensor | None, table: Tensor, index: Tensor | None
) -> Tensor:
    candidates = add_window_dim(table)[None] if index is None else add_window_dim(table)[index]
    u = candidates * (-1 if scale is None else add_window_dim(scale)[:, None])
    if shift is not None:
        u = u + add_window_dim(shift)[:, None]
    match kind:
        case "square":
            values = u.square().sum(2)
        case "norm":
            values = torch.linalg.vector_norm(u, dim=2)
        case "abs":
            values = u.sum(2).abs()
        case "sigmoid":
            values = u.sum(2).sigmoid()
        case _:
            values = u.sum(2)
    return values.sum(2)


def add_window_dim(rows: Tensor) -> Tensor:
    """View `[num_rows, num_channels]` as `[num_rows, 1, num_channels]`. A three-dimensional tensor is unchanged."""
    return rows[:, None] if rows.dim() == 2 else rows


def _call_checkpointed(function: Callable[..., Tensor], *arguments: Any) -> Tensor:
    """Call `function` with activation checkpointing, so that only one tile is in memory at a time."""
    from torch.utils.checkpoint import checkpoint

    if not torch.is_grad_enabled():
        return function(*arguments)
    return checkpoint(function, *arguments, use_reentrant=False, preserve_rng_state=False)


def update_adam_rows_reference(
    weight: Tensor, exp_avg: Tensor, exp_avg_sq: Tensor, rows: Tensor, grad: Tensor, step: Any
) -> None:
    lr, eps, beta1, beta2, decay_factor = step
    mean = torch.lerp(grad, exp_avg[rows], beta1)
    mean_square = torch.lerp(grad.square(), exp_avg_sq[rows], beta2)
    exp_avg[rows] = mean
    exp_avg_sq[rows] = mean_square
    weight[rows] = decay_factor * weight[rows] - lr * mean / (mean_square.sqrt() + eps)


def update_adam_nonzero_rows_reference(
    weight: Tensor, exp_avg: Tensor, exp_avg_sq: Tensor, grad: Tensor, step: Tensor
) -> None:
    originals = weight, exp_avg, exp_avg_sq
    updated = [tensor.clone() for tensor in originals]
    update_adam_rows_reference(*updated, torch.arange(len(grad), device=grad.device), grad, step)  # type: ignore[call-arg]
    is_nonzero = grad.any(1, keepdim=True)
    for original, tensor in zip(originals, updated):
        original.copy_(torch.where(is_nonzero, tensor, original))
