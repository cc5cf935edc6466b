from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gnnkg.indexing import invert_edge_type
from gnnkg.ops import MASKED_LOGIT, Dropout, compute_logsumexp_and_mean, matmul, take

NUM_NEGATIVES = 2048  # shared by all pairs of a step


class GraphPair(NamedTuple):
    """The disjoint union of two graphs. Entity ids below `left_size` belong to the left graph."""

    left_size: int
    num_entities: int
    triples: Tensor  # [num_triples, 3]: relation, head, tail
    attributes: Tensor  # [num_attributes, 3]: entity, attribute type, index in `values`
    values: list[str]

    def get_entity_ranges(self) -> tuple[range, range]:
        return range(self.left_size), range(self.left_size, self.num_entities)

    def get_edges(self) -> tuple[Tensor, Tensor, Tensor, int]:
        """Return the `[2 * num_triples]` targets, sources and edge types, with inverses, and the number of types."""
        relation, head, tail = self.triples.T
        num_relations = int(relation.max()) + 1 if len(relation) else 1
        edge_type = torch.cat([relation, invert_edge_type(relation, num_relations)])
        return torch.cat([tail, head]), torch.cat([head, tail]), edge_type, 2 * num_relations


class AlignedPairs(NamedTuple):
    """The seed links and the accepted proposals."""

    aligned_entity: Tensor  # [num_entities]: each entity's counterpart, or itself if it has none
    is_seed: Tensor  # [num_entities]
    left_size: int

    def sample(self, count: int, seeds_only: bool = False) -> tuple[Tensor, Tensor]:
        """Sample the `[count]` left and right ids of distinct pairs. `count` must not exceed the number of seeds."""
        is_eligible = (self.is_seed if seeds_only else self.aligned_entity >= self.left_size)[: self.left_size]
        left = (torch.rand(self.left_size, device=is_eligible.device) + is_eligible).topk(count).indices
        return left, self.aligned_entity[left]


class View(nn.Module):
    """An entity encoder with its own loss. The default is a sampled softmax over the entities of both graphs."""

    min_proposal_cosine = -1.0

    def __init__(self, graphs: GraphPair, dropout: float = 0.0, temperature: float = 0.05) -> None:
        super().__init__()
        self.graphs = graphs
        self.dropout = Dropout(dropout)
        self.temperature = temperature

    def forward(self) -> Tensor:
        """Return `[num_entities, num_channels]` unnormalized embeddings."""
        raise NotImplementedError

    def encode_without_edges(self) -> Tensor:
        """Return the embeddings that the entities would have if they were isolated."""
        return self()

    def start_epoch(self, epoch: int) -> None:
        """Update the state of negative sampling."""

    def should_skip_step(self, seeds_per_step: float) -> bool:
        """Return True to skip this view's loss in this step.

        Args:
            seeds_per_step: The number of seeds per step that amounts to one pass over them per epoch.
        """
        return False

    def compute_loss(self, batch: Tensor, pairs: AlignedPairs, pair_count: int) -> Tensor:
        """Return the scalar loss on `[batch_size]` triple indices, or on up to `pair_count` sampled pairs."""
        left, right = pairs.sample(pair_count)
        num_entities = self.graphs.num_entities
        negatives = torch.randint(num_entities, (min(NUM_NEGATIVES, num_entities),), device=left.device)
        x = F.normalize(self.dropout(take(self(), torch.cat([left, right, negatives]))))
        x_left, x_right, x_negative = x.split([pair_count, pair_count, len(negatives)])
        positive_logits = ((x_left * x_right).sum(1) / self.temperature).repeat(2)
        logits = matmul(torch.cat([x_left, x_right]) / self.temperature, x_negative.T)
        is_in_pair = ((negatives == left[:, None]) | (negatives == right[:, None])).repeat(2, 1)
        logsumexp = compute_logsumexp_and_mean(logits.masked_fill_(is_in_pair, MASKED_LOGIT))[0]
        return F.softplus(logsumexp - positive_logits).mean()
