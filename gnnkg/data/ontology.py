"""The reader for ontologies: triples, and which relations are transitive, symmetric, refinements or coercions."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from gnnkg.config.schema import forwards_to
from gnnkg.data.dataset import ENTITIES, HEAD, RELATION, TAIL, Dataset, OntologyDataset
from gnnkg.data.io import rdf
from gnnkg.data.io.files import File
from gnnkg.data.io.header import drop_optional_header
from gnnkg.data.io.inputs import find_data_files
from gnnkg.data.io.sources import read_file_table
from gnnkg.data.leakage import MIN_PAIRS, compute_inverse_fractions
from gnnkg.data.reader import read_facts
from gnnkg.errors import InputError, require_known

PROPERTIES = ("transitive", "symmetric", "refinement", "coercion")
HIERARCHY_PROPERTIES = ("refinement", "coercion")
# Thresholds for inferring a relation's properties from its training triples.
MIN_SYMMETRIC_FRACTION = 0.5  # of its pairs that are also reversed
MIN_TRANSITIVE_FRACTION = 0.4  # of its two-hop paths that an edge closes
MIN_HIERARCHY_RATIO = 1.5  # between the numbers of distinct heads and tails

_OWL = "http://www.w3.org/2002/07/owl#"
_RDFS = "http://www.w3.org/2000/01/rdf-schema#"
_SKOS = "http://www.w3.org/2004/02/skos/core#"
_RDF_TYPE = "http://www.w3.org/1999/02/22-rdf-syntax-ns#type"
_PROPERTY_BY_OWL_CLASS = {f"{_OWL}TransitiveProperty": "transitive", f"{_OWL}SymmetricProperty": "symmetric"}
_STANDARD_RELATIONS = {
    "transitive": {f"{_RDFS}subClassOf", f"{_RDFS}subPropertyOf", f"{_OWL}equivalentClass", f"{_OWL}sameAs"},
    "symmetric": {f"{_OWL}equivalentClass", f"{_OWL}sameAs", f"{_OWL}disjointWith", f"{_SKOS}related"},
    "refinement": {f"{_SKOS}narrower"},
    "coercion": {f"{_RDFS}subClassOf", f"{_RDFS}subPropertyOf", f"{_SKOS}broader", _RDF_TYPE},
}
RelationsByProperty = dict[str, set[str]]


@forwards_to(read_facts)
def read_ontology(data: Any, properties: str | None = None, **reader_options: Any) -> OntologyDataset:
    """Read triples and the properties of their relations.

    Args:
        properties: An RDF file of declarations, or a table with a relation and its properties in each row. The default
            is the declarations in RDF data; without any, properties are inferred from the training triples.
    """
    dataset = read_facts(data, **reader_options)
    if not properties:
        files = find_data_files(data) if isinstance(data, str | Path) and Path(data).exists() else []
        relations = _read_declarations([file for file in files if file.suffix in rdf.FORMATS], dataset.relations)
    elif (file := File(Path(properties))).suffix in rdf.FORMATS:
        relations = _read_declarations([file], dataset.relations)
    else:
        relations = _read_property_table(file, dataset.relations, reader_options.get("encoding", "utf-8"))

    if not properties and not any(relations.values()):
        relations = _infer_properties(dataset)
        summary = "; ".join(f"{key}: {', '.join(sorted(names))}" for key, names in relations.items() if names)
        dataset.audit["notes"].append(
            f"Relation properties suggested by the data ({summary or 'none'}). Set `properties` to choose."
        )
    if conflicts := relations["refinement"] & relations["coercion"]:
        raise InputError(f"{min(conflicts)!r} cannot be both a refinement and a coercion.")
    return OntologyDataset(**vars(dataset), properties={key: sorted(names) for key, names in relations.items()})


def _read_property_table(file: File, relation_names: list[str], encoding: str) -> RelationsByProperty:
    table, _ = drop_optional_header(
        read_file_table(file, encoding), lambda cell: cell in relation_names or cell.lower() in PROPERTIES
    )
    relations: RelationsByProperty = {key: set() for key in PROPERTIES}
    for row in range(len(table)):
        relation, *cells = sorted(table.decode_row(row), key=lambda cell: cell not in relation_names)
        keys = " ".join(cells).replace(",", " ").lower().split()
        try:
            require_known("relation", [relation], relation_names)
            require_known("property", keys, PROPERTIES)
        except InputError as error:
            raise InputError(f"{table.format_location(row)}: {error}") from None
        for key in keys:
            relations[key].add(relation)
    if not any(relations.values()):
        raise InputError(f"{file} assigns no property. Each row needs a relation, then its properties.")
    return relations


def _read_declarations(files: list[File], relation_names: list[str]) -> RelationsByProperty:
    relations = {key: set(names) for key, names in _STANDARD_RELATIONS.items()}
    for subject, predicate, value in (triple for file in files for triple in rdf.read_rdf(file).triples):
        if predicate == _RDF_TYPE and value in _PROPERTY_BY_OWL_CLASS:
            relations[_PROPERTY_BY_OWL_CLASS[value]].add(subject)
        if predicate == f"{_RDFS}subPropertyOf":
            for key in HIERARCHY_PROPERTIES:
                if value in relations[key]:
                    relations[key].add(subject)
    return {key: names & set(relation_names) for key, names in relations.items()}


def _infer_properties(data: Dataset) -> RelationsByProperty:
    relations: RelationsByProperty = {key: set() for key in PROPERTIES}
    symmetric_fractions = compute_inverse_fractions(data.train, data.num_relations).diagonal()
    triples = data.train[data.train[:, HEAD] != data.train[:, TAIL]]
    for relation_id, name in enumerate(data.relations):
        heads, tails = triples[triples[:, RELATION] == relation_id, ENTITIES].T
        if len(heads) < MIN_PAIRS:
            continue
        adjacency = sparse.csr_array((np.ones(len(heads)), (heads, tails)), (data.num_entities, data.num_entities))
        path_count = adjacency.sum(0) @ adjacency.sum(1) - (adjacency * adjacency.T).sum()
        if path_count >= MIN_PAIRS:
            closed_count = ((adjacency @ adjacency) * adjacency).sum()
            if closed_count >= MIN_TRANSITIVE_FRACTION * path_count:
                relations["transitive"].add(name)
        head_tail_ratio = len(np.unique(heads)) / len(np.unique(tails))
        if symmetric_fractions[relation_id] >= MIN_SYMMETRIC_FRACTION:
            relations["symmetric"].add(name)
        elif head_tail_ratio <= 1 / MIN_HIERARCHY_RATIO:
            relations["refinement"].add(name)
        elif head_tail_ratio >= MIN_HIERARCHY_RATIO:
            relations["coercion"].add(name)
    return relations
