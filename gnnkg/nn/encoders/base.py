from typing import Any, ClassVar, Literal

import torch.nn.functional as F
from torch import Tensor

from gnnkg.config.schema import PositiveFloat, PositiveInt, validate_arguments
from gnnkg.errors import InputError
from gnnkg.graph.graph import Graph
from gnnkg.nn.component import Component, has_graph_argument
from gnnkg.nn.embedding import Table, VocabularyName
from gnnkg.nn.utils import Embeddings, init_xavier_normal
from gnnkg.ops import take, validate_index


class Encoder(Component):
    """Owns the `entity` and `relation` embedding matrices, which a subclass's `forward` transforms.

    `forward(edge_index, edge_type)` takes the training triples, without inverses, and returns
    `[num_nodes, hidden_channels]` entity and `[2 * num_relations, hidden_channels]` relation embeddings, inverses last.

    Args:
        num_nodes: The number of entities.
        num_relations: The number of relations, without inverses.
        hidden_channels: The embedding dimension.
        in_channels: The dimension of the input entity embeddings, if it differs.
        init_gain: The gain of the embeddings' Xavier normal initialization.
        init_std: If set, the standard std of a normal initialization instead.
        init_maps: The initialization of the weight matrices: `random`, as in the papers; `identity`, which converges
            much faster; or `silent`, which also initializes all messages to zero.
        init_norm: The initial scale of each batch norm.
        init_relation_std: `init_std` for the relation embeddings, if it differs.
    """

    ablations: ClassVar[tuple[str, ...]] = ()  # the values that the `ablation` argument accepts

    @validate_arguments
    def __init__(
        self,
        num_nodes: int,
        num_relations: int,
        hidden_channels: PositiveInt = 200,
        in_channels: PositiveInt | None = None,
        init_gain: PositiveFloat = 1.0,
        init_std: PositiveFloat | None = None,
        init_maps: Literal["random", "identity", "silent"] = "random",
        init_norm: PositiveFloat = 1.0,
        init_relation_std: PositiveFloat | None = None,
    ) -> None:
        super().__init__()
        self.num_nodes = num_nodes
        self.num_relations = num_relations
        self.hidden_channels = hidden_channels
        self.in_channels = in_channels or hidden_channels
        self.init_gain = init_gain
        self.init_maps = init_maps
        self.init_norm = init_norm
        self.entity = self._create_table(num_nodes, self.in_channels, "entities", init_std)
        self.relation = self._create_table(*self.get_relation_layout(), init_relation_std or init_std)

    def get_relation_layout(self) -> tuple[int, int, VocabularyName | None]:
        """Return the row count, dimension and vocabulary of the relation embedding matrix."""
        return 2 * self.num_relations, self.hidden_channels, "types"

    def _create_table(self, num_rows: int, channels: int, names: VocabularyName | None, std: float | None) -> Table:
        gain = self.init_gain if std is None else std * ((num_rows + channels) / 2) ** 0.5
        return Table(init_xavier_normal(num_rows, channels, gain=gain), names)

    def get_inputs(self, x: Tensor | None, n_id: Tensor | None) -> Tensor:
        """Return the `[num_nodes, in_channels]` input: the features `x`, or else the entity embeddings of `n_id`."""
        if x is None:
            return self.entity if n_id is None else take(self.entity, validate_index(n_id, self.num_nodes, "n_id"))
        if x.dim() != 2 or x.shape[1] != self.in_channels:
            raise InputError(f"x must have shape [num_nodes, in_channels={self.in_channels}], got {list(x.shape)}.")
        if n_id is not None and len(n_id) != len(x):
            raise InputError(f"x must have len(n_id)={len(n_id)} rows, got {len(x)}. Pass x[n_id].")
        return x

    def lookup_sparse_rows(self, entities: Tensor) -> Tensor:
        """Look up the input embeddings of `entities`, with a sparse gradient."""
        return F.embedding(entities, self.entity, sparse=True)

    def embed(self, edge_index: Tensor | Graph | None, edge_type: Tensor | None = None) -> Embeddings:
        """Encode all entities and relations."""
        edges: Any = edge_index, edge_type
        if isinstance(edge_index, Graph) and not has_graph_argument(self.forward):
            edges = edge_index.triples()
        entity, relation = self(*edges)
        return Embeddings(entity, relation, entity)

    def require_ablated(self) -> None:
        """Raise if a requested ablation has no effect."""

    def embed_sampled(self, graph: Graph, fan_out: int | None) -> Embeddings:
        """Encode all entities from at most `fan_out` incoming edges each, with shapes that depend only on the graph."""
        return self.embed(graph)

    def embed_only(self, graph: Graph, entities: Tensor, fan_out: int | None) -> Embeddings:
        """Encode the distinct `entities`. An override may do so in time independent of the graph's size."""
        head, relation, tail = self.embed(graph)
        rows = take(head, entities)
        return Embeddings(rows, relation, rows if tail is head else take(tail, entities))
