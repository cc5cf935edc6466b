from typing import Any, ClassVar, Self

import torch
from torch import Tensor

from gnnkg.config.schema import Fraction, validate_arguments
from gnnkg.errors import InputError
from gnnkg.nn.component import Component
from gnnkg.nn.embedding import Table
from gnnkg.nn.utils import Embeddings
from gnnkg.ops import Dropout, compute_cubed_norm, matmul, pairwise, take

Keys = tuple[Tensor, ...]  # each with one row per entity


class Decoder(Component):
    """Scores a (head, relation) query against candidate tails.

    A subclass defines `query`. The score is its dot product with each candidate, unless the subclass also defines
    `compare`. Heads are predicted as the tails of inverse relations.

    Args:
        channels: The embedding dimension.
        input_dropout: The dropout probability on each query's head and relation embeddings.
    """

    has_entity_bias: ClassVar[bool] = False

    @validate_arguments
    def __init__(self, channels: int, input_dropout: Fraction = 0.0) -> None:
        super().__init__()
        self.channels = channels
        self.input_dropout = Dropout(input_dropout)
        self.entity_bias: Tensor | None = None

    def bind(self, num_nodes: int, num_relations: int) -> None:
        """Create the parameters whose shapes depend on the graph."""
        self.num_nodes = num_nodes
        self.num_relations = num_relations
        self.entity_bias = Table(torch.zeros(num_nodes), "entities") if self.has_entity_bias else None

    def create_reinitialized_copy(self) -> Self:
        instance = super().create_reinitialized_copy()
        if hasattr(self, "num_nodes"):
            instance.bind(self.num_nodes, self.num_relations)
        return instance

    def init_embeddings(self, entity: Tensor, relation: Tensor) -> None:
        """Initialize, in place, embedding matrices that reach the decoder with no encoder in between."""

    def query(self, head: Tensor, relation: Tensor) -> Any:
        """Combine `[batch_size, channels]` head and relation embeddings into the first argument of `compare`."""
        raise NotImplementedError

    def encode_queries(self, head: Tensor, relation_embeddings: Tensor, relation: Tensor) -> Any:
        """Compute the queries of `[batch_size, channels]` head embeddings and `[batch_size]` relation ids."""
        return self.query(self.input_dropout(head), self.input_dropout(take(relation_embeddings, relation)))

    def compute_keys(self, tail: Tensor) -> Keys:
        """Precompute what `compare` needs of `[num_entities, channels]` embeddings, once for all queries."""
        return (tail,)

    def compare(self, query: Any, keys: Keys, index: Tensor | None) -> Tensor:
        """Score each query against all keys, or against those in its row of `[batch_size, num_candidates]` `index`."""
        return matmul(query, keys[0].T) if index is None else pairwise("sum", None, query, keys[0], index)

    def compare_in_groups(self, query: Any, keys: Keys, num_groups: int, group_size: int) -> Tensor:
        """Score each group of `group_size` consecutive queries against its own equal slice of the keys."""
        if type(self).compare is Decoder.compare:
            group_keys = keys[0].unflatten(0, (num_groups, -1))
            return (query.unflatten(0, (num_groups, group_size)) @ group_keys.transpose(1, 2)).flatten(0, 1)
        index = torch.arange(keys[0].shape[0], device=keys[0].device).view(num_groups, 1, -1)
        return self.compare(query, keys, index.expand(-1, group_size, -1).flatten(0, 1))

    def compute_logits(
        self, query: Any, keys: Keys, batch_size: int, candidates: Tensor | None, key_index: Tensor | None
    ) -> Tensor:
        """Compute `[batch_size, num_candidates]` logits, entity bias included.

        Args:
            candidates: Entity ids, shaped as for `forward`.
            key_index: The row of each candidate in `keys`, with the same shape.
        """
        bias = self.entity_bias
        if candidates is None or key_index is None:
            logits = self.compare(query, keys, None)
            return logits if bias is None else logits.add_(bias)
        if key_index.dim() == 1:
            logits = self.compare(query, tuple(take(key, key_index) for key in keys), None)
        elif len(key_index) == batch_size:
            logits = self.compare(query, keys, key_index)
        else:
            num_groups = len(key_index)
            keys = tuple(take(key, key_index.flatten()) for key in keys)
            logits = self.compare_in_groups(query, keys, num_groups, batch_size // num_groups)
            if bias is not None:
                return (logits.unflatten(0, (num_groups, -1)) + take(bias, candidates)[:, None]).flatten(0, 1)
        return logits if bias is None else logits + take(bias, candidates)

    def forward(
        self, embeddings: Embeddings, head: Tensor, relation: Tensor, candidates: Tensor | None = None
    ) -> Tensor:
        """Compute `[batch_size, num_candidates]` logits for `[batch_size]` head and relation ids.

        Args:
            candidates: None for all entities, `[num_candidates]` entity ids that all queries share, or
                `[num_groups, num_candidates]` ids, one row per equal group of consecutive queries.
        """
        keys = self.compute_keys(embeddings.tail)
        query = self.encode_queries(take(embeddings.head, head), embeddings.relation, relation)
        return self.compute_logits(query, keys, len(relation), candidates, key_index=candidates)

    def get_coordinates(self, entity: Tensor) -> Tensor:
        """Map `[num_entities, channels]` embeddings to vectors whose cosine measures similarity."""
        return entity

    def compute_n3(self, embeddings: Tensor) -> Tensor:
        """Compute the N3 regularizer of each row of `[num_rows, channels]` embeddings."""
        return compute_cubed_norm(embeddings)

    def compute_relation_query(self, head: Tensor, tail: Tensor) -> Tensor:
        """Compute the `[batch_size, channels]` vectors whose dot product with a relation is the triple's score."""
        raise InputError(
            f"relation_weight must be 0 for {type(self).__name__}, whose score is not linear in the relation."
        )

    def require_even_channels(self) -> None:
        if self.channels % 2:
            raise InputError(f"hidden_channels must be even for {type(self).__name__}, got {self.channels}.")
