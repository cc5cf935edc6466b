"""Test leakage through inverse and duplicate triples."""

import numpy as np
from scipy import sparse

from gnnkg.data.dataset import ENTITIES, HEAD, RELATION, TAIL
from gnnkg.data.rows import encode_rows
from gnnkg.indexing import lookup_sorted

MIN_PAIRS = 5
MIN_MUTUAL_OVERLAP = 0.9  # the fraction of each of two relations' pairs that the other repeats or reverses
MIN_INVERSE_FRACTION = 0.5  # alternatively, the fraction of one relation's pairs that the other reverses,
MIN_LIFT = 5  # if that is this many times the fraction expected of independent relations


def count_shared_pairs(triples: np.ndarray, num_relations: int, reverse: bool) -> sparse.coo_array:
    """Count the entity pairs that relations have in common, as `[num_relations, num_relations]`.

    Entry (r, s) counts the pairs (h, t) of r, h ≠ t, for which s has (t, h) if `reverse`, and (h, t) otherwise.
    """
    triples = triples[triples[:, HEAD] != triples[:, TAIL]]
    pairs = triples[:, ENTITIES]
    other_pairs = _swap_head_and_tail(pairs) if reverse else pairs
    pair_ids = np.unique(encode_rows(np.concatenate([pairs, other_pairs])), return_inverse=True)[1]
    shape = num_relations, int(pair_ids.max(initial=0)) + 1
    incidence, other_incidence = (
        sparse.csr_array((np.ones(len(triples)), (triples[:, RELATION], ids)), shape) for ids in np.split(pair_ids, 2)
    )
    return (incidence @ other_incidence.T).tocoo()


def compute_inverse_fractions(triples: np.ndarray, num_relations: int) -> sparse.coo_array:
    """Compute the fraction of relation r's pairs that relation s reverses, as `[num_relations, num_relations]`.

    The row of a relation with fewer than `MIN_PAIRS` pairs is zero.
    """
    pair_counts = np.bincount(triples[triples[:, HEAD] != triples[:, TAIL], RELATION], minlength=num_relations)
    scale = (pair_counts >= MIN_PAIRS) / pair_counts.clip(min=1)
    return count_shared_pairs(triples, num_relations, reverse=True).multiply(scale[:, None]).tocoo()


def group_inverse_triples(triples: np.ndarray) -> np.ndarray:
    """Group distinct triples that leak each other, and return each one's lowest group member, as `[num_triples]`.

    Triples of one relation are grouped if they have the same entities. So are a triple and its counterpart in an
    inverse or duplicate of its relation.
    """
    groups = np.arange(len(triples))
    relation_sizes = np.bincount(triples[:, RELATION])
    num_entities = int(triples[:, ENTITIES].max(initial=0)) + 1
    entity_keys = encode_rows(np.sort(triples[:, ENTITIES], 1))
    sorted_keys = np.sort(entity_keys)
    rows = np.flatnonzero(np.isin(entity_keys, sorted_keys[1:][sorted_keys[1:] == sorted_keys[:-1]]))
    if not len(rows):
        return groups

    triples = triples[rows]
    keys = encode_rows(np.column_stack([triples[:, RELATION], np.sort(triples[:, ENTITIES], 1)]))
    _, first_rows, key_index = np.unique(keys, return_index=True, return_inverse=True)
    edges = [np.stack([np.arange(len(triples)), first_rows[key_index]])]
    edges += [_find_counterparts(triples, relation_sizes, num_entities, reverse) for reverse in (True, False)]
    edge_index = np.concatenate(edges, 1)
    graph = sparse.coo_array((np.ones(edge_index.shape[1], bool), tuple(edge_index)), (len(triples), len(triples)))
    components = sparse.csgraph.connected_components(graph)[1]
    _, first_rows, component_index = np.unique(components, return_index=True, return_inverse=True)
    groups[rows] = rows[first_rows[component_index]]
    return groups


def find_leaked_triples(held_out: np.ndarray, train: np.ndarray) -> np.ndarray:
    """Return a `[len(held_out)]` mask of the triples that have an inverse or duplicate triple in `train`."""
    groups = group_inverse_triples(np.concatenate([train, held_out]))
    return groups[len(train) :] < len(train)


def _swap_head_and_tail(entities: np.ndarray) -> np.ndarray:
    return entities[:, [1, 0, *range(2, entities.shape[1])]]


def _find_counterparts(triples: np.ndarray, relation_sizes: np.ndarray, num_entities: int, reverse: bool) -> np.ndarray:
    """Find the `[2, num_matches]` row indices of inverse triples if `reverse`, and of duplicate triples otherwise.

    Args:
        relation_sizes: `[num_relations]` triple counts in the whole graph.
    """
    counts = count_shared_pairs(triples, len(relation_sizes), reverse)
    row_fraction = counts.data / relation_sizes[counts.row]
    column_fraction = counts.data / relation_sizes[counts.col]
    is_related = np.minimum(row_fraction, column_fraction) >= MIN_MUTUAL_OVERLAP
    if reverse:
        larger_relation = np.where(row_fraction > column_fraction, counts.col, counts.row)
        expected_fraction = relation_sizes[larger_relation] / num_entities**2
        threshold = np.maximum(MIN_INVERSE_FRACTION, MIN_LIFT * expected_fraction)
        is_related |= np.maximum(row_fraction, column_fraction) >= threshold
    is_related &= (counts.row < counts.col) & (counts.data >= MIN_PAIRS)
    related = sparse.csr_array(
        (counts.data[is_related], (counts.row[is_related], counts.col[is_related])), counts.shape
    )

    rows, other_relations = related[triples[:, RELATION]].nonzero()
    entities = triples[rows, ENTITIES]
    counterparts = np.column_stack([other_relations, _swap_head_and_tail(entities) if reverse else entities])
    keys, counterpart_keys = np.split(encode_rows(np.concatenate([triples, counterparts])), [len(triples)])
    order = keys.argsort()
    index, is_present = lookup_sorted(keys[order], counterpart_keys)
    return np.stack([rows, order[index]])[:, is_present]
