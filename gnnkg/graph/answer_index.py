"""The answers of each query, as sorted tensors on the training device."""

from functools import cached_property

import torch
from torch import Tensor

from gnnkg.indexing import lookup_sorted
from gnnkg.ops import counts_to_ptr


class AnswerIndex:
    """Unique (query, answer) pairs in CSR form, with one group per query. A query is any integer key.

    Attributes:
        queries: `[num_groups]` unique keys, ascending.
        bounds: `[num_groups + 1]` CSR offsets into `answers`.
        answers: `[num_pairs]` answer ids, ascending within a group.
        group: `[num_pairs]` group indices.
    """

    def __init__(self, query: Tensor, answer: Tensor, num_candidates: int) -> None:
        self.num_candidates = num_candidates
        self.queries, group = query.unique(return_inverse=True)
        pair_keys = (group * num_candidates + answer).unique()
        self.group = pair_keys // num_candidates
        self.answers = pair_keys % num_candidates
        self.bounds = counts_to_ptr(self.group.bincount(minlength=len(self.queries)))

    def find(self, query: Tensor) -> Tensor:
        """Return the group index of each key in `query`. Every key must be present."""
        return torch.searchsorted(self.queries, query.contiguous())

    @cached_property
    def _pair_keys(self) -> Tensor:
        return self.group * self.num_candidates + self.answers

    def lookup_answers(self, groups: Tensor, candidates: Tensor) -> tuple[Tensor, Tensor]:
        """Return the indices in `answers` of `[len(groups), k]` candidates, and a mask of those that are answers."""
        return lookup_sorted(self._pair_keys, groups[:, None] * self.num_candidates + candidates)

    def get_answer_mask(self, groups: Tensor) -> Tensor:
        """Return the `[len(groups), num_candidates]` answer mask of unique `groups`, using only static shapes."""
        num_rows = len(groups)
        # All other groups write to an extra row, which is discarded.
        row = torch.full_like(self.queries, num_rows).scatter_(0, groups, torch.arange(num_rows, device=groups.device))
        mask = torch.zeros((num_rows + 1) * self.num_candidates, dtype=torch.bool, device=groups.device)
        mask.scatter_(0, row[self.group] * self.num_candidates + self.answers, True)
        return mask.view(num_rows + 1, -1)[:num_rows]
