"""Dataset statistics, including the sources of test leakage."""

import dataclasses
from typing import Any

import numpy as np
from scipy import sparse

from gnnkg.data.dataset import ENTITIES, HEAD, PADDING_INDEX, RELATION, SPLITS, TAIL, AlignmentDataset, Dataset
from gnnkg.data.leakage import compute_inverse_fractions, find_leaked_triples
from gnnkg.data.rows import encode_rows, get_unique_rows

TO_MANY_THRESHOLD = 1.5  # mean answers per query: the usual boundary between "1" and "N"
INVERSE_THRESHOLD = 0.8  # the fraction of a relation's pairs that another must reverse to be reported as its inverse


def describe_dataset(data: Dataset) -> dict[str, Any]:
    """Compute the report of `gnnkg inspect`."""
    if isinstance(data, AlignmentDataset):
        return _describe_alignment(data)
    triples = data.concat_splits()
    observed_triples = data.get_observed_triples()
    degrees = dataclasses.replace(data, train=observed_triples).get_degrees()
    held_out_entities = np.concatenate([data.valid, data.test])[:, ENTITIES]
    is_unseen = ((degrees == 0)[held_out_entities] & (held_out_entities != PADDING_INDEX)).any(1)
    component_sizes = _compute_component_sizes(observed_triples, data.num_entities)
    split_sizes = _get_split_sizes(data)
    if data.inference_triples is not None and len(data.inference_triples):
        split_sizes["inference graph"] = len(data.inference_triples)
    report = {
        "entities": data.num_entities,
        "relations": data.num_relations,
        "facts": len(triples),
        "splits": split_sizes,
        "duplicates": data.audit.get("duplicates", 0),
        "leaked": data.audit.get("leaked", 0),
        "unseen": int(is_unseen.sum()),
        "unseen_in_test": int(is_unseen[len(data.valid) :].sum()),
        "unseen_entities": int((degrees == 0).sum()),
        "degree": {"mean": float(degrees.mean()), "median": float(np.median(degrees)), "max": int(degrees.max())},
        "components": len(component_sizes),
        "largest_component": int(component_sizes.max()),
    }
    if triples.shape[1] > 3:
        report["arities"] = _count_values((triples[:, ENTITIES] != PADDING_INDEX).sum(1))
    else:
        report["relation_types"] = _count_values(classify_relations(data))
        report |= _describe_inverse_relations(data)
    return report | {"notes": data.format_load_summary()}


def _get_split_sizes(data: Dataset) -> dict[str, int]:
    return {split: len(data.get_split(split)) for split in SPLITS}


def _compute_component_sizes(triples: np.ndarray, num_entities: int) -> np.ndarray:
    entities = triples[:, ENTITIES]
    is_present = entities != PADDING_INDEX
    sources = np.broadcast_to(entities[:, :1], entities.shape)[is_present]
    adjacency = sparse.coo_array(
        (np.ones(len(sources), bool), (sources, entities[is_present])), shape=(num_entities, num_entities)
    )
    return np.bincount(sparse.csgraph.connected_components(adjacency, directed=False)[1])


def _describe_alignment(data: AlignmentDataset) -> dict[str, Any]:
    report: dict[str, Any] = {
        "entities": data.num_entities,
        "relations": len(data.graph_relations),
        "facts": len(data.graph_triples),
        "links": _get_split_sizes(data),
    }
    for side, entity_ids in ("left", range(data.left_size)), ("right", range(data.left_size, data.num_entities)):
        triples = data.graph_triples[np.isin(data.graph_triples[:, HEAD], entity_ids)]
        attribute_entities = data.attributes[np.isin(data.attributes[:, 0], entity_ids), 0]
        report[side] = {
            "entities": len(entity_ids),
            "relations": len(np.unique(triples[:, RELATION])),
            "facts": len(triples),
            "attribute values": len(attribute_entities),
            "entities with one": len(np.unique(attribute_entities)),
        }
    return report | {"notes": data.format_load_summary()}


def classify_relations(data: Dataset) -> np.ndarray:
    """Classify each relation as 1-to-1, 1-to-N, N-to-1 or N-to-N, as `[num_relations]` strings."""
    triples = data.concat_splits()
    triple_counts = np.bincount(triples[:, RELATION], minlength=data.num_relations)

    def get_cardinality(query_column: int) -> np.ndarray:
        query_rows = np.unique(encode_rows(triples[:, [RELATION, query_column]]), return_index=True)[1]
        query_counts = np.bincount(triples[query_rows, RELATION], minlength=data.num_relations)
        return np.where(triple_counts >= TO_MANY_THRESHOLD * query_counts, "N", "1")

    return get_cardinality(TAIL) + "-to-" + get_cardinality(HEAD)


def _describe_inverse_relations(data: Dataset) -> dict[str, Any]:
    fractions = compute_inverse_fractions(data.concat_splits(), data.num_relations)
    pairs = [
        [data.relations[row], data.relations[column]]
        for row, column, fraction in zip(fractions.row, fractions.col, fractions.data)
        if fraction >= INVERSE_THRESHOLD
    ]
    return {
        "symmetric_relations": [relation for relation, inverse in pairs if relation == inverse],
        "inverse_relations": [[relation, inverse] for relation, inverse in pairs if relation != inverse],
        "inverse_leaks": int(find_leaked_triples(data.test, get_unique_rows(data.get_observed_triples())).sum()),
    }


def _count_values(values: np.ndarray) -> dict[str, int]:
    return {str(value): int(count) for value, count in zip(*np.unique(values, return_counts=True))}


def compute_graph_statistics(data: Dataset) -> dict[str, float]:
    """Compute networkx's statistics of the training graph, as a simple undirected graph."""
    import networkx as nx

    graph = nx.Graph(data.train[data.train[:, HEAD] != data.train[:, TAIL]][:, [HEAD, TAIL]].tolist())
    graph.add_nodes_from(range(data.num_entities))
    return {
        "entities": data.num_entities,
        "relations": data.num_relations,
        "triples per entity": len(data.train) / data.num_entities,
        "density": nx.density(graph),
        "components": nx.number_connected_components(graph),
        "clustering": nx.approximation.average_clustering(graph, trials=5000, seed=0),
    }
