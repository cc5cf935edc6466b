"""The answers that a dataset rules out: invalid entity types, and self-loops of irreflexive relations."""

import functools
import itertools

import numpy as np

from gnnkg.data.dataset import HEAD, PADDING_INDEX, RELATION, Dataset
from gnnkg.data.entity_types import get_type_constraint_mask
from gnnkg.data.known_answers import KnownAnswers


class Constraints:
    """Filters the answers that users see. Evaluation does not use it, so metrics follow the standard protocol.

    A query is a list of ids: the relation, then the entities, padded with `PADDING_INDEX`.
    """

    def __init__(self, data: Dataset, known_answers: KnownAnswers) -> None:
        self.data = data
        self.known_answers = known_answers
        self._get_allowed_type_sets = functools.cache(self._compute_allowed_type_sets)
        self._has_loops = functools.cache(self._compute_has_loops)

    def get_type_mask(self, relation: int, position: int, entities: int | np.ndarray) -> np.ndarray:
        """Return whether `relation` takes the entity types of each of `entities` at `position`."""
        if not self.data.entity_types:
            return np.ones_like(entities, bool)
        return self._get_allowed_type_sets(relation, position)[self.data.entity_type_sets[1][entities]]

    def find_excluded_entities(self, query: list[int], position: int) -> list[int]:
        """Return the query's other entities that would form a self-loop that its relation never has."""
        return [
            query[other]
            for other in _get_entity_positions(query)
            if other != position and not self._has_loops(query[RELATION], position, other)
        ]

    def get_relation_mask(self, query: list[int], relations: np.ndarray) -> np.ndarray:
        """Return whether each of `relations` can link the query's entities."""
        positions = _get_entity_positions(query)
        mask = np.ones(len(relations), bool)
        if self.data.entity_types:
            for position in positions:
                mask &= [self.get_type_mask(relation, position, query[position]) for relation in relations]
        for first, second in itertools.combinations(positions, 2):
            if query[first] == query[second]:
                mask &= [self._has_loops(relation, first, second) for relation in relations]
        return mask

    def _compute_allowed_type_sets(self, relation: int, position: int) -> np.ndarray:
        """Return the constraint as a `[num_type_sets]` mask, which is small enough to cache for every relation."""
        type_sets, set_index = self.data.entity_type_sets
        mask = np.zeros(len(type_sets), bool)
        mask[set_index] = get_type_constraint_mask(self.data, relation, position)
        return mask

    def _compute_has_loops(self, relation: int, first: int, second: int) -> bool:
        """Return whether a known triple of `relation` has the same entity at both positions."""
        triples = self.known_answers.select_relations(relation, relation)
        return bool((triples[:, first] == triples[:, second]).any())


def _get_entity_positions(query: list[int]) -> list[int]:
    return [position for position in range(HEAD, len(query)) if query[position] != PADDING_INDEX]
