from typing import Any

import torch
from torch import Tensor, nn

from gnnkg.graph.graph import Graph
from gnnkg.nn.component import takes_graph
from gnnkg.nn.conv.base import RelationalConv, build_typed_incidence
from gnnkg.nn.embedding import Table
from gnnkg.ops import Incidence, aggregate, matmul, take


class WGCNConv(RelationalConv):
    """The layer of Shang et al., "End-to-End Structure-Aware Convolutional Networks for KB Completion".

        x'_v = (Σ_{u→v, type k} w (α_k + α_inverse(k)) x_u + 2 α_loop x_v) W + bias

    The second half of the edge types are the inverses.

    Args:
        in_channels: The input dimension.
        out_channels: The output dimension.
    """

    plan_key = "shared"

    def __init__(self, in_channels: int, out_channels: int, num_relations: int, **kwargs: Any) -> None:
        super().__init__(num_relations, **kwargs)
        bound = out_channels**-0.5
        self.weight = nn.Parameter(torch.empty(in_channels, out_channels).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(out_channels).uniform_(-bound, bound))
        self.alpha = Table(torch.randn(num_relations + 1, 1), "types")

    def init_identity(self) -> None:
        nn.init.eye_(self.weight)
        self.bias.zero_()
        self.alpha.mul_(0.1)
        self.alpha[-1] = 0.5

    def init_zero_messages(self) -> None:
        self.alpha[:-1] = 0 if self.self_loop else self.alpha[:-1] + 0.5
        # At `lr`, α grows faster than the embeddings, and the model overfits to the target edges in its input graph.
        self.alpha.dense = True

    @takes_graph
    def forward(
        self, x: Tensor, edge_index: Tensor | Graph, edge_type: Tensor | None = None, edge_weight: Tensor | None = None
    ) -> Tensor:
        """Transform `[num_nodes, in_channels]` node embeddings to `[num_target_nodes, out_channels]`."""
        graph = self.get_graph(x, edge_index, edge_type, edge_weight)
        alpha = self.alpha[:-1]
        loop_alpha = 2 * self.alpha[-1]
        if not self.neighbours:
            return matmul(graph.select_target_rows(x), loop_alpha * self.weight) + self.bias
        total = self.sum_messages(x, alpha + alpha.roll(self.num_relations // 2, 0), graph)
        if self.self_loop:
            total = total.addcmul(self.own(graph.select_target_rows(x)), loop_alpha)
        return matmul(total, self.weight) + self.bias

    def message(self, x_j: Tensor, relation: Tensor, edge_type: Tensor, edge_weight: Tensor) -> Tensor:
        return x_j * (take(relation, edge_type) * edge_weight[:, None])

    @takes_graph
    def plan(self, graph: Graph) -> Incidence:
        return build_typed_incidence(graph)

    def fused_sum(self, x: Tensor, relation: Tensor, plan: Incidence) -> Tensor:
        return aggregate(plan, x, relation.expand(-1, x.shape[1]))
