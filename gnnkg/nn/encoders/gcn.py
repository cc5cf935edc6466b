from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from gnnkg.config.ablations import REWIRED_END, parse_ablations
from gnnkg.config.schema import Fraction, PositiveFloat, PositiveInt, validate_arguments
from gnnkg.errors import InputError, require_known
from gnnkg.graph.cache import GraphCache
from gnnkg.graph.graph import Graph, Normalization
from gnnkg.graph.neighborhood import mask_unsampled_edges, sample_neighborhood
from gnnkg.nn.component import get_edge_arguments, has_graph_argument, takes_graph
from gnnkg.nn.conv.base import RelationalConv
from gnnkg.nn.encoders.base import Encoder
from gnnkg.nn.utils import Embeddings


class GCN(Encoder):
    """A stack of relational layers over the training triples and their inverses.

    A subclass calls `add_layer` once for each `(in_channels, out_channels)` pair in `widths`.

    Args:
        num_layers: The number of message-passing layers (hops).
        mid_channels: The dimension between layers, if it is not `hidden_channels`.
        ablation: Any of `rat`, `rat-receivers`, `wni`, `wsi` and, for CompGCN, `ltr`.
        pool: Under either RAT, the number of entities from which the rewired endpoints are sampled.
        loop_dropout: The probability of dropping an entity's self-loop in a step, which leaves only its messages.
        fused: False computes one message per edge through PyG, which is slower and gives the same result.
    """

    ablations = (*REWIRED_END, "wni", "wsi")
    normalize: Normalization = "degree"
    rewiring_seed: Tensor

    @validate_arguments
    def __init__(
        self,
        num_nodes: int,
        num_relations: int,
        hidden_channels: PositiveInt = 200,
        num_layers: PositiveInt = 1,
        mid_channels: PositiveInt | None = None,
        ablation: str | Iterable[str] = (),
        pool: PositiveInt | None = None,
        loop_dropout: Fraction = 0.0,
        fused: bool = True,
        init_gain: PositiveFloat = 2**0.5,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_nodes, num_relations, hidden_channels, init_gain=init_gain, **kwargs)
        self.ablation = parse_ablations(ablation)
        self.pool = pool
        self.rewired_end = next((end for name, end in REWIRED_END.items() if name in self.ablation), None)
        if "ltr" in self.ablation and "ltr" not in self.ablations:
            raise InputError(f"Ablation 'ltr' requires a relation transformation, and {type(self).__name__} has none.")
        require_known("ablation of a GCN", self.ablation, self.ablations)
        if pool is not None and not self.rewired_end:
            raise InputError(f"pool={pool} requires the ablation 'rat' or 'rat-receivers'.")
        if pool is not None and pool > num_nodes:
            raise InputError(f"pool must be <= the number of entities, {num_nodes}, got {pool}.")
        inner_channels = [mid_channels or hidden_channels] * (num_layers - 1)
        self.widths = list(pairwise([self.in_channels, *inner_channels, hidden_channels]))
        self.switches: dict[str, Any] = {
            "neighbours": "wni" not in self.ablation,
            "self_loop": "wsi" not in self.ablation,
            "fused": fused,
            "loop_dropout": loop_dropout,
        }
        self.convs = nn.ModuleList()
        self.post_layers = nn.ModuleList()
        self.register_buffer("rewiring_seed", torch.randint(2**31, (), device="cpu"))
        self._read_seed()
        self.register_load_state_dict_post_hook(GCN._read_seed)
        self._graph_cache = GraphCache(Graph.from_triples)

    def _read_seed(self, *_: Any) -> None:
        self._seed = int(self.rewiring_seed)  # cached, so that a step needs no host synchronization

    def add_layer(self, conv: RelationalConv, after: nn.Module) -> None:
        """Append a layer, initialized according to `init_maps`, and the module that follows it."""
        if not isinstance(conv, RelationalConv):
            raise InputError(f"conv must be an instance of gnnkg.RelationalConv, got {type(conv).__name__}.")
        with torch.no_grad():
            if self.init_maps != "random":
                conv.init_identity()
            if self.init_maps == "silent":
                conv.init_zero_messages()
        self.convs.append(conv)
        self.post_layers.append(after)

    @takes_graph
    def forward(
        self,
        edge_index: Tensor | Graph,
        edge_type: Tensor | None = None,
        x: Tensor | None = None,
        n_id: Tensor | None = None,
        edge_weight: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Compute `[num_nodes, channels]` node and `[2 * num_relations, channels]` relation embeddings.

        Args:
            edge_index: `[2, num_triples]` heads and tails, without inverses; or a `Graph`, with no `edge_type`.
            x: `[num_nodes, in_channels]` node features, which replace the entity embeddings.
            n_id: For a subgraph, the entity id of each node.
            edge_weight: The multiplicity of each triple: 0 removes it, and 2 counts it twice.
        """
        x = self.get_inputs(x, n_id)
        if not isinstance(edge_index, Graph):
            graph = self._graph_cache(edge_index, edge_type, x.shape[0], self.num_relations, edge_weight)
        elif edge_type is None and edge_weight is None:
            graph = edge_index
        else:
            raise InputError("edge_type and edge_weight must be None if edge_index is a Graph.")
        graph.require_sizes(x.shape[0], 2 * self.num_relations)
        return self.apply_layers(x, [self.get_message_graph(graph)] * len(self.convs))

    def get_message_graph(self, graph: Graph) -> Graph:
        """Return the message-passing graph: rewired under a RAT ablation, then normalized."""
        if self.rewired_end:
            graph = graph.rewire(self.rewired_end, self.pool, self._seed)
        return graph.normalize(self.normalize, self.entity.dtype)

    def apply_layers(self, x: Tensor, graphs: Sequence[Graph]) -> tuple[Tensor, Tensor]:
        """Apply each layer to its graph, and return the node and relation embeddings."""
        for conv, post_layer, graph in zip(self.convs, self.post_layers, graphs):
            x = post_layer(conv(x, *get_edge_arguments(conv, graph)))
        return x, self.relation

    @torch.enable_grad()
    def require_ablated(self) -> None:
        """Raise if a layer ignores `switches`, which would make the ablated term look irrelevant."""
        if self.entity.is_meta or self.num_nodes < 3 or not {"wni", "wsi"} & set(self.ablation):
            return
        edge_index = torch.tensor([[1], [0]], device=self.entity.device)
        was_training = self.training
        encoded = self.eval().embed(edge_index, edge_index[1]).head
        self.train(was_training)
        # Node 1 is the only neighbor of node 0, and node 2 is isolated.
        for name, switch, target, source in ("wni", "neighbours", 0, 1), ("wsi", "self_loop", 2, 2):
            if name in self.ablation:
                gradient = torch.autograd.grad(encoded[target].exp().sum(), self.entity, materialize_grads=True)[0]
                if gradient[source].any():
                    raise InputError(
                        f"{name} has no effect on {type(self).__name__}. Pass **self.switches to its layers, and omit "
                        f"that term from their forward unless self.{switch} is true."
                    )

    def _supports_sampling(self) -> bool:
        methods = [self.forward, *(getattr(conv, name, None) for conv in self.convs for name in ("forward", "plan"))]
        return all(map(has_graph_argument, methods))

    def embed_sampled(self, graph: Graph, fan_out: int | None) -> Embeddings:
        if fan_out is None or "wni" in self.ablation or not self._supports_sampling():
            return self.embed(graph)
        graph = self.get_message_graph(graph)
        entity, relation = self.apply_layers(self.entity, [mask_unsampled_edges(graph, fan_out) for _ in self.convs])
        return Embeddings(entity, relation, entity)

    def embed_only(self, graph: Graph, entities: Tensor, fan_out: int | None) -> Embeddings:
        layers: Any = self.convs
        if not self._supports_sampling():
            return super().embed_only(graph, entities, fan_out)
        graph = self.get_message_graph(graph)
        graphs: list[Graph] = []
        for conv in layers:
            subgraph, entities = sample_neighborhood(graph, entities, fan_out if conv.neighbours else 0)
            graphs.insert(0, subgraph)
        entity, relation = self.apply_layers(self.lookup_sparse_rows(entities), graphs)
        return Embeddings(entity, relation, entity)
