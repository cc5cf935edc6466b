"""A graph in compressed sparse row form, for the Numba kernels."""

from typing import NamedTuple

import numpy as np

from gnnkg.graph.graph import Graph
from gnnkg.indexing import invert_edge_type
from gnnkg.models.paths.parallel import jit_nogil
from gnnkg.ops.cpu import inline

invert_edge_type_jit = inline(invert_edge_type)


class AdjacencyIndex(NamedTuple):
    """Distinct edges, sorted by source, type and target. A group is the edges of one source and type.

    Attributes:
        target: `[num_edges]` target entities.
        inverse_group: `[num_edges]` the group of each edge's inverse. Its targets are all the entities that have an
            edge of the same type to the same target.
        edge_ptr: `[num_entities + 1]` offsets of each entity's edges.
        group_ptr: `[num_entities + 1]` offsets of each entity's groups.
        group_edge_ptr: `[num_groups + 1]` offsets of each group's edges.
        group_type: `[num_groups]` edge types.
        is_single_edge: `[num_edges]` whether no other edge links the same two entities.
        idf: `[num_groups]` inverse document frequencies, log(entities with an edge / group size).
        norm: `[num_entities]` the length of each entity's IDF-weighted vector of edges.
    """

    num_entities: int
    num_types: int
    target: np.ndarray
    inverse_group: np.ndarray
    edge_ptr: np.ndarray
    group_ptr: np.ndarray
    group_edge_ptr: np.ndarray
    group_type: np.ndarray
    is_single_edge: np.ndarray
    idf: np.ndarray
    norm: np.ndarray

    @staticmethod
    def from_graph(graph: Graph) -> AdjacencyIndex:
        """Index the edges of `graph` that are not hidden."""
        num_entities = graph.num_nodes
        num_types = graph.num_types
        is_visible = (graph.get_visible_weights() > 0).cpu().numpy()
        source, target = graph.edge_index.cpu().numpy()[:, is_visible]
        edge_type = graph.edge_type.cpu().numpy()[is_visible]

        group_keys, group = np.unique(source * num_types + edge_type, return_inverse=True)
        edge_keys = np.sort(group * num_entities + target)
        group, target = np.divmod(edge_keys[np.diff(edge_keys, prepend=-1) > 0], num_entities)
        group_source, group_type = np.divmod(group_keys, num_types)
        source = group_source[group]

        group_edge_ptr = np.searchsorted(group, np.arange(len(group_keys) + 1))
        inverse_type = invert_edge_type(group_type[group], num_types // 2)
        inverse_group = np.searchsorted(group_keys, target * num_types + inverse_type)
        idf = np.log(max(1, np.count_nonzero(np.bincount(source))) / np.diff(group_edge_ptr))
        _, pair, pair_edge_counts = np.unique(source * num_entities + target, return_inverse=True, return_counts=True)
        return AdjacencyIndex(
            num_entities=num_entities,
            num_types=num_types,
            target=target.astype(np.int32),
            inverse_group=inverse_group.astype(np.int32),
            edge_ptr=np.searchsorted(source, np.arange(num_entities + 1)).astype(np.int32),
            group_ptr=np.searchsorted(group_source, np.arange(num_entities + 1)).astype(np.int32),
            group_edge_ptr=group_edge_ptr.astype(np.int32),
            group_type=group_type.astype(np.int32),
            is_single_edge=pair_edge_counts[pair] == 1,
            idf=idf.astype(np.float32),
            norm=np.sqrt(np.bincount(source, idf[inverse_group], num_entities) + 1e-3).astype(np.float32),
        )

    @property
    def degrees(self) -> np.ndarray:
        return np.diff(self.edge_ptr)

    @property
    def group_source(self) -> np.ndarray:
        return np.repeat(np.arange(self.num_entities), np.diff(self.group_ptr))


def get_index(graph: Graph) -> AdjacencyIndex:
    """Return the index of `graph`, which is cached unless the graph has hidden edges."""
    if graph.hidden is not None:
        return AdjacencyIndex.from_graph(graph)
    return graph.get_cached("paths", AdjacencyIndex.from_graph)


@jit_nogil
def get_targets(index: AdjacencyIndex, entity: int, edge_type: int) -> np.ndarray:
    """Return the ascending targets of the edges of `edge_type` from `entity`."""
    start, stop = index.group_ptr[entity], index.group_ptr[entity + 1]
    group = start + np.searchsorted(index.group_type[start:stop], edge_type)
    if group == stop or index.group_type[group] != edge_type:
        return index.target[:0]
    return index.target[index.group_edge_ptr[group] : index.group_edge_ptr[group + 1]]


@jit_nogil
def get_stride(item_count: int, max_count: int) -> int:
    """Return the stride that samples at most `max_count` of `item_count` items. It bounds the work at a hub."""
    return max(1, (item_count + max_count - 1) // max_count)
