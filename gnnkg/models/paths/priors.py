"""Statistics of a relation's tails that do not depend on the query's head."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from gnnkg.models.paths.index import AdjacencyIndex
from gnnkg.models.paths.parallel import jit_nogil
from gnnkg.models.paths.rules import PSEUDO_COUNT

MAX_TYPES_PER_ENTITY = 256  # an entity with more edge types is left out of their co-occurrence counts
EDGE_COUNT, SOURCE_COUNT, LOOP_COUNT = range(3)  # the columns of `TypeCounts.sizes`


class TypeCounts(NamedTuple):
    """The frequency and co-occurrence of edge types.

    Attributes:
        sizes: `[num_types, 3]` each type's numbers of edges, distinct sources and self-loops.
        pairs: `[num_pairs, 3]` two types, and the number of entities that have both.
    """

    sizes: np.ndarray
    pairs: np.ndarray

    @staticmethod
    def from_index(index: AdjacencyIndex, initial_counts: TypeCounts | None = None) -> TypeCounts:
        """Count the edge types of a graph, and add them to `initial_counts`."""
        num_types = index.num_types
        group_source = index.group_source
        group_sizes = np.diff(index.group_edge_ptr)
        is_loop = np.repeat(group_source, group_sizes) == index.target
        columns = [
            np.bincount(index.group_type, group_sizes, num_types),
            np.bincount(index.group_type, minlength=num_types),
            np.bincount(np.repeat(index.group_type, group_sizes)[is_loop], minlength=num_types),
        ]
        sizes = np.stack(columns, 1).astype(np.int64)

        is_counted = np.diff(index.group_ptr)[group_source] <= MAX_TYPES_PER_ENTITY
        coordinates = group_source[is_counted], index.group_type[is_counted]
        has_type = sparse.csr_array((np.ones(is_counted.sum(), np.int64), coordinates), (index.num_entities, num_types))
        cooccurrence = has_type.T @ has_type
        if initial_counts is not None:
            sizes += initial_counts.sizes
            cooccurrence = cooccurrence + initial_counts.to_cooccurrence_matrix()
        cooccurrence = cooccurrence.tocoo()
        return TypeCounts(sizes, np.column_stack([cooccurrence.row, cooccurrence.col, cooccurrence.data]))

    def to_cooccurrence_matrix(self) -> sparse.csr_array:
        """Return `pairs` as a `[num_types, num_types]` matrix."""
        rows, columns, counts = self.pairs.T
        return sparse.csr_array((counts, (rows, columns)), (len(self.sizes), len(self.sizes)))


class Priors(NamedTuple):
    """Type counts and entity frequencies, laid out for lookup by edge type.

    Attributes:
        type_sizes: `TypeCounts.sizes`.
        fit_ptr, fit_type, fit: A CSR matrix. Entry (t, u) is the fraction of the entities with type u that have type t.
        source_ptr, source, source_group: For each type, the entities that have it and their groups, largest first.
        single_edge_count: `[num_groups]` the edges of each group that are the only link between their entities.
        hubs: The entities of highest degree.
    """

    type_sizes: np.ndarray
    fit_ptr: np.ndarray
    fit_type: np.ndarray
    fit: np.ndarray
    source_ptr: np.ndarray
    source: np.ndarray
    source_group: np.ndarray
    single_edge_count: np.ndarray
    hubs: np.ndarray

    @staticmethod
    def from_counts(index: AdjacencyIndex, counts: TypeCounts, max_hubs: int) -> Priors:
        cooccurrence = counts.to_cooccurrence_matrix()
        rows = np.repeat(np.arange(index.num_types), np.diff(cooccurrence.indptr))
        columns = cooccurrence.indices
        fit = cooccurrence.data / (counts.sizes[columns, SOURCE_COUNT] + PSEUDO_COUNT) * (columns != rows)
        group_order = np.lexsort((-np.diff(index.group_edge_ptr), index.group_type))
        return Priors(
            type_sizes=counts.sizes,
            fit_ptr=cooccurrence.indptr.astype(np.int64),
            fit_type=columns.astype(np.int64),
            fit=fit.astype(np.float32),
            source_ptr=np.searchsorted(index.group_type[group_order], np.arange(index.num_types + 1)),
            source=index.group_source[group_order],
            source_group=group_order,
            single_edge_count=np.diff(np.append(0, index.is_single_edge.cumsum())[index.group_edge_ptr]),
            hubs=np.argsort(-index.degrees, kind="stable")[: min(max_hubs, np.count_nonzero(index.degrees))],
        )


class RelationCache(NamedTuple):
    """Lookup tables that the queries of one relation share.

    Attributes:
        groups: `[2, num_entities]` each entity's group of the relation and of its inverse, or -1.
        type_fit: `[num_types]` the fraction of each type's entities that are tails of the relation.
        entity_fit: `[num_entities, 2]` the maximum and the mean of `type_fit` over each entity's types.
        entity_fit_key: `[num_entities]` the inverse relation for which each row of `entity_fit` was computed.
    """

    groups: np.ndarray
    type_fit: np.ndarray
    entity_fit: np.ndarray
    entity_fit_key: np.ndarray

    @staticmethod
    def allocate(index: AdjacencyIndex) -> RelationCache:
        return RelationCache(
            groups=np.full((2, index.num_entities), -1, np.int32),
            type_fit=np.zeros(index.num_types, np.float32),
            entity_fit=np.empty((index.num_entities, 2), np.float32),
            entity_fit_key=np.full(index.num_entities, -1, np.int32),
        )


@jit_nogil
def update_relation_cache(priors: Priors, relation: int, inverse: int, cache: RelationCache, is_active: bool) -> None:
    """Write the entries of `relation` to `cache` if `is_active`, and otherwise clear them."""
    for direction, edge_type in (0, relation), (1, inverse):
        for entry in range(priors.source_ptr[edge_type], priors.source_ptr[edge_type + 1]):
            cache.groups[direction, priors.source[entry]] = priors.source_group[entry] if is_active else -1
    for entry in range(priors.fit_ptr[inverse], priors.fit_ptr[inverse + 1]):
        cache.type_fit[priors.fit_type[entry]] = priors.fit[entry] if is_active else 0
