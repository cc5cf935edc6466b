"""Statistics of triples whose head and tail are linked by another edge.

Some benchmarks exclude such triples from the held-out splits. Training reweights its examples to match.
"""

import numpy as np
import torch
from torch import Tensor

from gnnkg.graph.graph import Graph

PSEUDO_COUNT = 10


def count_edges_between(graph: Graph, head: Tensor, tail: Tensor) -> Tensor:
    """Count the edges from each head to its tail. `head`, `tail` and the result are `[num_pairs]`."""
    edge_keys = (graph.edge_index[0] * graph.num_nodes + graph.edge_index[1]).sort().values
    pair_keys = head * graph.num_nodes + tail
    return torch.searchsorted(edge_keys, pair_keys, right=True) - torch.searchsorted(edge_keys, pair_keys)


def compute_odds_ratio(sample: Tensor | np.ndarray, reference: Tensor | np.ndarray) -> float:
    """Compute the odds ratio of True in two boolean vectors, with the rate of `sample` shrunk toward `reference`."""
    reference_rate = (float(reference.sum()) + 1) / (len(reference) + 2)
    sample_rate = (float(sample.sum()) + PSEUDO_COUNT * reference_rate) / (len(sample) + PSEUDO_COUNT)
    return sample_rate / (1 - sample_rate) / (reference_rate / (1 - reference_rate))
