"""Mine path rules `body → relation`, with AMIE's support and body sizes."""

from typing import NamedTuple

import numpy as np

from gnnkg.models.paths.index import AdjacencyIndex
from gnnkg.models.paths.parallel import jit_nogil, map_chunks
from gnnkg.models.paths.walk import PathBuffer, PathLimits, enumerate_paths

PSEUDO_COUNT = 5  # added to the denominator of a confidence, so that 1 of 1 is not certainty
HEADS_PER_CHUNK = 512
HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # Fibonacci hashing


class Counts(NamedTuple):
    """`[num_rules]` counts of entity pairs. Unlinked pairs are also counted apart, since their confidence differs.

    Attributes:
        key: The body's key with the relation as one more digit, ascending.
        support: The pairs that satisfy both the body and the relation.
        support_single_edge: Those that no edge links besides the relation's.
        pca_body_size: The pairs that satisfy the body and whose head has some triple of the relation.
        pca_body_size_unlinked: Those that no edge links.
        body_size: The pairs that satisfy the body.
    """

    key: np.ndarray
    support: np.ndarray
    support_single_edge: np.ndarray
    pca_body_size: np.ndarray
    pca_body_size_unlinked: np.ndarray
    body_size: np.ndarray


class Rules(NamedTuple):
    """Counts, with an open-addressing hash table from a body to its rules.

    Attributes:
        slots: `[num_slots, 3]` a body's key or 0, and the start and stop of its rules.
        base: The base of the keys, `num_types + 1`.
    """

    counts: Counts
    slots: np.ndarray
    base: int

    @staticmethod
    def from_counts(counts: Counts, num_types: int) -> Rules:
        body_keys, starts = np.unique(counts.key // (num_types + 1), return_index=True)
        slots = np.zeros((2 ** (2 * len(body_keys) + 1).bit_length(), 3), np.int64)
        _fill_slots(slots, body_keys, np.append(starts, len(counts.key)))
        return Rules(counts, slots, num_types + 1)


def mine_rules(index: AdjacencyIndex, limits: PathLimits, initial_counts: Counts | None = None) -> Rules:
    """Mine the rules with a support of at least 1, and add their counts to `initial_counts`."""
    heads = np.flatnonzero(index.degrees)

    def count_support(chunk: slice) -> tuple[np.ndarray, np.ndarray]:
        groundings = _find_groundings(index, heads[chunk], limits, PathBuffer.allocate(index))
        return np.unique(groundings, return_counts=True)

    flagged_keys, support = map(np.concatenate, zip(*map_chunks(count_support, len(heads), HEADS_PER_CHUNK)))
    mined_keys, is_single_edge = np.divmod(flagged_keys, 2)
    initial_counts = initial_counts or Counts(*np.empty((len(Counts._fields), 0), np.int64))
    keys, rule_index = np.unique(np.concatenate([initial_counts.key, mined_keys]), return_inverse=True)
    initial_index, mined_index = np.split(rule_index, [len(initial_counts.key)])
    totals = np.zeros((len(Counts._fields) - 1, len(keys)), np.int64)
    totals[:, initial_index] = initial_counts[1:]
    rules = Rules.from_counts(Counts(keys, *totals), index.num_types)  # its counts are views of `totals`
    np.add.at(rules.counts.support, mined_index, support)
    np.add.at(rules.counts.support_single_edge, mined_index, support * is_single_edge)

    def count_body_sizes(chunk: slice) -> np.ndarray:
        return _count_body_sizes(index, heads[chunk], limits, rules, PathBuffer.allocate(index))

    totals[2:] += sum(map_chunks(count_body_sizes, len(heads), max(HEADS_PER_CHUNK // 8, len(heads) // 16 + 1)))
    return rules


@jit_nogil
def find_slot(slots: np.ndarray, body_key: int) -> int:
    """Return the slot that holds `body_key`, or else the empty slot where it would be inserted."""
    mask = len(slots) - 1
    slot = int(np.int64((np.uint64(body_key) * HASH_MULTIPLIER) >> np.uint64(32))) & mask
    while slots[slot, 0] != body_key and slots[slot, 0] != 0:
        slot = (slot + 1) & mask
    return slot


@jit_nogil
def find_rule(slots: np.ndarray, keys: np.ndarray, base: int, body_key: int, relation: int) -> int:
    """Return the index of the rule `body → relation`, or -1 if it has no support."""
    slot = find_slot(slots, body_key)
    rule_key = body_key * base + relation + 1
    low, high = slots[slot, 1], slots[slot, 2]
    while low < high:
        middle = (low + high) // 2
        if keys[middle] == rule_key:
            return middle
        if keys[middle] < rule_key:
            low = middle + 1
        else:
            high = middle
    return -1


@jit_nogil
def _fill_slots(slots: np.ndarray, body_keys: np.ndarray, rule_ptr: np.ndarray) -> None:
    for body in range(len(body_keys)):
        slot = find_slot(slots, body_keys[body])
        slots[slot, 0] = body_keys[body]
        slots[slot, 1] = rule_ptr[body]
        slots[slot, 2] = rule_ptr[body + 1]


@jit_nogil
def _find_groundings(index: AdjacencyIndex, heads: np.ndarray, limits: PathLimits, paths: PathBuffer) -> np.ndarray:
    """Return `2 * rule key + is_single_edge` for each rule and each pair from `heads` that supports it."""
    groundings = np.empty(2**16, np.int64)
    grounding_count = 0
    end = paths.end
    body_key = paths.body_key
    path_ptr = paths.path_ptr
    # The head's own edges are its first paths. They are kept as a linked list for each neighbor.
    last_link = np.full(index.num_entities, -1, np.int32)
    previous_link = np.empty(len(end), np.int32)
    link_key = np.empty(len(end), np.int64)
    # A stamp identifies one head and body, so that each pair is counted once.
    last_stamp = np.full(index.num_entities, -1, np.int64)
    stamp = 0
    for head in heads:
        body_count = enumerate_paths(index, head, limits, paths)
        link_stop = 1
        for body in range(1, body_count):
            if paths.body_length[body] > 1:
                break
            for path in range(path_ptr[body], path_ptr[body + 1]):
                previous_link[path] = last_link[end[path]]
                last_link[end[path]] = path
                link_key[path] = body_key[body]
                link_stop = path + 1
        for body in range(1, body_count):
            stamp += 1
            for path in range(path_ptr[body], path_ptr[body + 1]):
                link = last_link[end[path]]
                if link < 0 or last_stamp[end[path]] == stamp:
                    continue
                last_stamp[end[path]] = stamp
                is_single_edge = previous_link[link] < 0
                while link >= 0:
                    if grounding_count == len(groundings):
                        groundings = np.concatenate((groundings, groundings))
                    rule_key = body_key[body] * (index.num_types + 1) + link_key[link]
                    groundings[grounding_count] = 2 * rule_key + is_single_edge
                    grounding_count += link_key[link] != body_key[body]  # drops the tautology r → r
                    link = previous_link[link]
        for path in range(1, link_stop):
            last_link[end[path]] = -1
    return groundings[:grounding_count]


@jit_nogil
def _count_body_sizes(
    index: AdjacencyIndex, heads: np.ndarray, limits: PathLimits, rules: Rules, paths: PathBuffer
) -> np.ndarray:
    """Count `pca_body_size`, `pca_body_size_unlinked` and `body_size` over `heads`, as `[3, num_rules]`."""
    keys = rules.counts.key
    slots = rules.slots
    end = paths.end
    totals = np.zeros((3, len(keys)), np.int64)
    last_head_of_type = np.full(index.num_types, -1, np.int64)
    last_head_of_neighbor = np.full(index.num_entities, -1, np.int64)
    last_stamp = np.zeros(index.num_entities, np.int64)
    stamp = 0
    for head in heads:
        last_head_of_type[index.group_type[index.group_ptr[head] : index.group_ptr[head + 1]]] = head
        last_head_of_neighbor[index.target[index.edge_ptr[head] : index.edge_ptr[head + 1]]] = head
        for body in range(1, enumerate_paths(index, head, limits, paths)):
            slot = find_slot(slots, paths.body_key[body])
            if not slots[slot, 0]:
                continue
            pair_count = paths.end_count[body]
            unlinked_count = 0
            stamp += 1
            for path in range(paths.path_ptr[body], paths.path_ptr[body + 1]):
                unlinked_count += last_stamp[end[path]] != stamp and last_head_of_neighbor[end[path]] != head
                last_stamp[end[path]] = stamp
            first_key = paths.body_key[body] * rules.base + 1
            for rule in range(slots[slot, 1], slots[slot, 2]):
                has_relation = last_head_of_type[keys[rule] - first_key] == head
                totals[0, rule] += pair_count * has_relation
                totals[1, rule] += unlinked_count * has_relation
                totals[2, rule] += pair_count
    return totals
