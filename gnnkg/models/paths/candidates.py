"""Scratch buffers in which the kernels accumulate one query's candidates and their features."""

from typing import NamedTuple

import numpy as np

from gnnkg.models.paths.features import NUM_FEATURES
from gnnkg.models.paths.index import AdjacencyIndex
from gnnkg.models.paths.parallel import jit_nogil

MAX_CANDIDATES = 2**16


class CandidateBuffer(NamedTuple):
    """One query's candidates. Row 0 absorbs the writes for candidates beyond the capacity, and is never read.

    Attributes:
        row: `[num_entities]` each entity's row, or 0 if it has none.
        entity: `[capacity]` each row's entity. Entry 0 holds the number of rows in use instead.
        features: `[capacity, NUM_FEATURES]` unscaled features.
    """

    row: np.ndarray
    entity: np.ndarray
    features: np.ndarray

    @staticmethod
    def allocate(index: AdjacencyIndex) -> CandidateBuffer:
        capacity = min(index.num_entities, MAX_CANDIDATES) + 1
        entity = np.empty(capacity, np.int32)
        entity[0] = 1
        row = np.zeros(index.num_entities, np.int32)
        return CandidateBuffer(row, entity, np.empty((capacity, NUM_FEATURES), np.float32))


class SparseAccumulator(NamedTuple):
    """Dense `totals` and a list of the `touched` indices, so that iterating and clearing cost only those indices."""

    totals: np.ndarray
    touched: np.ndarray

    @staticmethod
    def allocate(size: int) -> SparseAccumulator:
        return SparseAccumulator(np.zeros(size, np.float32), np.empty(size + 1, np.int32))


@jit_nogil
def add_row(rows: np.ndarray, entities: np.ndarray, features: np.ndarray, entity: int) -> int:
    """Allocate a zeroed row for an entity that has none, and return it, or 0 if the buffer is full."""
    row = entities[0]
    if row == len(entities):
        return 0
    rows[entity] = row
    entities[row] = entity
    entities[0] = row + 1
    for column in range(NUM_FEATURES):
        features[row, column] = 0
    return row


@jit_nogil
def clear_candidates(candidates: CandidateBuffer) -> None:
    for row in range(1, candidates.entity[0]):
        candidates.row[candidates.entity[row]] = 0
    candidates.entity[0] = 1
