"""Score functions: the form in which evaluation and prediction query any model."""

from collections.abc import Callable

import torch
from torch import Tensor

from gnnkg.data.dataset import ENTITIES, HEAD, TAIL
from gnnkg.evaluation.ranking import get_eval_batch_size
from gnnkg.indexing import invert_edge_type

# Maps `[batch_size, 1 + arity]` triples and a position (0 is the relation) to the `[batch_size, num_candidates]`
# scores of every id at that position.
ScoreFunction = Callable[[Tensor, int], Tensor]
# Maps `[batch_size]` entities and edge types to `[batch_size, num_entities]` scores.
QueryScorer = Callable[[Tensor, Tensor], Tensor]


def make_score_function(scorer: QueryScorer, num_relations: int) -> ScoreFunction:
    """Adapt `scorer(head, relation)`, which predicts heads as the tails of the inverse relation."""

    def score(triples: Tensor, position: int) -> Tensor:
        relation, head, tail = triples.T
        if position == HEAD:
            return scorer(tail, invert_edge_type(relation, num_relations))
        assert position == TAIL
        return scorer(head, relation)

    return score


def score_each_relation(score_triples: Callable[[Tensor], Tensor], triples: Tensor, sizes: tuple[int, int]) -> Tensor:
    """Score each triple's entities under every relation, in batches. Returns `[len(triples), num_relations]`."""
    num_relations, num_entities = sizes
    scores = torch.empty(len(triples) * num_relations, device=triples.device)
    batch_size = get_eval_batch_size(num_entities, triples.device)
    for start in range(0, len(scores), batch_size):
        index = torch.arange(start, min(start + batch_size, len(scores)), device=triples.device)
        entities = triples[index // num_relations, ENTITIES]
        scores[index] = score_triples(torch.column_stack([index % num_relations, entities]))
    return scores.view(len(triples), num_relations)
