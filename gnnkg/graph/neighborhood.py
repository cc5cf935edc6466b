"""One-hop neighbor sampling."""

import dataclasses

import torch
from torch import Tensor

from gnnkg.graph.graph import Graph
from gnnkg.ops import counts_to_ptr, expand_segments, scatter_sum


def sample_neighborhood(graph: Graph, nodes: Tensor, fan_out: int | None) -> tuple[Graph, Tensor]:
    """Sample the incoming edges of unique `nodes`.

    Args:
        fan_out: The maximum number of edges per node. Sampled weights are rescaled, so that their sum is unbiased.

    Returns:
        The relabeled subgraph, and the original ids of its nodes, which start with `nodes`.
    """
    permutation, ptr = graph.get_cached("by receiver", _sort_by_receiver)
    starts = ptr[nodes]
    degrees = ptr[nodes + 1] - starts
    sample_sizes = degrees if fan_out is None else degrees.clamp(max=fan_out)
    receivers, sample_index = expand_segments(sample_sizes)
    # Systematic sampling: every edge has the same inclusion probability, and none is drawn twice.
    random_offset = torch.randint_like(nodes, 2**40) % degrees.clamp(min=1)
    degree = degrees[receivers]
    sample_size = sample_sizes[receivers]
    edge_ids = permutation[starts[receivers] + (random_offset[receivers] + sample_index * degree) // sample_size]
    weight = graph.edge_weight[edge_ids] * (degree / sample_size)
    if graph.hidden is not None:
        weight = weight * ~torch.isin(edge_ids, graph.hidden)
    senders, node_ids = _relabel_senders(graph.edge_index[0][edge_ids], nodes)
    edge_index = torch.stack([senders, receivers])
    return Graph(edge_index, graph.edge_type[edge_ids], weight, len(node_ids), graph.num_types, len(nodes)), node_ids


def mask_unsampled_edges(graph: Graph, fan_out: int) -> Graph:
    """Sample as `sample_neighborhood` does, for all nodes, but keep the graph's shapes and sort orders.

    Sampled edges are rescaled and the others get weight 0. Nothing synchronizes with the host.
    """
    rank, degree = graph.get_cached("rank by receiver", _rank_by_receiver)
    sample_size = degree.clamp(max=fan_out)
    random_offset = torch.randint(2**40, (graph.num_nodes,), device=degree.device)[graph.edge_index[1]] % degree
    # Sample i is the edge of rank (offset + i * degree) // sample_size. Solved for i, that is:
    is_sampled = (random_offset - rank * sample_size) % degree < sample_size
    return dataclasses.replace(graph, edge_scale=is_sampled * degree / sample_size)


def _rank_by_receiver(graph: Graph) -> tuple[Tensor, Tensor]:
    """Return each edge's index among its receiver's edges, and the number of those."""
    permutation, ptr = graph.get_cached("by receiver", _sort_by_receiver)
    receivers = graph.edge_index[1]
    return permutation.argsort() - ptr[receivers], ptr.diff()[receivers]


def _sort_by_receiver(graph: Graph) -> tuple[Tensor, Tensor]:
    receivers = graph.edge_index[1]
    return receivers.argsort(stable=True), counts_to_ptr(scatter_sum(receivers, graph.num_nodes))


def _relabel_senders(senders: Tensor, nodes: Tensor) -> tuple[Tensor, Tensor]:
    """Number `nodes` first and the other senders after them. Returns the senders' local ids and the global ids."""
    node_ids, inverse = torch.cat([nodes, senders]).unique(return_inverse=True)
    is_sender_only = torch.ones_like(node_ids, dtype=torch.bool).index_fill_(0, inverse[: len(nodes)], False)
    local_ids = len(nodes) + is_sender_only.cumsum(0) - 1
    local_ids[inverse[: len(nodes)]] = torch.arange(len(nodes), device=nodes.device)
    return local_ids[inverse[len(nodes) :]], torch.cat([nodes, node_ids[is_sender_only]])
