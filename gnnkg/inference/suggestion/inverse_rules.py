"""Rules that infer a triple from its inverse or duplicate, with statistics from the graph alone."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from gnnkg.data.dataset import HEAD, RELATION, TAIL, Dataset
from gnnkg.data.known_answers import KnownAnswers
from gnnkg.data.leakage import MIN_PAIRS, find_leaked_triples, group_inverse_triples
from gnnkg.data.rows import encode_rows
from gnnkg.indexing import invert_edge_type, lookup_sorted

MIN_RELATIVE_LEAKAGE = 0.25  # of a split, relative to a uniform sample of the graph


class RuleStatistics(NamedTuple):
    """The best rule of each of some triples, as `[num_triples]` arrays that are 0 where no rule applies.

    Attributes:
        odds: The rule's predictions that the graph contains, per prediction that it does not. If the graph is missing
            a fraction f of its triples at random, an absent prediction is one of them with probability f * odds.
        confidence: The fraction of the rule's predictions that the graph contains.
    """

    odds: np.ndarray
    confidence: np.ndarray


class InverseRules:
    """The rules `relation(h, t) <- edge_type(h, t)` between the triples that a generated split holds out together.

    An entity pair is identified by the key `head * num_entities + tail`.

    Args:
        triples: `[num_triples, 3]` ids.
        sizes: `(num_relations, num_entities)`.
    """

    def __init__(self, triples: np.ndarray, sizes: tuple[int, int]) -> None:
        self.num_relations, self.num_entities = sizes
        triples = triples[triples[:, HEAD] != triples[:, TAIL]].astype(np.int64)
        self.known_answers = KnownAnswers(triples)
        self.pair_keys = np.sort(triples[:, HEAD] * self.num_entities + triples[:, TAIL])
        self.grouped_support = _count_grouped_edges(triples, self.num_relations)

    def count_relations(self, pair_keys: np.ndarray) -> np.ndarray:
        """Count the triples from the head to the tail of each of `[num_pairs]` keys."""
        return np.searchsorted(self.pair_keys, pair_keys, "right") - np.searchsorted(self.pair_keys, pair_keys)

    def apply_rules(self, relation: int) -> tuple[np.ndarray, RuleStatistics]:
        """Return the ascending keys of the absent triples of `relation` that a rule predicts, and their statistics."""
        known_keys = np.sort(self._get_pair_keys(relation))
        grouped_support = self.grouped_support[[relation]].toarray()[0]
        grouped_support[relation] = 0
        parts = [(np.zeros(0, np.int64), np.zeros(0), np.zeros(0))]
        for edge_type in np.flatnonzero(grouped_support >= MIN_PAIRS).tolist():
            body_keys = self._get_pair_keys(edge_type)
            is_known = lookup_sorted(known_keys, body_keys)[1]
            if is_known.sum() > 2 * grouped_support[edge_type]:
                continue  # the few groups that contain both are incidental
            # Pairs that have another relation are counted apart, because relations may be mutually exclusive.
            has_other = (self.count_relations(body_keys) > is_known).astype(int)
            odds = np.bincount(has_other, is_known, 2) / (np.bincount(has_other, ~is_known, 2) + 1)
            confidence = np.full(len(body_keys), is_known.sum() / (len(body_keys) + 1))
            rows = ~is_known & (odds[has_other] > 0)
            parts.append((body_keys[rows], odds[has_other[rows]], confidence[rows]))
        keys, odds, confidence = map(np.concatenate, zip(*parts))
        order = np.argsort(-odds, kind="stable")
        keys, first = np.unique(keys[order], return_index=True)
        return keys, RuleStatistics(odds[order[first]], confidence[order[first]])

    def find_predicted(self, triples: np.ndarray) -> np.ndarray:
        """Return a `[num_triples]` mask of the absent triples that a rule predicts."""
        pair_keys = triples[:, HEAD].astype(np.int64) * self.num_entities + triples[:, TAIL]
        is_predicted = np.zeros(len(triples), bool)
        for relation in np.unique(triples[:, RELATION]):
            rows = triples[:, RELATION] == relation
            is_predicted[rows] = lookup_sorted(self.apply_rules(relation)[0], pair_keys[rows])[1]
        return is_predicted

    def _get_pair_keys(self, edge_type: int) -> np.ndarray:
        relation = edge_type % self.num_relations
        _, head, tail = self.known_answers.select_relations(relation, relation).T
        return head * self.num_entities + tail if edge_type == relation else tail * self.num_entities + head


def excludes_inverse_triples(held_out: np.ndarray, graph_triples: np.ndarray) -> bool:
    """Return whether a split has far fewer triples with an inverse or duplicate in the graph than a uniform sample."""
    if not len(held_out):
        return True
    groups = group_inverse_triples(graph_triples)
    is_grouped = np.bincount(groups)[groups] > 1
    relation = graph_triples[:, RELATION]
    triple_counts = np.bincount(relation, minlength=held_out[:, RELATION].max() + 1)
    grouped_fraction = np.bincount(relation, is_grouped, len(triple_counts)) / triple_counts.clip(min=1)
    expected_count = grouped_fraction[held_out[:, RELATION]].sum()
    return bool(find_leaked_triples(held_out, graph_triples).sum() <= MIN_RELATIVE_LEAKAGE * expected_count)


def find_untestable_triples(triples: np.ndarray, data: Dataset) -> np.ndarray:
    """Return a `[num_triples]` mask of the inverses and duplicates that the test split excludes by construction.

    A generated split excludes those of every other split. FB15k-237 excludes only those of the training triples.
    """
    observed_triples = data.get_observed_triples()
    for graph_triples in np.vstack([observed_triples, data.valid]), observed_triples:
        if excludes_inverse_triples(data.test, graph_triples):
            return InverseRules(graph_triples, data.sizes).find_predicted(triples)
    return np.zeros(len(triples), bool)


def _count_grouped_edges(triples: np.ndarray, num_relations: int) -> sparse.csr_array:
    """Count the parallel edges that share a group, as `[num_relations, 2 * num_relations]`."""
    relation, head, tail = triples.T
    groups = group_inverse_triples(triples)
    edges = np.vstack([np.column_stack([groups, head, tail]), np.column_stack([groups, tail, head])])
    edge_type = np.concatenate([relation, invert_edge_type(relation, num_relations)])
    column = np.unique(encode_rows(edges), return_inverse=True)[1]
    incidence = sparse.csr_array((np.ones(len(edges), np.int32), (edge_type, column)), (2 * num_relations, len(edges)))
    return incidence[:num_relations] @ incidence.T
