"""Paths, rules and features against brute-force references."""

from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pytest
import torch

import gnnkg
from gnnkg.models.paths import features as f
from gnnkg.models.paths import parallel
from gnnkg.models.paths.index import AdjacencyIndex
from gnnkg.models.paths.priors import TypeCounts
from gnnkg.models.paths.rules import mine_rules
from gnnkg.models.paths.walk import PathBuffer, PathLimits, decode_edge_types, enumerate_paths

NUM_NODES = 14  # the last has no edge
NUM_RELATIONS = 2
NUM_TYPES = 2 * NUM_RELATIONS
UNPRUNED = PathLimits(depth=3, min_probability=1e-12)
QUERY_RELATIONS, QUERY_HEADS = np.divmod(np.arange(NUM_TYPES * NUM_NODES), NUM_NODES)


@pytest.fixture(params=range(2))
def graph(request):
    torch.manual_seed(request.param)
    edge_index = torch.randint(NUM_NODES - 1, (2, 30))
    return gnnkg.Graph.from_triples(edge_index, torch.randint(NUM_RELATIONS, (30,)), NUM_NODES, NUM_RELATIONS)


def get_edges(graph):
    sources, targets = graph.edge_index.tolist()
    return set(zip(sources, graph.edge_type.tolist(), targets))


def iterate_simple_paths(edges, entities, body=()):
    """Yield the body and the end of each simple path that extends `entities`."""
    if len(body) == UNPRUNED.depth:
        return
    for source, edge_type, target in edges:
        if source == entities[-1] and target not in entities:
            yield (*body, edge_type), target
            yield from iterate_simple_paths(edges, [*entities, target], (*body, edge_type))


def count_rules_reference(edges):
    """Return the fields of `Counts` for each rule, by its body's edge types and its relation."""
    link_counts = Counter((source, target) for source, _, target in edges)
    queries = {(source, edge_type) for source, edge_type, _ in edges}
    pairs_by_body = defaultdict(set)
    for head in range(NUM_NODES):
        for body, end in iterate_simple_paths(edges, [head]):
            pairs_by_body[body].add((head, end))
    rules = {}
    for body, pairs in pairs_by_body.items():
        for relation in range(NUM_TYPES):
            supporting = [(head, tail) for head, tail in pairs if (head, relation, tail) in edges]
            pca_pairs = [(head, tail) for head, tail in pairs if (head, relation) in queries]
            if supporting and body != (relation,):
                single_edge_count = sum(link_counts[pair] == 1 for pair in supporting)
                unlinked_count = sum(not link_counts[pair] for pair in pca_pairs)
                rules[*body, relation] = len(supporting), single_edge_count, len(pca_pairs), unlinked_count, len(pairs)
    return rules


def decode_counts(counts):
    rows = zip(*(column.tolist() for column in counts))
    return {tuple(decode_edge_types(key, NUM_TYPES)): tuple(values) for key, *values in rows}


def test_enumerated_paths_match_reference(graph):
    index = AdjacencyIndex.from_graph(graph)
    paths = PathBuffer.allocate(index)
    for head in range(NUM_NODES):
        actual = Counter(
            (tuple(decode_edge_types(paths.body_key[body], NUM_TYPES)), end)
            for body in range(1, enumerate_paths(index, head, UNPRUNED, paths))
            for end in paths.end[paths.path_ptr[body] : paths.path_ptr[body + 1]]
        )
        assert actual == Counter(iterate_simple_paths(get_edges(graph), [head]))


@pytest.mark.parametrize("thread_count", [1, 3])
def test_rule_counts_match_reference(graph, thread_count, monkeypatch):
    monkeypatch.setattr("gnnkg.models.paths.rules.HEADS_PER_CHUNK", 3)
    monkeypatch.setattr(torch, "get_num_threads", lambda: thread_count)
    rules = mine_rules(AdjacencyIndex.from_graph(graph), UNPRUNED)
    assert decode_counts(rules.counts) == count_rules_reference(get_edges(graph))


def test_initial_counts_are_added(graph):
    index = AdjacencyIndex.from_graph(graph)
    counts = mine_rules(index, UNPRUNED).counts
    np.testing.assert_array_equal(mine_rules(index, UNPRUNED, counts).counts[1:], 2 * np.array(counts[1:]))


def compute_features_reference(edges, rules, head, relation, tail):
    """Return some of a candidate's unscaled features, by column."""
    entity_edges = [{(t, target) for source, t, target in edges if source == entity} for entity in range(NUM_NODES)]
    answers = [{target for t, target in entity_edges[entity] if t == relation} for entity in range(NUM_NODES)]
    is_linked = any(target == tail for _, target in entity_edges[head])

    confidences = [0, 0]
    for body, end in set(iterate_simple_paths(edges, [head])):
        if end == tail and (*body, relation) in rules:
            support, single_edge_support, pca_size, unlinked_size, _ = rules[*body, relation]
            successes = support - single_edge_support if is_linked else single_edge_support
            unlinked_trials = single_edge_support + unlinked_size
            trials = pca_size - unlinked_trials if is_linked else unlinked_trials
            confidences.append(successes / (trials + 5))

    def find_sources(edge):
        return {entity for entity in range(NUM_NODES) if edge in entity_edges[entity]}

    head_groups = [[entity for entity in find_sources(edge) - {head} if answers[entity]] for edge in entity_edges[head]]
    head_fractions = [sum(tail in answers[entity] for entity in group) / (len(group) + 3) for group in head_groups]
    tail_fractions = [len(group & answers[head]) / (len(group) + 2) for group in map(find_sources, entity_edges[tail])]
    return {
        f.MAX_CONFIDENCE: max(confidences),
        f.SECOND_CONFIDENCE: sorted(confidences)[-2],
        f.RULE_COUNT: sum(confidence > 0 for confidence in confidences),
        f.SQUARED_HEAD_COOCCURRENCE: sum(fraction**2 for fraction in head_fractions),
        f.MAX_TAIL_COOCCURRENCE: max(tail_fractions, default=0),
        f.TAIL_FREQUENCY: len(find_sources((relation, tail))),
        f.DEGREE: len(entity_edges[tail]),
        f.IS_HEAD: int(tail == head),
    }


def test_features_match_reference(graph):
    edges = get_edges(graph)
    rules = count_rules_reference(edges)
    model = gnnkg.Paths(NUM_RELATIONS, depth=UNPRUNED.depth, least_chance=UNPRUNED.min_probability)
    entities, features, _ = model.scorer(graph).extractor(QUERY_HEADS, QUERY_RELATIONS)
    unscaled = np.expm1(features) * [feature.scale for feature in f.FEATURES]
    for head, relation, shortlist, rows in zip(QUERY_HEADS, QUERY_RELATIONS, entities, unscaled):
        eligible = {head} | {source for source, _, _ in edges}
        assert set(shortlist) - {-1} == {tail for tail in eligible if (head, relation, tail) not in edges}
        for tail, row in zip(shortlist[shortlist >= 0], rows):
            expected = compute_features_reference(edges, rules, head, relation, tail)
            assert {column: row[column] for column in expected} == pytest.approx(expected, abs=1e-4)


def test_masked_triple_is_subtracted_from_rule_support():
    """The only support of the rule `0, 1 → 2` is the masked triple."""
    graph = gnnkg.Graph.from_triples(torch.tensor([[0, 1, 0], [1, 2, 2]]), torch.arange(3), 3, 3)
    model = gnnkg.Paths(3)
    masked_index = AdjacencyIndex.from_graph(graph.without(torch.tensor([2])))
    statistics = model.compute_statistics(graph)._replace(types=TypeCounts.from_index(masked_index))
    extractor = model.make_extractor(masked_index, statistics)
    query = np.array([0]), np.array([2])
    assert extractor(*query).features[..., f.MAX_CONFIDENCE].any()
    assert not extractor(*query, mined_index=AdjacencyIndex.from_graph(graph)).features[..., f.MAX_CONFIDENCE].any()


@pytest.mark.parametrize("group", f.FEATURE_GROUPS)
def test_ablation_zeroes_its_feature_group(graph, group):
    columns = [column for column, feature in enumerate(f.FEATURES) if feature.group == group]

    def extract_features(ablation):
        extractor = gnnkg.Paths(NUM_RELATIONS, ablation=ablation).scorer(graph).extractor
        return extractor(QUERY_HEADS, QUERY_RELATIONS).features[..., columns]

    assert extract_features(()).any((0, 1)).all()
    ablated = extract_features(f"no-{group}")
    if group == "paths":  # rules of one edge remain
        assert ablated[..., columns.index(f.BEST_RULE_LENGTH)].max() <= np.log1p(1 / 2) + 1e-6
    else:
        assert not ablated.any()


def test_source_hash_covers_every_kernel_module():
    sources = Path(parallel.__file__).parent.glob("*.py")
    assert {path.stem for path in sources if "@jit_nogil" in path.read_text("utf-8")} <= set(parallel.KERNEL_MODULES)
