"""Enumerate the simple paths from one entity, grouped by rule body: their sequence of edge types."""

import math
from typing import NamedTuple

import numpy as np

from gnnkg.models.paths.index import AdjacencyIndex, get_stride
from gnnkg.models.paths.parallel import jit_nogil

MAX_PATHS = 2**18  # from one entity, not counting its own edges; shorter paths come first
MAX_GROUP_SIZE = 256  # paths are not extended through a larger group, which would single out none of its targets
MAX_BRANCHES = 1024  # paths of one body that are extended


class PathLimits(NamedTuple):
    """Paths have up to `depth` edges. From three edges on, they need a random-walk probability of `min_probability`."""

    depth: int
    min_probability: float


class PathBuffer(NamedTuple):
    """One entity's paths. The paths of one body are contiguous.

    Attributes:
        end: For each path, its last entity.
        parent: For each path, the path that it extends.
        probability: For each path, the probability that a random walk takes it.
        body_key: For each body, its edge types plus 1, as the digits of a number in base `num_types + 1`.
        path_ptr: For each body, the offset of its paths.
        body_length: For each body, its number of edges.
        end_count: For each body, its number of distinct ends.
        marks: `[num_entities]` scratch counters, all 0 between uses.
        steps: One body's extensions, as rows of a path, a group and the previous step of the same edge type.
        last_step: `[num_types]` the last step of each edge type, all -1 between uses.
        step_types: The distinct edge types of `steps`.
    """

    end: np.ndarray
    parent: np.ndarray
    probability: np.ndarray
    body_key: np.ndarray
    path_ptr: np.ndarray
    body_length: np.ndarray
    end_count: np.ndarray
    marks: np.ndarray
    steps: np.ndarray
    last_step: np.ndarray
    step_types: np.ndarray

    @staticmethod
    def allocate(index: AdjacencyIndex) -> PathBuffer:
        capacity = MAX_PATHS + int(index.degrees.max(initial=0)) + 2
        return PathBuffer(
            end=np.empty(capacity, np.int32),
            parent=np.empty(capacity, np.int32),
            probability=np.empty(capacity, np.float32),
            body_key=np.empty(capacity, np.int64),
            path_ptr=np.empty(capacity, np.int32),
            body_length=np.empty(capacity, np.int32),
            end_count=np.empty(capacity, np.int32),
            marks=np.zeros(index.num_entities, np.int32),
            steps=np.empty((capacity, 3), np.int32),
            last_step=np.full(index.num_types, -1, np.int32),
            step_types=np.empty(index.num_types, np.int32),
        )


def get_max_depth(num_types: int) -> int:
    """Return the longest body whose key, with a relation appended, fits in an int64."""
    return int(62 / math.log2(num_types + 1)) - 1


def decode_edge_types(key: int, num_types: int) -> list[int]:
    """Return the edge types that a body's or a rule's key encodes."""
    if not key:
        return []
    prefix, digit = divmod(key, num_types + 1)
    return [*decode_edge_types(prefix, num_types), digit - 1]


@jit_nogil
def enumerate_paths(index: AdjacencyIndex, head: int, limits: PathLimits, paths: PathBuffer) -> int:
    """Fill `paths` breadth-first from `head`, and return the number of bodies. Body 0 and its one path are empty."""
    paths.end[0] = head
    paths.parent[0] = -1
    paths.probability[0] = 1
    paths.body_key[0] = 0
    paths.body_length[0] = 0
    paths.end_count[0] = 1
    paths.path_ptr[0] = 0
    paths.path_ptr[1] = 1
    max_paths = MAX_PATHS + index.edge_ptr[head + 1] - index.edge_ptr[head]
    body = 0
    body_count = 1
    while body < body_count and paths.body_length[body] < limits.depth and paths.path_ptr[body_count] < max_paths:
        body_count = _extend_body(index, body, body_count, max_paths, limits.min_probability, paths)
        body += 1
    return body_count


@jit_nogil
def _extend_body(
    index: AdjacencyIndex, body: int, body_count: int, max_paths: int, min_probability: float, paths: PathBuffer
) -> int:
    """Append each body that is `body` plus one edge, and return the new number of bodies."""
    edge_ptr = index.edge_ptr
    group_ptr = index.group_ptr
    group_edge_ptr = index.group_edge_ptr
    group_type = index.group_type
    target = index.target
    end, parent, probability, _, _, _, _, marks, steps, last_step, step_types = paths
    length = paths.body_length[body]
    start, stop = paths.path_ptr[body], paths.path_ptr[body + 1]

    step_count = 0
    type_count = 0
    for path in range(start, stop, get_stride(stop - start, MAX_BRANCHES)):
        entity = end[path]
        if length >= 2 and probability[path] < min_probability * (edge_ptr[entity + 1] - edge_ptr[entity]):
            continue
        for group in range(group_ptr[entity], group_ptr[entity + 1]):
            group_size = group_edge_ptr[group + 1] - group_edge_ptr[group]
            if (length and group_size > MAX_GROUP_SIZE) or step_count == len(steps):
                continue
            edge_type = group_type[group]
            if last_step[edge_type] < 0:
                step_types[type_count] = edge_type
                type_count += 1
            steps[step_count, 0] = path
            steps[step_count, 1] = group
            steps[step_count, 2] = last_step[edge_type]
            last_step[edge_type] = step_count
            step_count += 1

    path_count = paths.path_ptr[body_count]
    for type_index in range(type_count):
        edge_type = step_types[type_index]
        first_path = path_count
        end_count = 0
        step = last_step[edge_type]
        last_step[edge_type] = -1
        while step >= 0:
            path, group, step = steps[step, 0], steps[step, 1], steps[step, 2]
            next_probability = probability[path] / (edge_ptr[end[path] + 1] - edge_ptr[end[path]])
            for edge in range(group_edge_ptr[group], group_edge_ptr[group + 1]):
                # A path that revisits an entity could contain the triple that it predicts.
                ancestor = path
                while ancestor >= 0 and end[ancestor] != target[edge]:
                    ancestor = parent[ancestor]
                if ancestor < 0 and path_count < max_paths:
                    end[path_count] = target[edge]
                    parent[path_count] = path
                    probability[path_count] = next_probability
                    end_count += 1 - marks[target[edge]]
                    marks[target[edge]] = 1
                    path_count += 1
        if end_count:
            for path in range(first_path, path_count):
                marks[end[path]] = 0
            paths.body_key[body_count] = paths.body_key[body] * (index.num_types + 1) + edge_type + 1
            paths.body_length[body_count] = length + 1
            paths.end_count[body_count] = end_count
            body_count += 1
            paths.path_ptr[body_count] = path_count
    return body_count
