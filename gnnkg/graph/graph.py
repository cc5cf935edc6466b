"""An immutable multi-relational graph, with a cache of derived structures."""

import dataclasses
import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from gnnkg.data.dataset import HEAD, RELATION, TAIL
from gnnkg.errors import IndexRangeError, InputError
from gnnkg.indexing import invert_edge_type
from gnnkg.ops import scatter_sum, validate_index

Normalization = Literal["none", "degree", "relation"]
# Keyed by the id of the weights that `to_pyg_tensors` returned, so that a layer can reuse the graph's cache.
_GRAPH_BY_WEIGHT_ID: weakref.WeakValueDictionary[int, Graph] = weakref.WeakValueDictionary()


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """An immutable graph of typed, weighted edges. It copies its inputs, so its cached sort orders stay valid.

    Create one with `Graph.from_triples`, and pass it to an encoder in place of `edge_index`.

    Attributes:
        edge_index: `[2, num_edges]` source and target nodes.
        num_types: The number of edge types: twice the number of relations, if inverses are included.
        num_receivers: Only the first `num_receivers` nodes need an output.
        hidden: The indices of masked edges.
        edge_scale: `[num_edges]` factors on the weights, which do not affect normalization.
    """

    edge_index: Tensor
    edge_type: Tensor
    edge_weight: Tensor
    num_nodes: int
    num_types: int
    num_receivers: int
    hidden: Tensor | None = None
    edge_scale: Tensor | None = None
    _derived: dict[Hashable, Any] = dataclasses.field(default_factory=dict)

    @staticmethod
    def from_edges(
        edge_index: Tensor, edge_type: Tensor, num_nodes: int, num_types: int, edge_weight: Tensor | None = None
    ) -> Graph:
        """Build a graph from `[2, num_edges]` `edge_index` and `[num_edges]` `edge_type`, without adding inverses."""
        edge_index, edge_weight = _validate_edges(edge_index, edge_type, edge_weight, num_nodes)
        edge_type = validate_index(edge_type, num_types, "The relation ids in edge_type")
        return Graph(edge_index, edge_type, edge_weight, num_nodes, num_types, num_nodes)

    @staticmethod
    def from_triples(
        edge_index: Tensor, edge_type: Tensor, num_nodes: int, num_relations: int, edge_weight: Tensor | None = None
    ) -> Graph:
        """Build a graph of the triples followed by their inverses. The inverse of `r` has type `r + num_relations`."""
        edge_index, edge_weight = _validate_edges(edge_index, edge_type, edge_weight, num_nodes)
        try:
            edge_type = validate_index(edge_type, num_relations, "The relation ids in edge_type")
        except IndexRangeError as error:
            raise IndexRangeError(f"{error} Pass the triples alone: the encoder adds their inverses.") from None
        if not torch.compiler.is_compiling() and (edge_weight < 0).any():
            raise InputError(f"edge_weight cannot be negative, got {edge_weight.min().item():g}.")
        edge_index = torch.cat([edge_index, edge_index.flip(0)], 1)
        edge_type = torch.cat([edge_type, invert_edge_type(edge_type, num_relations)])
        return Graph(edge_index, edge_type, edge_weight.repeat(2), num_nodes, 2 * num_relations, num_nodes)

    @staticmethod
    def from_rows(triples: np.ndarray, sizes: tuple[int, int], device: torch.device | str) -> Graph:
        """Build a graph from a dataset's `[num_triples, 3]` ids and its `(num_relations, num_entities)`."""
        num_relations, num_entities = sizes
        columns = torch.as_tensor(triples, dtype=torch.long, device=device).T
        edge_index = torch.stack([columns[HEAD], columns[TAIL]])
        return Graph.from_triples(edge_index, columns[RELATION], num_entities, num_relations)

    def __repr__(self) -> str:
        return f"Graph({self.num_nodes} nodes, {len(self.edge_type)} edges of {self.num_types} types)"

    def require_sizes(self, num_nodes: int, num_types: int) -> None:
        if (self.num_nodes, self.num_types) != (num_nodes, num_types):
            raise InputError(f"Expected {num_nodes} nodes and {num_types} edge types, but got a {self}.")

    def select_target_rows(self, x: Tensor) -> Tensor:
        """Return the first `num_receivers` rows of `x`."""
        return x if x.shape[0] == self.num_receivers else x[: self.num_receivers]

    def triples(self) -> tuple[Tensor, Tensor]:
        """Return the `edge_index` and `edge_type` that were passed to `from_triples`."""
        num_triples = len(self.edge_type) // 2
        return self.edge_index[:, :num_triples], self.edge_type[:num_triples]

    @property
    def is_masked(self) -> bool:
        return self.hidden is not None or self.edge_scale is not None

    def get_visible_weights(self) -> Tensor:
        weight = self.edge_weight if self.edge_scale is None else self.edge_weight * self.edge_scale
        return weight if self.hidden is None else weight.index_fill(0, self.hidden, 0)

    def to_pyg_tensors(self) -> tuple[Tensor, Tensor, Tensor]:
        """Return `edge_index`, `edge_type` and the masked `edge_weight`. The caller must not modify them."""
        weight = self.get_visible_weights()
        if not torch.compiler.is_compiling():
            _GRAPH_BY_WEIGHT_ID[id(weight)] = self
            weakref.finalize(weight, _GRAPH_BY_WEIGHT_ID.pop, id(weight), None)
        return self.edge_index, self.edge_type, weight

    @staticmethod
    def find_by_tensors(edge_index: Tensor, edge_type: Tensor, edge_weight: Tensor | None) -> Graph | None:
        """Return the graph whose `to_pyg_tensors` returned these tensors, or None."""
        graph = None if torch.compiler.is_compiling() else _GRAPH_BY_WEIGHT_ID.get(id(edge_weight))
        return graph if graph and graph.edge_index is edge_index and graph.edge_type is edge_type else None

    def get_cached[T](self, key: Hashable, build: Callable[[Graph], T]) -> T:
        """Return `build(graph)` for the unmasked graph, computed once per key."""
        if key in self._derived:
            return self._derived[key]
        unmasked_graph = dataclasses.replace(self, hidden=None, edge_scale=None)
        if torch.compiler.is_compiling() or self.edge_weight.requires_grad:
            return build(unmasked_graph)
        with torch.inference_mode(False):
            return self._derived.setdefault(key, build(unmasked_graph))

    def without(self, triples: Tensor | Sequence[int]) -> Graph:
        """Return a view that also masks `triples` and their inverses, without sorting or normalizing again.

        Args:
            triples: Indices into the triples that were passed to `from_triples`, or a boolean mask over them.
        """
        num_triples = len(self.edge_type) // 2
        rows = torch.arange(num_triples, device=self.edge_type.device)[triples]
        already_hidden = [] if self.hidden is None else [self.hidden]
        return dataclasses.replace(self, hidden=torch.cat([*already_hidden, rows, rows + num_triples]))

    def drop_edges(self) -> Graph:
        """Return a graph with the same nodes and no edges."""

        def build(graph: Graph) -> Graph:
            edges = graph.edge_index[:, :0], graph.edge_type[:0], graph.edge_weight[:0]
            return Graph(*edges, graph.num_nodes, graph.num_types, graph.num_receivers)

        return self.get_cached("no edges", build)

    def rewire(self, end: Literal["senders", "receivers"], pool: int | None, seed: int) -> Graph:
        """Resample one endpoint of every edge uniformly, from `pool` random nodes or, if it is None, from all."""

        def build(graph: Graph) -> Graph:
            senders, receivers = graph.edge_index
            sampled_nodes = _sample_endpoints(senders, graph.num_nodes, pool, seed)
            endpoints = [sampled_nodes, receivers] if end == "senders" else [senders, sampled_nodes]
            return dataclasses.replace(graph, edge_index=torch.stack(endpoints), _derived={})

        return self._get_cached_variant(("rewired", end, pool, seed), build)

    def normalize(self, by: Normalization, dtype: torch.dtype = torch.float32) -> Graph:
        """Divide each weight by √(d(u) d(v)) (`degree`), or by the target's degree in that edge type (`relation`).

        A degree is the sum of the incoming weights.
        """

        def build(graph: Graph) -> Graph:
            senders, receivers = graph.edge_index
            weight = graph.edge_weight.to(torch.promote_types(dtype, torch.float32))
            if by == "degree":
                factor = _compute_inverse_power(scatter_sum(receivers, graph.num_nodes, weight), 0.5)
                weight = weight * factor[senders] * factor[receivers]
            elif by == "relation":
                group = (graph.edge_type * graph.num_nodes + receivers).unique(return_inverse=True)[1]
                weight = weight * _compute_inverse_power(scatter_sum(group, len(group), weight), 1)[group]
            return dataclasses.replace(graph, edge_weight=weight, _derived={})

        return self._get_cached_variant(("normalized", by, dtype), build)

    def _get_cached_variant(self, key: Hashable, build: Callable[[Graph], Graph]) -> Graph:
        variant = self.get_cached(key, build)
        return (
            dataclasses.replace(variant, hidden=self.hidden, edge_scale=self.edge_scale) if self.is_masked else variant
        )


def _validate_edges(
    edge_index: Tensor, edge_type: Tensor, edge_weight: Tensor | None, num_nodes: int
) -> tuple[Tensor, Tensor]:
    """Check shapes, dtypes and node ids. Returns copies of `edge_index` and of `edge_weight`, which defaults to 1."""
    if edge_type is None or edge_type.dim() != 1 or edge_index.shape != (2, edge_type.shape[0]):
        raise InputError(
            "edge_index must have shape (2, E) and edge_type (E,), "
            f"got {tuple(edge_index.shape)} and {None if edge_type is None else tuple(edge_type.shape)}."
        )
    if edge_index.is_floating_point() or edge_type.is_floating_point():
        raise InputError(f"edge_index and edge_type must hold integers, got {edge_index.dtype} and {edge_type.dtype}.")
    if edge_weight is not None and edge_weight.shape != edge_type.shape:
        raise InputError(f"edge_weight must have shape {tuple(edge_type.shape)}, got {tuple(edge_weight.shape)}.")
    edge_index = validate_index(edge_index, num_nodes, "The entity ids in edge_index")
    if edge_weight is None:
        return edge_index, torch.ones_like(edge_type, dtype=torch.float32)
    return edge_index, edge_weight.to(torch.promote_types(edge_weight.dtype, torch.float32), copy=True)


def _compute_inverse_power(degree: Tensor, power: float) -> Tensor:
    """Return `degree ** -power`, or 0 with a finite gradient where `degree` is 0."""
    return degree.masked_fill(degree == 0, 1).pow(-power) * (degree != 0)


@torch.library.custom_op("gnnkg::sample_endpoints", mutates_args=())
def _sample_endpoints(like: Tensor, num_nodes: int, pool: int | None, seed: int) -> Tensor:
    rng = np.random.RandomState(seed)  # its stream is frozen, so a saved run reproduces its graph
    return torch.from_numpy(rng.choice(rng.permutation(num_nodes)[:pool], len(like))).to(like)


_sample_endpoints.register_fake(lambda like, num_nodes, pool, seed: like.new_empty(like.shape))
