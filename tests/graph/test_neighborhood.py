"""Neighbor sampling, and encoding only the nodes of a batch."""

import pytest
import torch
from torch.testing import assert_close

import gnnkg
from gnnkg import Graph
from gnnkg.graph.neighborhood import sample_neighborhood

NUM_NODES = 60


@pytest.fixture
def graph():
    edge_index = torch.randint(NUM_NODES - 1, (2, 90))
    edge_index[1, :30] = 0
    return Graph.from_triples(edge_index, torch.randint(3, (90,)), NUM_NODES, 3)


@pytest.mark.parametrize(
    "encoder_class, options",
    [
        *((gnnkg.CompGCN, {"num_layers": 2, "ablation": ablation}) for ablation in ("", "rat", "wni", "wsi")),
        (gnnkg.CompGCN, {"composition": "sub"}),
        (gnnkg.CompGCN, {"fused": False}),
        (gnnkg.RGCN, {"num_layers": 3}),
        (gnnkg.RGCN, {"num_bases": 2}),
        (gnnkg.WGCN, {"num_layers": 2}),
        (gnnkg.LTE, {"separate": True}),
        (gnnkg.Lookup, {}),
    ],
)
def test_subgraph_scores_and_gradients_equal_full_graph(graph, encoder_class, options):
    model = (
        gnnkg.LinkPredictor(encoder_class(NUM_NODES, 3, hidden_channels=6, **options), gnnkg.DistMult(6))
        .double()
        .eval()
    )
    torch.nn.init.normal_(model.decoder.entity_bias)
    head = torch.tensor([0, 59, 7, 7])
    relation = torch.arange(4)
    candidates = torch.tensor([[3, 0, 9], [41, 3, 3]])
    graph = graph.without(torch.arange(0, 90, 7))
    results = []
    for entities in None, torch.cat([head, candidates.flatten()]):
        logits = model.scorer(graph, entities)(head, relation, candidates)
        gradients = torch.autograd.grad(logits.sin().sum(), list(model.parameters()), materialize_grads=True)
        results.append((logits, [gradient.to_dense() for gradient in gradients]))
    assert_close(*results)
    assert gradients[0].is_sparse


def test_sampled_neighborhood_is_bounded_and_unbiased(graph):
    graph = graph.normalize("degree")
    nodes = torch.tensor([5, 0, 59])
    x = torch.rand(NUM_NODES)

    def sum_neighbors(fan_out):
        subgraph, node_ids = sample_neighborhood(graph, nodes, fan_out)
        senders, receivers = subgraph.edge_index
        assert node_ids[:3].equal(nodes)
        assert receivers.bincount().max() <= (fan_out or 99)
        return torch.zeros(3).index_add(0, receivers, subgraph.edge_weight * x[node_ids[senders]])

    expected = torch.zeros(NUM_NODES).index_add(0, graph.edge_index[1], graph.edge_weight * x[graph.edge_index[0]])[
        nodes
    ]
    samples = torch.stack([sum_neighbors(4) for _ in range(600)])
    assert_close(sum_neighbors(None), expected)
    assert_close(samples.mean(0), expected, rtol=0.04, atol=0.01)
    assert samples[:, 1].std() > 0
