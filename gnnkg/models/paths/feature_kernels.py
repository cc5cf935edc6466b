"""Kernels that add each feature group to one query's candidates.

Arrays are bound to local names before a loop, because Numba counts a reference on each access to a tuple's field.
"""

import numpy as np

from gnnkg.models.paths import features as f
from gnnkg.models.paths.candidates import CandidateBuffer, SparseAccumulator, add_row
from gnnkg.models.paths.index import AdjacencyIndex, get_stride
from gnnkg.models.paths.parallel import jit_nogil
from gnnkg.models.paths.priors import Priors, RelationCache
from gnnkg.models.paths.rules import PSEUDO_COUNT, Rules, find_rule
from gnnkg.models.paths.walk import PathBuffer
from gnnkg.ops.cpu import inline

LINKED = 1  # entity flag: an edge links the entity to the head
MASKED = 2  # entity flag: an answer that the rules were mined with, and that this graph lacks
MAX_EDGES = 256  # sampled from one entity, to compare it with others
MAX_GROUP_SAMPLE = 256  # sampled from the entities that share one edge
MAX_ANSWERS = 128  # sampled from one entity's answers
MAX_SIMILARITY_GROUP_SIZE = 1024  # an edge that more entities share adds no similarity


@jit_nogil
def add_path_features(
    paths: PathBuffer,
    body_count: int,
    rules: Rules,
    relation: int,
    relation_size: int,
    entity_flags: np.ndarray,
    all_answers_masked: bool,
    split_by_link: bool,
    flags: f.FeatureFlags,
    candidates: CandidateBuffer,
) -> None:
    """Add the features of each rule to the ends of its paths. Masked answers are subtracted from the rule's counts.

    Args:
        entity_flags: `[num_entities]` sums of `LINKED` and `MASKED`.
        all_answers_masked: Whether the head had answers when the rules were mined, and has none in this graph.
        split_by_link: Whether a rule has one confidence for linked entities and another for unlinked ones.
    """
    rows, entities, features = candidates
    end = paths.end
    probability = paths.probability
    path_ptr = paths.path_ptr
    path_counts = paths.marks
    # Both are indexed by whether an entity is linked.
    confidences = np.zeros(2)
    coverages = np.zeros(2)
    for body in range(1, body_count):
        length = paths.body_length[body]
        start, stop = path_ptr[body], path_ptr[body + 1]
        rule = find_rule(rules.slots, rules.counts.key, rules.base, paths.body_key[body], relation)
        if not (flags.links if length == 1 else flags.paths) or (rule < 0 and length > 1):
            continue

        masked_count = masked_unlinked_count = unlinked_count = 0
        for path in range(start, stop):
            if not path_counts[end[path]]:
                masked_count += entity_flags[end[path]] >= MASKED
                masked_unlinked_count += entity_flags[end[path]] == MASKED
                unlinked_count += not entity_flags[end[path]] & LINKED
            path_counts[end[path]] += 1

        confidences[:] = 0
        coverages[:] = 0
        standard_confidence = 0.0
        if rule >= 0:
            _, supports, single_edge_supports, pca_sizes, unlinked_pca_sizes, body_sizes = rules.counts
            support = max(0, supports[rule] - masked_count)
            unlinked_support = max(0, single_edge_supports[rule] - masked_unlinked_count)
            size = pca_sizes[rule] - all_answers_masked * paths.end_count[body]
            unlinked_size = single_edge_supports[rule] + unlinked_pca_sizes[rule] - all_answers_masked * unlinked_count
            by_link = (unlinked_support, unlinked_size), (max(0, support - unlinked_support), size - unlinked_size)
            for is_linked in range(2):
                successes, trials = by_link[is_linked] if split_by_link else (support, size)
                confidences[is_linked] = successes / (max(successes, trials) + PSEUDO_COUNT)
                coverages[is_linked] = successes / relation_size / (stop - start)
            standard_confidence = support / (body_sizes[rule] + PSEUDO_COUNT)

        for path in range(start, stop):
            entity = end[path]
            row = rows[entity] or add_row(rows, entities, features, entity)
            is_linked = entity_flags[entity] & LINKED
            path_count = path_counts[entity]
            path_counts[entity] = 0  # so that the rule is added once per entity
            confidence = confidences[is_linked]
            features[row, f.WALK_PROBABILITY] += probability[path]
            features[row, f.WEIGHTED_WALK_PROBABILITY] += confidence * probability[path]
            features[row, f.INVERSE_DISTANCE] = max(features[row, f.INVERSE_DISTANCE], 1 / length)
            features[row, f.MAX_STANDARD_CONFIDENCE] = max(
                features[row, f.MAX_STANDARD_CONFIDENCE], standard_confidence
            )
            if length == 1:
                features[row, f.MAX_LINK_CONFIDENCE] = max(features[row, f.MAX_LINK_CONFIDENCE], confidence + 1e-4)
                features[row, f.MAX_LINK_ERROR] = max(features[row, f.MAX_LINK_ERROR], 1 - confidence)
            if path_count and confidence:
                _add_rule(features, row, confidence, coverages[is_linked] * path_count, length, path_count)


@inline
def _add_rule(features: np.ndarray, row: int, confidence: float, coverage: float, length: int, path_count: int) -> None:
    runner_up = min(features[row, f.MAX_CONFIDENCE], confidence)
    features[row, f.SECOND_CONFIDENCE] = max(features[row, f.SECOND_CONFIDENCE], runner_up)
    if confidence > features[row, f.MAX_CONFIDENCE]:
        features[row, f.MAX_CONFIDENCE] = confidence
        features[row, f.BEST_RULE_LENGTH] = length
        features[row, f.BEST_RULE_PATH_COUNT] = path_count
    hazard = confidence / (1 - confidence / 2)  # approximates -log(1 - confidence)
    features[row, f.NOISY_OR] += hazard
    features[row, f.LONG_RULE_NOISY_OR] += hazard * (length > 2)
    features[row, f.RULE_COUNT] += 1
    features[row, f.HEAD_COVERAGE] += coverage
    features[row, f.MAX_HEAD_COVERAGE] = max(features[row, f.MAX_HEAD_COVERAGE], coverage)
    features[row, f.WEIGHTED_PATH_COUNT] += confidence * path_count


@jit_nogil
def accumulate_similarities(index: AdjacencyIndex, head: int, max_edges: int, similarities: SparseAccumulator) -> int:
    """Accumulate each entity's IDF-weighted cosine similarity to `head`, and return the number of entities touched."""
    totals, touched = similarities
    target = index.target
    group_edge_ptr = index.group_edge_ptr
    touched_count = 0
    start, stop = index.edge_ptr[head], index.edge_ptr[head + 1]
    for edge in range(start, stop, get_stride(stop - start, max_edges)):
        group = index.inverse_group[edge]
        group_start, group_stop = group_edge_ptr[group], group_edge_ptr[group + 1]
        if group_stop - group_start > MAX_SIMILARITY_GROUP_SIZE:
            continue
        weight = index.idf[group] + 1e-6
        for member in range(group_start, group_stop):
            entity = target[member]
            touched[touched_count] = entity
            touched_count += totals[entity] == 0
            totals[entity] += weight
    for entity in touched[:touched_count]:
        totals[entity] *= (entity != head) / (index.norm[head] * index.norm[entity])
    return touched_count


@jit_nogil
def add_vote_features(
    index: AdjacencyIndex,
    answer_group: np.ndarray,
    similarities: SparseAccumulator,
    voter_count: int,
    flags: f.FeatureFlags,
    candidates: CandidateBuffer,
) -> None:
    """Add the votes of the entities similar to the head. `answer_group` has each entity's group of the relation."""
    rows, entities, features = candidates
    group_edge_ptr = index.group_edge_ptr
    target = index.target
    is_single_edge = index.is_single_edge
    vote_total = sharpened_total = 1e-30
    for voter in similarities.touched[:voter_count]:
        similarity = similarities.totals[voter]
        group = answer_group[voter]
        if group < 0 or not similarity:
            continue
        vote = similarity**2
        sharpened_vote = (10 * similarity) ** 6
        vote_total += vote
        sharpened_total += sharpened_vote
        start, stop = group_edge_ptr[group], group_edge_ptr[group + 1]
        for edge in range(start, stop, get_stride(stop - start, MAX_ANSWERS)):
            row = rows[target[edge]] or add_row(rows, entities, features, target[edge])
            features[row, f.VOTE] += vote
            features[row, f.SINGLE_EDGE_VOTE] += vote * (flags.links and is_single_edge[edge])
            features[row, f.SHARPENED_VOTE] += sharpened_vote
            features[row, f.MAX_VOTER_SIMILARITY] = max(features[row, f.MAX_VOTER_SIMILARITY], similarity)
    for row in range(1, entities[0]):
        features[row, f.VOTE] /= vote_total
        features[row, f.SINGLE_EDGE_VOTE] /= vote_total
        features[row, f.SHARPENED_VOTE] /= sharpened_total
        features[row, f.HEAD_SIMILARITY] = similarities.totals[entities[row]]


@jit_nogil
def add_head_cooccurrence_features(
    index: AdjacencyIndex,
    head: int,
    answer_group: np.ndarray,
    answer_counts: SparseAccumulator,
    candidates: CandidateBuffer,
) -> None:
    """For each edge of `head`, add the answers of the other entities that have the same edge."""
    rows, entities, features = candidates
    totals, touched = answer_counts
    group_edge_ptr = index.group_edge_ptr
    target = index.target
    start, stop = index.edge_ptr[head], index.edge_ptr[head + 1]
    for head_edge in range(start, stop, get_stride(stop - start, MAX_EDGES)):
        shared_group = index.inverse_group[head_edge]
        group_start, group_stop = group_edge_ptr[shared_group], group_edge_ptr[shared_group + 1]
        member_count = touched_count = 0
        for member in range(group_start, group_stop, get_stride(group_stop - group_start, MAX_GROUP_SAMPLE)):
            group = answer_group[target[member]]
            if group < 0 or target[member] == head:
                continue
            member_count += 1
            answer_start, answer_stop = group_edge_ptr[group], group_edge_ptr[group + 1]
            for edge in range(answer_start, answer_stop, get_stride(answer_stop - answer_start, MAX_ANSWERS)):
                touched[touched_count] = target[edge]
                touched_count += totals[target[edge]] == 0
                totals[target[edge]] += 1
        for touched_index in range(touched_count):
            entity = touched[touched_index]
            fraction = totals[entity] / (member_count + 3)
            totals[entity] = 0
            row = rows[entity] or add_row(rows, entities, features, entity)
            features[row, f.MAX_HEAD_COOCCURRENCE] = max(features[row, f.MAX_HEAD_COOCCURRENCE], fraction)
            features[row, f.SQUARED_HEAD_COOCCURRENCE] += fraction * fraction
            features[row, f.MEAN_HEAD_COOCCURRENCE] += fraction / min(stop - start, MAX_EDGES)


@jit_nogil
def add_similar_tail_features(
    index: AdjacencyIndex, answer_group: int, group_counts: SparseAccumulator, candidates: CandidateBuffer
) -> None:
    """Add the entities that share edges with the known answers, which are the targets of `answer_group`."""
    rows, entities, features = candidates
    totals, touched = group_counts
    edge_ptr = index.edge_ptr
    group_edge_ptr = index.group_edge_ptr
    target = index.target
    inverse_group = index.inverse_group
    start, stop = group_edge_ptr[answer_group], group_edge_ptr[answer_group + 1]
    stride = get_stride(stop - start, MAX_ANSWERS)
    touched_count = 0
    for answer_edge in range(start, stop, stride):
        edge_start, edge_stop = edge_ptr[target[answer_edge]], edge_ptr[target[answer_edge] + 1]
        for edge in range(edge_start, edge_stop, get_stride(edge_stop - edge_start, MAX_EDGES)):
            touched[touched_count] = inverse_group[edge]
            touched_count += totals[inverse_group[edge]] == 0
            totals[inverse_group[edge]] += stride
    for touched_index in range(touched_count):
        group = touched[touched_index]
        answer_count = totals[group]
        totals[group] = 0
        group_start, group_stop = group_edge_ptr[group], group_edge_ptr[group + 1]
        if group == answer_group or group_stop - group_start > MAX_SIMILARITY_GROUP_SIZE:
            continue
        fraction = answer_count / (group_stop - group_start + 2)
        similarity = index.idf[group] * answer_count / (stop - start)
        for member in range(group_start, group_stop):
            row = rows[target[member]] or add_row(rows, entities, features, target[member])
            features[row, f.MAX_TAIL_COOCCURRENCE] = max(features[row, f.MAX_TAIL_COOCCURRENCE], fraction)
            features[row, f.SQUARED_TAIL_COOCCURRENCE] += fraction * fraction
            features[row, f.MEAN_TAIL_COOCCURRENCE] += fraction
            features[row, f.ANSWER_SIMILARITY] += similarity
    for row in range(1, entities[0]):
        features[row, f.ANSWER_SIMILARITY] /= index.norm[entities[row]]
        features[row, f.MEAN_TAIL_COOCCURRENCE] /= edge_ptr[entities[row] + 1] - edge_ptr[entities[row]] + 1


@jit_nogil
def add_prior_features(
    index: AdjacencyIndex,
    priors: Priors,
    head: int,
    inverse: int,
    cache: RelationCache,
    flags: f.FeatureFlags,
    candidates: CandidateBuffer,
) -> None:
    """Add the relation's most frequent tails, the hubs and the head as candidates, then every candidate's priors."""
    rows, entities, features = candidates
    groups, type_fit, entity_fit, entity_fit_key = cache
    edge_ptr = index.edge_ptr
    group_ptr = index.group_ptr
    group_type = index.group_type
    group_edge_ptr = index.group_edge_ptr
    tails = priors.source[priors.source_ptr[inverse] : priors.source_ptr[inverse + 1]]
    for frequent_entities in tails[: len(priors.hubs)], priors.hubs:
        for entity in frequent_entities:
            if not rows[entity]:
                add_row(rows, entities, features, entity)
    features[rows[head] or add_row(rows, entities, features, head), f.IS_HEAD] = 1
    for row in range(1, entities[0]):
        entity = entities[row]
        if entity_fit_key[entity] != inverse:
            start = group_ptr[entity]
            stop = min(group_ptr[entity + 1], start + MAX_EDGES)
            max_fit = total_fit = 0.0
            for group in range(start, stop):
                max_fit = max(max_fit, type_fit[group_type[group]])
                total_fit += type_fit[group_type[group]]
            entity_fit[entity, 0] = max_fit
            entity_fit[entity, 1] = total_fit / max(1, stop - start)
            entity_fit_key[entity] = inverse
        features[row, f.MAX_TYPE_FIT] = entity_fit[entity, 0]
        features[row, f.MEAN_TYPE_FIT] = entity_fit[entity, 1]
        features[row, f.DEGREE] = edge_ptr[entity + 1] - edge_ptr[entity]
        head_group, tail_group = groups[0, entity], groups[1, entity]
        if head_group >= 0:
            features[row, f.HEAD_FREQUENCY] = group_edge_ptr[head_group + 1] - group_edge_ptr[head_group]
        if tail_group >= 0:
            features[row, f.TAIL_FREQUENCY] = group_edge_ptr[tail_group + 1] - group_edge_ptr[tail_group]
            features[row, f.SINGLE_EDGE_FREQUENCY] = flags.links * priors.single_edge_count[tail_group]
