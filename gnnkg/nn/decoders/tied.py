from typing import Any

import torch
from torch import Tensor

from gnnkg.config.schema import PositiveFloat, validate_arguments
from gnnkg.indexing import split_edge_type
from gnnkg.nn.decoders.base import Decoder
from gnnkg.ops import take


class TiedDecoder(Decoder):
    """A distance model whose head and tail queries share one relation embedding, with no inverse relations.

    Args:
        margin: The score at distance 0, called γ.
        radius: The embedding range ρ. Embeddings are initialized within ±ρ, and a stored phase of ρ is the angle π.
            The default is (γ + 2) / dimension; after an encoder, set it to the scale of the encoder's output.
    """

    channels_per_dimension = 2

    @validate_arguments
    def __init__(self, channels: int, margin: float = 9.0, radius: PositiveFloat | None = None, **kwargs: Any) -> None:
        super().__init__(channels, **kwargs)
        if self.channels_per_dimension == 2:
            self.require_even_channels()
        self.dimension = channels // self.channels_per_dimension
        self.margin = margin
        self.radius = radius or (abs(margin) + 2) / self.dimension

    def init_embeddings(self, entity: Tensor, relation: Tensor) -> None:
        entity.uniform_(-self.radius, self.radius)
        relation.uniform_(-self.radius, self.radius)

    def to_radians(self, phase: Tensor) -> Tensor:
        """Convert stored phases to radians."""
        return phase * (torch.pi / self.radius)

    def encode_queries(self, head: Tensor, relation_embeddings: Tensor, relation: Tensor) -> Any:
        relation, is_inverse = split_edge_type(relation, self.num_relations)
        all_terms = self.compute_relation_terms(relation_embeddings[: self.num_relations])
        terms = take(all_terms, relation)
        return self.compute_tied_query(self.input_dropout(head), terms, is_inverse[:, None])

    def compute_relation_terms(self, relation: Tensor) -> Tensor:
        """Precompute what `compute_tied_query` needs of `[num_relations, channels]` embeddings."""
        return relation

    def compute_tied_query(self, anchor: Tensor, relation: Tensor, is_inverse: Tensor) -> Any:
        """Compute the queries. `anchor` is the head embedding, or the tail's where `[batch_size, 1]` `is_inverse`."""
        raise NotImplementedError
