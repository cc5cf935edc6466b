from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from gnnkg.ops.cpu import Kernel
from gnnkg.ops.cpu.aggregate import get_row_range
from gnnkg.ops.cpu.elementary import ZERO
from gnnkg.ops.incidence import SortedEdges


def compute_max(a: Tensor, b: Tensor, edges: SortedEdges, edge_id: Tensor) -> tuple[Tensor, Tensor]:
    """Return the maxima and the ids of their edges, both `[num_rows, num_channels]`."""
    out = a.new_empty(len(edges.ptr) - 1, a.shape[1])
    argmax = torch.empty_like(out, dtype=torch.int32)
    _compute_max(a, b, *edges[:4], edge_id.int(), out, argmax, torch.get_num_threads())
    return out, argmax


def compute_max_gradient(grad: Tensor, argmax: Tensor, other: Tensor, edges: SortedEdges, edge_id: Tensor) -> Tensor:
    out = grad.new_zeros(len(edges.ptr) - 1, grad.shape[1])
    _compute_max_gradient(grad, argmax, other, *edges[:3], edge_id.int(), out, torch.get_num_threads())
    return out


@Kernel
def _compute_max(
    a: Any,
    b: Any,
    ptr: Any,
    first: Any,
    second: Any,
    weight: Any,
    edge_id: Any,
    out: Any,
    argmax: Any,
    num_threads: int,
) -> None:
    for thread in prange(num_threads):
        begin, end = get_row_range(ptr, thread, num_threads)
        for row in range(begin, end):
            for k in range(out.shape[1]):
                out[row, k] = -np.inf
                argmax[row, k] = -1
            for edge in range(ptr[row], ptr[row + 1]):
                i = first[edge]
                j = second[edge]
                current_id = edge_id[edge]
                if weight[edge] == 0:
                    continue
                for k in range(out.shape[1]):
                    message = a[i, k] * b[j, k]
                    max_value = out[row, k]
                    max_id = argmax[row, k]
                    out[row, k] = message if message > max_value else max_value
                    argmax[row, k] = current_id if message > max_value else max_id


@Kernel
def _compute_max_gradient(
    grad: Any, argmax: Any, other: Any, ptr: Any, first: Any, second: Any, edge_id: Any, out: Any, num_threads: int
) -> None:
    for thread in prange(num_threads):
        begin, end = get_row_range(ptr, thread, num_threads)
        for row in range(begin, end):
            for edge in range(ptr[row], ptr[row + 1]):
                i = first[edge]
                j = second[edge]
                current_id = edge_id[edge]
                for k in range(out.shape[1]):
                    message = grad[i, k] * other[j, k]
                    out[row, k] += message if argmax[i, k] == current_id else ZERO
