from collections.abc import Callable
from typing import ClassVar, Literal, NamedTuple

import torch
from torch import Tensor

from gnnkg.config.schema import NonNegativeFloat
from gnnkg.graph.answer_index import AnswerIndex
from gnnkg.graph.graph import Graph
from gnnkg.graph.sampling import make_shuffled_batches
from gnnkg.nn.scorer import EncodedQueries, RegularizationWeights, Scorer
from gnnkg.ops import expand_segments, split_segments

# Takes tensors of entity ids, and returns a scorer for at least those entities. With no argument, for all entities.
ScorerFactory = Callable[..., Scorer]

MAX_UNLABELED_PER_STEP = 1024  # bounds the number of entities that a sparse step encodes


class TrainingData(NamedTuple):
    """The data that a loss may use.

    Attributes:
        targets: The triples to predict, with their inverses.
        graph: The target triples and the context triples.
        valid_pairs: The `[2, num_valid]` heads and tails of the validation triples, for their statistics only.
    """

    targets: Graph
    graph: Graph
    valid_pairs: Tensor


class Objective:
    """Groups the training triples into examples, and computes the loss of a batch of example indices.

    Args:
        n3: The weight of N3 regularization on each example's embeddings (Lacroix et al., 2018).
        query_l2: The weight of the query's squared L2 norm. N3 needs it if the decoder normalizes its input.
        relation_weight: The weight of the auxiliary relation-prediction loss (Chen et al., 2021).
        unlabeled: If only some relations are targets, how to train the entities that are in no target triple. `ignore`
            leaves their scores unconstrained, so they may outrank the answers. `regularize` applies `n3` to each as if
            it occurred in one example per epoch. `negative` samples them as negatives, which also trains them away from
            the answers that their context edges imply.
    """

    is_shift_invariant: ClassVar[bool] = (
        False  # whether adding a constant to a query's logits leaves the loss unchanged
    )

    def __init__(
        self,
        data: TrainingData,
        n3: NonNegativeFloat = 0.0,
        query_l2: NonNegativeFloat = 0.0,
        relation_weight: NonNegativeFloat = 0.0,
        unlabeled: Literal["ignore", "regularize", "negative"] = "ignore",
    ) -> None:
        targets = data.targets
        head, tail = targets.edge_index
        self.num_types = targets.num_types
        self.num_nodes = targets.num_nodes
        self.answer_index = AnswerIndex(head * self.num_types + targets.edge_type, tail, self.num_nodes)
        self.answer_frequency = self.answer_index.answers.bincount(minlength=self.num_nodes)
        self.negative_mask = (self.answer_frequency > 0) | (targets is data.graph or unlabeled == "negative")
        self.regularization = RegularizationWeights(n3, query_l2, relation_weight)
        self.unlabeled_entities = (~self.negative_mask).nonzero()[:, 0]
        self.unlabeled_n3 = n3 * len(self.unlabeled_entities) if unlabeled == "regularize" else 0.0
        self.num_candidates = self.num_nodes  # logits per example

    def build_examples(self, answers_per_example: int) -> None:
        """Split each query's answers into examples of at most `answers_per_example` answers."""
        ptr, self.query_index = split_segments(self.answer_index.bounds, answers_per_example)
        self.answer_start = ptr[:-1]
        self.answer_count = ptr.diff()
        self.example_weight = torch.ones_like(self.answer_count, dtype=torch.float32)

    def __len__(self) -> int:
        """Return the number of examples per epoch."""
        return len(self.query_index)

    def make_batches(self, batch_size: int) -> Tensor:
        """Return one epoch of `[num_steps, batch_size]` example indices."""
        return make_shuffled_batches(len(self), batch_size, self.query_index.device)

    def count_query_answers(self) -> Tensor:
        """Count the training answers of each example's query, as `[num_examples]` floats."""
        return self.answer_index.bounds.diff()[self.query_index].float()

    def get_queries(self, examples: Tensor) -> tuple[Tensor, Tensor]:
        """Return the head and the edge type of each example."""
        key = self.answer_index.queries[self.query_index[examples]]
        return key // self.num_types, key % self.num_types

    def get_triples(self, examples: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the heads, edge types and answers of all triples in `[batch_size]` examples."""
        batch_index, offset = expand_segments(self.answer_count[examples])
        examples = examples[batch_index]
        return *self.get_queries(examples), self.answer_index.answers[self.answer_start[examples] + offset]

    def __call__(self, make_scorer: ScorerFactory, batch: Tensor) -> Tensor:
        if not self.unlabeled_n3:
            return self._compute_example_loss(make_scorer, batch)
        unlabeled = self._sample_unlabeled()
        scorers: list[Scorer] = []

        def make_extended_scorer(*entities: Tensor) -> Scorer:
            scorers.append(make_scorer(*entities, unlabeled) if entities else make_scorer())
            return scorers[0]

        loss = self._compute_example_loss(make_extended_scorer, batch)
        return loss + self.unlabeled_n3 / len(self) * scorers[0].compute_tail_n3(unlabeled).mean()

    def _sample_unlabeled(self) -> Tensor:
        entities = self.unlabeled_entities
        if len(entities) <= MAX_UNLABELED_PER_STEP:
            return entities
        return entities[torch.randint(len(entities), (MAX_UNLABELED_PER_STEP,), device=entities.device)]

    def _compute_example_loss(self, make_scorer: ScorerFactory, batch: Tensor) -> Tensor:
        queries, losses = self.compute_losses(make_scorer, batch)
        batch = batch.flatten()
        if any(self.regularization):
            offset = torch.randint_like(batch, 2**31) % self.answer_count[batch]
            tail = self.answer_index.answers[self.answer_start[batch] + offset]
            losses = losses + queries.penalty(tail, self.regularization)
        weight = self.example_weight[batch].to(losses.dtype)
        return (losses * weight).sum() / weight.sum()

    def compute_losses(self, make_scorer: ScorerFactory, batch: Tensor) -> tuple[EncodedQueries, Tensor]:
        """Return the batch's encoded queries, and their `[batch_size]` losses without regularization."""
        raise NotImplementedError
