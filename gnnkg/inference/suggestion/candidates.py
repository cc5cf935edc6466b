"""Retrieve a model's top answers to head and tail queries, and compute their features."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch

from gnnkg.data.dataset import ENTITIES, HEAD, RELATION, TAIL, Dataset
from gnnkg.data.entity_types import get_type_constraint_mask
from gnnkg.data.known_answers import KnownAnswers
from gnnkg.data.leakage import compute_inverse_fractions
from gnnkg.data.rows import encode_rows, isin_rows
from gnnkg.evaluation.ranking import get_eval_batch_size, require_finite
from gnnkg.evaluation.scoring import ScoreFunction
from gnnkg.indexing import invert_edge_type, lookup_sorted
from gnnkg.inference.suggestion.inverse_rules import InverseRules, RuleStatistics
from gnnkg.inference.suggestion.missing_answers import AnswerCounts, MissingAnswerEstimator

MAX_SCORES = 3 * 10**9  # at a `relative_score_cost` of 1
MAX_QUERIES = 160_000
MIN_QUERIES = 16  # per relation and direction
MIN_ANSWERS = 24  # per query
MIN_LOG_PROBABILITY = -30.0
# Bounds on the fraction of a relation's triples whose reverse it also contains.
MAX_ASYMMETRIC_RECIPROCITY = 0.02
MIN_SYMMETRIC_RECIPROCITY = 0.8
# Feature columns.
BASE_SCORE = 0  # the log of an unnormalized probability of the triple
HAS_OTHER_RELATION = -4  # whether the graph has a triple with the same head and tail

ProgressCallback = Callable[[float], None]  # receives each completed fraction of a search


class Candidates(NamedTuple):
    """Triples that are not in the graph.

    Attributes:
        triples: `[num_candidates, 3]` ids.
        features: `[num_candidates, num_features]`.
        rule_odds, rule_confidence: The `[num_candidates]` `RuleStatistics` of the inverse rules.
    """

    triples: np.ndarray
    features: np.ndarray
    rule_odds: np.ndarray
    rule_confidence: np.ndarray

    @property
    def has_other_relation(self) -> np.ndarray:
        return self.features[:, HAS_OTHER_RELATION] > 0

    @staticmethod
    def concatenate(parts: Sequence[Candidates]) -> Candidates:
        return Candidates(*map(np.concatenate, zip(*parts)))

    def select_rows(self, rows: np.ndarray) -> Candidates:
        return Candidates(*(column[rows] for column in self))

    def select_top(self, count: int) -> Candidates:
        """Return the `count` candidates with the highest base score."""
        return self.select_rows(np.argsort(-self.features[:, BASE_SCORE], kind="stable")[:count])


class TopKAnswers(NamedTuple):
    """The top new answers to the queries of one relation in one direction.

    Attributes:
        pair_keys: `[num_answers]` ascending keys, `head * num_entities + tail`.
        log_probabilities: `[num_answers]`, normalized over the query's new answers.
        score_upper_bound: `[num_entities]` bounds on the log-probability of an answer that was not retrieved.
        new_answer_log_mass: `[num_entities]` logs of the new answers' total probability, over the top answer's.
    """

    counts: AnswerCounts
    pair_keys: np.ndarray
    log_probabilities: np.ndarray
    score_upper_bound: np.ndarray
    new_answer_log_mass: np.ndarray

    def lookup_pairs(self, pair_keys: np.ndarray, query_entity: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each pair's log-probability or else its upper bound, and whether it was retrieved."""
        index, is_retrieved = lookup_sorted(self.pair_keys, pair_keys)
        log_probabilities = self.score_upper_bound[query_entity].astype(float)
        log_probabilities[is_retrieved] = self.log_probabilities[index[is_retrieved]]
        return log_probabilities, is_retrieved


def get_query_budget(num_entities: int, relative_score_cost: float) -> float:
    """Return the number of queries that one search may score."""
    return min(MAX_QUERIES, MAX_SCORES / (num_entities * relative_score_cost))


class CandidateGenerator:
    """Searches a whole graph for the triples that `score` ranks highest.

    Args:
        known_triples: `[num_triples, 3]` ids of the graph.
        relative_score_cost: The cost of one score, relative to a dot product of two embeddings.
        inverse_temperature: The factor from scores to logits.
        budget_fraction: The fraction of the default number of queries to score.
    """

    def __init__(
        self,
        data: Dataset,
        known_triples: np.ndarray,
        score: ScoreFunction,
        device: torch.device,
        relative_score_cost: float,
        inverse_temperature: float,
        budget_fraction: float = 1.0,
    ) -> None:
        self.data = data
        self.score = score
        self.device = device
        self.inverse_temperature = inverse_temperature
        self.num_relations, self.num_entities = data.sizes
        self.estimator = MissingAnswerEstimator(known_triples, data.sizes)
        self.known_answers = KnownAnswers(known_triples)
        self.rules = InverseRules(known_triples, data.sizes)

        reciprocity = compute_inverse_fractions(known_triples, self.num_relations).diagonal()
        triple_counts = np.bincount(known_triples[:, RELATION], minlength=self.num_relations)
        has_support = triple_counts >= 1 / MAX_ASYMMETRIC_RECIPROCITY
        self.is_asymmetric = (reciprocity < MAX_ASYMMETRIC_RECIPROCITY) & has_support
        self.is_symmetric = reciprocity > MIN_SYMMETRIC_RECIPROCITY
        self.query_budget = budget_fraction * get_query_budget(self.num_entities, relative_score_cost)

    def generate_candidates(self, relations: Sequence[int], count: int, on_progress: ProgressCallback) -> Candidates:
        """Return the `count` new triples of `relations` with the highest base score."""
        entity_counts = self.estimator.entities_per_edge_type.reshape(2, -1)[:, list(relations)].astype(float) + 1
        query_counts = self.query_budget * entity_counts / entity_counts.sum()
        query_counts = query_counts.clip(MIN_QUERIES, self.num_entities).astype(int)
        answer_count = max(MIN_ANSWERS, math.ceil(4 * count / query_counts.sum()))
        parts: list[Candidates] = []
        for relation, direction_counts in zip(relations, query_counts.T):
            answers = [
                self._score_top_queries(relation, query_position, query_count, answer_count)
                for query_position, query_count in zip((HEAD, TAIL), direction_counts)
            ]
            retrieved_keys = [answers[0].pair_keys, answers[1].pair_keys, self._apply_rules(relation)[0]]
            pair_keys = np.unique(np.concatenate(retrieved_keys))
            parts.append(self._compute_features(relation, pair_keys, answers))
            if sum(len(part.triples) for part in parts) > 3 * count:
                parts = [Candidates.concatenate(parts).select_top(count)]
            on_progress(direction_counts.sum() / query_counts.sum())
        return Candidates.concatenate(parts).select_top(count)

    def make_candidate(self, triple: Sequence[int]) -> Candidates:
        """Compute the features of one triple, whatever its rank."""
        relation, head, tail = triple
        answers = [
            self._score_queries(relation, position, np.array([triple[position]]), self.num_entities, triple)
            for position in (HEAD, TAIL)
        ]
        return self._compute_features(relation, self._encode_pairs(np.array([head]), np.array([tail])), answers)

    def find_reversed_duplicates(self, triples: np.ndarray) -> np.ndarray:
        """Return a `[num_triples]` mask of the reverses of earlier rows, in symmetric and asymmetric relations."""
        keys = encode_rows(np.column_stack([triples[:, RELATION], np.sort(triples[:, ENTITIES], 1)]))
        is_duplicate = np.ones(len(triples), bool)
        is_duplicate[np.unique(keys, return_index=True)[1]] = False
        return is_duplicate & (self.is_asymmetric | self.is_symmetric)[triples[:, RELATION]]

    def _get_filtered_triples(self, relation: int) -> np.ndarray:
        """Return the triples of `relation` that are never candidates."""
        triples = self.known_answers.select_relations(relation, relation)
        if self.is_asymmetric[relation]:  # the reverse of a known triple is then false or redundant
            return np.vstack([triples, triples[:, [RELATION, TAIL, HEAD]]])
        return triples

    def _apply_rules(self, relation: int) -> tuple[np.ndarray, RuleStatistics]:
        """Return the result of `InverseRules.apply_rules`, without filtered triples and type violations."""
        pair_keys, statistics = self.rules.apply_rules(relation)
        heads, tails = np.divmod(pair_keys, self.num_entities)
        triples = np.column_stack([np.full_like(heads, relation), heads, tails])
        is_allowed = ~isin_rows(triples, self._get_filtered_triples(relation))
        for position in HEAD, TAIL:
            is_allowed &= get_type_constraint_mask(self.data, relation, position)[triples[:, position]]
        return pair_keys[is_allowed], RuleStatistics(*(column[is_allowed] for column in statistics))

    def _estimate_counts(self, relation: int, query_position: int) -> AnswerCounts:
        edge_type = relation if query_position == HEAD else invert_edge_type(relation, self.num_relations)
        return self.estimator.estimate_counts(edge_type)

    def _score_top_queries(
        self, relation: int, query_position: int, query_count: int, answer_count: int
    ) -> TopKAnswers:
        """Score the `query_count` queries with the highest expected number of missing answers."""
        entities = np.flatnonzero(get_type_constraint_mask(self.data, relation, query_position))
        missing_count = self._estimate_counts(relation, query_position).expected_missing_count[entities]
        entities = entities[np.argsort(-missing_count, kind="stable")[:query_count]]
        return self._score_queries(relation, query_position, np.sort(entities), answer_count)

    @torch.no_grad()
    def _score_queries(
        self,
        relation: int,
        query_position: int,
        entities: np.ndarray,
        answer_count: int,
        unfiltered_triple: Sequence[int] = (),
    ) -> TopKAnswers:
        """Retrieve the top `answer_count` new answers for each of `entities` at `query_position`.

        Args:
            unfiltered_triple: A triple that counts as new even if the graph contains it.
        """
        answer_position = HEAD + TAIL - query_position
        filtered = self._get_filtered_triples(relation)
        has_self_loops = (filtered[:, HEAD] == filtered[:, TAIL]).any()
        if unfiltered_triple:
            filtered = filtered[(filtered != unfiltered_triple).any(1)]
        filtered_answers = KnownAnswers(filtered)
        invalid_ids = self._to_tensor(np.flatnonzero(~get_type_constraint_mask(self.data, relation, answer_position)))

        score_upper_bound = np.zeros(self.num_entities, np.float32)
        new_answer_log_mass = np.zeros(self.num_entities, np.float32)
        key_batches = []
        log_probability_batches = []
        batch_size = get_eval_batch_size(self.num_entities, self.device)
        for batch in np.split(entities, range(batch_size, len(entities), batch_size)):
            queries = np.column_stack([np.full_like(batch, relation), batch, batch])
            scores = self.score(self._to_tensor(queries), answer_position)
            require_finite(scores.mul_(self.inverse_temperature))
            max_score = scores.amax(1)
            rows, columns = filtered_answers.find(queries, answer_position)
            scores[self._to_tensor(rows), self._to_tensor(columns)] = -torch.inf
            scores.index_fill_(1, invalid_ids, -torch.inf)
            if not has_self_loops:
                scores.scatter_(1, self._to_tensor(batch[:, None]), -torch.inf)

            top_scores, top_ids = scores.topk(min(answer_count, self.num_entities))
            log_normalizer = scores.sub_(top_scores[:, :1]).exp_().sum(1).log_() + top_scores[:, 0]
            log_probabilities = (top_scores - log_normalizer[:, None]).cpu().numpy()
            score_upper_bound[batch] = log_probabilities[:, -1]
            new_answer_log_mass[batch] = (log_normalizer - max_score).cpu().numpy()
            ids = {query_position: batch[:, None], answer_position: top_ids.cpu().numpy()}
            is_finite = np.isfinite(log_probabilities)
            key_batches.append(self._encode_pairs(ids[HEAD], ids[TAIL])[is_finite])
            log_probability_batches.append(log_probabilities[is_finite])

        pair_keys = np.concatenate(key_batches)
        order = pair_keys.argsort()
        return TopKAnswers(
            self._estimate_counts(relation, query_position),
            pair_keys[order],
            np.concatenate(log_probability_batches)[order],
            np.fmax(score_upper_bound, MIN_LOG_PROBABILITY),
            np.fmax(new_answer_log_mass, MIN_LOG_PROBABILITY),
        )

    def _compute_features(self, relation: int, pair_keys: np.ndarray, answers: list[TopKAnswers]) -> Candidates:
        """Describe `[num_pairs]` keys by the `answers` to the queries of their heads and of their tails."""
        endpoints = np.divmod(pair_keys, self.num_entities)
        directions = list(zip(answers, endpoints))
        log_missing_count = np.log([side.counts.expected_missing_count[entity] for side, entity in directions])
        log_probability, is_retrieved = zip(*(side.lookup_pairs(pair_keys, entity) for side, entity in directions))
        base_scores = log_missing_count + np.stack(log_probability)
        # A direction that did not retrieve the pair gives only an upper bound on the other direction's estimate.
        base_scores = np.where(is_retrieved, base_scores, base_scores.min(0)).clip(min=MIN_LOG_PROBABILITY)
        direction_features = [
            [
                base_scores[index],
                log_missing_count[index],
                np.log1p(side.counts.known_count[entity]),
                side.counts.known_count[entity] == 0,
                np.log1p(self.estimator.degrees[entity]),
                side.new_answer_log_mass[entity],
                is_retrieved[index],
            ]
            for index, (side, entity) in enumerate(directions)
        ]
        # The direction with fewer answers per query comes first, so that a feature means the same in every relation.
        head_count, tail_count = self.estimator.entities_per_edge_type.reshape(2, -1)[:, relation]
        first, second = direction_features if head_count >= tail_count else direction_features[::-1]

        rule_keys, statistics = self._apply_rules(relation)
        rule_index, has_rule = lookup_sorted(rule_keys, pair_keys)
        rule_odds, rule_confidence = np.zeros((2, len(pair_keys)), np.float32)
        rule_odds[has_rule], rule_confidence[has_rule] = np.stack(statistics)[:, rule_index[has_rule]]
        base_score = base_scores.mean(0)
        base_score[has_rule] = np.logaddexp(base_score[has_rule], np.log(rule_odds[has_rule]))

        triples = np.column_stack([np.full_like(pair_keys, relation), *endpoints])
        reversed_keys = self._encode_pairs(triples[:, TAIL], triples[:, HEAD])
        is_linked = [self.rules.count_relations(keys) > 0 for keys in (pair_keys, reversed_keys)]
        pair_features = [*is_linked, np.log1p(rule_odds), rule_confidence]
        features = np.stack([base_score, *first, *second, *pair_features], 1, dtype=np.float32)
        return Candidates(triples, features, rule_odds, rule_confidence)

    def _encode_pairs(self, heads: np.ndarray, tails: np.ndarray) -> np.ndarray:
        return heads * self.num_entities + tails

    def _to_tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.as_tensor(array, dtype=torch.long, device=self.device)
