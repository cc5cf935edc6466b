"""The stored form of a `Dataset`: a vocabulary in JSON, and arrays of ids."""

import hashlib
import json
from typing import Any, Literal

import numpy as np
import pydantic

from gnnkg.data.dataset import SPLITS, AlignmentDataset, Dataset, HypergraphDataset, OntologyDataset

DatasetType = Literal["triples", "hypergraph", "ontology", "alignment"]
DATASET_CLASSES: dict[DatasetType, type[Dataset]] = {
    "hypergraph": HypergraphDataset,
    "ontology": OntologyDataset,
    "alignment": AlignmentDataset,
    "triples": Dataset,
}


class Vocabulary(pydantic.BaseModel):
    """The content of `vocabulary.json`."""

    entities: list[str]
    relations: list[str]
    targets: list[int] | None
    labels: dict[str, str]
    relation_labels: dict[str, str]
    kinds: dict[str, list[str]] = {}
    audit: dict[str, Any]
    terms: dict[str, list[str]]


def get_dataset_type(data: Dataset) -> DatasetType:
    return next(name for name, dataset_class in DATASET_CLASSES.items() if isinstance(data, dataset_class))


def encode_vocabulary(data: Dataset) -> Vocabulary:
    terms: dict[str, list[str]] = {}
    if isinstance(data, OntologyDataset):
        terms = data.properties
    elif isinstance(data, AlignmentDataset):
        terms = {"graph_relations": data.graph_relations, "attribute_types": data.attribute_types}
        terms["values"] = data.values
    return Vocabulary.model_construct(
        entities=data.entities,
        relations=data.relations,
        targets=data.targets,
        labels=data.labels,
        relation_labels=data.relation_labels,
        kinds=data.entity_types,
        audit=data.audit,
        terms=terms,
    )


def encode_arrays(data: Dataset) -> dict[str, np.ndarray]:
    arrays = {split: data.get_split(split) for split in SPLITS}
    optional = {"inference": data.inference_triples, "later": data.future_triples}
    arrays |= {key: array for key, array in optional.items() if array is not None}
    if isinstance(data, AlignmentDataset):
        arrays |= {"facts": data.graph_triples, "attributes": data.attributes, "left_size": np.array([data.left_size])}
    return {key: np.ascontiguousarray(array) for key, array in arrays.items()}


def decode_dataset(dataset_type: DatasetType, vocabulary: Vocabulary, arrays: dict[str, np.ndarray]) -> Dataset:
    """Invert `encode_vocabulary` and `encode_arrays`."""
    subclass_fields: dict[str, Any] = {}
    if dataset_type == "ontology":
        subclass_fields = {"properties": vocabulary.terms}
    elif dataset_type == "alignment":
        subclass_fields = {
            "left_size": int(arrays["left_size"][0]),
            "graph_triples": arrays["facts"],
            "attributes": arrays["attributes"],
            "graph_relations": vocabulary.terms["graph_relations"],
            "attribute_types": vocabulary.terms["attribute_types"],
            "values": vocabulary.terms["values"],
        }
    return DATASET_CLASSES[dataset_type](
        vocabulary.entities,
        vocabulary.relations,
        arrays["train"],
        arrays["valid"],
        arrays["test"],
        vocabulary.targets,
        labels=vocabulary.labels,
        relation_labels=vocabulary.relation_labels,
        entity_types=vocabulary.kinds,
        audit=vocabulary.audit,
        inference_triples=arrays.get("inference"),
        future_triples=arrays.get("later"),
        **subclass_fields,
    )


def compute_fingerprint(data: Dataset) -> str:
    """Hash the triples and splits. The result does not depend on the format of the input files."""
    terms = encode_vocabulary(data).terms
    digest = hashlib.sha256(json.dumps([data.entities, data.relations, data.targets, terms]).encode())
    for key, array in sorted(encode_arrays(data).items()):
        digest.update(f"{key}{array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()[:16]
