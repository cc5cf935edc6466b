"""The base class of models for n-ary facts."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from gnnkg.config.schema import Fraction, PositiveInt, validate_arguments
from gnnkg.data.dataset import ENTITIES, HEAD, PADDING_INDEX, RELATION
from gnnkg.nn.embedding import Table, VocabularyName
from gnnkg.ops import Dropout


class HypergraphModel(nn.Module):
    """Scores n-ary facts. A fact is a row of ids: its relation, then its entities, padded with -1.

    Args:
        num_entities: The number of entities.
        arities: Each relation's number of entities.
        hidden_channels: The embedding dimension.
        dropout: The dropout probability of a query.
    """

    @validate_arguments
    def __init__(
        self, num_entities: int, arities: Sequence[int], hidden_channels: PositiveInt = 200, dropout: Fraction = 0.0
    ) -> None:
        super().__init__()
        self.hidden_channels = hidden_channels
        self.max_arity = max(arities)
        self.dropout = Dropout(dropout)
        self.entity = make_uniform_table(num_entities, hidden_channels, "entities")

    def forward(self, facts: Tensor, position: Tensor, candidates: Tensor | None = None) -> Tensor:
        """Score candidate entities for one position of each fact.

        Args:
            facts: `[batch_size, 1 + max_arity]` ids.
            position: `[batch_size]` missing positions, where 0 is the first entity.
            candidates: `[batch_size, num_candidates]` entity ids. The default is all entities.

        Returns:
            `[batch_size, num_candidates]` scores.
        """
        raise NotImplementedError

    def score(self, facts: Tensor) -> Tensor:
        """Return the `[batch_size]` scores of complete facts."""
        return self(facts, torch.zeros_like(facts[:, RELATION]), facts[:, HEAD, None])[:, 0]

    def get_position_mask(self, position: Tensor) -> Tensor:
        """Return `[batch_size]` positions as a `[batch_size, max_arity]` one-hot mask."""
        return torch.arange(self.max_arity, device=position.device) == position[:, None]

    def get_context_mask(self, facts: Tensor, position: Tensor) -> Tensor:
        """Return the `[batch_size, max_arity]` mask of the positions that are neither missing nor padding."""
        return (facts[:, ENTITIES] != PADDING_INDEX) & ~self.get_position_mask(position)


def make_uniform_table(num_rows: int, num_channels: int, vocabulary: VocabularyName | None = None) -> Table:
    return Table(nn.init.xavier_uniform_(torch.empty(num_rows, num_channels)), vocabulary)
