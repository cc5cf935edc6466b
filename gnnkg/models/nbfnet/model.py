"""The NBFNet model and its scorer."""

import dataclasses
from collections.abc import Iterable
from typing import Literal

import torch
from torch import Tensor, nn

from gnnkg.config.ablations import REWIRED_END, parse_ablations
from gnnkg.config.schema import PositiveInt, validate_arguments
from gnnkg.graph.graph import Graph
from gnnkg.nn.component import Component
from gnnkg.nn.conv.nbfnet_conv import Aggregation, NBFNetConv
from gnnkg.nn.embedding import Table
from gnnkg.nn.scorer import EncodedQueries, PrecomputedScores, Scorer
from gnnkg.ops import matmul, take, validate_index

# The maximum number of elements in one layer's node states during inference. The CPU's fit in its cache.
MAX_CPU_STATE_SIZE = 2**20
MAX_GPU_STATE_SIZE = 2**26


class NBFNet(Component):
    """Zhu et al., "Neural Bellman-Ford Networks: A General Graph Neural Network Framework for Link Prediction".

        b_v = e_q if v is the head, else 0      x⁰ = b      xˡ = NBFNetConv(xˡ⁻¹, b)      score(v) = MLP([x_v, e_q])

    Messages propagate from the head of each query (head, q, ?). It has no entity embeddings, so it scores any graph
    that has the same relations.

    Example:
        model = NBFNet(num_relations)
        logits = model(edge_index, edge_type, head, relation)

    Args:
        num_relations: The number of relations, without inverses.
        hidden_channels: The dimension of a node state.
        num_layers: The number of layers, which is the maximum path length.
        aggregation: `sum`, or the paper's `pna`, which costs about four times as much.
        dependent: Whether a layer's relation embeddings are a linear function of e_q, or free parameters.
        ablation: Any of `rat`, `rat-receivers` and `wni`.
        fused: False uses PyG's message passing, which materializes a message for each edge and query.
    """

    ablations = ("rat", "rat-receivers", "wni")
    rewiring_seed: Tensor

    @validate_arguments
    def __init__(
        self,
        num_relations: int,
        hidden_channels: PositiveInt = 32,
        num_layers: PositiveInt = 6,
        aggregation: Aggregation = "pna",
        dependent: bool = True,
        ablation: str | Iterable[str] = (),
        fused: bool = True,
    ) -> None:
        super().__init__()
        self.ablation = parse_ablations(ablation, self.ablations)
        self.num_types = 2 * num_relations
        self.query = Table(torch.randn(self.num_types, hidden_channels), "types")
        self.relations = nn.ModuleList(
            _RelationEmbedding(self.num_types, hidden_channels, dependent) for _ in range(num_layers)
        )
        use_neighbors = "wni" not in self.ablation
        self.convs = nn.ModuleList(
            NBFNetConv(hidden_channels, self.num_types, aggregation, use_neighbors, fused) for _ in range(num_layers)
        )
        self.hidden = nn.Linear(2 * hidden_channels, 2 * hidden_channels)
        self.out = nn.Linear(2 * hidden_channels, 1)
        self.register_buffer("rewiring_seed", torch.randint(2**31, ()))

    def forward(
        self, edge_index: Tensor, edge_type: Tensor, head: Tensor, relation: Tensor, num_nodes: int | None = None
    ) -> Tensor:
        """Return `[batch_size, num_nodes]` logits of the tails. `relation + num_relations` predicts heads instead.

        This sorts the edges on every call. To query one graph many times, use `scorer`.
        """
        num_nodes = num_nodes or int(torch.cat([edge_index.flatten(), head]).max()) + 1
        return self.scorer(Graph.from_triples(edge_index, edge_type, num_nodes, self.num_types // 2))(head, relation)

    def scorer(self, graph: Graph) -> NBFScorer:
        """Return `score(head, relation, candidates=None)` on a graph. To train, mask each batch by `graph.without`."""
        graph.require_sizes(graph.num_nodes, self.num_types)
        rewired_end = next((REWIRED_END[name] for name in self.ablation if name in REWIRED_END), None)
        seed = int(self.rewiring_seed) if rewired_end else 0
        compact_graph, node_index = graph.get_cached(
            ("nbfnet", rewired_end, seed), lambda full_graph: _merge_isolated_nodes(full_graph, rewired_end, seed)
        )
        return NBFScorer(self, dataclasses.replace(compact_graph, hidden=graph.hidden), node_index)

    def propagate(self, graph: Graph, head: Tensor, relation: Tensor) -> Tensor:
        """Return `[batch_size, num_nodes]` logits for `[batch_size]` queries."""
        query = take(self.query, relation)
        query_index = torch.arange(len(head), device=head.device)
        x = boundary = query.new_zeros(graph.num_nodes, *query.shape).index_put((head, query_index), query)
        for relation_embedding, conv in zip(self.relations, self.convs):
            x = conv(x, boundary, relation_embedding(query), graph)
        state_weight, query_weight = self.hidden.weight.T.chunk(2)
        state_term = matmul(x.flatten(0, 1), state_weight).unflatten(0, x.shape[:2])
        hidden = state_term + (query @ query_weight + self.hidden.bias)
        return self.out(hidden.relu_())[..., 0].T


class _RelationEmbedding(nn.Module):
    """Maps `[batch_size, channels]` queries to one layer's `[num_types, batch_size, channels]` relation embeddings."""

    def __init__(self, num_types: int, channels: int, dependent: bool) -> None:
        super().__init__()
        self.of_query = nn.Linear(channels, num_types * channels) if dependent else None
        self.free = None if dependent else Table(torch.randn(num_types, 1, channels), "types")

    def forward(self, query: Tensor) -> Tensor:
        if self.free is not None:
            return self.free.expand(-1, len(query), -1)
        return self.of_query(query).view(len(query), -1, query.shape[1]).transpose(0, 1)  # type: ignore[misc]


def _merge_isolated_nodes(
    graph: Graph, rewired_end: Literal["senders", "receivers"] | None, seed: int
) -> tuple[Graph, Tensor]:
    """Return the graph of the nodes that have edges, and each original node's `[num_nodes]` index in it.

    Two extra nodes represent all isolated ones: the first as a query's head, and the last as a candidate.
    """
    nodes, edge_index = graph.edge_index.unique(return_inverse=True)
    node_count = len(nodes)
    compact_graph = Graph(edge_index, graph.edge_type, graph.edge_weight, node_count, graph.num_types, node_count)
    if rewired_end:
        compact_graph = compact_graph.rewire(rewired_end, None, seed)
    node_index = nodes.new_full((graph.num_nodes,), node_count + 1)
    node_index = node_index.index_put((nodes,), torch.arange(node_count, device=nodes.device))
    return dataclasses.replace(compact_graph, num_nodes=node_count + 2, num_receivers=node_count + 2), node_index


@dataclasses.dataclass
class NBFScorer(Scorer):
    """NBFNet on one graph.

    Attributes:
        graph: The message-passing graph, with isolated nodes merged.
        node_index: `[num_entities]` each entity's node in that graph.
    """

    model: NBFNet
    graph: Graph
    node_index: Tensor

    def ask(self, head: Tensor, relation: Tensor) -> EncodedQueries:
        head = validate_index(head, len(self.node_index), "The entity ids")
        relation = validate_index(relation, self.graph.num_types, "The relation ids")
        head_node = self.node_index[head].clamp(max=self.graph.num_nodes - 2)
        if torch.is_grad_enabled():
            logits = self.model.propagate(self.graph, head_node, relation)
        else:
            logits = self._propagate_in_chunks(head_node, relation)
        head_logits = logits.gather(1, head_node[:, None])
        return PrecomputedScores(logits.index_select(1, self.node_index).scatter(1, head[:, None], head_logits))

    def _propagate_in_chunks(self, head: Tensor, relation: Tensor) -> Tensor:
        """Propagate each distinct query once, with bounded memory."""
        num_nodes = self.graph.num_nodes
        query_keys, query_index = (relation * num_nodes + head).unique(return_inverse=True)
        max_state_size = MAX_CPU_STATE_SIZE if head.is_cpu else MAX_GPU_STATE_SIZE
        chunks = query_keys.split(max(2, max_state_size // (num_nodes * self.model.query.shape[1])))
        logits = [self.model.propagate(self.graph, keys % num_nodes, keys // num_nodes) for keys in chunks]
        return torch.cat(logits)[query_index]
