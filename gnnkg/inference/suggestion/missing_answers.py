"""Estimate how many answers each query is missing, from the graph alone."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from gnnkg.indexing import invert_edge_type

MIN_ODDS = 1e-4  # so that no entity is excluded for having unusual edge types


class AnswerCounts(NamedTuple):
    """Counts for the queries of one edge type, each `[num_entities]`.

    Attributes:
        known_count: The number of answers in the graph.
        expected_missing_count: Proportional to the expected number of further answers.
    """

    known_count: np.ndarray
    expected_missing_count: np.ndarray


class MissingAnswerEstimator:
    """Good-Turing estimation: queries with n + 1 answers indicate how many answers those with n are missing.

    Args:
        triples: `[num_triples, 3]` ids.
        sizes: `(num_relations, num_entities)`.
    """

    def __init__(self, triples: np.ndarray, sizes: tuple[int, int]) -> None:
        relation, head, tail = triples.T
        num_relations, num_entities = sizes
        edge_type = np.concatenate([relation, invert_edge_type(relation, num_relations)])
        source = np.concatenate([head, tail])
        self.answer_counts = sparse.csr_array(
            (np.ones(len(source), np.float32), (edge_type, source)), (2 * num_relations, num_entities)
        )
        self.has_answer = self.answer_counts.sign()
        self.degrees = self.answer_counts.sum(0)
        self.edge_types_per_entity = self.has_answer.sum(0)
        self.entities_per_edge_type = self.has_answer.sum(1)

    def estimate_counts(self, edge_type: int) -> AnswerCounts:
        """Estimate the counts of each entity's query, where `relation + num_relations` queries heads."""
        known_count = self.answer_counts[[edge_type]].toarray()[0].astype(int)
        survival_count = np.append(np.bincount(known_count)[::-1].cumsum()[::-1], 0)
        good_turing = (known_count + 1) * (survival_count[known_count + 1] + 0.5) / (survival_count[known_count] + 1)

        # An entity with no answer is compared only with the entities that share its edge types.
        singleton_count = self.has_answer @ (known_count == 1)
        unanswered_count = self.has_answer @ (known_count == 0)
        odds = (singleton_count / (unanswered_count + 1) + MIN_ODDS).astype(np.float32)
        mean_odds = np.exp(np.log(odds) @ self.has_answer / self.edge_types_per_entity.clip(min=1))
        unanswered_estimate = np.where(self.degrees > 0, mean_odds, MIN_ODDS)
        return AnswerCounts(known_count, np.where(known_count > 0, good_turing, unanswered_estimate))
