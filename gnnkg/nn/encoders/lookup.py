from typing import Any

from torch import Tensor

from gnnkg.config.schema import Fraction, validate_arguments
from gnnkg.errors import InputError
from gnnkg.graph.graph import Graph
from gnnkg.nn.component import has_graph_argument, takes_graph
from gnnkg.nn.encoders.base import Encoder
from gnnkg.nn.utils import Embeddings
from gnnkg.ops import Dropout


class Lookup(Encoder):
    """The identity encoder, which returns the embedding matrices.

    Args:
        dropout: The dropout probability on the entity embeddings.
    """

    @validate_arguments
    def __init__(self, num_nodes: int, num_relations: int, dropout: Fraction = 0.0, **kwargs: Any) -> None:
        super().__init__(num_nodes, num_relations, **kwargs)
        if self.in_channels != self.hidden_channels:
            raise InputError(
                f"in_channels must equal hidden_channels={self.hidden_channels} without an encoder, "
                f"got {self.in_channels}."
            )
        self.dropout = Dropout(dropout)

    @takes_graph
    def forward(
        self,
        edge_index: Tensor | Graph | None = None,
        edge_type: Tensor | None = None,
        x: Tensor | None = None,
        n_id: Tensor | None = None,
        edge_weight: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        return self.dropout(self.get_inputs(x, n_id)), self.relation

    def embed_only(self, graph: Graph, entities: Tensor, fan_out: int | None) -> Embeddings:
        if not has_graph_argument(self.forward):
            return super().embed_only(graph, entities, fan_out)
        entity, relation = self(x=self.lookup_sparse_rows(entities))
        return Embeddings(entity, relation, entity)
