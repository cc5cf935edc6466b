"""Format paths of typed edges with a dataset's names."""

from typing import Any

from gnnkg.data.dataset import Dataset
from gnnkg.indexing import invert_edge_type

Edge = tuple[int, int, int]  # source, edge type, target


def describe_path(data: Dataset, edges: list[Edge], statistic: str) -> dict[str, Any]:
    """Return a path's `steps`, and a `text` that ends with `statistic`."""
    steps = ", and ".join(format_edge(data, edge) for edge in edges)
    return {"text": f"{steps}; {statistic}", "steps": [decode_edge(data, edge) for edge in edges]}


def list_path_triples(data: Dataset, paths: list[tuple[list[Edge], float]]) -> list[dict[str, Any]]:
    """Return each triple of the weighted `paths` once, with the weight of the first path that contains it."""
    triples: dict[tuple[int, int, int], dict[str, Any]] = {}
    for edges, weight in paths:
        for edge in edges:
            triples.setdefault(_to_triple(data, edge), decode_edge(data, edge) | {"weight": weight})
    return list(triples.values())


def decode_edge(data: Dataset, edge: Edge) -> dict[str, str]:
    return data.decode_triple(_to_triple(data, edge))


def format_edge(data: Dataset, edge: Edge) -> str:
    return " ".join(data.apply_labels(decode_edge(data, edge)).values())


def _to_triple(data: Dataset, edge: Edge) -> tuple[int, int, int]:
    source, edge_type, target = edge
    if edge_type < data.num_relations:
        return edge_type, source, target
    return invert_edge_type(edge_type, data.num_relations), target, source
