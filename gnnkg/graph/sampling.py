"""Samplers of batches and of negative entities."""

import torch
from torch import Tensor

from gnnkg.graph.answer_index import AnswerIndex
from gnnkg.ops import counts_to_ptr

FIXED_POINT_SCALE = 2**40


def make_shuffled_batches(num_examples: int, batch_size: int, device: torch.device) -> Tensor:
    """Return `[num_steps, batch_size]` example indices. The last batch is padded with the first examples."""
    order = torch.randperm(num_examples, device=device)
    return torch.cat([order, order[: -num_examples % batch_size]]).view(-1, batch_size)


class NegativeSampler:
    """Samples uniformly from the candidates that are not answers of a query, without rejection sampling."""

    def __init__(self, known: AnswerIndex) -> None:
        self.known = known
        answer_offset = torch.arange(len(known.group), device=known.group.device) - known.bounds[known.group]
        # For each answer, the number of negatives with a smaller id, offset by group so that the keys ascend.
        self._negative_rank_keys = known.group * known.num_candidates + known.answers - answer_offset

    def __call__(self, groups: Tensor, count: int) -> Tensor:
        """Return `[len(groups), count]` negative ids."""
        num_candidates = self.known.num_candidates
        start = self.known.bounds[groups, None]
        num_negatives = num_candidates - (self.known.bounds[groups + 1, None] - start)
        negative_rank = torch.randint(2**40, (len(groups), count), device=groups.device) % num_negatives.clamp(min=1)
        num_skipped = (
            torch.searchsorted(self._negative_rank_keys, groups[:, None] * num_candidates + negative_rank, right=True)
            - start
        )
        # The clamp has an effect only if every candidate is an answer.
        return (negative_rank + num_skipped).clamp(max=num_candidates - 1)


class FrequencySampler:
    """Samples a group's answers in proportion to their frequency among the pairs of `groups` and `answers`."""

    def __init__(self, known: AnswerIndex, groups: Tensor, answers: Tensor) -> None:
        self.known = known
        self._frequency = known.lookup_answers(groups, answers[:, None])[0].flatten().bincount()
        self._population = known.answers.repeat_interleave(self._frequency)
        self._population_ptr = counts_to_ptr(self._frequency)[known.bounds]

    def __call__(self, groups: Tensor, count: int) -> Tensor:
        """Return `[len(groups), count]` answer ids."""
        offset = torch.randint(2**40, (len(groups), count), device=groups.device) % self._get_population_sizes(groups)
        return self._population[self._population_ptr[groups, None] + offset]

    def get_probability(self, groups: Tensor, candidates: Tensor) -> Tensor:
        """Return the sampling probabilities of `[len(groups), k]` candidates."""
        index, is_answer = self.known.lookup_answers(groups, candidates)
        return self._frequency[index] * is_answer / self._get_population_sizes(groups)

    def _get_population_sizes(self, groups: Tensor) -> Tensor:
        return self._population_ptr[groups + 1, None] - self._population_ptr[groups, None]


class StratifiedSampler:
    """Draws systematic samples of `size` entities. Each entity's count has mean `expected`, and is within 1 of it."""

    def __init__(self, expected: Tensor, size: int, device: torch.device) -> None:
        self.expected = expected.float().to(device)
        # Fixed-point arithmetic is exact on every device.
        self._cumulative_counts = (expected.cumsum(0) * FIXED_POINT_SCALE).round().long().to(device)
        self._stride = int(self._cumulative_counts[-1]) // size
        self._stratum_starts = torch.arange(size, device=device) * self._stride

    def __call__(self, count: int) -> Tensor:
        """Return `[count, size]` entity ids."""
        starts = (
            torch.randint(2**53, (count, 1), device=self._stratum_starts.device)
            // (2**53 // FIXED_POINT_SCALE)
            % self._stride
        )
        return torch.searchsorted(self._cumulative_counts, self._stratum_starts + starts, right=True)
