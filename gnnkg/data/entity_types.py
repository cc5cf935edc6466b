"""Type constraints: the entity types that a relation takes."""

import numpy as np

from gnnkg.data.dataset import RELATION, Dataset


def get_type_constraint_mask(data: Dataset, relation: int, position: int) -> np.ndarray:
    """Return a `[num_entities]` mask of the entities that have all types of some entity observed at `position`.

    An untyped entity is always allowed. If no typed entity is observed at `position`, every entity is.
    """
    type_sets, set_index = data.entity_type_sets
    triples = data.get_observed_triples() if data.entity_types else data.train[:0]
    observed_entities = triples[triples[:, RELATION] == relation, position]
    observed_sets = [type_sets[index] for index in np.unique(set_index[observed_entities]) if type_sets[index]]
    is_allowed = [
        not type_set or not observed_sets or any(type_set >= observed for observed in observed_sets)
        for type_set in type_sets
    ]
    return np.array(is_allowed)[set_index]


def get_same_type_mask(data: Dataset, entity: int) -> np.ndarray:
    """Return a `[num_entities]` mask of the entities whose types are a subset or superset of those of `entity`."""
    type_sets, set_index = data.entity_type_sets
    query_types = type_sets[set_index[entity]]
    return np.array([type_set >= query_types or type_set <= query_types for type_set in type_sets])[set_index]
