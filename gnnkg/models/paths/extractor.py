"""Retrieve a shortlist of candidates for each query, with the reranker's input features."""

from typing import NamedTuple

import numpy as np

from gnnkg.data.dataset import PADDING_INDEX
from gnnkg.models.paths import feature_kernels as kernels
from gnnkg.models.paths import features as f
from gnnkg.models.paths.candidates import CandidateBuffer, SparseAccumulator, clear_candidates
from gnnkg.models.paths.index import AdjacencyIndex, get_targets, invert_edge_type_jit
from gnnkg.models.paths.parallel import jit_nogil, map_chunks
from gnnkg.models.paths.priors import EDGE_COUNT, LOOP_COUNT, SOURCE_COUNT, Priors, RelationCache, update_relation_cache
from gnnkg.models.paths.rules import Rules
from gnnkg.models.paths.walk import PathBuffer, PathLimits, enumerate_paths

MIN_CHUNK_SIZE = 64
MAX_CHUNK_SIZE = 1024
FEATURE_SCALES = np.array([feature.scale for feature in f.FEATURES], np.float32)


class Shortlists(NamedTuple):
    """The reranker's input for a batch of queries.

    Attributes:
        entities: `[num_queries, shortlist_size]` candidates by descending retrieval score, padded with `PADDING_INDEX`.
            Answers that the graph contains are excluded.
        features: `[num_queries, shortlist_size, NUM_FEATURES]`.
        query_features: `[num_queries, NUM_QUERY_FEATURES]`.
    """

    entities: np.ndarray
    features: np.ndarray
    query_features: np.ndarray


class _Buffers(NamedTuple):
    """One thread's scratch memory."""

    paths: PathBuffer
    candidates: CandidateBuffer
    cache: RelationCache
    similarities: SparseAccumulator
    answer_counts: SparseAccumulator
    group_counts: SparseAccumulator

    @staticmethod
    def allocate(index: AdjacencyIndex) -> _Buffers:
        return _Buffers(
            paths=PathBuffer.allocate(index),
            candidates=CandidateBuffer.allocate(index),
            cache=RelationCache.allocate(index),
            similarities=SparseAccumulator.allocate(index.num_entities),
            answer_counts=SparseAccumulator.allocate(index.num_entities),
            group_counts=SparseAccumulator.allocate(len(index.group_type)),
        )


class FeatureExtractor(NamedTuple):
    """A graph with its rules and priors.

    Attributes:
        linked_odds_ratio: The factor on the retrieval score of a candidate that has an edge to the head.
        is_undirected: `[num_types]` whether a type's triples mostly have an inverse, so that few are single edges.
    """

    adjacency: AdjacencyIndex
    rules: Rules
    priors: Priors
    limits: PathLimits
    flags: f.FeatureFlags
    shortlist_size: int
    linked_odds_ratio: float
    is_undirected: np.ndarray

    def get_known_answers(self, head: int, relation: int) -> np.ndarray:
        return get_targets(self.adjacency, head, relation)

    def __call__(self, head: np.ndarray, relation: np.ndarray, mined_index: AdjacencyIndex | None = None) -> Shortlists:
        """Extract the shortlists of `[num_queries]` queries. Sort them by relation, so that they share its cache.

        Args:
            mined_index: The graph on which the rules were mined, if it contains answers that this graph masks.
        """
        entities = np.full((len(head), self.shortlist_size), PADDING_INDEX, np.int32)
        features = np.zeros((*entities.shape, f.NUM_FEATURES), np.float32)
        query_features = np.zeros((len(head), f.NUM_QUERY_FEATURES), np.float32)

        def extract_chunk(chunk: slice) -> None:
            output = Shortlists(entities[chunk], features[chunk], query_features[chunk])
            buffers = _Buffers.allocate(self.adjacency)
            _extract_features(self, mined_index or self.adjacency, head[chunk], relation[chunk], buffers, output)
            np.divide(output.features, FEATURE_SCALES, out=output.features)
            np.log1p(output.features, out=output.features)

        list(map_chunks(extract_chunk, len(head), max(MIN_CHUNK_SIZE, min(len(head) // 32, MAX_CHUNK_SIZE))))
        return Shortlists(entities, features, query_features)


@jit_nogil
def _extract_features(
    extractor: FeatureExtractor,
    mined_index: AdjacencyIndex,
    heads: np.ndarray,
    relations: np.ndarray,
    buffers: _Buffers,
    output: Shortlists,
) -> None:
    index, rules, priors, limits, flags, shortlist_size, linked_odds_ratio, is_undirected = extractor
    paths, candidates, cache, similarities, answer_counts, group_counts = buffers
    entities, features, query_features = output
    entity_flags = np.zeros(index.num_entities, np.int8)
    for query in range(len(heads)):
        head, relation = heads[query], relations[query]
        inverse = invert_edge_type_jit(relation, index.num_types // 2)
        if query == 0 or relation != relations[query - 1]:
            update_relation_cache(priors, relation, inverse, cache, True)

        known_answers = get_targets(index, head, relation)
        mined_answers = get_targets(mined_index, head, relation)
        neighbors = index.target[index.edge_ptr[head] : index.edge_ptr[head + 1]]
        entity_flags[mined_answers] = kernels.MASKED
        entity_flags[known_answers] = 0
        entity_flags[neighbors] |= kernels.LINKED
        kernels.add_path_features(
            paths,
            body_count=enumerate_paths(index, head, limits, paths),
            rules=rules,
            relation=relation,
            relation_size=priors.type_sizes[relation, EDGE_COUNT] + 1,
            entity_flags=entity_flags,
            all_answers_masked=len(mined_answers) > 0 and len(known_answers) == 0,
            split_by_link=flags.links and not is_undirected[relation],
            flags=flags,
            candidates=candidates,
        )
        entity_flags[mined_answers] = 0
        entity_flags[neighbors] = 0

        if flags.similar_heads:
            kernels.add_head_cooccurrence_features(index, head, cache.groups[0], answer_counts, candidates)
        if flags.similar_tails and len(known_answers):
            kernels.add_similar_tail_features(index, cache.groups[0, head], group_counts, candidates)
        if flags.similar_heads:
            voter_count = kernels.accumulate_similarities(index, head, kernels.MAX_EDGES, similarities)
            kernels.add_vote_features(index, cache.groups[0], similarities, voter_count, flags, candidates)
            similarities.totals[similarities.touched[:voter_count]] = 0
        if flags.priors:
            kernels.add_prior_features(index, priors, head, inverse, cache, flags, candidates)

        has_loops = priors.type_sizes[relation, LOOP_COUNT] > 0
        rows = _select_shortlist(candidates, known_answers, has_loops, linked_odds_ratio, shortlist_size)
        for position, row in enumerate(rows):
            entities[query, position] = candidates.entity[row]
            for column in range(f.NUM_FEATURES):
                features[query, position, column] = candidates.features[row, column]
        _compute_query_features(index, priors, head, relation, inverse, cache, flags, query_features[query])
        clear_candidates(candidates)
        if query + 1 < len(heads) and relation != relations[query + 1]:
            update_relation_cache(priors, relation, inverse, cache, False)


@jit_nogil
def _select_shortlist(
    candidates: CandidateBuffer, known_answers: np.ndarray, has_loops: bool, linked_odds_ratio: float, size: int
) -> np.ndarray:
    """Return the `size` rows with the highest retrieval score, in descending order."""
    features = candidates.features
    is_eligible = np.ones(candidates.entity[0], np.bool_)
    is_eligible[0] = False
    is_eligible[candidates.row[known_answers]] = False
    rows = np.flatnonzero(is_eligible)

    # Features whose scale depends on the query are divided by their maximum.
    max_noisy_or = max_coverage = max_vote = max_similarity = 1e-9
    for row in rows:
        max_noisy_or = max(max_noisy_or, features[row, f.NOISY_OR])
        max_coverage = max(max_coverage, features[row, f.HEAD_COVERAGE])
        max_vote = max(max_vote, features[row, f.VOTE])
        max_similarity = max(max_similarity, features[row, f.ANSWER_SIMILARITY])

    scores = np.empty(len(rows))
    for position, row in enumerate(rows):
        normalized = (
            features[row, f.NOISY_OR] / max_noisy_or
            + features[row, f.HEAD_COVERAGE] / max_coverage
            + features[row, f.VOTE] / max_vote
            + 0.5 * features[row, f.ANSWER_SIMILARITY] / max_similarity
        )
        cooccurrence = (
            features[row, f.MAX_HEAD_COOCCURRENCE]
            + features[row, f.MAX_TAIL_COOCCURRENCE]
            + 1e-3 * np.sqrt(features[row, f.TAIL_FREQUENCY])
        )
        type_fit = 0.1 + (1 if features[row, f.TAIL_FREQUENCY] else features[row, f.MAX_TYPE_FIT])
        path_score = features[row, f.MAX_CONFIDENCE] + features[row, f.WALK_PROBABILITY]
        scores[position] = path_score + type_fit * (normalized + cooccurrence + 1e-4)
        scores[position] *= linked_odds_ratio if features[row, f.MAX_LINK_CONFIDENCE] else 1
        # The last term breaks ties, on which `np.partition` is slow.
        scores[position] += 10 * has_loops * features[row, f.IS_HEAD] - 1e-12 * position

    if len(rows) > size:
        threshold = np.partition(scores, len(rows) - size)[len(rows) - size]
        selected = np.flatnonzero(scores >= threshold)[:size]
        rows = rows[selected]
        scores = scores[selected]
    return rows[np.argsort(-scores)]


@jit_nogil
def _compute_query_features(
    index: AdjacencyIndex,
    priors: Priors,
    head: int,
    relation: int,
    inverse: int,
    cache: RelationCache,
    flags: f.FeatureFlags,
    output: np.ndarray,
) -> None:
    """Write the logarithms of the head's and the relation's counts to `[NUM_QUERY_FEATURES]` `output`."""
    type_sizes = priors.type_sizes
    relation_size = type_sizes[relation, EDGE_COUNT] + 1
    answer_group = cache.groups[0, head]
    single_edge_count = priors.single_edge_count[answer_group] if flags.links and answer_group >= 0 else 0
    values = [
        len(get_targets(index, head, relation)) + 0.3,
        single_edge_count + 0.3,
        len(get_targets(index, head, inverse)) + 0.3,
        index.edge_ptr[head + 1] - index.edge_ptr[head] + 0.3,
        float(relation_size),
        relation_size / (type_sizes[relation, SOURCE_COUNT] + 1),
        relation_size / (type_sizes[inverse, SOURCE_COUNT] + 1),
        type_sizes[relation, LOOP_COUNT] / relation_size + 0.01,
    ]
    output[:] = np.log(np.array(values))
