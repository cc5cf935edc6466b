"""The baselines of Fatemi et al. (2020). Each is affine in the missing entity, so a query is encoded once."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gnnkg.config.schema import PositiveInt, validate_arguments
from gnnkg.data.dataset import ENTITIES, RELATION
from gnnkg.models.hypergraph.base import HypergraphModel, make_uniform_table
from gnnkg.nn.embedding import Table
from gnnkg.ops import matmul, pairwise, take

MIN_SHIFT_COUNT = 6  # the maximum arity that the HSimplE release assumes


class MDistMult(HypergraphModel):
    """Σ r ∘ e₁ ∘ … ∘ e_n (Fatemi et al., 2020). Subclasses first transform each entity by its position."""

    def __init__(self, num_entities: int, arities: Sequence[int], **options: Any) -> None:
        super().__init__(num_entities, arities, **options)
        self.relation = make_uniform_table(len(arities), self.hidden_channels, "relations")

    def embed_entities(self, entities: Tensor) -> Tensor:
        """Embed `[batch_size, max_arity]` ids, each for its position, as `[batch_size, max_arity, hidden_channels]`."""
        return take(self.entity, entities)

    def score_candidates(self, query: Tensor, position: Tensor, candidates: Tensor | None) -> Tensor:
        """Return the dot products of `[batch_size, hidden_channels]` queries with the candidates at `position`."""
        if candidates is None:
            return matmul(query, self.entity.T)
        return pairwise("sum", None, query, self.entity, candidates)

    def forward(self, facts: Tensor, position: Tensor, candidates: Tensor | None = None) -> Tensor:
        query = take(self.relation, facts[:, RELATION])
        embeddings = self.embed_entities(facts[:, ENTITIES].clamp(min=0))
        for factor in torch.where(self.get_context_mask(facts, position)[..., None], embeddings, 1).unbind(1):
            query = query * factor
        return self.score_candidates(self.dropout(query), position, candidates)


class MCP(MDistMult):
    """m-DistMult with a separate entity embedding matrix for each position."""

    def __init__(self, num_entities: int, arities: Sequence[int], **options: Any) -> None:
        super().__init__(num_entities * max(arities), arities, **options)
        self.entity = Table(self.entity.view(num_entities, self.max_arity, self.hidden_channels), "entities")

    def embed_entities(self, entities: Tensor) -> Tensor:
        positions = torch.arange(self.max_arity, device=entities.device)
        return take(self.entity.flatten(0, 1), entities * self.max_arity + positions)

    def score_candidates(self, query: Tensor, position: Tensor, candidates: Tensor | None) -> Tensor:
        if candidates is not None:
            rows = candidates * self.max_arity + position[:, None]
            return pairwise("sum", None, query, self.entity.flatten(0, 1), rows)
        return (self.get_position_mask(position)[..., None] * query[:, None]).flatten(1) @ self.entity.flatten(1).T


class HSimplE(MDistMult):
    """m-DistMult after rotating the entity at position p left by ⌊p · hidden_channels / 6⌋ channels."""

    def _get_channel_index(self, position: Tensor, direction: int) -> Tensor:
        """Return the `[..., hidden_channels]` index that rotates left (`direction=1`) or right (`direction=-1`)."""
        shift = position[..., None] * self.hidden_channels // max(MIN_SHIFT_COUNT, self.max_arity)
        return (torch.arange(self.hidden_channels, device=position.device) + direction * shift) % self.hidden_channels

    def embed_entities(self, entities: Tensor) -> Tensor:
        index = self._get_channel_index(torch.arange(self.max_arity, device=entities.device), 1)
        return take(self.entity, entities).gather(2, index.expand(len(entities), -1, -1))

    def score_candidates(self, query: Tensor, position: Tensor, candidates: Tensor | None) -> Tensor:
        return super().score_candidates(query.gather(1, self._get_channel_index(position, -1)), position, candidates)


class HypE(MDistMult):
    """m-DistMult after a convolution for each position (kernel size 1, stride 2) and a shared affine projection.

    Args:
        filters: The number of filters for each position.
    """

    @validate_arguments
    def __init__(self, num_entities: int, arities: Sequence[int], filters: PositiveInt = 6, **options: Any) -> None:
        super().__init__(num_entities, arities, **options)
        self.filters = nn.Parameter(torch.empty(self.max_arity, filters).uniform_(-1, 1))
        self.projection = nn.Linear(filters * ((self.hidden_channels + 1) // 2), self.hidden_channels)

    def _fuse_weights(self) -> Tensor:
        """Fuse filters and projection, both linear, into `[max_arity, ⌈hidden_channels / 2⌉, hidden_channels]`."""
        projection = self.projection.weight.unflatten(1, (self.filters.shape[1], -1))
        return torch.einsum("pf,ofi->pio", self.filters, projection)

    def embed_entities(self, entities: Tensor) -> Tensor:
        strided = self.dropout(take(self.entity, entities)[..., ::2])
        return torch.einsum("bpi,pio->bpo", strided, self._fuse_weights()) + self.projection.bias

    def score_candidates(self, query: Tensor, position: Tensor, candidates: Tensor | None) -> Tensor:
        # The transposed map is applied to the query, instead of the map to every candidate.
        position_mask = self.get_position_mask(position)[..., None]
        strided = (torch.einsum("bo,pio->bpi", query, self._fuse_weights()) * position_mask).sum(1)
        upsampled = F.pad(strided[..., None], (0, 1)).flatten(1)[:, : self.hidden_channels]
        return super().score_candidates(upsampled, position, candidates) + (query @ self.projection.bias)[:, None]
