import torch
import torch.nn.functional as F
from torch import Tensor

from gnnkg.indexing import lookup_sorted
from gnnkg.models.cotsae.views.base import AlignedPairs, GraphPair, View
from gnnkg.nn.embedding import Table
from gnnkg.ops import find_nearest, pairwise, take

POSITIVE_LIMIT = 0.01  # γ₁ in the paper
NEGATIVE_LIMIT = 2.0  # γ₂
NEGATIVE_WEIGHT = 0.2  # μ
NUM_NEGATIVES = 10
NEIGHBOR_UPDATE_EPOCHS = 5
NEIGHBOR_FRACTION = 0.01  # of the smaller graph
MIN_NEIGHBORS = 10
MAX_NEIGHBORS = 200


class TranslationView(View):
    """The paper's structure view: TransE on unit vectors, with a limit-based loss.

    Aligned entities are swapped in the triples, and negatives are sampled from each entity's nearest neighbors.
    """

    min_proposal_cosine = 0.5  # true pairs rarely reach the paper's 0.7 before they have been proposed
    neighbours: Tensor  # [num_entities, num_neighbors]

    def __init__(self, graphs: GraphPair, num_channels: int) -> None:
        super().__init__(graphs)
        relation, head, tail = graphs.triples.T
        self.entity = Table(torch.randn(graphs.num_entities, num_channels) / num_channels**0.5, "entities")
        self.relation = Table(torch.randn(int(relation.max()) + 1, num_channels) / num_channels**0.5, None)
        self.triple_keys = self._encode_keys(relation, head, tail).sort().values
        min_size = min(map(len, graphs.get_entity_ranges()))
        num_neighbors = min(max(round(NEIGHBOR_FRACTION * min_size), MIN_NEIGHBORS), MAX_NEIGHBORS, min_size)
        self.register_buffer("neighbours", torch.zeros(graphs.num_entities, num_neighbors, dtype=torch.int32))

    def _encode_keys(self, relation: Tensor, head: Tensor, tail: Tensor) -> Tensor:
        return (relation * self.graphs.num_entities + head) * self.graphs.num_entities + tail

    def forward(self) -> Tensor:
        return F.normalize(self.entity)

    @torch.no_grad()
    def start_epoch(self, epoch: int) -> None:
        if (epoch - 1) % NEIGHBOR_UPDATE_EPOCHS:
            return
        for ids in self.graphs.get_entity_ranges():
            x = self()[ids.start : ids.stop]
            self.neighbours[ids.start : ids.stop] = find_nearest(x, x, self.neighbours.shape[1])[1] + ids.start

    def compute_loss(self, batch: Tensor, pairs: AlignedPairs, pair_count: int) -> Tensor:
        relation, head, tail = self.graphs.triples[batch].T
        # Only one of a triple's two swapped copies is sampled, so it has weight 2.
        swaps_head = torch.rand(len(batch), device=batch.device) < 0.5
        swapped = torch.where(swaps_head, head, tail)
        is_seed = pairs.is_seed[swapped]
        is_proposal = (pairs.aligned_entity[swapped] != swapped) & ~is_seed
        head = torch.cat([head, torch.where(swaps_head, pairs.aligned_entity[head], head)])
        tail = torch.cat([tail, torch.where(swaps_head, tail, pairs.aligned_entity[tail])])
        relation = relation.repeat(2)
        weight = torch.cat([torch.ones_like(is_seed), 2 * is_seed])

        corrupts_head = torch.rand(len(head), 1, device=batch.device) < 0.5
        answer = torch.where(corrupts_head[:, 0], head, tail)
        anchor = torch.where(corrupts_head[:, 0], tail, head)
        slots = torch.randint(self.neighbours.shape[1], (len(head), NUM_NEGATIVES), device=batch.device)
        negatives = self.neighbours[answer[:, None], slots].long()
        negative_head = torch.where(corrupts_head, negatives, head[:, None])
        negative_tail = torch.where(corrupts_head, tail[:, None], negatives)
        keys = self._encode_keys(relation[:, None], negative_head, negative_tail)
        is_negative = ~lookup_sorted(self.triple_keys, keys)[1] & (negatives != answer[:, None])

        x = self()
        query = take(x, anchor) + take(F.normalize(self.relation), relation) * torch.where(corrupts_head, -1, 1)
        distance = pairwise("square", query, None, x, torch.cat([answer[:, None], negatives], 1))
        positive_loss = (distance[:, 0] - POSITIVE_LIMIT).relu()
        negative_loss = ((NEGATIVE_LIMIT - distance[:, 1:]).relu() * is_negative).sum(1)
        limit_loss = positive_loss + NEGATIVE_WEIGHT * negative_loss
        proposal_loss = 2 * is_proposal * F.softplus(distance[len(batch) :, 0])
        return ((limit_loss * weight).sum() + proposal_loss.sum()) / len(batch)
