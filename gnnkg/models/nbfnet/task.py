"""Train NBFNet, with each batch's triples masked from the graph."""

import math
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from gnnkg.config.schema import PositiveInt
from gnnkg.data.dataset import ENTITIES, RELATION
from gnnkg.data.rows import encode_rows
from gnnkg.graph.graph import Graph
from gnnkg.indexing import lookup_sorted
from gnnkg.losses.base import TrainingData
from gnnkg.models.masking import ONE_DIRECTION_PROBABILITY, MaskingPolicy
from gnnkg.models.triples import LinkPredictionTask
from gnnkg.training.context import ModelContext

SAVED_TENSORS_PER_LAYER = {"sum": 4, "pna": 16}  # of the size of the node states, for the backward pass


class NBFNetTask(LinkPredictionTask):
    """Trains on the graph without each batch's own triples.

    Args:
        remove_one_hop: Whether a step masks every edge between a head and its answer, or only the triple itself. By
            default, it masks every edge if validation triples rarely have one, and inverses if they are held out too.
        most_examples: The maximum number of queries in an epoch, resampled each epoch.
        mask_one_direction: Whether some triples that have an inverse are masked without it, so that the model also
            predicts the missing direction of a pair. It applies only if `remove_one_hop` is not set.
    """

    fixed_shapes = False

    def __init__(
        self,
        context: ModelContext,
        remove_one_hop: bool | None = None,
        most_examples: PositiveInt | None = None,
        mask_one_direction: bool = True,
    ) -> None:
        super().__init__(context)
        self.masking = MaskingPolicy(context, mask_one_direction)
        self.remove_one_hop = remove_one_hop
        self.max_examples = most_examples

    @cached_property
    def training_data(self) -> TrainingData:
        """The triples renumbered to the training graph's entities, so that no other entity is a negative."""
        triples = self.data.train.copy()
        entities = np.unique(triples[:, ENTITIES])
        triples[:, ENTITIES] = np.searchsorted(entities, triples[:, ENTITIES])
        sizes = self.data.num_relations, len(entities)
        graph = targets = Graph.from_rows(triples, sizes, self.device)
        if self.data.targets is not None:
            targets = Graph.from_rows(triples[np.isin(triples[:, RELATION], self.data.targets)], sizes, self.device)
        valid_pairs, is_in_training = lookup_sorted(entities, self.data.valid[:, ENTITIES])
        return TrainingData(targets, graph, self.context.to_tensor(valid_pairs[is_in_training.all(1)].T))

    @property
    def num_examples(self) -> int:
        return min(len(self.objective), self.max_examples or len(self.objective))

    def make_batches(self, batch_size: int) -> Tensor:
        return self.objective.make_batches(batch_size)[: math.ceil(self.num_examples / batch_size)]

    def estimate_activation_size(self, batch_size: int) -> int:
        settings = self.context.components["model"].settings
        state_size = self.training_data.graph.num_nodes * batch_size * settings["hidden_channels"]
        return state_size * settings["num_layers"] * SAVED_TENSORS_PER_LAYER[settings["aggregation"]]

    def compute_loss(self, batch: Tensor) -> Tensor:
        graph = self.training_data.graph.without(self.find_triples_to_mask(batch))
        return self.objective(lambda *_: self.model.scorer(graph), batch)

    def find_triples_to_mask(self, batch: Tensor) -> Tensor:
        """Return the indices of the training triples that are masked for `batch`: its own, and their groups."""
        graph = self.training_data.graph

        def encode_edges(head: Tensor, edge_type: Tensor, tail: Tensor) -> Tensor:
            return (head * graph.num_nodes + tail) * graph.num_types + edge_type

        batch_keys = encode_edges(*self.objective.get_triples(batch.flatten())).sort().values
        edge_keys = encode_edges(graph.edge_index[0], graph.edge_type, graph.edge_index[1])
        is_in_batch = lookup_sorted(batch_keys, edge_keys)[1].view(2, -1).any(0)
        rows = is_in_batch.nonzero()[:, 0]
        if self.remove_one_hop is None and self.masking.splits_groups:
            is_drawn = torch.rand(len(rows), device=self.device) < ONE_DIRECTION_PROBABILITY
            rows = rows[~(is_drawn & self._is_grouped[rows])]
        return (is_in_batch | torch.isin(self._mask_groups, self._mask_groups[rows])).nonzero()[:, 0]

    @cached_property
    def _is_grouped(self) -> Tensor:
        return torch.as_tensor(self.masking.is_grouped, device=self.device)

    @cached_property
    def _mask_groups(self) -> Tensor:
        """Each training triple's `[num_triples]` group id. A group is masked together."""
        masking = self.masking
        remove_one_hop = self.remove_one_hop
        if remove_one_hop is None:
            if masking.splits_groups and masking.linked_odds_ratio == 1:
                return self.context.to_tensor(masking.mask_groups)
            remove_one_hop = masking.linked_odds_ratio < 1 or bool(masking.is_undirected.any())
        if remove_one_hop:
            return self.context.to_tensor(encode_rows(np.sort(self.data.train[:, ENTITIES], 1)))
        return torch.arange(len(self.data.train), device=self.device)
