"""Find the paths whose messages contribute most to an NBFNet score."""

import dataclasses
import itertools
import math

import networkx as nx
import torch
from torch import Tensor

from gnnkg.errors import InputError
from gnnkg.graph.graph import Graph
from gnnkg.models.nbfnet.model import NBFNet
from gnnkg.models.path_format import Edge
from gnnkg.nn.attribution import integrate_gradients

INTEGRATION_STEPS = 8
MAX_EDGES = 2000  # of highest attribution, in which paths are searched
CANDIDATES_PER_PATH = 4  # some candidates have more edges than the model has layers


def find_top_paths(model: NBFNet, graph: Graph, triple: list[int], top: int) -> list[tuple[list[Edge], float]]:
    """Find the `top` paths from head to tail, each weighted by the minimum attribution of its edges.

    An edge's attribution is its integrated gradient of the tail's log-probability.
    """
    if model.ablation:
        raise InputError(
            f"explain needs messages along the training edges, but this run has ablation={model.ablation[0]}."
        )
    relation, head, tail = triple

    def compute_log_probability(edge_weight: Tensor) -> Tensor:
        score = model.eval().scorer(dataclasses.replace(graph, edge_weight=edge_weight, _derived={}))
        logits = score(graph.edge_type.new_tensor([head]), graph.edge_type.new_tensor([relation]))
        return logits[0].log_softmax(0)[tail]

    # The plain gradient is near 0, because layer normalization compensates for a slightly weaker message.
    attribution = integrate_gradients(compute_log_probability, torch.ones_like(graph.edge_weight), INTEGRATION_STEPS)
    subgraph = _build_attribution_subgraph(graph, attribution.cpu())
    subgraph.add_nodes_from([head, tail])
    if head == tail or not nx.has_path(subgraph, head, tail):
        return []
    paths = []
    for nodes in itertools.islice(nx.shortest_simple_paths(subgraph, head, tail, "cost"), CANDIDATES_PER_PATH * top):
        pairs = list(itertools.pairwise(nodes))
        if len(pairs) <= len(model.convs):
            edges = [(source, subgraph.edges[source, target]["edge_type"], target) for source, target in pairs]
            paths.append((edges, min(subgraph.edges[pair]["weight"] for pair in pairs)))
    return sorted(paths, key=lambda path: (-path[1], len(path[0])))[:top]


def _build_attribution_subgraph(graph: Graph, attribution: Tensor) -> nx.DiGraph:
    """Build the graph of the edges with the highest positive `[num_edges]` attribution."""
    edge_count = min(MAX_EDGES, int((attribution > 0).sum()))
    # In ascending order, so that the highest of parallel edges overwrites the others.
    selected = attribution.argsort(descending=True, stable=True)[:edge_count].flip(0)
    edges = torch.cat([graph.edge_index, graph.edge_type[None]]).cpu()[:, selected].T.tolist()
    subgraph = nx.DiGraph()
    for (source, target, edge_type), weight in zip(edges, attribution[selected].tolist()):
        cost = 1 - math.log(weight / attribution.max())
        subgraph.add_edge(source, target, edge_type=edge_type, weight=weight, cost=cost)
    return subgraph
