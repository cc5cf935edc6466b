import pytest
import torch

from gnnkg import Graph
from gnnkg.errors import IndexRangeError


def test_from_triples_appends_inverse_edges():
    graph = Graph.from_triples(torch.tensor([[0, 2], [1, 0]]), torch.tensor([1, 0]), 3, 2, torch.tensor([0.5, 2]))
    assert graph.edge_index.tolist() == [[0, 2, 1, 0], [1, 0, 0, 2]]
    assert graph.edge_type.tolist() == [1, 0, 3, 2]
    assert graph.edge_weight.tolist() == [0.5, 2, 0.5, 2]


def test_only_relation_range_error_mentions_inverses():
    with pytest.raises(IndexRangeError, match=r"edge_type must be in \[0, 2\), got values from 3 to 3.*inverses"):
        Graph.from_triples(torch.tensor([[0], [1]]), torch.tensor([3]), 3, 2)
    with pytest.raises(IndexRangeError, match=r"edge_index must be in \[0, 3\), got values from 0 to 5.$"):
        Graph.from_triples(torch.tensor([[0], [5]]), torch.tensor([1]), 3, 2)
