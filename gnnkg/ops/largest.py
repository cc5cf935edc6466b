"""Relational max aggregation of `a[i] * b[j]`, without materializing the messages."""

from typing import Any

import torch
from torch import Tensor

from gnnkg.ops.backend import load_kernels, upcast_to_float32
from gnnkg.ops.dispatch import has_kernels
from gnnkg.ops.incidence import Incidence, SortedEdges
from gnnkg.ops.reference import compute_largest_reference


def largest(edges: Incidence, a: Tensor, b: Tensor) -> Tensor:
    """Compute the maximum of `a[i] * b[j]` over each row's edges. Returns `[edges.sizes[0], num_channels]`.

    A row without edges gets -inf. An edge of weight 0 is masked, and other weights are ignored. Among tied edges, one
    receives the whole gradient.

    Args:
        a: `[edges.sizes[1], num_channels]`.
        b: `[edges.sizes[2], num_channels]`.
    """
    edges.validate_operands(a, b)
    if not has_kernels(a):
        return compute_largest_reference(edges, a, b)
    return _Largest.apply(edges, upcast_to_float32(a), upcast_to_float32(b)).to(a.dtype)


@torch.library.custom_op("gnnkg::compute_max", mutates_args=())
def _compute_max(a: Tensor, b: Tensor, edges: list[Tensor], edge_id: Tensor) -> tuple[Tensor, Tensor]:
    return load_kernels("largest", a).compute_max(a, b, SortedEdges(*edges), edge_id)


@_compute_max.register_fake
def _allocate_max(a: Tensor, b: Tensor, edges: list[Tensor], edge_id: Tensor) -> tuple[Tensor, Tensor]:
    shape = edges[0].shape[0] - 1, a.shape[1]
    return a.new_empty(shape), a.new_empty(shape, dtype=torch.int32)


@torch.library.custom_op("gnnkg::compute_max_gradient", mutates_args=())
def _compute_max_gradient(grad: Tensor, argmax: Tensor, other: Tensor, edges: list[Tensor], edge_id: Tensor) -> Tensor:
    return load_kernels("largest", grad).compute_max_gradient(grad, argmax, other, SortedEdges(*edges), edge_id)


@_compute_max_gradient.register_fake
def _allocate_gradient(grad: Tensor, argmax: Tensor, other: Tensor, edges: list[Tensor], edge_id: Tensor) -> Tensor:
    return grad.new_empty(len(edges[0]) - 1, grad.shape[1])


class _Largest(torch.autograd.Function):
    """Each gradient is that of sum aggregation, restricted to the argmax edges."""

    @staticmethod
    def forward(ctx: Any, incidence: Incidence, a: Tensor, b: Tensor) -> Tensor:
        out, argmax = _compute_max(a, b, list(incidence.sorted_edges[0]), incidence.permutations[0])
        ctx.incidence = incidence
        ctx.save_for_backward(a, b, argmax)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        a, b, argmax = ctx.saved_tensors
        grad = grad.contiguous()
        incidence = ctx.incidence
        grad_a = _compute_max_gradient(grad, argmax, b, list(incidence.sorted_edges[1]), incidence.permutations[1])
        grad_b = _compute_max_gradient(grad, argmax, a, list(incidence.sorted_edges[2]), incidence.permutations[2])
        return None, grad_a, grad_b
