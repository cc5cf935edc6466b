from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from gnnkg.ops.cpu import Kernel, inline
from gnnkg.ops.incidence import SortedEdges


def sum_messages(a: Tensor, b: Tensor | None, edges: SortedEdges) -> Tensor:
    out = a.new_empty(len(edges.ptr) - 1, a.shape[1])
    b_or_empty = a.new_empty(0, 0) if b is None else b
    weight = edges.weight.to(a.dtype)
    _sum_messages(a, b_or_empty, edges.ptr, edges.first_index, edges.second_index, weight, out, torch.get_num_threads())
    return out


@inline
def get_row_range(ptr: Any, thread: int, num_threads: int) -> tuple[Any, Any]:
    """Return a thread's row range. Ranges are balanced by edge count, because degrees are skewed."""
    num_rows = len(ptr) - 1
    end = num_rows if thread == num_threads - 1 else np.searchsorted(ptr, ptr[num_rows] * (thread + 1) // num_threads)
    return np.searchsorted(ptr, ptr[num_rows] * thread // num_threads), end


@Kernel
def _sum_messages(a: Any, b: Any, ptr: Any, first: Any, second: Any, weight: Any, out: Any, num_threads: int) -> None:
    num_channels = out.shape[1]
    for thread in prange(num_threads):
        begin, end = get_row_range(ptr, thread, num_threads)
        for row in range(begin, end):
            for k in range(num_channels):
                out[row, k] = 0
            edge = ptr[row]
            stop = ptr[row + 1]
            # Unrolling by four overlaps the cache misses and needs only one store.
            while edge + 4 <= stop:
                i0, i1, i2, i3 = first[edge], first[edge + 1], first[edge + 2], first[edge + 3]
                j0, j1, j2, j3 = second[edge], second[edge + 1], second[edge + 2], second[edge + 3]
                w0, w1, w2, w3 = weight[edge], weight[edge + 1], weight[edge + 2], weight[edge + 3]
                if len(b):
                    for k in range(num_channels):
                        out[row, k] += (w0 * a[i0, k] * b[j0, k] + w1 * a[i1, k] * b[j1, k]) + (
                            w2 * a[i2, k] * b[j2, k] + w3 * a[i3, k] * b[j3, k]
                        )
                else:
                    for k in range(num_channels):
                        out[row, k] += (w0 * a[i0, k] + w1 * a[i1, k]) + (w2 * a[i2, k] + w3 * a[i3, k])
                edge += 4
            for remaining_edge in range(edge, stop):
                i = first[remaining_edge]
                j = second[remaining_edge]
                w = weight[remaining_edge]
                if len(b):
                    for k in range(num_channels):
                        out[row, k] += w * a[i, k] * b[j, k]
                else:
                    for k in range(num_channels):
                        out[row, k] += w * a[i, k]
