import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from gnnkg.config.schema import Fraction, NonNegativeFloat, PositiveFloat, PositiveInt
from gnnkg.graph.answer_index import AnswerIndex
from gnnkg.graph.linked_pairs import compute_odds_ratio, count_edges_between
from gnnkg.graph.sampling import StratifiedSampler
from gnnkg.losses.base import Objective, ScorerFactory, TrainingData
from gnnkg.nn.scorer import EncodedQueries
from gnnkg.ops import correct_sampled_logits, scatter_sum

FREQUENCY_EXPONENT = 0.75  # entities are sampled in proportion to this power of their frequency as answers


class TypedSoftmax(Objective):
    """Sampled softmax in which half of the negatives are answers of the same relation, and so have the right type.

    Triples are batched in small groups of one relation. A triple's negatives are the other answers in its group
    (in-batch negatives), and as many entities sampled from the whole graph. Each logit gets the log-Q correction.

    Args:
        negatives: The number of negatives per triple.
        smoothing: The weight of a penalty on the margin between the answer's logit and the sampled negatives' mean.
        balance: An epoch keeps a triple with probability n^-balance, where its query has n answers.
        least_linked: The minimum keep probability of triples whose entities share a second edge. They are subsampled
            if they are rarer among validation triples than among training triples.
    """

    is_shift_invariant = True

    def __init__(
        self,
        data: TrainingData,
        negatives: PositiveInt = 64,
        smoothing: Fraction = 0.0,
        balance: NonNegativeFloat = 0.2,
        least_linked: PositiveFloat = 0.3,
        **kwargs: Any,
    ) -> None:
        super().__init__(data, **kwargs)
        self.build_examples(1)
        self.smoothing = smoothing
        self.num_candidates = negatives
        self.tail = self.answer_index.answers
        self.head, self.relation = self.get_queries(torch.arange(len(self.tail), device=self.tail.device))

        is_linked = count_edges_between(data.graph, self.head, self.tail) > 1
        odds_ratio = compute_odds_ratio(count_edges_between(data.graph, *data.valid_pairs) > 0, is_linked)
        linked_probability = min(1.0, max(least_linked, odds_ratio))
        self.keep_probability = self.count_query_answers() ** -balance * torch.where(is_linked, linked_probability, 1.0)
        self.num_kept = math.ceil(float(self.keep_probability.sum()))

        # The distribution of in-batch negatives: P(answer | relation) over the kept triples.
        self.relation_answers = index = AnswerIndex(self.relation, self.tail, self.num_nodes)
        pair_index = index.lookup_answers(index.find(self.relation), self.tail[:, None])[0][:, 0]
        pair_weight = scatter_sum(pair_index, len(index.answers), self.keep_probability)
        self.answer_probability = pair_weight / scatter_sum(index.group, self.num_types, pair_weight)[index.group]

        frequency = scatter_sum(self.tail, self.num_nodes, self.keep_probability)
        weight = ((frequency + 1) ** FREQUENCY_EXPONENT * self.negative_mask).cpu().double()
        sample_size = (negatives + 1) // 2
        self.sampler = StratifiedSampler(weight * sample_size / weight.sum(), sample_size, self.tail.device)

    def __len__(self) -> int:
        return self.num_kept

    def make_batches(self, batch_size: int) -> Tensor:
        """Return one epoch of `[num_steps, num_groups, group_size]` example indices."""
        group_size = min(max(self.num_candidates // 2, 2), batch_size)
        shape = (math.ceil(len(self) / batch_size), batch_size // group_size, group_size)
        # Pareto sampling (Rosén, 1997): the lowest priorities include each example with about its probability.
        probability = self.keep_probability
        noise = torch.rand_like(probability)
        order = (noise * (1 - probability) / ((1 - noise) * probability) + 1e-9 * noise).argsort()
        kept = order[torch.randperm(math.prod(shape), device=order.device) % len(order)]
        groups = kept[self.relation[kept].argsort(stable=True)].view(-1, group_size)
        return groups[torch.randperm(len(groups), device=groups.device)].view(shape)

    def compute_losses(self, make_scorer: ScorerFactory, batch: Tensor) -> tuple[EncodedQueries, Tensor]:
        num_groups, group_size = batch.shape
        head = self.head[batch]
        relation = self.relation[batch]
        tail = self.tail[batch]
        candidates = torch.cat([tail, self.sampler(num_groups)], 1)
        queries = make_scorer(head, candidates).ask(head.flatten(), relation.flatten())
        logits = queries.logits(candidates).float().unflatten(0, batch.shape)

        group_relation = self.relation_answers.find(relation[:, group_size // 2])
        pair_index, is_answer = self.relation_answers.lookup_answers(group_relation, candidates)
        in_batch_count = (group_size - 1) * self.answer_probability[pair_index] * is_answer
        expected_count = self.sampler.expected[candidates] + in_batch_count
        # A triple's answer counts exactly once: uncorrected on the diagonal, and masked elsewhere.
        is_label = torch.eye(group_size, candidates.shape[1], dtype=torch.bool, device=batch.device)
        is_duplicate = (candidates[:, None] == tail[:, :, None]) & ~is_label
        expected_count = torch.where(is_label, 1.0, expected_count[:, None])
        corrected_logits = correct_sampled_logits(logits.clone(), expected_count, is_duplicate)
        labels = torch.arange(group_size, device=batch.device).repeat(num_groups)
        losses = F.cross_entropy(corrected_logits.flatten(0, 1), labels, reduction="none")
        if self.smoothing:
            margin = logits.diagonal(dim1=1, dim2=2) - logits[:, :, group_size:].mean(2)
            losses = losses + self.smoothing * margin.flatten()
        return queries, losses
