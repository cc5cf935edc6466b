"""Labels in the triples of `Run.on`."""

import dataclasses

import pytest
from helpers import decode_triples, write_file

from gnnkg import InputError, read_facts
from gnnkg.inference.inference_graph import add_triples, read_other_graph


@pytest.fixture
def dataset():
    splits = {
        "train": [("Q1", "P1", "Q2"), ("Q2", "P1", "Q3"), ("Q4", "P2", "Q5")],
        "test": [("Q1", "P1", "Q3"), ("Q3", "P2", "Q5")],
    }
    return dataclasses.replace(
        read_facts(splits, valid_share=0),
        labels={"Q1": "Oslo", "Q2": "Bergen", "Q3": "Q1", "Q4": "Newport", "Q5": "Newport"},
        relation_labels={"P1": "ships to"},
        entity_types={"Q1": ["port"], "Q2": ["port"]},
    )


def test_added_labels_resolve_to_existing_names(dataset):
    triples = [("Bergen", "ships to", "Oslo"), ("Q2", "P1", "Oslo"), ("Oslo", "ships to", "Tromsø")]
    data = add_triples(dataset, triples, {})
    assert data.entities == [*dataset.entities, "Tromsø"]
    assert data.relations == dataset.relations
    assert len(data.train) == 5
    assert decode_triples(data) == decode_triples(dataset) | {("Q2", "P1", "Q1"), ("Q1", "P1", "Tromsø")}
    assert data.entity_types == dataset.entity_types


def test_warm_start_resolves_labels_before_splitting(dataset):
    data = read_facts([("Oslo", "ships to", "Bergen"), ("Bergen", "ships to", "Tromsø")], trained_on=dataset)
    assert (data.entities, data.relations) == ([*dataset.entities, "Tromsø"], dataset.relations)
    assert decode_triples(data) == decode_triples(dataset) | {("Q2", "P1", "Tromsø")}


def test_name_takes_precedence_over_label(dataset):
    assert ("Q1", "P2", "Q2") in decode_triples(add_triples(dataset, [("Q1", "P2", "Q2")], {}))


def test_test_triple_added_by_label_is_no_longer_held_out(dataset):
    data = add_triples(dataset, [("Oslo", "ships to", "Q3")], {})
    assert decode_triples(data, data.test) == {("Q3", "P2", "Q5")}
    assert "1 of the added triples were test triples" in data.audit["notes"][-1]


def test_ambiguous_label_in_added_triples_raises(dataset):
    with pytest.raises(InputError, match="label of Q4, Q5"):
        add_triples(dataset, [("Newport", "P1", "Q1")], {})


def test_inference_graph_resolves_only_unambiguous_labels(dataset):
    triples = [("Oslo", "ships to", "Newport"), ("Q1", "P1", "Bergen")]
    data = read_other_graph(dataset, triples, {})
    assert decode_triples(data) == {("Q1", "P1", "Newport"), ("Q1", "P1", "Q2")}
    assert data.entity_types == dataset.entity_types


def test_identifier_with_its_own_label_is_not_resolved(dataset):
    labels = write_file("labels.tsv", "Oslo\tThe ferry Oslo\n")
    data = read_other_graph(dataset, [("Oslo", "P1", "Bergen")], {"labels": [labels]})
    assert decode_triples(data) == {("Oslo", "P1", "Q2")}
