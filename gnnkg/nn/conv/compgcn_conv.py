import math
from typing import Any, Literal

import torch
from torch import Tensor, nn

from gnnkg.errors import InputError
from gnnkg.graph.graph import Graph
from gnnkg.indexing import split_edge_type
from gnnkg.nn.component import takes_graph
from gnnkg.nn.conv.base import RelationalConv
from gnnkg.nn.utils import init_xavier_normal
from gnnkg.ops import Dropout, Incidence, aggregate, matmul, take
from gnnkg.ops.backend import upcast_to_float32

Composition = Literal["mult", "sub", "corr"]


class CompGCNConv(RelationalConv):
    """The layer of Vashishth et al., "Composition-based Multi-Relational Graph Convolutional Networks".

        x'_v = (dropout(Σ_{u→v, type k} w φ(x_u, z_k) W_direction(k)) + φ(x_v, z_loop) W_loop) / 3
        z' = z W_relation

    The divisor counts the terms in use: two directions and the self-loop. The second half of the edge
    types are the inverses.

    Args:
        in_channels: The input dimension.
        out_channels: The output dimension.
        composition: The function φ: product (`mult`), difference (`sub`) or circular correlation (`corr`).
        dropout: The dropout probability on the sum of messages.
        transform_relations: False returns z unchanged.
    """

    fourier_bases: Tensor

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        num_relations: int,
        composition: Composition = "mult",
        dropout: float = 0.1,
        transform_relations: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_relations, **kwargs)
        if composition not in ("mult", "sub", "corr"):
            raise InputError(f"composition must be 'mult', 'sub' or 'corr', got {composition!r}.")
        if not transform_relations and in_channels != out_channels:
            raise InputError(
                "in_channels must equal out_channels without a relation transformation (ltr), "
                f"got {in_channels} and {out_channels}."
            )
        self.composition = composition
        self.transform_relations = transform_relations
        # Unused weights are sampled too, so that one seed gives every ablation the same initialization.
        self.edge_weights = nn.Parameter(torch.stack([init_xavier_normal(in_channels, out_channels) for _ in range(2)]))
        self.loop_weight = nn.Parameter(init_xavier_normal(in_channels, out_channels))
        self.relation_weight = nn.Parameter(init_xavier_normal(in_channels, out_channels))
        self.loop_relation = nn.Parameter(init_xavier_normal(1, in_channels))
        self.dropout = Dropout(dropout)
        self.output_scale = 1 / (2 * self.neighbours + self.self_loop)
        self.plan_key = composition
        if composition == "corr":
            # Stored as the sum of two float32 tensors, because not every device supports float64.
            bases = compute_correlation_bases(in_channels)
            self.register_buffer("fourier_bases", torch.stack([bases, bases - bases.float()]).float(), persistent=False)

    def init_identity(self) -> None:
        nn.init.eye_(self.loop_weight)
        nn.init.eye_(self.relation_weight)
        self.loop_relation.fill_(self.composition == "mult")
        self.loop_relation[0, 0] = float(self.composition != "sub")

    def init_zero_messages(self) -> None:
        if self.self_loop:
            self.edge_weights.zero_()
        else:
            self.edge_weights.copy_(self.loop_weight / self.output_scale)
        self.loop_weight.div_(self.output_scale)

    @takes_graph
    def forward(
        self,
        x: Tensor,
        relation: Tensor,
        edge_index: Tensor | Graph,
        edge_type: Tensor | None = None,
        edge_weight: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Update `[num_nodes, in_channels]` node and `[num_relations, in_channels]` relation embeddings."""
        graph = self.get_graph(x, edge_index, edge_type, edge_weight)
        if len(relation) != self.num_relations:
            raise InputError(f"relation must have num_relations={self.num_relations} rows, got {len(relation)}.")
        if not self.neighbours:
            out = self._compute_self_loop(graph.select_target_rows(x))
        else:
            messages = self.dropout(self.sum_messages(x, relation, graph))
            if self.self_loop:
                out = self._compute_self_loop(self.own(graph.select_target_rows(x))).add(
                    messages, alpha=self.output_scale
                )
            else:
                out = messages * self.output_scale
        return out, relation @ self.relation_weight if self.transform_relations else relation

    def _compute_self_loop(self, x: Tensor) -> Tensor:
        # φ(x, z_loop) is affine in x, so it folds into the weight matrix.
        if self.composition == "sub":
            return matmul(x - self.loop_relation, self.output_scale * self.loop_weight)
        identity = torch.eye(x.shape[1], dtype=self.loop_weight.dtype, device=x.device)
        return matmul(x, self.output_scale * self.compose(identity, self.loop_relation) @ self.loop_weight)

    def compose(self, x: Tensor, relation: Tensor) -> Tensor:
        if self.composition == "corr" and len(x):  # the FFT raises on an empty batch
            spectrum = torch.fft.rfft(upcast_to_float32(x)).conj() * torch.fft.rfft(upcast_to_float32(relation))
            return torch.fft.irfft(spectrum, x.shape[1]).to(x.dtype)
        return x * relation if self.composition == "mult" else x - relation

    def message(self, x_j: Tensor, relation: Tensor, edge_type: Tensor, edge_weight: Tensor) -> Tensor:
        composed = self.compose(x_j, take(relation, edge_type)) * edge_weight[:, None]
        _, is_inverse = split_edge_type(edge_type[:, None], self.num_relations // 2)
        return torch.where(is_inverse, composed @ self.edge_weights[1], composed @ self.edge_weights[0])

    @takes_graph
    def plan(self, graph: Graph) -> Any:
        # Each target node has one row per direction, so that W applies after the sum.
        source, target = graph.edge_index
        _, is_inverse = split_edge_type(graph.edge_type, self.num_relations // 2)
        row = 2 * target + is_inverse
        num_rows = 2 * graph.num_receivers
        if self.composition == "sub":
            return [
                Incidence((row, source), (num_rows, graph.num_nodes), graph.edge_weight),
                Incidence((row, graph.edge_type), (num_rows, graph.num_types), graph.edge_weight),
            ]
        sizes = (num_rows, graph.num_nodes, graph.num_types)
        return Incidence((row, source, graph.edge_type), sizes, graph.edge_weight)

    def fused_sum(self, x: Tensor, relation: Tensor, plan: Any) -> Tensor:
        weights: Tensor = self.edge_weights
        if self.composition == "sub":
            total = aggregate(plan[0], x) - aggregate(plan[1], relation)
        elif self.composition == "corr":
            node_basis, relation_basis, output_basis = self.fourier_bases.to(weights.dtype).sum(0)
            total = aggregate(plan, matmul(x, node_basis), relation @ relation_basis)
            weights = output_basis.T @ weights
        else:
            total = aggregate(plan, x, relation)
        return matmul(total.view(-1, 2 * total.shape[1]), weights.flatten(0, 1))


def compute_correlation_bases(channels: int) -> Tensor:
    """Compute U, V and M, stacked as `[3, channels, 3 * (channels // 2 + 1)]`, with `corr(a, b) = ((a U) * (b V)) Mᵀ`.

    Correlation is a complex product of Fourier coefficients, and a complex product takes three real products.
    """
    frequency = torch.arange(channels // 2 + 1, dtype=torch.float64)
    angle = torch.arange(channels, dtype=torch.float64)[:, None] * frequency * (2 * math.pi / channels)
    cos = angle.cos()
    sin = angle.sin()
    gain = torch.where((2 * frequency % channels) == 0, 1, 2).double() / channels
    node_basis = [cos, sin, cos + sin]
    relation_basis = [cos, -sin, cos - sin]
    output_basis = [gain * (cos + sin), gain * (sin - cos), -gain * sin]
    return torch.stack([torch.cat(blocks, 1) for blocks in (node_basis, relation_basis, output_basis)])
