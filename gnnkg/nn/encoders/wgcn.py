from collections.abc import Sequence
from typing import Any, Literal

from gnnkg.config.schema import Fraction, PositiveInt, validate_arguments
from gnnkg.nn.conv.wgcn_conv import WGCNConv
from gnnkg.nn.encoders.gcn import GCN
from gnnkg.nn.utils import PostLayer, build_post_layers

INNER_POST_LAYERS: tuple[PostLayer, ...] = ("norm", "tanh", "dropout")


class WGCN(GCN):
    """Shang et al., "End-to-End Structure-Aware Convolutional Networks for Knowledge Base Completion": a stack of
    `WGCNConv` layers. Batch norm, tanh and dropout follow each inner layer.

        x'_v = after((Σ_{u→v, type k} (α_k + α_inverse(k)) x_u + 2 α_loop x_v) W + bias)

    Args:
        after: The modules that follow the last layer.
        dropout: The probability of the `dropout` modules.
        normalize: Unweighted edges, as published, or symmetric degree normalization.
    """

    @validate_arguments
    def __init__(
        self,
        num_nodes: int,
        num_relations: int,
        hidden_channels: PositiveInt = 200,
        after: Sequence[PostLayer] = INNER_POST_LAYERS,
        dropout: Fraction = 0.2,
        normalize: Literal["none", "degree"] = "none",
        **kwargs: Any,
    ) -> None:
        super().__init__(num_nodes, num_relations, hidden_channels, **kwargs)
        self.normalize = normalize
        for depth, (in_channels, out_channels) in enumerate(self.widths, 1):
            conv = WGCNConv(in_channels, out_channels, 2 * num_relations, **self.switches)
            names = after if depth == len(self.widths) else INNER_POST_LAYERS
            self.add_layer(conv, build_post_layers(names, out_channels, dropout, self.init_norm))
