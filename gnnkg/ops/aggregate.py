"""Relational sum aggregation, `out[row] += weight * a[i] * b[j]`, without materializing the messages."""

from typing import Any

import torch
from torch import Tensor

from gnnkg.ops.backend import load_kernels, upcast_to_float32
from gnnkg.ops.dispatch import has_kernels
from gnnkg.ops.incidence import Incidence, SortedEdges
from gnnkg.ops.reference import aggregate_reference


def aggregate(edges: Incidence, a: Tensor, b: Tensor | None = None) -> Tensor:
    """Sum `weight * a[i] * b[j]` over each row's edges. Returns `[edges.sizes[0], num_channels]`.

    Args:
        a: `[edges.sizes[1], num_channels]`.
        b: `[edges.sizes[2], num_channels]`, or None for edges `(row, i)`.
    """
    edges.validate_operands(a, b)
    if not has_kernels(a):
        return aggregate_reference(edges, a, b)
    return _Aggregate.apply(edges, upcast_to_float32(a), None if b is None else upcast_to_float32(b)).to(a.dtype)


@torch.library.custom_op("gnnkg::sum_messages", mutates_args=())
def _sum_messages(a: Tensor, b: Tensor | None, edges: list[Tensor]) -> Tensor:
    return load_kernels("aggregate", a).sum_messages(a, b, SortedEdges(*edges))


@_sum_messages.register_fake
def _allocate_sums(a: Tensor, b: Tensor | None, edges: list[Tensor]) -> Tensor:
    return a.new_empty(edges[0].shape[0] - 1, a.shape[1])


class _Aggregate(torch.autograd.Function):
    """The forward pass and both gradients are the same kernel, on edges sorted along different axes."""

    @staticmethod
    def forward(ctx: Any, incidence: Incidence, a: Tensor, b: Tensor | None) -> Tensor:
        ctx.incidence = incidence
        ctx.save_for_backward(a, b)
        return _sum_messages(a, b, list(incidence.sorted_edges[0]))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        a, b = ctx.saved_tensors
        grad = grad.contiguous()
        sorted_edges = ctx.incidence.sorted_edges
        grad_a = _sum_messages(grad, b, list(sorted_edges[1])) if ctx.needs_input_grad[1] else None
        grad_b = _sum_messages(grad, a, list(sorted_edges[2])) if ctx.needs_input_grad[2] else None
        return None, grad_a, grad_b
