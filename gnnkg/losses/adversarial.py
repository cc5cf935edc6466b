from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from gnnkg.config.schema import NonNegativeFloat, PositiveInt
from gnnkg.graph.sampling import NegativeSampler
from gnnkg.indexing import invert_edge_type
from gnnkg.losses.base import Objective, ScorerFactory, TrainingData
from gnnkg.nn.scorer import EncodedQueries
from gnnkg.ops import MASKED_LOGIT


class SelfAdversarial(Objective):
    """Self-adversarial negative sampling, which weights each negative by its own score (Sun et al., 2019).

    Args:
        negatives: The number of negatives per triple, sampled uniformly among entities that are not training answers.
        temperature: The factor α on the scores in the softmax that weights the negatives.
    """

    def __init__(
        self, data: TrainingData, negatives: PositiveInt = 256, temperature: NonNegativeFloat = 1.0, **kwargs: Any
    ) -> None:
        super().__init__(data, **kwargs)
        self.build_examples(1)
        index = self.answer_index
        self.num_candidates = negatives
        self.temperature = temperature
        self.sampler = NegativeSampler(index)
        # The authors' subsampling weight, from the answer counts of the triple's two queries.
        inverse_type = invert_edge_type(index.queries[index.group] % self.num_types, self.num_types // 2)
        inverse_query = index.find(index.answers * self.num_types + inverse_type)
        counts = index.bounds.diff()
        self.example_weight = (counts[index.group] + counts[inverse_query] + 6) ** -0.5

    def compute_losses(self, make_scorer: ScorerFactory, batch: Tensor) -> tuple[EncodedQueries, Tensor]:
        head, relation = self.get_queries(batch)
        negatives = self.sampler(self.query_index[batch], self.num_candidates)
        candidates = torch.cat([self.answer_index.answers[batch, None], negatives], 1)
        queries = make_scorer(head, candidates).ask(head, relation)
        logits = queries.logits(candidates)
        positive_logits = logits[:, 0]
        negative_logits = logits[:, 1:].masked_fill(~self.negative_mask[negatives], MASKED_LOGIT)
        negative_weights = (self.temperature * negative_logits.detach()).softmax(1)
        return queries, (F.softplus(-positive_logits) + (negative_weights * F.softplus(negative_logits)).sum(1)) / 2
