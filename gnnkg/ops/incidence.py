"""A sparse tensor of weighted edges, in CSR order along each axis."""

import copy
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from gnnkg.ops.rows import counts_to_ptr, scatter_sum, split_segments, validate_index

EDGES_PER_CHUNK = 64  # per GPU program, so that high-degree nodes do not stall the grid


class SortedEdges(NamedTuple):
    """Edges in CSR order along one axis.

    Attributes:
        ptr: `[num_rows + 1]` offsets of each row's edges.
        first_index, second_index: `[num_edges]` indices on the other axes; equal if there is only one.
        weight: `[num_edges]` edge weights.
        chunk_ptr: `[num_chunks + 1]` offsets of each chunk's edges.
        row_chunk_ptr: `[num_rows + 1]` offsets of each row's chunks.
    """

    ptr: Tensor
    first_index: Tensor
    second_index: Tensor
    weight: Tensor
    chunk_ptr: Tensor
    row_chunk_ptr: Tensor


class Incidence:
    """Weighted edges `(row, i)` or `(row, i, j)`, sorted once for the forward pass and once for each gradient.

    Args:
        indices: Two or three `[num_edges]` index tensors.
        sizes: The size of each axis.
        weight: `[num_edges]` edge weights. The default is 1.
    """

    def __init__(self, indices: Sequence[Tensor], sizes: Sequence[int], weight: Tensor | None = None) -> None:
        self.sizes = tuple(sizes)
        self.weight = weight
        if weight is None:
            weight = torch.ones(indices[0].shape, device=indices[0].device)
        if any(index.shape != weight.shape for index in indices):
            shapes = [tuple(tensor.shape) for tensor in (*indices, weight)]
            raise ValueError(f"indices and weight must have the same shape, got {shapes}.")
        indices = [validate_index(index, size, "indices") for index, size in zip(indices, sizes)]
        self.permutations = [index.argsort(stable=True) for index in indices]
        self.sorted_edges = []
        for axis, permutation in enumerate(self.permutations):
            other_indices = [index.int()[permutation] for index in (*indices[:axis], *indices[axis + 1 :])]
            ptr = counts_to_ptr(scatter_sum(indices[axis], sizes[axis]))
            chunk_ptr, _ = split_segments(ptr, EDGES_PER_CHUNK)
            row_chunk_ptr = counts_to_ptr((ptr.diff() + EDGES_PER_CHUNK - 1) // EDGES_PER_CHUNK)
            self.sorted_edges.append(
                SortedEdges(ptr, other_indices[0], other_indices[-1], weight[permutation], chunk_ptr, row_chunk_ptr)
            )

    def validate_operands(self, a: Tensor, b: Tensor | None) -> None:
        shapes = [tuple(operand.shape) for operand in (a, b) if operand is not None]
        if shapes != [(size, a.shape[1]) for size in self.sizes[1:]]:
            raise ValueError(f"a and b must have {self.sizes[1:]} rows and equal channel counts, got shapes {shapes}.")

    def replace_weight(self, weight: Tensor) -> Incidence:
        """Return the same edges with the `[num_edges]` weights `weight`, without sorting again."""
        incidence = copy.copy(self)
        incidence.weight = weight
        incidence.sorted_edges = [
            edges._replace(weight=weight.index_select(0, permutation))
            for edges, permutation in zip(self.sorted_edges, self.permutations)
        ]
        return incidence
