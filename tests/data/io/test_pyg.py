"""PyG graphs, and the output of RandomLinkSplit."""

import pytest
import torch
from helpers import decode_triples
from reader_helpers import read_with_advice
from torch_geometric.data import Data, HeteroData
from torch_geometric.transforms import RandomLinkSplit, ToUndirected

from gnnkg import InputError, read_facts

NUM_NODES = 30
TREATS = "drug", "treats", "disease"
REV_TREATS = "disease", "rev_treats", "drug"
SPLIT_OPTIONS = [
    {},
    {"neg_sampling_ratio": 0},
    {"neg_sampling_ratio": 0.03},
    {"add_negative_train_samples": False},
    {"split_labels": True},
    {"num_val": 0},
    {"num_val": 0, "add_negative_train_samples": False},
    {"num_val": 0, "neg_sampling_ratio": 0},
]


def sample_edge_index(num_edges):
    keys = torch.randperm(NUM_NODES**2)[:num_edges]
    return torch.stack([keys // NUM_NODES, keys % NUM_NODES])


def get_treats_triples(edge_index):
    return {(f"drug:{head}", "treats", f"disease:{tail}") for head, tail in edge_index.T.tolist()}


def get_typed_triples(graph):
    edges = zip(graph.edge_index.T.tolist(), graph.edge_type.tolist())
    return {(str(head), str(relation), str(tail)) for (head, tail), relation in edges}


@pytest.fixture
def hetero_graph():
    graph = HeteroData()
    for node_type in "drug", "disease", "gene":
        graph[node_type].num_nodes = NUM_NODES
    graph[TREATS].edge_index = sample_edge_index(100)
    graph["drug", "to", "gene"].edge_index = sample_edge_index(50)
    graph["gene", "to", "disease"].edge_index = sample_edge_index(60)
    return graph


@pytest.fixture
def typed_graph():
    return Data(edge_index=sample_edge_index(200), edge_type=torch.randint(3, (200,)), num_nodes=NUM_NODES)


def test_hetero_data_has_typed_entities(hetero_graph):
    data = read_facts(hetero_graph)
    assert data.relations == ["drug:to:gene", "gene:to:disease", "treats"]
    assert len(data.concat_splits()) == 210
    assert get_treats_triples(hetero_graph[TREATS].edge_index) <= decode_triples(data)
    assert data.entity_types == {name: [name.partition(":")[0]] for name in data.entities}
    assert data.audit["unused"] == []


def test_reverse_edge_type_is_dropped_only_if_it_is_a_copy(hetero_graph):
    assert decode_triples(read_facts(ToUndirected()(hetero_graph))) == decode_triples(read_facts(hetero_graph))
    hetero_graph[REV_TREATS].edge_index = sample_edge_index(40)
    assert len(read_facts(hetero_graph).concat_splits()) == 250


@pytest.mark.parametrize(
    "options", [*SPLIT_OPTIONS, {"disjoint_train_ratio": 0.3}, {"key": "y"}, {"rev_edge_types": None}], ids=str
)
def test_hetero_link_split_keeps_splits_without_negatives(hetero_graph, options):
    transform = RandomLinkSplit(**{"edge_types": TREATS, "rev_edge_types": REV_TREATS} | options)
    graphs = transform(ToUndirected()(hetero_graph))
    data = read_facts(graphs, valid_share=0)
    all_triples, before_valid, before_test = (
        get_treats_triples(graph[TREATS].edge_index) for graph in (hetero_graph, *graphs[1:])
    )
    assert decode_triples(data) == decode_triples(read_facts(hetero_graph))
    assert decode_triples(data, data.valid) == before_test - before_valid
    assert decode_triples(data, data.test) == all_triples - before_test
    assert data.audit["unused"] == []
    with pytest.raises(InputError, match="Pass all three"):
        read_facts(graphs[0])


@pytest.mark.parametrize("key", ["edge_label", "edge_type", "relation"])
@pytest.mark.parametrize("options", SPLIT_OPTIONS, ids=str)
def test_typed_link_split_keeps_relations(typed_graph, key, options):
    expected = get_typed_triples(typed_graph)
    typed_graph[key] = typed_graph.edge_type
    if key == "relation":
        del typed_graph.edge_type
    data = read_facts(RandomLinkSplit(key=key, **options)(typed_graph), valid_share=0)
    assert decode_triples(data) == expected
    assert (len(data.valid), len(data.test)) == (options.get("num_val", 20), 40)


@pytest.mark.parametrize("options", [*SPLIT_OPTIONS, {"key": "y"}], ids=str)
def test_link_split_without_relation_labels_raises(typed_graph, options):
    with pytest.raises(InputError, match="data.edge_label = data.edge_type"):
        read_facts(RandomLinkSplit(**options)(typed_graph))


@pytest.mark.parametrize("attributes, relation", [({}, "linked"), ({"edge_type": torch.full((200,), 4)}, "4")])
@pytest.mark.parametrize("options", [{}, {"num_val": 0}, {"disjoint_train_ratio": 0.3}], ids=str)
def test_link_split_with_one_relation(attributes, relation, options):
    graph = Data(edge_index=sample_edge_index(200), num_nodes=NUM_NODES, **attributes)
    expected = {(str(head), relation, str(tail)) for head, tail in graph.edge_index.T.tolist()}
    assert decode_triples(read_facts(RandomLinkSplit(**options)(graph))) == expected


def test_three_plain_graphs_are_the_splits(typed_graph):
    graphs = [typed_graph.edge_subgraph(edge_ids) for edge_ids in torch.arange(200).split([160, 15, 25])]
    data = read_facts(graphs)
    for triples, graph in zip((data.train, data.valid, data.test), graphs):
        assert decode_triples(data, triples) == get_typed_triples(graph)


def test_edge_masks_are_the_splits(typed_graph):
    edge_ids = torch.arange(200)
    typed_graph.update({"train_mask": edge_ids < 160, "val_mask": edge_ids // 20 == 8, "test_mask": edge_ids >= 180})
    data = read_facts(typed_graph)
    assert decode_triples(data, data.train) == get_typed_triples(typed_graph.edge_subgraph(edge_ids[:160]))
    assert decode_triples(data, data.test) == get_typed_triples(typed_graph.edge_subgraph(edge_ids[180:]))


@pytest.mark.parametrize("is_split", [False, True])
def test_edge_label_zero_requires_condition(hetero_graph, is_split):
    expected = decode_triples(read_facts(hetero_graph)) - get_treats_triples(hetero_graph[TREATS].edge_index[:, ::2])
    hetero_graph[TREATS].edge_label = torch.arange(100) % 2
    data, _ = read_with_advice(RandomLinkSplit(edge_types=TREATS)(hetero_graph) if is_split else hetero_graph)
    assert decode_triples(data) == expected


def test_unused_attributes_are_reported(typed_graph, hetero_graph):
    typed_graph.x = torch.ones(NUM_NODES, 4)
    typed_graph.edge_label = typed_graph.edge_type
    assert read_facts(typed_graph).audit["unused"] == ["attribute x"]
    hetero_graph["drug"].x = torch.ones(NUM_NODES, 4)
    assert read_facts(hetero_graph).audit["unused"] == ["attribute x of 'drug'"]
