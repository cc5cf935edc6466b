"""Triples as integer ids, with their vocabularies."""

import dataclasses
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from gnnkg.data.rows import get_unique_rows, isin_rows

SPLITS = ("train", "valid", "test")
HELD_OUT_SPLITS = ("valid", "test")
INFERENCE = "inference"  # the input that holds an inference graph
FUTURE = "future"  # the context triples that a temporal split withholds from training
PADDING_INDEX = -1  # pads n-ary facts of lower arity

# Columns of a triple or an n-ary fact.
RELATION = 0
HEAD = 1
TAIL = 2
ENTITIES = slice(1, None)


@dataclasses.dataclass
class Dataset:
    """A knowledge graph, split for training.

    Attributes:
        entities, relations: Names, in the order of their ids.
        train, valid, test: `[num_triples, 3]` ids: relation, head, tail.
        targets: The ids of the relations to predict, if the others are only context.
        labels, relation_labels: Readable labels, by entity name and by relation name.
        entity_types: The types of each entity that has any, by name.
        audit: What loading found: `duplicates`, `leaked`, the `first_fact`, the `unused` inputs, and `notes`.
        inference_triples: The inference graph of the inductive setting, on which held-out triples are ranked.
        future_triples: Context triples from the held-out periods of a temporal split.
        generated_splits: The held-out splits that the reader drew, as opposed to those that the input provided.
    """

    entities: list[str]
    relations: list[str]
    train: np.ndarray
    valid: np.ndarray
    test: np.ndarray
    targets: list[int] | None = None
    _: dataclasses.KW_ONLY
    labels: dict[str, str] = dataclasses.field(default_factory=dict)
    relation_labels: dict[str, str] = dataclasses.field(default_factory=dict)
    entity_types: dict[str, list[str]] = dataclasses.field(default_factory=dict)
    audit: dict[str, Any] = dataclasses.field(default_factory=dict)
    inference_triples: np.ndarray | None = None
    future_triples: np.ndarray | None = None
    generated_splits: tuple[str, ...] = ()

    @property
    def num_entities(self) -> int:
        return len(self.entities)

    @property
    def num_relations(self) -> int:
        return len(self.relations)

    @property
    def sizes(self) -> tuple[int, int]:
        """`(num_relations, num_entities)`."""
        return self.num_relations, self.num_entities

    @property
    def num_training_triples(self) -> int:
        """The size by which a recipe classifies the graph."""
        return len(self.get_target_triples())

    @cached_property
    def entity_type_sets(self) -> tuple[list[frozenset[str]], np.ndarray]:
        """The distinct sets of entity types, and each entity's index among them."""
        index_by_set: dict[frozenset[str], int] = {}
        type_sets = (frozenset(self.entity_types.get(name, ())) for name in self.entities)
        set_index = [index_by_set.setdefault(type_set, len(index_by_set)) for type_set in type_sets]
        return list(index_by_set), np.array(set_index)

    def get_split(self, split: str) -> np.ndarray:
        return {"train": self.train, "valid": self.valid, "test": self.test}[split]

    def concat_splits(self) -> np.ndarray:
        return np.concatenate([self.train, self.valid, self.test])

    def get_observed_triples(self) -> np.ndarray:
        """Return the triples that a trained model may use: the training graph and any inference graph."""
        return self.train if self.inference_triples is None else np.vstack([self.train, self.inference_triples])

    def get_future_triples(self) -> np.ndarray:
        return self.train[:0] if self.future_triples is None else self.future_triples

    def get_known_triples(self) -> np.ndarray:
        """Return every triple of the dataset."""
        return np.vstack([self.get_observed_triples(), self.valid, self.test, self.get_future_triples()])

    def get_target_relations(self) -> list[int]:
        return self.targets or list(range(self.num_relations))

    def get_target_triples(self) -> np.ndarray:
        """Return the training triples that the model learns to predict."""
        return self.train if self.targets is None else self.train[np.isin(self.train[:, RELATION], self.targets)]

    def get_degrees(self) -> np.ndarray:
        """Return each entity's degree in the training graph, as `[num_entities]`."""
        entities = self.train[:, ENTITIES]
        return np.bincount(entities[entities != PADDING_INDEX], minlength=self.num_entities)

    def get_arities(self) -> np.ndarray:
        """Return each relation's number of entities, as `[num_relations]`."""
        return np.full(self.num_relations, 2)

    def uses_inference_graph(self, split: str) -> bool:
        """Return whether an inference graph contains at least as many of the split's entities as the training graph."""
        if self.inference_triples is None:
            return False
        entities = self.get_split(split)[:, ENTITIES]
        inference_count = np.isin(entities, self.inference_triples[:, ENTITIES]).sum()
        return bool(inference_count >= np.isin(entities, self.train[:, ENTITIES]).sum())

    def count_shared_triples(self, other: Dataset) -> int:
        """Count the training triples of both datasets, which must have the same relation ids."""
        id_by_name = {name: entity_id for entity_id, name in enumerate(self.entities)}
        entity_ids = np.array([id_by_name.get(name, PADDING_INDEX) for name in other.entities])
        triples = np.column_stack([other.train[:, RELATION], entity_ids[other.train[:, ENTITIES]]])
        return int(isin_rows(triples, self.train).sum())

    def replace_splits(self, other: Dataset) -> Dataset | None:
        """Return this dataset with the splits of `other`, or None if they differ in more than the generated splits."""
        generated = ("train", *self.generated_splits)
        pooled, other_pooled = (np.vstack([data.get_split(split) for split in generated]) for data in (self, other))
        if not np.array_equal(get_unique_rows(pooled), get_unique_rows(other_pooled)):
            return None
        splits: dict[str, Any] = {split: other.get_split(split) for split in generated}
        return dataclasses.replace(self, **splits)

    def decode_triple(self, triple: Sequence[int] | np.ndarray) -> dict[str, Any]:
        """Convert the ids of a triple to its `head`, `relation` and `tail` names."""
        relation, head, tail = triple
        return {"head": self.entities[head], "relation": self.relations[relation], "tail": self.entities[tail]}

    def apply_labels(self, triple: Mapping[str, Any]) -> dict[str, str]:
        """Replace each name of a decoded triple by its label, if it has one."""
        labels = {"head": self.labels, "relation": self.relation_labels, "tail": self.labels}
        return {role: labels[role].get(triple[role], triple[role]) for role in labels}

    def format_load_summary(self) -> list[str]:
        """Describe how the input was interpreted, so that the user can check it."""
        lines = []
        if "first_fact" in self.audit:
            relation, head, *others = self.audit["first_fact"]
            rest = f"tail {others[0]!r}" if len(others) == 1 else f"then {', '.join(map(repr, others))}"
            lines.append(f"First fact: head {head!r}, relation {relation!r}, {rest}.")
        if self.audit.get("unused"):
            lines.append(f"Not used: {', '.join(self.audit['unused'])}.")
        return lines + self.audit.get("notes", [])


@dataclasses.dataclass
class HypergraphDataset(Dataset):
    """N-ary facts. A split is `[num_facts, 1 + max_arity]`: the relation, then entities padded with `PADDING_INDEX`."""

    def get_arities(self) -> np.ndarray:
        facts = self.concat_splits()
        arities = super().get_arities()
        arities[facts[:, RELATION]] = (facts[:, ENTITIES] != PADDING_INDEX).sum(1)
        return arities


@dataclasses.dataclass(kw_only=True)
class OntologyDataset(Dataset):
    """Triples between concepts.

    Attributes:
        properties: The names of the `transitive`, `symmetric`, `refinement` and `coercion` relations.
    """

    properties: dict[str, list[str]]

    def get_property_mask(self, *properties: str) -> np.ndarray:
        """Return a `[num_relations]` mask of the relations that have any of `properties`."""
        return np.isin(self.relations, [name for key in properties for name in self.properties[key]])


@dataclasses.dataclass(kw_only=True)
class AlignmentDataset(Dataset):
    """Two attributed graphs that share no id. The splits hold the known `sameAs` links between them.

    Attributes:
        left_size: The number of entities in the left graph, whose ids come first.
        graph_triples: `[num_triples, 3]` ids: index in `graph_relations`, head, tail.
        attributes: `[num_attributes, 3]` ids: entity, index in `attribute_types`, index in `values`.
    """

    left_size: int
    graph_triples: np.ndarray
    attributes: np.ndarray
    graph_relations: list[str]
    attribute_types: list[str]
    values: list[str]

    @property
    def num_training_triples(self) -> int:
        return len(self.graph_triples)
