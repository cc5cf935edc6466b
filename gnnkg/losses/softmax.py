from typing import Any

import torch
from torch import Tensor

from gnnkg.config.schema import Fraction, NonNegativeFloat, PositiveInt
from gnnkg.graph.sampling import StratifiedSampler
from gnnkg.losses.base import Objective, ScorerFactory, TrainingData
from gnnkg.nn.scorer import EncodedQueries
from gnnkg.ops import compute_logsumexp_and_mean, correct_sampled_logits


class Softmax(Objective):
    """Softmax cross-entropy on the head and the tail of each training triple.

    Triples with the same query share one partition function, which is nearly all of the cost.

    Args:
        smoothing: The label smoothing.
        answers_per_example: The maximum number of triples that share a partition function. 1 is one example per triple.
        negatives: Estimate the partition function from this many sampled entities, which the batch shares.
        balance: A triple has the weight n^-balance, where its query has n answers.
    """

    is_shift_invariant = True

    def __init__(
        self,
        data: TrainingData,
        smoothing: Fraction = 0.0,
        answers_per_example: PositiveInt = 8,
        negatives: PositiveInt | None = None,
        balance: NonNegativeFloat = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(data, **kwargs)
        self.build_examples(answers_per_example)
        device = self.answer_count.device
        self.smoothing = smoothing
        self.example_weight = self.answer_count * self.count_query_answers() ** -balance
        self.answer_offsets = torch.arange(int(self.answer_count.max()), device=device)
        # Frequent answers dominate the partition function, so they are sampled more often.
        sampling_weight = ((self.answer_frequency + 1) * self.negative_mask).cpu().double()
        self.num_candidates = min(negatives or self.num_nodes, int(sampling_weight.count_nonzero()))
        probabilities = _compute_inclusion_probabilities(sampling_weight, self.num_candidates)
        self.sampler = StratifiedSampler(probabilities, self.num_candidates, device)

    def compute_losses(self, make_scorer: ScorerFactory, batch: Tensor) -> tuple[EncodedQueries, Tensor]:
        head, relation = self.get_queries(batch)
        count = self.answer_count[batch, None]
        answers = self.answer_index.answers[self.answer_start[batch, None] + self.answer_offsets % count]
        answer_mask = self.answer_offsets < count  # False for padding
        if self.num_candidates == self.num_nodes:
            queries = make_scorer().ask(head, relation)
            positive_logits = queries.logits(answers).float()
            log_partition, mean_logit = compute_logsumexp_and_mean(queries.logits().float())
        else:
            sample = self.sampler(1)[0]
            probability = self.sampler.expected
            queries = make_scorer(head, answers, sample).ask(head, relation)
            positive_logits = queries.logits(answers).float()
            sample_logits = correct_sampled_logits(queries.logits(sample).float(), probability[sample])
            sample_logsumexp, mean_logit = compute_logsumexp_and_mean(sample_logits)
            # The example's answers count exactly once, whether or not they are in the sample.
            importance_weight = torch.zeros_like(probability).index_fill_(0, sample, 1)[answers] / probability[answers]
            shift = torch.maximum(sample_logsumexp, positive_logits.amax(1)).detach()
            positive_terms = (positive_logits - shift[:, None]).exp() * answer_mask
            positive_sum = positive_terms.sum(1)
            negative_sum = ((sample_logsumexp - shift).exp() - (positive_terms * importance_weight).sum(1)).relu()
            log_partition = shift + (positive_sum + negative_sum).log()
        mean_positive_logit = (positive_logits * answer_mask).sum(1) / count[:, 0]
        return queries, log_partition - mean_positive_logit.lerp(mean_logit, self.smoothing)


def _compute_inclusion_probabilities(weight: Tensor, sample_size: int) -> Tensor:
    """Compute `[num_entities]` probabilities that sum to `sample_size`, proportional to `weight` but at most 1."""
    descending = weight.sort(descending=True).values
    factors = (sample_size - torch.arange(sample_size)) / descending.flip(0).cumsum(0).flip(0)[:sample_size]
    return (weight * factors.max()).clamp(max=1)
