from typing import Literal

import torch
from torch import Tensor, nn

from gnnkg.config.schema import Fraction, PositiveInt, validate_arguments
from gnnkg.nn.embedding import Table
from gnnkg.ops import Dropout, take

# Indices of the projection matrices.
SOURCE = 0
TARGET = 1


class On2Vec(nn.Module):
    """The component-specific model of Chen et al., "On2Vec: Embedding-based Relation Prediction for
    Ontology Population".

        dissimilarity = ‖A_r s + r - B_r t‖_p

    Args:
        num_entities: The number of concepts.
        num_relations: The number of relations.
        hidden_channels: The embedding dimension.
        p: The order of the norm.
        projections: False fixes A and B at the identity, which is TransE.
        init_maps: The initialization of A and B: random with Frobenius norm 1, as in the paper, or near the identity.
        dropout: The dropout probability of the concept embeddings.
    """

    @validate_arguments
    def __init__(
        self,
        num_entities: int,
        num_relations: int,
        hidden_channels: PositiveInt = 100,
        p: Literal[1, 2] = 2,
        projections: bool = True,
        init_maps: Literal["random", "identity"] = "random",
        dropout: Fraction = 0.0,
    ) -> None:
        super().__init__()
        self.p = p
        self.projections = projections
        self.dropout = Dropout(dropout)
        self.entity = Table(_make_orthogonal(num_entities, hidden_channels), "entities")
        self.relation = Table(_make_orthogonal(num_relations, hidden_channels), "relations")
        maps = torch.stack([_make_orthogonal(num_relations, hidden_channels**2) for _ in (SOURCE, TARGET)])
        maps = maps.unflatten(2, (hidden_channels, hidden_channels))
        if init_maps == "identity":
            maps = maps + torch.eye(hidden_channels)
        self.maps = nn.Parameter(maps, requires_grad=projections)

    def apply_projection(self, entity: Tensor, side: int, relation: Tensor | None = None) -> Tensor:
        """Project `[..., batch_size]` concept ids as the `SOURCE` or `TARGET` of `[batch_size]` relations.

        Returns:
            `[..., batch_size, hidden_channels]` or, without `relation`, `[batch_size, num_relations, hidden_channels]`.
        """
        embeddings = self.dropout(take(self.entity, entity))
        if not self.projections:
            return embeddings if relation is not None else embeddings[:, None].expand(-1, len(self.relation), -1)
        if relation is not None:
            return (take(self.maps[side], relation) @ embeddings[..., None])[..., 0]
        return (embeddings @ self.maps[side].flatten(0, 1).T).unflatten(1, self.relation.shape)

    def compute_norm(self, vectors: Tensor) -> Tensor:
        return torch.linalg.vector_norm(vectors, self.p, -1)

    def forward(self, source: Tensor, target: Tensor) -> Tensor:
        """Return `[batch_size, num_relations]` dissimilarities, each under that relation's own matrices.

        Using the true relation's matrices for every candidate would leak the answer.
        """
        translated = self.apply_projection(source, SOURCE) + self.relation
        return self.compute_norm(translated - self.apply_projection(target, TARGET))

    def compute_concept_distances(self, anchor: Tensor, relation: Tensor, side: int) -> Tensor:
        """Return the `[batch_size, num_entities]` dissimilarities at `side`, with `anchor` on the other side."""
        sign = 1 if side == TARGET else -1
        query = self.apply_projection(anchor, 1 - side, relation) + take(self.relation, relation) * sign
        distances = query.new_empty(len(query), len(self.entity))
        for relation_id in relation.unique():
            mask = relation == relation_id
            concepts = self.entity @ self.maps[side, relation_id].T if self.projections else self.entity
            distances[mask] = torch.cdist(query[mask], concepts, self.p, "donot_use_mm_for_euclid_dist")
        return distances


def _make_orthogonal(num_rows: int, num_columns: int) -> Tensor:
    return nn.init.orthogonal_(torch.empty(num_rows, num_columns))
