from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map

from gnnkg.errors import InputError
from gnnkg.graph.cache import GraphCache
from gnnkg.graph.graph import Graph
from gnnkg.nn.component import Component, has_graph_argument
from gnnkg.nn.pyg import MessagePassing
from gnnkg.ops import Incidence


class RelationalConv(Component, MessagePassing):
    """A message-passing layer that sums messages over typed edges, in fused kernels where possible.

    A subclass defines `message`, the reference implementation. It may also define `plan`, which sorts a graph's edges
    once, and `fused_sum`, which computes the same sum with no `[num_edges, channels]` tensor. The fused path is used
    unless per-edge messages are required: by an explainer, a message hook, a gradient for the edge weights, or a
    subclass that overrides `message` or the aggregation.

    Args:
        num_relations: The number of edge types, inverses included.
        neighbours: Whether to pass messages.
        self_loop: Whether to add the self-loop term.
        fused: False always uses `message`.
        loop_dropout: The probability of dropping a node's whole self-loop term in a training step.
    """

    plan: Any
    fused_sum: Any
    propagate: Any
    plan_key: Any = None  # layers of one class with equal keys share a graph's cached plan; None disables sharing

    def __init__(
        self,
        num_relations: int,
        neighbours: bool = True,
        self_loop: bool = True,
        fused: bool = True,
        loop_dropout: float = 0.0,
    ) -> None:
        super().__init__(aggr="sum", node_dim=0)
        if not (neighbours or self_loop):
            raise InputError("At least one of neighbours and self_loop must be true, got both false.")
        self.num_relations = num_relations
        self.neighbours = neighbours
        self.self_loop = self_loop
        self.fused = fused and self._has_fused_implementation()
        self.loop_dropout = loop_dropout
        self._graph_cache = GraphCache(Graph.from_edges)

    def __init_subclass__(cls, **kwargs: Any) -> None:
        # PyG generates a `propagate` for each class that it instantiates; an inherited one ignores explanation masks.
        cls.propagate = MessagePassing.propagate
        super().__init_subclass__(**kwargs)

    @classmethod
    def _has_fused_implementation(cls) -> bool:
        """Return True if the most derived class that defines message passing also defines `fused_sum`."""
        names = {"message", "aggregate", "update", "fused_sum"}
        return "fused_sum" in next(vars(parent) for parent in cls.__mro__ if names & vars(parent).keys())

    def init_identity(self) -> None:
        """Initialize the self-loop to the identity, and the messages to small values."""

    def init_zero_messages(self) -> None:
        """Initialize the messages to zero, after `init_identity`, so that the layer returns its input exactly.

        Without a self-loop the messages are the only output, so they are initialized at full scale instead.
        """

    def own(self, x: Tensor) -> Tensor:
        """Return the input of the self-loop: `[num_nodes, channels]` features, after `loop_dropout`."""
        if not (self.training and self.loop_dropout and self.neighbours):
            return x
        return x * F.dropout(torch.ones_like(x[:, :1]), self.loop_dropout)

    def get_graph(self, x: Tensor, edge_index: Tensor | Graph, edge_type: Any, edge_weight: Tensor | None) -> Graph:
        """Return the edges as a `Graph`, validated against the sizes of `x` and of this layer."""
        graph = (
            edge_index if isinstance(edge_index, Graph) else Graph.find_by_tensors(edge_index, edge_type, edge_weight)
        )
        if graph is None:
            return self._graph_cache(edge_index, edge_type, x.shape[0], self.num_relations, edge_weight)
        graph.require_sizes(x.shape[0], self.num_relations)
        return graph

    def sum_messages(
        self,
        x: Tensor,
        relation: Tensor | None,
        edge_index: Tensor | Graph,
        edge_type: Tensor | None = None,
        edge_weight: Tensor | None = None,
    ) -> Tensor:
        """Sum `message` over each target node's incoming edges, to `[num_target_nodes, channels]`."""
        graph = self.get_graph(x, edge_index, edge_type, edge_weight)
        needs_messages = self.explain or self._message_forward_hooks or self._message_forward_pre_hooks
        if self.fused and not needs_messages and not graph.edge_weight.requires_grad:
            return self.fused_sum(x, relation, self._get_plan(graph))
        weight = graph.get_visible_weights().to(x.dtype)
        out = self.propagate(graph.edge_index, x=x, relation=relation, edge_type=graph.edge_type, edge_weight=weight)
        return graph.select_target_rows(out)

    def _get_plan(self, graph: Graph) -> Any:
        """Return the cached plan, with zero weights on the graph's masked edges."""
        key: Any = self if self.plan_key is None else (type(self), self.plan_key)
        plan = graph.get_cached(key, self._make_plan)
        if not graph.is_masked:
            return plan

        def has_edge_weights(leaf: Any) -> bool:
            return isinstance(leaf, Incidence) and leaf.weight is graph.edge_weight

        if not any(map(has_edge_weights, tree_leaves(plan))):
            return self._make_plan(graph)
        weight = graph.get_visible_weights()
        return tree_map(lambda leaf: leaf.replace_weight(weight) if has_edge_weights(leaf) else leaf, plan)

    def _make_plan(self, graph: Graph) -> Any:
        if has_graph_argument(self.plan):
            return self.plan(graph)
        return self.plan(graph.edge_index, graph.edge_type, graph.get_visible_weights(), graph.num_nodes)


def build_typed_incidence(graph: Graph) -> Incidence:
    """Build the plan for `out[target] += weight * a[source] * b[edge_type]`."""
    source, target = graph.edge_index
    sizes = (graph.num_receivers, graph.num_nodes, graph.num_types)
    return Incidence((target, source, graph.edge_type), sizes, graph.edge_weight)
