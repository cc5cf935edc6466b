from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from gnnkg.errors import InputError
from gnnkg.graph.graph import Graph
from gnnkg.nn.component import takes_graph
from gnnkg.nn.conv.base import RelationalConv, build_typed_incidence
from gnnkg.nn.embedding import Table
from gnnkg.ops import Incidence, aggregate, counts_to_ptr, expand_segments, matmul, scatter_sum, split_segments, take

# Up to this `num_bases`, one aggregation per basis is faster than one matrix product per (relation, source) pair.
MAX_AGGREGATED_BASES = 8


class Tiles(NamedTuple):
    """The distinct (relation, source) pairs, padded into equal tiles of one relation each."""

    gather: Incidence  # source nodes to tile slots
    scatter: Incidence  # tile slots to target nodes
    relation: Tensor  # [num_tiles]
    size: int


class FusedRGCNConv(RelationalConv):
    """The layer of Schlichtkrull et al., "Modeling Relational Data with Graph Convolutional Networks".

        x'_v = Σ_{u→v, type k} w x_u W_k + bias + x_v W_loop

    Args:
        in_channels: The input dimension.
        out_channels: The output dimension.
        num_blocks: W_k is block-diagonal, with this many blocks.
        num_bases: Instead, W_k = Σ_b a_kb V_b, with this many basis matrices.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        num_relations: int,
        num_blocks: int = 1,
        num_bases: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_relations, **kwargs)
        num_blocks = 1 if num_bases else num_blocks
        if in_channels % num_blocks or out_channels % num_blocks:
            raise InputError(
                f"num_blocks must divide in_channels={in_channels} and out_channels={out_channels}, got {num_blocks}."
            )
        block_shape = (in_channels // num_blocks, out_channels // num_blocks)
        weight = _init_xavier_uniform((num_bases or num_relations, num_blocks, *block_shape), sum(block_shape))
        self.weight = nn.Parameter(weight) if num_bases else Table(weight, "types", dense=True)
        self.mixture = None
        if num_bases:
            self.mixture = Table(_init_xavier_uniform((num_relations, num_bases), 2 * num_bases), "types", dense=True)
        self.loop_weight = nn.Parameter(_init_xavier_uniform((in_channels, out_channels), in_channels + out_channels))
        self.bias = nn.Parameter(torch.zeros(out_channels))
        self.aggregates_by_basis = num_bases is not None and num_bases <= MAX_AGGREGATED_BASES
        self.plan_key = (self.aggregates_by_basis, block_shape[0])

    def init_identity(self) -> None:
        nn.init.eye_(self.loop_weight)
        self.weight.mul_(0.1)

    def init_zero_messages(self) -> None:
        self.weight.mul_(0 if self.self_loop else 10)

    @takes_graph
    def forward(
        self, x: Tensor, edge_index: Tensor | Graph, edge_type: Tensor | None = None, edge_weight: Tensor | None = None
    ) -> Tensor:
        """Transform `[num_nodes, in_channels]` node embeddings to `[num_target_nodes, out_channels]`."""
        graph = self.get_graph(x, edge_index, edge_type, edge_weight)
        if not self.neighbours:
            return matmul(graph.select_target_rows(x), self.loop_weight)
        out = self.sum_messages(x, None, graph) + self.bias
        return out + matmul(self.own(graph.select_target_rows(x)), self.loop_weight) if self.self_loop else out

    def compute_blocks(self) -> Tensor:
        """Compute the `[num_relations, num_blocks, block_in, block_out]` diagonal blocks of each W_k."""
        return self.weight if self.mixture is None else torch.tensordot(self.mixture, self.weight, 1)

    def message(self, x_j: Tensor, edge_type: Tensor, edge_weight: Tensor) -> Tensor:
        return _apply_blocks(x_j[:, None], take(self.compute_blocks(), edge_type)) * edge_weight[:, None]

    @takes_graph
    def plan(self, graph: Graph) -> Incidence | Tiles:
        if self.aggregates_by_basis:
            return build_typed_incidence(graph)
        source, target = graph.edge_index
        num_nodes = graph.num_nodes
        pairs, pair_of_edge = (graph.edge_type * num_nodes + source).unique(return_inverse=True)
        # Large tiles waste padding and small ones copy W_k often; this size balances the two.
        num_pairs = len(source) // 4 if torch.compiler.is_compiling() else len(pairs)
        tile_size = max(8, 8 * round((num_pairs / self.num_relations * self.weight.shape[2]) ** 0.5 / 12))
        relation_ptr = counts_to_ptr(scatter_sum(pairs // num_nodes, self.num_relations))
        tile_ptr, relation = split_segments(relation_ptr, tile_size)
        num_slots = relation.shape[0] * tile_size
        tile_index, offset = expand_segments(tile_ptr.diff(), pairs.shape[0])
        slot = tile_index * tile_size + offset
        gather = Incidence((slot, pairs % num_nodes), (num_slots, num_nodes))
        scatter = Incidence((target, slot[pair_of_edge]), (graph.num_receivers, num_slots), graph.edge_weight)
        return Tiles(gather, scatter, relation, tile_size)

    def fused_sum(self, x: Tensor, relation: None, plan: Incidence | Tiles) -> Tensor:
        if isinstance(plan, Incidence):
            assert self.mixture is not None
            coefficients = self.mixture.T[:, :, None].expand(-1, -1, x.shape[1])
            basis_sums = [aggregate(plan, x, coefficient) for coefficient in coefficients]
            return matmul(torch.cat(basis_sums, 1), self.weight.flatten(0, 2))
        tiles = aggregate(plan.gather, x).view(-1, plan.size, x.shape[1])
        return aggregate(plan.scatter, _apply_blocks(tiles, take(self.compute_blocks(), plan.relation)))


# PyKEEN cannot be imported if two `MessagePassing` subclasses have the same name.
RGCNConv = FusedRGCNConv


def _apply_blocks(tiles: Tensor, blocks: Tensor) -> Tensor:
    """Multiply each of `[num_tiles, tile_size, in_channels]` tiles by its block-diagonal matrix."""
    product = torch.einsum("trbi,tbio->trbo", tiles.unflatten(2, blocks.shape[1:3]), blocks)
    return product.flatten(2).flatten(0, 1)


def _init_xavier_uniform(shape: tuple[int, ...], fan_sum: int) -> Tensor:
    bound = (12 / fan_sum) ** 0.5  # Xavier, with gain √2
    return torch.empty(shape).uniform_(-bound, bound)
