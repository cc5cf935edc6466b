"""The similarity of entities by their shared edges."""

from typing import NamedTuple

import numpy as np

from gnnkg.indexing import invert_edge_type
from gnnkg.models.paths.candidates import SparseAccumulator
from gnnkg.models.paths.feature_kernels import accumulate_similarities
from gnnkg.models.paths.index import AdjacencyIndex, get_targets


class SimilarEntity(NamedTuple):
    entity: int
    similarity: float
    shared_edges: list[tuple[int, int]]  # edge type and target, by descending IDF


def compute_entity_similarity(index: AdjacencyIndex, entity: int) -> np.ndarray:
    """Return the `[num_entities]` IDF-weighted cosine similarities to `entity`."""
    similarities = SparseAccumulator.allocate(index.num_entities)
    accumulate_similarities(index, entity, len(index.target), similarities)
    return similarities.totals


def find_similar_entities(
    index: AdjacencyIndex, entity: int, edge_type: int, target: int, max_count: int
) -> list[SimilarEntity]:
    """Find the entities most similar to `entity` among those with an edge of `edge_type` to `target`."""
    similarities = compute_entity_similarity(index, entity)
    sources = get_targets(index, target, invert_edge_type(edge_type, index.num_types // 2))
    sources = sources[similarities[sources] > 0]
    entity_edges = _get_edges_by_inverse_group(index, entity)
    similar = []
    for source in sources[np.argsort(-similarities[sources], kind="stable")][:max_count].tolist():
        shared_groups = entity_edges.keys() & _get_edges_by_inverse_group(index, source).keys()
        ordered_groups = sorted(shared_groups, key=lambda group: (-index.idf[group], group))
        shared_edges = [entity_edges[group] for group in ordered_groups]
        similar.append(SimilarEntity(source, float(similarities[source]), shared_edges))
    return similar


def _get_edges_by_inverse_group(index: AdjacencyIndex, entity: int) -> dict[int, tuple[int, int]]:
    """Return the type and target of each edge of `entity`, under a key that equal edges of other entities share."""
    edges = slice(index.edge_ptr[entity], index.edge_ptr[entity + 1])
    groups = index.inverse_group[edges]
    edge_types = invert_edge_type(index.group_type[groups], index.num_types // 2)
    return dict(zip(groups.tolist(), zip(edge_types.tolist(), index.target[edges].tolist())))
