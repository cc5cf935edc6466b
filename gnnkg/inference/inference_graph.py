"""The datasets behind `Run.on`: another graph, or the training graph with more triples."""

import dataclasses
from typing import Any

import numpy as np

from gnnkg.data.dataset import ENTITIES, HELD_OUT_SPLITS, RELATION, Dataset
from gnnkg.data.name_index import NameIndex
from gnnkg.data.reader import describe_untyped_entities, read_facts
from gnnkg.data.rows import get_unique_rows, isin_rows
from gnnkg.data.vocabulary import find_near_duplicates
from gnnkg.errors import InputError, format_names

MAX_LISTED_RELATIONS = 10


def read_other_graph(training_dataset: Dataset, source: Any, reader_options: dict[str, Any]) -> Dataset:
    """Read a graph with its own splits. Its entities may be new, but its relations may not."""
    data = read_facts(source, valid_share=0, test_share=0, **reader_options)
    data = _extract_inference_graph(data)
    entity_names = NameIndex.from_entities(training_dataset).resolve_labels(
        data.entities, data.labels, keep_ambiguous=True
    )
    data = _remap_ids(training_dataset, data, entity_names)
    known_types = training_dataset.entity_types
    return dataclasses.replace(
        data,
        labels=training_dataset.labels | data.labels,
        relation_labels=training_dataset.relation_labels,
        entity_types={name: known_types[name] for name in data.entities if name in known_types} | data.entity_types,
    )


def add_triples(training_dataset: Dataset, source: Any, reader_options: dict[str, Any]) -> Dataset:
    """Add the triples of `source` to the observed graph."""
    base = dataclasses.replace(training_dataset, train=training_dataset.get_observed_triples(), inference_triples=None)
    data = read_facts(source, valid_share=0, test_share=0, trained_on=base, **reader_options)
    data = _remap_ids(base, data, data.entities)
    notes = find_near_duplicates(data.entities) + describe_untyped_entities(data)
    notes = [note for note in notes if note not in base.audit.get("notes", [])]
    for split in HELD_OUT_SPLITS:
        if (moved_count := len(base.get_split(split)) - len(data.get_split(split))) > 0:
            notes.append(f"{moved_count:,} of the added triples were {split} triples, and are no longer held out.")
    return dataclasses.replace(data, audit=data.audit | {"notes": notes})


def _extract_inference_graph(data: Dataset) -> Dataset:
    """Reduce an inductive dataset to its inference graph and the held-out triples that are ranked on it."""
    if data.inference_triples is None:
        return data
    splits: dict[str, Any] = {"train": data.inference_triples.copy()}
    for split in HELD_OUT_SPLITS:
        triples = data.get_split(split)
        splits[split] = (triples if data.uses_inference_graph(split) else triples[:0]).copy()
    entity_ids = np.unique(np.vstack(list(splits.values()))[:, ENTITIES])
    for triples in splits.values():
        triples[:, ENTITIES] = np.searchsorted(entity_ids, triples[:, ENTITIES])
    entities = [data.entities[entity_id] for entity_id in entity_ids]
    return dataclasses.replace(data, entities=entities, inference_triples=None, future_triples=None, **splits)


def _remap_ids(training_dataset: Dataset, data: Dataset, entity_names: list[str]) -> Dataset:
    """Give `data` the relation ids and targets of `training_dataset`, and merge entities by their `entity_names`."""
    relations = training_dataset.relations
    name_index = NameIndex.from_relations(training_dataset)
    if unknown_names := [name for name in data.relations if name not in name_index]:
        raise InputError(
            f"These relations are not in the training graph: {format_names(unknown_names, MAX_LISTED_RELATIONS)}.\n"
            "Leave them out, or train on a graph that has them."
        )
    relation_ids = np.array([name_index.find(name) for name in data.relations], np.int32)
    entities, entity_ids = np.unique(np.array(entity_names, object), return_inverse=True)
    entity_ids = entity_ids.astype(np.int32)

    def remap(triples: np.ndarray) -> np.ndarray:
        return get_unique_rows(np.column_stack([relation_ids[triples[:, RELATION]], entity_ids[triples[:, ENTITIES]]]))

    train = remap(data.train)

    def remap_withheld(triples: np.ndarray) -> np.ndarray:
        # Merging can make a withheld triple equal to an observed one.
        triples = remap(triples)
        return triples[~isin_rows(triples, train)]

    def remap_held_out(triples: np.ndarray) -> np.ndarray:
        triples = remap_withheld(triples)
        return triples[np.isin(triples[:, RELATION], training_dataset.get_target_relations())]

    return dataclasses.replace(
        data,
        entities=entities.tolist(),
        relations=relations,
        targets=training_dataset.targets,
        train=train,
        valid=remap_held_out(data.valid),
        test=remap_held_out(data.test),
        inference_triples=None if data.inference_triples is None else remap(data.inference_triples),
        future_triples=None if data.future_triples is None else remap_withheld(data.future_triples),
        entity_types={
            name: data.entity_types[original]
            for original, name in zip(data.entities, entity_names)
            if original in data.entity_types
        },
    )
