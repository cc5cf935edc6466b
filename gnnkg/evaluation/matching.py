"""One-to-one matching of two sets of embeddings, with thresholds fitted on validation pairs."""

import numpy as np
import torch
from torch import Tensor

from gnnkg.data.rows import isin_rows
from gnnkg.evaluation.verification import fit_threshold
from gnnkg.ops import find_nearest

NUM_CANDIDATES = 10
# The thresholds when validation pairs do not determine them.
DEFAULT_MIN_MARGIN = 0.05
DEFAULT_MIN_SCORE = 0.5
HARD_NEGATIVE_WEIGHT = 0.1


def propose_pairs(
    embeddings: Tensor, left: Tensor, right: Tensor, valid: Tensor, min_score: float = -1.0
) -> np.ndarray:
    """Return the `[num_pairs, 2]` matches whose margin over the second-best candidates makes them likely correct.

    Args:
        embeddings: `[num_entities, num_channels]`.
        left, right: The ids of the entities to match.
        valid: `[num_valid, 2]` validation pairs.
    """
    left_embeddings = embeddings[left]
    right_embeddings = embeddings[right]
    scores, columns = find_nearest(left_embeddings, right_embeddings, NUM_CANDIDATES)
    left_second_best = scores[:, :2][:, -1:]
    right_second_best = find_nearest(right_embeddings, left_embeddings, 2)[0][:, -1]
    candidate_margins = scores - (left_second_best + right_second_best[columns]) / 2
    candidate_margins = candidate_margins.masked_fill(scores < min_score, 0)
    pairs, margins = _match_entities(candidate_margins, columns, left, right, 1e-4)
    is_labeled, is_correct = _compare_with_validation(pairs, valid)
    if is_correct.all():  # without errors, the validation pairs give only an upper bound on the threshold
        return pairs[margins >= margins[is_labeled].min(initial=DEFAULT_MIN_MARGIN)]
    return pairs[margins >= fit_threshold(margins[is_labeled], is_correct)]


def find_matches(embeddings: Tensor, left: Tensor, right: Tensor, valid: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """Return the final `[num_pairs, 2]` matches and their scores, best first. Low-scoring entities stay unmatched."""
    if not len(left) or not len(right):
        return np.empty((0, 2), int), np.empty(0)
    scores, columns = find_nearest(embeddings[left], embeddings[right], NUM_CANDIDATES)
    pairs, pair_scores = _match_entities(scores, columns, left, right, 0.0)
    is_labeled, is_correct = _compare_with_validation(pairs, valid)
    threshold = DEFAULT_MIN_SCORE
    if is_labeled.any():
        # Every validation entity has a match. Its best incorrect candidate simulates an entity that has none.
        rows = torch.searchsorted(left, valid[:, 0].contiguous())
        hard_negative_scores = scores[rows].masked_fill(right[columns[rows]] == valid[:, 1:], -1).amax(1).cpu().numpy()
        labels = np.append(is_correct, np.zeros(len(rows), bool))
        weight = np.append(np.ones(len(is_correct)), np.full(len(rows), HARD_NEGATIVE_WEIGHT))
        threshold = fit_threshold(np.append(pair_scores[is_labeled], hard_negative_scores), labels, weight)
    pairs, pair_scores = _match_entities(scores.masked_fill(scores < threshold, -1), columns, left, right, 0.0)
    order = np.argsort(-pair_scores, kind="stable")
    return pairs[order], pair_scores[order]


def _match_entities(
    scores: Tensor, columns: Tensor, left: Tensor, right: Tensor, threshold: float
) -> tuple[np.ndarray, np.ndarray]:
    """Run `match`, and return `[num_pairs, 2]` entity ids with their scores."""
    left_index, right_index, pair_scores = match(scores, columns, len(right), threshold)
    return np.column_stack([left.cpu().numpy()[left_index], right.cpu().numpy()[right_index]]), pair_scores


def _compare_with_validation(pairs: np.ndarray, valid: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """Return a mask of the pairs whose left entity is in `valid`, and whether each of those is correct."""
    is_labeled = np.isin(pairs[:, 0], valid[:, 0].cpu().numpy())
    return is_labeled, isin_rows(pairs[is_labeled], valid.cpu().numpy())


def match(
    scores: Tensor, columns: Tensor, num_columns: int, threshold: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Find the bipartite matching with the maximum total of `score - threshold`.

    Args:
        scores, columns: `[num_rows, k]` candidates of each row, from `find_nearest`.

    Returns:
        The row, column and score of each matched pair.
    """
    from scipy.sparse import csgraph, csr_array

    values = scores.cpu().double().numpy()
    candidates = columns.cpu().numpy()
    num_rows = len(values)
    row, candidate_index = np.nonzero(values > threshold)
    # Each row has a dummy column, which represents no match. SciPy requires nonzero weights.
    weights = np.concatenate([values[row, candidate_index] - threshold, np.zeros(num_rows)]) + 1
    edge_rows = np.concatenate([row, np.arange(num_rows)]).astype(np.int32)
    edge_columns = np.concatenate([candidates[row, candidate_index], num_columns + np.arange(num_rows)])
    graph = csr_array((weights, (edge_rows, edge_columns.astype(np.int32))), (num_rows, num_columns + num_rows))
    matched_rows, matched_columns = csgraph.min_weight_full_bipartite_matching(graph, maximize=True)
    is_matched = matched_columns < num_columns
    matched_rows = matched_rows[is_matched]
    matched_columns = matched_columns[is_matched]
    matched_index = (candidates[matched_rows] == matched_columns[:, None]).argmax(1)
    return matched_rows, matched_columns, values[matched_rows, matched_index]
