import math
from collections.abc import Sequence
from itertools import chain
from typing import Any, Literal

from gnnkg.config.schema import Fraction, PositiveInt, validate_arguments
from gnnkg.nn.conv.rgcn_conv import RGCNConv
from gnnkg.nn.encoders.gcn import GCN
from gnnkg.nn.utils import PostLayer, build_post_layers

DEFAULT_BLOCK_SIZE = 30


class RGCN(GCN):
    """Schlichtkrull et al., "Modeling Relational Data with Graph Convolutional Networks": a stack of `RGCNConv` layers.

        x'_v = after(Σ_{u→v, type k} w x_u W_k + bias + x_v W_loop)

    Args:
        num_blocks: Each W_k is block-diagonal. The default gives the block size closest to 30.
        num_bases: Instead, each W_k is a weighted sum of this many basis matrices.
        normalize: Symmetric degree normalization, as in the study, or the mean over each relation's neighbors, as in
            the original RGCN.
        after: The modules that follow each layer.
        dropout: The probability of the `dropout` module.
    """

    @validate_arguments
    def __init__(
        self,
        num_nodes: int,
        num_relations: int,
        hidden_channels: PositiveInt = 200,
        num_blocks: PositiveInt | None = None,
        num_bases: PositiveInt | None = None,
        normalize: Literal["degree", "relation"] = "degree",
        after: Sequence[PostLayer] = ("tanh", "dropout"),
        dropout: Fraction = 0.3,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_nodes, num_relations, hidden_channels, **kwargs)
        self.normalize = normalize
        common_divisor = math.gcd(*chain.from_iterable(self.widths))
        divisors = [count for count in range(1, common_divisor + 1) if common_divisor % count == 0]
        num_blocks = num_blocks or min(divisors, key=lambda count: abs(hidden_channels / count - DEFAULT_BLOCK_SIZE))
        for in_channels, out_channels in self.widths:
            conv = RGCNConv(in_channels, out_channels, 2 * num_relations, num_blocks, num_bases, **self.switches)
            self.add_layer(conv, build_post_layers(after, out_channels, dropout, self.init_norm))
