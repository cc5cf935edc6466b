"""Exact maximum inner product search."""

import torch
from torch import Tensor

from gnnkg.ops.matmul import matmul

MAX_SCORES_PER_TILE = 2**24


@torch.no_grad()
def find_nearest(queries: Tensor, keys: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Return each query's highest dot products and their key indices, both `[num_queries, min(count, num_keys)]`."""
    tiles = queries.split(max(1, MAX_SCORES_PER_TILE // len(keys)))
    results = [matmul(tile, keys.T).topk(min(count, len(keys))) for tile in tiles]
    return torch.cat([result.values for result in results]), torch.cat([result.indices for result in results])
