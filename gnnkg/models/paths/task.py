"""Train the reranker on folds of the training triples, each masked in turn."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gnnkg.config.schema import Fraction, PositiveInt
from gnnkg.data.dataset import PADDING_INDEX, RELATION
from gnnkg.errors import InputError
from gnnkg.graph.graph import Graph
from gnnkg.indexing import lookup_sorted
from gnnkg.models.masking import ONE_DIRECTION_PROBABILITY, MaskingPolicy
from gnnkg.models.paths.index import get_index
from gnnkg.models.paths.model import GraphStatistics, Paths, PathScorer
from gnnkg.models.paths.priors import TypeCounts
from gnnkg.models.paths.reranker import compute_ranking_loss
from gnnkg.models.triples import TripleTask
from gnnkg.training.context import ModelContext

QUERIES_PER_BLOCK = 2**13
NORMALIZATION_SAMPLE_SIZE = 2000


class Examples(NamedTuple):
    """The arguments of `Reranker.forward`, and `[num_examples, shortlist_size]` labels of the masked answers."""

    features: Tensor
    candidate_mask: Tensor
    query_features: Tensor
    relation: Tensor
    is_answer: Tensor


class PathsTask(TripleTask):
    """Masks folds of the training triples in turn, and trains the reranker to recover them.

    Args:
        hidden_share: The fraction of the training triples in each fold.
        folds: The maximum number of folds.
        most_examples: The maximum number of queries with a masked answer on their shortlist. About twice as many are
            tried at most.
        mask_one_direction: Whether some triples that have an inverse are masked without it, so that the model also
            predicts the missing direction of a pair.
    """

    def __init__(
        self,
        context: ModelContext,
        hidden_share: Fraction = 0.125,
        folds: PositiveInt = 8,
        most_examples: PositiveInt = 150_000,
        mask_one_direction: bool = True,
    ) -> None:
        super().__init__(context)
        self.masking = MaskingPolicy(context, mask_one_direction)
        self.fold_fraction = hidden_share
        self.max_folds = folds
        self.max_examples = most_examples
        self._scorers: dict[Graph, PathScorer] = {}

    @cached_property
    def model(self) -> Paths:
        model: Paths = self.context.build_module()
        model.knowledge = model.compute_statistics(self.context.graph)
        # The missing direction of a pair is a linked candidate, which retrieval must then not penalize.
        model.linked_odds_ratio.fill_(1 if self.masking.splits_groups else self.masking.linked_odds_ratio)
        model.undirected.copy_(torch.from_numpy(self.masking.is_undirected).repeat(2))
        return model

    def get_extra_tensors(self) -> dict[str, Tensor]:
        assert self.model.knowledge is not None
        return self.model.knowledge.to_tensors()

    def make_scorer(self, graph: Graph) -> PathScorer:
        self.model.eval()
        if graph not in self._scorers:
            statistics = self.model.knowledge if graph is self.context.graph else None
            self._scorers[graph] = self.model.scorer(graph, statistics)
        return self._scorers[graph]

    def sample_folds(self) -> list[np.ndarray]:
        """Sample the indices of each fold's training triples, which resemble the held-out triples."""
        train = self.data.train
        groups = self.masking.mask_groups
        rng = np.random.default_rng(self.context.seed)
        is_target = np.isin(train[:, RELATION], self.data.get_target_relations())
        probability = is_target * np.where(self.masking.is_linked, np.float32(self.masking.linked_odds_ratio), 1)
        folds: list[np.ndarray] = []
        while len(folds) < self.max_folds:
            sampled_groups = rng.permutation(np.unique(groups[rng.random(len(train))[groups] < probability]))
            partition = np.array_split(sampled_groups, round(1 / max(self.fold_fraction, 1e-3)))
            folds += [np.flatnonzero(np.isin(groups, fold_groups)) for fold_groups in partition]
        folds = [fold for fold in folds[: self.max_folds] if len(fold)]
        if self.masking.splits_groups:
            return [self._split_groups(fold, is_target, rng) for fold in folds]
        return folds

    def _split_groups(self, fold: np.ndarray, is_target: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Reduce random groups of `fold` to one random target triple each, whose inverses then stay in the graph."""
        groups = self.masking.mask_groups
        target_rows = rng.permutation(fold[is_target[fold]])
        representatives = target_rows[np.unique(groups[target_rows], return_index=True)[1]]
        masked_alone = representatives[rng.random(len(representatives)) < ONE_DIRECTION_PROBABILITY]
        return np.union1d(fold[~np.isin(groups[fold], groups[masked_alone])], masked_alone)

    def _generate_example_blocks(self) -> Iterator[Examples]:
        """Yield the queries whose shortlist contains a masked answer."""
        model = self.model
        assert model.knowledge is not None
        mined_index = get_index(self.context.graph)
        num_entities = self.data.num_entities
        rng = np.random.default_rng(self.context.seed)
        remaining_queries = 2 * self.max_examples
        for fold in self.sample_folds():
            graph = self.context.graph.without(self.context.to_tensor(fold))
            index = get_index(graph)
            statistics = GraphStatistics(model.knowledge.rules, TypeCounts.from_index(index))
            extractor = model.make_extractor(index, statistics)
            head, tail = graph.edge_index[:, graph.hidden].cpu().numpy()
            edge_type = graph.edge_type[graph.hidden].cpu().numpy()
            query_keys, query_index = np.unique(edge_type * num_entities + head, return_inverse=True)
            answer_keys = np.sort(query_index * num_entities + tail)
            for block in np.array_split(rng.permutation(len(query_keys)), len(query_keys) // QUERIES_PER_BLOCK + 1):
                block.sort()
                relations, heads = np.divmod(query_keys[block], num_entities)
                entities, features, query_features = extractor(heads, relations, mined_index)
                candidate_mask = entities != PADDING_INDEX
                is_answer = lookup_sorted(answer_keys, block[:, None] * num_entities + entities)[1] & candidate_mask
                rows = rng.permutation(np.flatnonzero(is_answer.any(1)))
                fields = torch.from_numpy(features).half(), candidate_mask, query_features, relations, is_answer
                yield Examples(*(torch.as_tensor(field)[rows] for field in fields))
                remaining_queries -= len(block)
                if remaining_queries <= 0:
                    return

    @cached_property
    def examples(self) -> Examples:
        buffers: list[Tensor] = []
        example_count = 0
        for block in self._generate_example_blocks():
            buffers = buffers or [field.new_empty(self.max_examples, *field.shape[1:]) for field in block]
            stop = min(self.max_examples, example_count + len(block.relation))
            for buffer, field in zip(buffers, block):
                buffer[example_count:stop] = field[: stop - example_count]
            example_count = stop
            if example_count == self.max_examples:
                break
        if not example_count:
            raise InputError(
                f"The graph is too small for paths: none of its {len(self.data.train):,} training triples is retrieved"
                " as a candidate when it is masked."
            )
        return Examples(*(buffer[:example_count].to(self.device) for buffer in buffers))

    @property
    def num_examples(self) -> int:
        return len(self.examples.relation)

    def start_epoch(self, epoch: int) -> bool:
        if epoch == 1:
            stride = max(1, self.num_examples // NORMALIZATION_SAMPLE_SIZE)
            sample = Examples(*(field[::stride] for field in self.examples))
            self.model.network.fit_normalization(sample.features[sample.candidate_mask].float(), sample.query_features)
        return True

    def compute_loss(self, batch: Tensor) -> Tensor:
        features, *inputs, is_answer = (field.index_select(0, batch) for field in self.examples)
        return compute_ranking_loss(self.model.network(features.float(), *inputs), is_answer)
