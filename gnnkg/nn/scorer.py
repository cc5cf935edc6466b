"""The interface between a link-prediction model and the losses, ranking and prediction."""

from typing import NamedTuple, Protocol

import torch
import torch.nn.functional as F
from torch import Tensor

from gnnkg.errors import InputError
from gnnkg.nn.decoders.base import Decoder
from gnnkg.nn.utils import Embeddings
from gnnkg.ops import matmul, take


class RegularizationWeights(NamedTuple):
    """The weight of each regularization term on a positive triple."""

    n3: float = 0.0
    query_l2: float = 0.0
    relation_weight: float = 0.0


class EncodedQueries(Protocol):
    """A batch of (head, relation) queries, encoded once for any number of candidates."""

    def logits(self, candidates: Tensor | None = None) -> Tensor:
        """Compute `[batch_size, num_candidates]` logits.

        Args:
            candidates: None for all entities, `[num_candidates]` entity ids that all queries share, or
                `[num_groups, num_candidates]` ids, one row per equal group of consecutive queries.
        """

    def penalty(self, tail: Tensor, weights: RegularizationWeights) -> Tensor | float:
        """Compute the `[batch_size]` regularization terms of the queries with their true tails."""


class Scorer:
    """Scores queries on one graph, with a model's current parameters."""

    def ask(self, head: Tensor, relation: Tensor) -> EncodedQueries:
        """Encode `[batch_size]` queries. The edge type `relation + num_relations` predicts heads."""
        raise NotImplementedError

    def compute_tail_n3(self, entities: Tensor) -> Tensor:
        """Compute the N3 regularizer of the tail embedding of each of `[num_entities]` entity ids."""
        raise NotImplementedError

    def __call__(self, head: Tensor, relation: Tensor, candidates: Tensor | None = None) -> Tensor:
        return self.ask(head, relation).logits(candidates)


def expand_candidates(candidates: Tensor, batch_size: int) -> Tensor:
    """Expand candidates of any shape that `logits` takes to `[batch_size, num_candidates]`."""
    groups = torch.atleast_2d(candidates)
    return groups.repeat_interleave(batch_size // len(groups), 0)


class PrecomputedScores(NamedTuple):
    """Queries whose `[batch_size, num_entities]` scores are already computed."""

    scores: Tensor

    def logits(self, candidates: Tensor | None = None) -> Tensor:
        if candidates is None:
            return self.scores
        return self.scores.gather(1, expand_candidates(candidates, len(self.scores)))

    def penalty(self, tail: Tensor, weights: RegularizationWeights) -> float:
        raise InputError("n3, query_l2 and relation_weight must be 0 for a model without entity embeddings.")


class EmbeddingScorer(Scorer):
    """A decoder applied to an encoder's output.

    Args:
        entities: The ascending entity ids of the embeddings' rows, if only a subset was encoded.
    """

    def __init__(self, decoder: Decoder, embeddings: Embeddings, entities: Tensor | None = None) -> None:
        self.decoder = decoder
        self.embeddings = embeddings
        self.entities = entities
        self.keys = decoder.compute_keys(embeddings.tail)

    def find_rows(self, entities: Tensor) -> Tensor:
        """Map entity ids to row indices of the embeddings."""
        return entities if self.entities is None else torch.searchsorted(self.entities, entities.contiguous())

    def compute_tail_n3(self, entities: Tensor) -> Tensor:
        return self.decoder.compute_n3(take(self.embeddings.tail, self.find_rows(entities)))

    def ask(self, head: Tensor, relation: Tensor) -> EncodedQueries:
        return _DecoderQueries(self, take(self.embeddings.head, self.find_rows(head)), relation)


class _DecoderQueries:
    def __init__(self, scorer: EmbeddingScorer, head: Tensor, relation: Tensor) -> None:
        self.scorer = scorer
        self.head = head
        self.relation = relation
        self.query = scorer.decoder.encode_queries(head, scorer.embeddings.relation, relation)

    def logits(self, candidates: Tensor | None = None) -> Tensor:
        scorer = self.scorer
        key_index = None if candidates is None else scorer.find_rows(candidates)
        return scorer.decoder.compute_logits(self.query, scorer.keys, len(self.relation), candidates, key_index)

    def penalty(self, tail: Tensor, weights: RegularizationWeights) -> Tensor | float:
        decoder = self.scorer.decoder
        embeddings = self.scorer.embeddings
        total: Tensor | float = 0.0
        if weights.query_l2:
            if not isinstance(self.query, Tensor):
                raise InputError(
                    f"query_l2 must be 0 for {type(decoder).__name__}, whose query is not a single tensor, "
                    f"got {weights.query_l2}."
                )
            total = weights.query_l2 * self.query.flatten(1).square().sum(1)
        if weights.n3 or weights.relation_weight:
            tail = take(embeddings.tail, self.scorer.find_rows(tail))
        if weights.n3:
            relation_n3 = take(decoder.compute_n3(embeddings.relation), self.relation)
            total = total + weights.n3 * (decoder.compute_n3(self.head) + relation_n3 + decoder.compute_n3(tail))
        if weights.relation_weight:
            logits = matmul(decoder.compute_relation_query(self.head, tail), embeddings.relation.T)
            total = total + weights.relation_weight * F.cross_entropy(logits, self.relation, reduction="none")
        return total
