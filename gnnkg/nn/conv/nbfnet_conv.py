from typing import Literal

import torch
from torch import Tensor, nn

from gnnkg.graph.graph import Graph
from gnnkg.nn.component import takes_graph
from gnnkg.nn.conv.base import RelationalConv, build_typed_incidence
from gnnkg.ops import Incidence, aggregate, largest, matmul, scatter_sum, take

Aggregation = Literal["sum", "pna"]
NUM_STATISTICS = 4
NUM_SCALERS = 3
MIN_VARIANCE = 1e-6
MIN_SCALE = 0.01


class NBFNetConv(RelationalConv):
    """The layer of Zhu et al., "Neural Bellman-Ford Networks". Each node has one hidden state per query.

        x'_v = x_v + ReLU(LayerNorm(W [x_v, AGGREGATE({x_u ∘ w_r for u→v of type r} and b_v)]))

    Args:
        channels: The dimension of a hidden state.
        num_relations: The number of edge types, inverses included.
        aggregation: `sum`, or `pna` (Corso et al., 2020): the mean, maximum, minimum and standard std, each
            times 1, s_v and 1 / s_v, where s_v is log(degree + 1) over its mean.
        neighbours: False aggregates only the boundary condition b_v.
        fused: False always uses `message`.
    """

    plan_key = "shared"

    def __init__(
        self,
        channels: int,
        num_relations: int,
        aggregation: Aggregation = "sum",
        neighbours: bool = True,
        fused: bool = True,
    ) -> None:
        super().__init__(num_relations, neighbours, fused=fused)
        self.aggregation = aggregation
        num_aggregates = NUM_STATISTICS * NUM_SCALERS if aggregation == "pna" else 1
        self.linear = nn.Linear((1 + num_aggregates) * channels, channels)
        self.norm = nn.LayerNorm(channels)

    @takes_graph
    def forward(
        self,
        x: Tensor,
        boundary: Tensor,
        relation: Tensor,
        edge_index: Tensor | Graph,
        edge_type: Tensor | None = None,
        edge_weight: Tensor | None = None,
    ) -> Tensor:
        """Update the hidden states.

        Args:
            x, boundary: `[num_nodes, batch_size, channels]`.
            relation: `[num_relations, batch_size, channels]`.
        """
        graph = self.get_graph(x, edge_index, edge_type, edge_weight)
        graph = graph if self.neighbours else graph.drop_edges()
        aggregated = self.sum_messages(x.flatten(1), relation.flatten(1), graph)
        self_weight, message_weight = self.linear.weight.T.tensor_split([x.shape[2]])
        if self.aggregation == "sum":
            update = matmul((aggregated.view_as(x) + boundary).flatten(0, 1), message_weight)
        else:
            update = self._apply_pna(aggregated.unflatten(2, x.shape[1:]), boundary, graph, message_weight)
        update = update.add_(matmul(x.flatten(0, 1), self_weight)).add_(self.linear.bias)
        return x + self.norm(update).relu_().view_as(x)

    def _apply_pna(self, aggregated: Tensor, boundary: Tensor, graph: Graph, weight: Tensor) -> Tensor:
        """Apply `weight` to the scaled statistics of `[num_nodes, 4, batch_size, channels]` aggregated messages."""
        total, squares, maximum, minimum = aggregated.unbind(1)
        degree = scatter_sum(graph.edge_index[1], graph.num_nodes, graph.get_visible_weights()).to(total.dtype)
        count = 1 + degree[:, None, None]
        mean = (total + boundary) / count
        variance = (squares.addcmul(boundary, boundary) / count).addcmul(mean, mean, value=-1)
        std = variance.clamp(min=MIN_VARIANCE).sqrt()
        extremes = boundary + (maximum - boundary).relu_(), boundary - (boundary - minimum).relu_()
        statistics = torch.cat([mean, *extremes, std], 2)
        # Isolated nodes are excluded from the mean, so that adding more of them changes no score.
        scale = count.log() / (count.log().sum() / (count > 1).sum().clamp(min=1)).clamp(min=MIN_SCALE)
        scalers = torch.cat([torch.ones_like(scale), scale, 1 / scale.clamp(min=MIN_SCALE)], 1)
        # Scaling commutes with the matrix product, whose output has a quarter of the channels.
        products = matmul(statistics.flatten(0, 1), torch.cat(weight.chunk(NUM_SCALERS), 1))
        return (products.view(*total.shape[:2], NUM_SCALERS, -1) * scalers[:, None]).sum(2).flatten(0, 1)

    def message(self, x_j: Tensor, relation: Tensor, edge_type: Tensor) -> Tensor:
        return x_j * take(relation, edge_type)

    def aggregate(self, inputs: Tensor, index: Tensor, dim_size: int, edge_weight: Tensor) -> Tensor:  # type: ignore[override]
        """Compute the weighted sum; under `pna`, stack it with the sum of squares, the maximum and the minimum."""
        zeros = inputs.new_zeros(dim_size, inputs.shape[1])
        weight = edge_weight[:, None]
        total = zeros.index_add(0, index, weight * inputs)
        if self.aggregation == "sum":
            return total

        def scatter_max(messages: Tensor) -> Tensor:
            masked = messages.masked_fill(weight == 0, -torch.inf)
            return (zeros - torch.inf).scatter_reduce(0, index[:, None].expand_as(inputs), masked, "amax")

        squares = zeros.index_add(0, index, weight * inputs.square())
        return torch.stack([total, squares, scatter_max(inputs), -scatter_max(-inputs)], 1)

    @takes_graph
    def plan(self, graph: Graph) -> Incidence:
        return build_typed_incidence(graph)

    def fused_sum(self, x: Tensor, relation: Tensor, plan: Incidence) -> Tensor:
        total = aggregate(plan, x, relation)
        if self.aggregation == "sum":
            return total
        squares = aggregate(plan, x.square(), relation.square())
        return torch.stack([total, squares, largest(plan, x, relation), -largest(plan, x, -relation)], 1)
