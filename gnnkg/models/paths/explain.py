"""Explain a triple by the rule groundings and the similar entities that support it."""

import functools
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import torch

from gnnkg.data.dataset import Dataset
from gnnkg.graph.graph import Graph
from gnnkg.indexing import invert_edge_type
from gnnkg.models.inference import PathExplainer
from gnnkg.models.path_format import Edge, decode_edge, describe_path, format_edge, list_path_triples
from gnnkg.models.paths.extractor import FeatureExtractor
from gnnkg.models.paths.model import Paths
from gnnkg.models.paths.rules import PSEUDO_COUNT, find_rule
from gnnkg.models.paths.similarity import find_similar_entities
from gnnkg.models.paths.walk import PathBuffer, decode_edge_types, enumerate_paths

MAX_SIMILAR_ENTITIES = 3
MAX_SHARED_EDGES = 3


class Grounding(NamedTuple):
    """A path that instantiates a rule's body, with that rule's counts."""

    edges: list[Edge]
    support: int
    pca_body_size: int

    @property
    def confidence(self) -> float:
        return self.support / (self.pca_body_size + PSEUDO_COUNT)


def make_untrained_explainer(data: Dataset, graph: Graph) -> PathExplainer:
    """Mine rules from `graph`, to explain the suggestions of a model that has no paths of its own."""
    with torch.random.fork_rng([]):
        extractor = Paths(data.num_relations).scorer(graph).extractor
    return PathExplainer(functools.partial(explain_with_rules, extractor, data), len(graph.triples()[1]))


def explain_with_rules(extractor: FeatureExtractor, data: Dataset, triple: list[int], top: int) -> dict[str, Any]:
    """Return the `top` `paths`, the `similar` entities, and the paths' `edges`, weighted by confidence."""
    relation, head, tail = triple
    groundings = find_groundings(extractor, head, relation, tail)[:top]
    paths = [
        describe_path(data, edges, f"this pattern held in {support:,} of {body_size:,} cases")
        | {"held": support, "cases": body_size}
        for edges, support, body_size in groundings
    ]
    similar = []
    if extractor.flags.similar_heads:
        similar += _describe_similar_entities(extractor, data, "head", (head, relation, tail), top)
    if extractor.flags.similar_tails:
        inverse = invert_edge_type(relation, data.num_relations)
        similar += _describe_similar_entities(extractor, data, "tail", (tail, inverse, head), top)
    edges = list_path_triples(data, [(grounding.edges, grounding.confidence) for grounding in groundings])
    return {"paths": paths, "similar": similar, "edges": edges}


def find_groundings(extractor: FeatureExtractor, head: int, relation: int, tail: int) -> list[Grounding]:
    """Find the paths from `head` to `tail` that have a rule: one per rule by descending confidence, then the rest."""
    index = extractor.adjacency
    counts, slots, base = extractor.rules
    paths = PathBuffer.allocate(index)
    path_ptr = paths.path_ptr[: enumerate_paths(index, head, extractor.limits, paths) + 1]
    rule_path_counts = Counter[int]()
    ranked = []
    for path in np.flatnonzero(paths.end[: path_ptr[-1]] == tail):
        body_key = int(paths.body_key[np.searchsorted(path_ptr, path, "right") - 1])
        edge_types = decode_edge_types(body_key, index.num_types)
        rule = find_rule(slots, counts.key, base, body_key, relation)
        is_enabled = extractor.flags.links if len(edge_types) == 1 else extractor.flags.paths
        if rule < 0 or not edge_types or not is_enabled:
            continue
        entities: list[int] = []
        while path >= 0:
            entities.insert(0, int(paths.end[path]))
            path = paths.parent[path]
        edges = list(zip(entities, edge_types, entities[1:]))
        grounding = Grounding(edges, int(counts.support[rule]), int(counts.pca_body_size[rule]))
        rule_path_counts[rule] += 1
        sort_key = rule_path_counts[rule] > 1, -grounding.confidence, len(edges)
        ranked.append((sort_key, grounding))
    return [grounding for _, grounding in sorted(ranked, key=lambda entry: entry[0])]


def _describe_similar_entities(
    extractor: FeatureExtractor, data: Dataset, role: str, edge: Edge, top: int
) -> list[dict[str, Any]]:
    """Describe the entities that are similar to the source of `edge`, and have the same edge to its target."""
    source, edge_type, target = edge
    descriptions = []
    max_count = min(top, MAX_SIMILAR_ENTITIES)
    for entity, similarity, shared_edges in find_similar_entities(extractor.adjacency, *edge, max_count):
        analogous_edge = entity, edge_type, target
        examples = "; ".join(format_edge(data, (entity, *shared)) for shared in shared_edges[:MAX_SHARED_EDGES])
        text = (
            f"{format_edge(data, analogous_edge)}, and {_get_label(data, entity)} is like {_get_label(data, source)}"
            f" in {len(shared_edges):,} of its facts ({examples})"
        )
        descriptions.append(
            {
                "name": data.entities[entity],
                "like": role,
                "likeness": similarity,
                "fact": decode_edge(data, analogous_edge),
                "shared": len(shared_edges),
                "text": text,
            }
        )
    return descriptions


def _get_label(data: Dataset, entity: int) -> str:
    return data.labels.get(data.entities[entity], data.entities[entity])
