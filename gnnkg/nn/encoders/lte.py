from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from gnnkg.config.schema import Fraction, PositiveInt, validate_arguments
from gnnkg.graph.graph import Graph
from gnnkg.nn.component import has_graph_argument, takes_graph
from gnnkg.nn.encoders.base import Encoder
from gnnkg.nn.utils import Embeddings, PostLayer, build_post_layers
from gnnkg.ops import Linear


class LTE(Encoder):
    """Linearly transformed entities, from Zhang et al., "Rethinking Graph Convolutional Networks in
    Knowledge Graph Completion". It uses no edges.

        x' = g((x - offset) W)

    Args:
        after: The modules that make up g: any of `norm`, `dropout`, `tanh`, `relu`, `gelu` and `sigmoid`.
        dropout: The probability of the `dropout` module.
        offset: Whether to learn the offset.
        separate: Use a separate W and g for tails. `forward` returns the head embeddings, and `embed` both.
        tail_after: `after` for tails, if it differs; implies `separate`.
    """

    @validate_arguments
    def __init__(
        self,
        num_nodes: int,
        num_relations: int,
        hidden_channels: PositiveInt = 200,
        after: Sequence[PostLayer] = ("norm", "dropout"),
        dropout: Fraction = 0.3,
        offset: bool = False,
        separate: bool = False,
        tail_after: Sequence[PostLayer] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_nodes, num_relations, hidden_channels, **kwargs)
        self.offset = nn.Parameter(torch.zeros(self.in_channels)) if offset else None

        def build_transform(names: Sequence[PostLayer]) -> nn.Module:
            linear = Linear(self.in_channels, hidden_channels, bias=False)
            if self.init_maps != "random":
                nn.init.eye_(linear.weight)
            return nn.Sequential(linear, *build_post_layers(names, hidden_channels, dropout, self.init_norm))

        self.head_map = build_transform(after)
        is_separate = separate or tail_after is not None
        self.tail_map = build_transform(after if tail_after is None else tail_after) if is_separate else None

    @takes_graph
    def forward(
        self,
        edge_index: Tensor | Graph | None = None,
        edge_type: Tensor | None = None,
        x: Tensor | None = None,
        n_id: Tensor | None = None,
        edge_weight: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        return self.head_map(self._apply_offset(self.get_inputs(x, n_id))), self.relation

    def embed(self, edge_index: Tensor | Graph | None, edge_type: Tensor | None = None) -> Embeddings:
        return self._transform_tails(super().embed(edge_index, edge_type), self.entity)

    def embed_only(self, graph: Graph, entities: Tensor, fan_out: int | None) -> Embeddings:
        if not has_graph_argument(self.forward):
            return super().embed_only(graph, entities, fan_out)
        rows = self.lookup_sparse_rows(entities)
        entity, relation = self(x=rows)
        return self._transform_tails(Embeddings(entity, relation, entity), rows)

    def _transform_tails(self, embeddings: Embeddings, x: Tensor) -> Embeddings:
        if self.tail_map is None:
            return embeddings
        return embeddings._replace(tail=self.tail_map(self._apply_offset(x)))

    def _apply_offset(self, x: Tensor) -> Tensor:
        return x if self.offset is None else x - self.offset
