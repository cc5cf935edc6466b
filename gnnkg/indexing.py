"""Index arithmetic that is the same for NumPy arrays and torch tensors."""

from typing import Any

import numpy as np


def lookup_sorted(sorted_keys: Any, keys: Any) -> tuple[Any, Any]:
    """Look up `keys` in the ascending vector `sorted_keys`, with no host synchronization.

    Returns:
        Each key's index, and whether it is present, both with the shape of `keys`. An absent key gets some valid index.
    """
    if isinstance(sorted_keys, np.ndarray):
        index = np.searchsorted(sorted_keys[:-1], keys)
    else:
        import torch  # not at module level: reading data must not load torch

        index = torch.searchsorted(sorted_keys[:-1], keys.contiguous())
    if not len(sorted_keys):
        return index, index != 0
    return index, sorted_keys[index] == keys


def invert_edge_type(edge_type: Any, num_relations: int) -> Any:
    """Return the edge type of the opposite direction. Type `r + num_relations` is the inverse of relation `r`."""
    return (edge_type + num_relations) % (2 * num_relations)


def split_edge_type(edge_type: Any, num_relations: int) -> tuple[Any, Any]:
    """Return the relation of an edge type, and whether it is the inverse. An invalid type gives an invalid relation."""
    is_inverse = edge_type >= num_relations
    return edge_type - num_relations * is_inverse, is_inverse
