"""Filtered ranking of held-out triples."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gnnkg.data.dataset import ENTITIES, HELD_OUT_SPLITS, PADDING_INDEX, RELATION, Dataset
from gnnkg.data.known_answers import KnownAnswers
from gnnkg.errors import InputError, require_known
from gnnkg.evaluation.baselines import make_frequency_baseline
from gnnkg.evaluation.metrics import compute_metrics
from gnnkg.evaluation.ranking import compute_ranks, get_eval_batch_size
from gnnkg.evaluation.scoring import QueryScorer, ScoreFunction, make_score_function
from gnnkg.ops.precision import use_matmul_precision


class Ranks(NamedTuple):
    """One entry per query: its triple, the position that was predicted, and the true answer's rank."""

    triples: np.ndarray
    position: np.ndarray
    rank: np.ndarray


class _QueryBatch(NamedTuple):
    triples: Tensor
    filtered: tuple[Tensor, Tensor]  # the row and column of each known answer


class Evaluator:
    """Computes filtered ranks and metrics for any scorer.

    Example:
        metrics = Evaluator(gnnkg.read_facts("umls")).evaluate(model.eval().scorer(graph), "test")

    Args:
        data: The dataset. Answers from any of its splits are filtered out.
        device: Where the scorer takes its inputs.
        positions: The columns of a triple to predict, where 0 is the relation. The default is every entity.
    """

    def __init__(
        self, data: Dataset, device: str | torch.device = "cpu", positions: Sequence[int] | None = None
    ) -> None:
        self.data = data
        self.device = torch.device(device)
        self.positions = positions or range(1, data.train.shape[1])
        self._batches: dict[tuple[str, int], list[_QueryBatch]] = {}
        self._baseline_metrics: dict[str, dict[str, float]] = {}

    def evaluate(self, scorer: QueryScorer, split: str = "test") -> dict[str, float]:
        """Return `mrr`, `mr`, `hits@1`, `hits@3` and `hits@10` over the head and tail queries of a split.

        Args:
            scorer: Maps `head` and `relation`, both `[batch_size]`, to `[batch_size, num_entities]` scores.
                `relation + num_relations` asks for heads.
            split: `valid` or `test`.
        """
        # Ranking overwrites the scores, which may be a view of the caller's tensor.
        score = make_score_function(lambda head, relation: scorer(head, relation).clone(), self.data.num_relations)
        return compute_metrics(self.rank(score, split).rank)

    @torch.no_grad()
    def rank(self, score: ScoreFunction, split: str, filtered: bool = True) -> Ranks:
        """Rank the true id at each position of each triple in `split`."""
        triples = self.get_triples(split)
        excluded_entities = self._get_excluded_entities(split)
        parts = []
        with use_matmul_precision("ieee"):
            for position in self.positions:
                ranks = []
                for batch in self._get_batches(split, position):
                    scores = score(batch.triples, position)
                    if excluded_entities is not None:
                        scores.index_fill_(1, excluded_entities, 2 * -scores.abs().max() - 1)
                    ranks.append(
                        compute_ranks(scores, batch.triples[:, position], batch.filtered if filtered else None)
                    )
                if ranks:
                    queries = triples[triples[:, position] != PADDING_INDEX]
                    parts.append((queries, np.full(len(queries), position), torch.cat(ranks).numpy()))
        return Ranks(*map(np.concatenate, zip(*parts)))

    def evaluate_frequency_baseline(self, split: str) -> dict[str, float]:
        """Return the metrics of ranking by popularity, which are computed once."""
        if split not in self._baseline_metrics:
            ranks = self.rank(make_frequency_baseline(self.data, self.device), split)
            self._baseline_metrics[split] = compute_metrics(ranks.rank)
        return self._baseline_metrics[split]

    def get_triples(self, split: str) -> np.ndarray:
        """Return a held-out split, or raise `InputError` if it is empty."""
        require_known("split", [split], HELD_OUT_SPLITS)
        if not len(triples := self.data.get_split(split)):
            raise InputError(f"The {split} split is empty.")
        return triples

    @cached_property
    def _known_answers(self) -> KnownAnswers:
        return KnownAnswers(np.vstack([self.data.get_observed_triples(), self.data.valid, self.data.test]))

    def _get_batches(self, split: str, position: int) -> list[_QueryBatch]:
        if (split, position) not in self._batches:
            triples = self.data.get_split(split)
            queries = triples[triples[:, position] != PADDING_INDEX]
            query_index, answer = self._known_answers.find(queries, position)
            num_candidates = self.data.num_relations if position == RELATION else self.data.num_entities
            batch_size = get_eval_batch_size(num_candidates, self.device)
            batches = []
            for start in range(0, len(queries), batch_size):
                matches = slice(*np.searchsorted(query_index, [start, start + batch_size]))
                filtered = self._to_tensor(query_index[matches] - start), self._to_tensor(answer[matches])
                batches.append(_QueryBatch(self._to_tensor(queries[start : start + batch_size]), filtered))
            self._batches[split, position] = batches
        return self._batches[split, position]

    def _get_excluded_entities(self, split: str) -> Tensor | None:
        """In the inductive setting, return the entities outside the graph on which `split` is ranked."""
        data = self.data
        if data.inference_triples is None:
            return None
        graph_triples = data.inference_triples if data.uses_inference_graph(split) else data.train
        entities = np.vstack([graph_triples, data.get_split(split)])[:, ENTITIES]
        return self._to_tensor(np.setdiff1d(np.arange(data.num_entities), entities))

    def _to_tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, dtype=torch.long, device=self.device)
