"""networkx graphs, their file formats, and RDF."""

import json

import networkx as nx
import pytest
from helpers import decode_triples, write_file
from reader_helpers import FALSE_TRIPLES, TREE_TRIPLES, TREES, read_with_advice

from gnnkg import InputError, read_facts
from gnnkg.storage.datasets import compute_fingerprint

LINKED_TRIPLES = {(head, "linked", tail) for head, _, tail in TREE_TRIPLES}


@pytest.fixture(params=["object", "graphml", "gexf", "gml"])
def save_graph(request):
    def save(graph):
        if request.param == "object":
            return graph
        getattr(nx, f"write_{request.param}")(graph, f"graph.{request.param}")
        return f"graph.{request.param}"

    return save


def test_edge_attribute_is_relation_and_node_attributes_are_metadata(save_graph):
    graph = nx.MultiDiGraph([(head, tail, {"relation": relation}) for head, relation, tail in TREE_TRIPLES])
    graph.add_nodes_from((name, {"name": name.upper(), "kind": "Tree", "bark": f"{name} bark"}) for name in TREES)
    data = read_facts(save_graph(graph))
    assert decode_triples(data) == set(TREE_TRIPLES)
    assert data.labels == {name: name.upper() for name in TREES}
    assert data.entity_types == {name: ["Tree"] for name in TREES}
    assert any(entry.startswith("column bark of the nodes") for entry in data.audit["unused"])


def test_multigraph_keys_are_relations(save_graph):
    graph = nx.MultiDiGraph()
    graph.add_edges_from((head, tail, relation, {}) for head, relation, tail in TREE_TRIPLES)
    assert decode_triples(read_facts(save_graph(graph))) == set(TREE_TRIPLES)


def test_undirected_edge_gives_two_triples(save_graph):
    assert decode_triples(read_facts(save_graph(nx.Graph([(1, 2)])))) == {("1", "linked", "2"), ("2", "linked", "1")}


@pytest.mark.parametrize("name", ["description", "label"])
def test_sentence_is_not_a_relation(save_graph, name):
    graph = nx.DiGraph([(h, t, {name: f"The log says that {h} {r} {t}.", "weight": 1.0}) for h, r, t in TREE_TRIPLES])
    assert decode_triples(read_facts(save_graph(graph))) == LINKED_TRIPLES


def test_unknown_attribute_requires_columns(save_graph):
    source = save_graph(nx.DiGraph([(head, tail, {"verb": relation}) for head, relation, tail in TREE_TRIPLES]))
    with pytest.raises(InputError, match=r"1 u \('ash'.* verb \('feeds'"):
        read_facts(source)
    assert decode_triples(read_facts(source, columns="u,verb,v")) == set(TREE_TRIPLES)


def test_negated_edges_require_condition(save_graph):
    edges = [(h, t, {"relation": r, "negated": (h, r, t) in FALSE_TRIPLES}) for h, r, t in TREE_TRIPLES + FALSE_TRIPLES]
    assert decode_triples(read_with_advice(save_graph(nx.DiGraph(edges)))[0]) == set(TREE_TRIPLES)


def test_unique_edge_ids_are_not_relations():
    graph = nx.MultiDiGraph()
    graph.add_edges_from((head, tail, f"e{index}", {}) for index, (head, _, tail) in enumerate(TREE_TRIPLES))
    nx.write_graphml(graph, "graph.graphml")
    assert decode_triples(read_facts("graph.graphml")) == LINKED_TRIPLES


@pytest.mark.parametrize("suffix", ["graphml", "gexf", "gml"])
@pytest.mark.parametrize("content", ["", "<a/>", "a,b,c"])
def test_invalid_graph_file_raises(suffix, content):
    with pytest.raises(InputError, match=f"(?i)cannot be read as {suffix}"):
        read_facts(write_file(f"graph.{suffix}", content))


def test_rdf_blank_nodes_are_stable_and_literals_are_labels():
    pytest.importorskip("rdflib")
    text = '@prefix : <urn:x:> . :a :knows :b, [ :knows :c ] ; <http://www.w3.org/2000/01/rdf-schema#label> "Ann" .'
    path = write_file("graph.ttl", text)
    data = read_facts(path, labels=[path])
    assert ("urn:x:a", "urn:x:knows", "urn:x:b") in decode_triples(data)
    assert len(decode_triples(data)) == 3
    assert data.labels == {"urn:x:a": "Ann"}
    assert compute_fingerprint(data) == compute_fingerprint(read_facts(path))


def test_rdf_resolves_relative_iris_and_merges_named_graphs():
    pytest.importorskip("rdflib")
    data = read_facts(write_file("graph.ttl", "<a> <r> <b> ."))
    assert decode_triples(data) == {("urn:base:a", "urn:base:r", "urn:base:b")}
    quads = '<x:a> <x:r> <x:b> <x:g> .\n<x:a> <x:r> <x:b> <x:h> .\n<x:b> <x:r> <x:c> .\n<x:a> <x:n> "A" <x:g> .\n'
    assert decode_triples(read_facts(write_file("graph.nq", quads))) == {("x:a", "x:r", "x:b"), ("x:b", "x:r", "x:c")}
    with pytest.raises(InputError, match="OBO"):
        read_facts(write_file("terms.obo", 'def: "A tree." []'))


def test_json_ld_with_inline_context_is_read():
    pytest.importorskip("rdflib")
    context = {"feeds": {"@id": "urn:x:feeds", "@type": "@id"}}
    document = {"@context": context, "@id": "urn:x:graph", "@graph": [{"@id": "urn:x:ash", "feeds": "urn:x:elm"}]}
    data = read_facts(write_file("graph.jsonld", json.dumps(document)))
    assert decode_triples(data) == {("urn:x:ash", "urn:x:feeds", "urn:x:elm")}


@pytest.mark.parametrize(
    "context",
    [
        "terms.json",
        [{}, ["terms.json"]],
        {"@import": "terms.json"},
        {"r": {"@id": "urn:x:r", "@context": "terms.json"}},
    ],
)
def test_json_ld_external_context_is_not_fetched(context, monkeypatch):
    pytest.importorskip("rdflib")
    monkeypatch.setattr("rdflib.plugins.shared.jsonld.context.source_to_json", lambda source: pytest.fail("fetched"))
    document = {"@context": context, "@id": "urn:x:a", "r": {"@id": "urn:x:b"}}
    with pytest.raises(InputError, match="'terms.json' is external"):
        read_facts(write_file("graph.jsonld", json.dumps(document)))
