from collections.abc import Sequence
from typing import Any

from torch import Tensor

from gnnkg.config.schema import Fraction, PositiveInt, validate_arguments
from gnnkg.graph.graph import Graph
from gnnkg.nn.component import get_edge_arguments
from gnnkg.nn.conv.compgcn_conv import CompGCNConv, Composition
from gnnkg.nn.embedding import Table, VocabularyName
from gnnkg.nn.encoders.gcn import GCN
from gnnkg.nn.utils import PostLayer, build_post_layers, init_xavier_normal


class CompGCN(GCN):
    """Vashishth et al., "Composition-based Multi-Relational Graph Convolutional Networks": a stack of `CompGCNConv`
    layers, which update relations as well as entities.

        x'_v = after((Σ_{u→v, type k} w φ(x_u, z_k) W_direction(k) + φ(x_v, z_loop) W_loop) / 3)      z' = z W_relation

    Example:
        encoder = CompGCN(num_nodes, num_relations, hidden_channels=200)
        entity, relation = encoder(edge_index, edge_type)

    Args:
        composition: The function φ: product (`mult`), difference (`sub`) or circular correlation (`corr`).
        num_bases: Compose the relation embeddings from this many basis vectors.
        after: The modules that follow each layer: any of `norm`, `dropout`, `tanh`, `relu`, `gelu` and `sigmoid`.
        dropout: The probability of the `dropout` module.
        message_dropout: The dropout probability on each layer's sum of messages.
    """

    ablations = (*GCN.ablations, "ltr")

    @validate_arguments
    def __init__(
        self,
        num_nodes: int,
        num_relations: int,
        hidden_channels: PositiveInt = 200,
        composition: Composition = "mult",
        num_bases: PositiveInt | None = None,
        after: Sequence[PostLayer] = ("norm", "tanh", "dropout"),
        dropout: Fraction = 0.3,
        message_dropout: Fraction = 0.1,
        **kwargs: Any,
    ) -> None:
        self.num_bases = num_bases
        super().__init__(num_nodes, num_relations, hidden_channels, **kwargs)
        self.mixture = (
            Table(init_xavier_normal(2 * num_relations, num_bases), "types", dense=True) if num_bases else None
        )
        transform_relations = "ltr" not in self.ablation
        for in_channels, out_channels in self.widths:
            conv = CompGCNConv(
                in_channels,
                out_channels,
                2 * num_relations,
                composition,
                message_dropout,
                transform_relations,
                **self.switches,
            )
            self.add_layer(conv, build_post_layers(after, out_channels, dropout, self.init_norm))

    def get_relation_layout(self) -> tuple[int, int, VocabularyName | None]:
        if self.num_bases:
            return self.num_bases, self.in_channels, None
        return 2 * self.num_relations, self.in_channels, "types"

    def apply_layers(self, x: Tensor, graphs: Sequence[Graph]) -> tuple[Tensor, Tensor]:
        relation = self.relation if self.mixture is None else self.mixture @ self.relation
        for conv, post_layer, graph in zip(self.convs, self.post_layers, graphs):
            x, relation = conv(x, relation, *get_edge_arguments(conv, graph))
            x = post_layer(x)
        return x, relation
