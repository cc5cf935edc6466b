"""Labels, entity types, and ids that are numbered within each type."""

import uuid

import pandas as pd
import pytest
from helpers import decode_triples, write_file
from reader_helpers import format_table

from gnnkg import InputError, read_facts

TRIPLES = [("d1", "treats", "s1"), ("d2", "treats", "s2"), ("d3", "binds", "g1"), ("d1", "binds", "g1")]
NODES = [("d1", "Aspirin", "Drug"), ("d2", "Brufen", "Drug"), ("d3", "Codeine", "Drug"), ("g1", "COX1", "Gene")]
NODES += [("s1", "Fever", "Disease"), ("s2", "Pain", "Disease"), ("unused", "Gout", "Disease")]
TYPED_HEADER = "head_type head_id relation tail_type tail_id"
TYPED_ROWS = [("user", 1, "likes", "film", 1), ("user", 2, "likes", "film", 1), ("user", 2, "likes", "film", 3)]
TYPED_TRIPLES = {("user:1", "likes", "film:1"), ("user:2", "likes", "film:1"), ("user:2", "likes", "film:3")}


def write_nodes(header, row_format):
    rows = [row_format.format(*node, uuid.UUID(int=index + 2**127), index + 100) for index, node in enumerate(NODES)]
    return write_file("graph/nodes.csv", "\n".join([header, *rows]))


@pytest.mark.parametrize(
    "header, row_format, types",
    [
        ("id\tname\tkind", "{0}\t{1}\t{2}", ["Drug"]),
        ("nodeId:ID(Thing),name:string,:LABEL", "{0},{1},Thing;{2}", ["Drug", "Thing"]),
        ("_id,_labels,name", "{0},:{2}:Thing,{1}", ["Drug", "Thing"]),
        ("~id,~label,name:String", "{0},{2},{1}", ["Drug"]),
        ("id\tcategory\tname\tprovided_by", "{0}\tbio:{2}|bio:Thing\t{1}\tx", ["bio:Drug", "bio:Thing"]),
        ("Id,Label,Type", "{0},{1},{2}", ["Drug"]),
        ("id,label,name", "{0},{2},{1}", ["Drug"]),
        ("id,name,type,kind", "{0},{1},approved,{2}", ["Drug"]),
        ("id,uuid,rank,Bezeichnung,kind", "{0},{3},{4},{1},{2}", ["Drug"]),
        ("", "{0},{1},{2}", ["Drug"]),
    ],
)
def test_node_table_gives_labels_and_types(header, row_format, types):
    path = write_nodes(header, row_format)
    write_file("graph/edges.csv", format_table(TRIPLES))
    for data in read_facts(TRIPLES, nodes=path), read_facts("graph"):
        assert decode_triples(data) == set(TRIPLES)
        assert data.labels == {name: label for name, label, _ in NODES[:-1]}
        assert data.entity_types["d1"] == types
        assert len(data.entity_types) == 6


@pytest.mark.parametrize(
    "header, row_format, unused_columns",
    [
        ("id,title,type", "{3},{0},{2}", ["id"]),
        ("id,name,type", "{0},{3},{2}", ["name"]),
        ("id,degree,type", "{0},{4},{2}", ["degree"]),
        ("id,type,description,source", "{0},{2},{1} was seen in the trial.,lab", ["description", "source"]),
        ("id,label", "{0},{2}", []),
        ("", "{0},{2}", []),
    ],
)
def test_uuid_number_or_type_is_not_a_label(header, row_format, unused_columns):
    path = write_nodes(header, row_format)
    data = read_facts(TRIPLES, nodes=path)
    assert data.labels == {}
    assert data.entity_types["d1"] == ["Drug"]
    assert data.audit["unused"] == [f"column {name} of {path}" for name in unused_columns]


@pytest.mark.parametrize(
    "option, text, message",
    [
        ("nodes", "id,name\nd1,Aspirin\n", "no column of entity types"),
        ("nodes", "id,name,kind\nx,Aspirin,Drug\n", "lists no entity"),
        ("labels", "id,type,name\nd1,Drug,\n", "labels nothing"),
        ("labels", "d1,Drug\nd2,Drug\nd3,Drug\n", "labels nothing"),
        ("labels", "d1,17\nd2,4\n", "labels nothing"),
    ],
)
def test_uninformative_file_raises(option, text, message):
    with pytest.raises(InputError, match=message):
        read_facts(TRIPLES, **{option: write_file("table.csv", text)})


def test_untyped_entities_are_reported():
    data = read_facts(TRIPLES, nodes=write_file("a.csv", "id,kind\nd1,Drug\nd2,Drug\nd3,Drug\ns1,Ill\ns2,Ill\ng1,\n"))
    assert "have no type, so no type constraint excludes them: 'g1'" in data.format_load_summary()[-1]


@pytest.mark.parametrize("text", ["d1,Lyon\ns1,France\n", "label,id\nLyon,d1\nFrance,s1\n"])
def test_label_file_may_have_header(text):
    assert read_facts(TRIPLES, labels=write_file("labels.csv", text)).labels == {"d1": "Lyon", "s1": "France"}


def test_label_file_has_own_encoding():
    path = write_file("edges.csv", "é,r,b\n".encode("cp1252"))
    assert read_facts(path, encoding="cp1252", labels=write_file("a.csv", "id,type,name\né,Drug,Café\n")).labels == {
        "é": "Café"
    }
    label_path = write_file("b.csv", "é,Café\n".encode("cp1252"))
    with pytest.raises(InputError, match="--label-encoding"):
        read_facts(path, encoding="cp1252", labels=label_path)
    assert read_facts(path, encoding="cp1252", labels=label_path, label_encoding="cp1252").labels == {"é": "Café"}


@pytest.mark.parametrize("names", [("entities.tsv", "relations.tsv"), ("one.tsv", "two.tsv")])
def test_entities_and_relations_with_shared_ids_have_separate_labels(names):
    paths = [write_file(names[0], "0\tash\n1\telm\n2\toak\n"), write_file(names[1], "0\tshades\n1\tfeeds\n")]
    data = read_facts([(0, 0, 1), (1, 1, 2)], labels=paths, columns="1,2,3")
    assert data.labels == {"0": "ash", "1": "elm", "2": "oak"}
    assert data.relation_labels == {"0": "shades", "1": "feeds"}


def test_graphrag_directory_is_read():
    write_file("output/stats.json", "{}")
    edges = {"id": ["e"], "source": ["ASH"], "target": ["ELM"], "description": ["Near."], "text_unit_ids": [["u"]]}
    pd.DataFrame(edges).to_parquet("output/relationships.parquet")
    nodes = {"id": [str(uuid.UUID(int=index)) for index in range(2)], "title": ["ASH", "ELM"], "type": "TREE"}
    pd.DataFrame(nodes).to_parquet("output/entities.parquet")
    data = read_facts("output")
    assert decode_triples(data) == {("ASH", "linked to", "ELM")}
    assert data.labels == {}
    assert data.entity_types == {"ASH": ["TREE"], "ELM": ["TREE"]}


@pytest.mark.parametrize(
    "header, row_format",
    [
        (TYPED_HEADER.replace(" ", ","), "{0},{1},{2},{3},{4}"),
        ("source,target,relation,source_type,target_type", "{1},{4},{2},{0},{3}"),
        ("node1,label,node2,type1,type2", "{1},{2},{4},{0},{3}"),
        (":START_ID(user),:END_ID(film),:TYPE", "{1},{4},{2}"),
    ],
)
def test_ids_numbered_per_type_stay_distinct(header, row_format):
    data = read_facts(write_file("edges.csv", "\n".join([header, *(row_format.format(*row) for row in TYPED_ROWS)])))
    assert decode_triples(data) == TYPED_TRIPLES
    assert data.entity_types["film:1"] == ["film"]


def test_float_ids_numbered_per_type_stay_distinct():
    path = write_file("edges.csv", format_table([("user", 1.0, "likes", "film", 1.0)], TYPED_HEADER))
    assert read_facts(path).entities == ["film:1.0", "user:1.0"]


def test_untyped_columns_with_shared_ids_are_reported_and_can_be_typed():
    frame = pd.DataFrame({"viewer": [1, 2], "movie": [1, 1]})
    assert "add the columns head_type and tail_type" in read_facts(frame, columns="viewer,movie").audit["notes"][0]
    data = read_facts(frame.assign(head_type="user", tail_type="film"), columns="viewer,movie")
    assert data.entities == ["film:1", "user:1", "user:2"]


def test_recbole_users_and_items_stay_distinct():
    data = read_facts(write_file("ml.inter", "user_id:token\titem_id:token\trating:float\n1\t1\t4\n"))
    assert decode_triples(data) == {("user:1", "linked to", "item:1")}


def test_typed_ids_match_across_splits_node_tables_and_runs():
    write_file("graph/train.csv", format_table(TYPED_ROWS[1:], TYPED_HEADER))
    write_file("graph/test.csv", format_table(TYPED_ROWS[:1], TYPED_HEADER))
    write_file("graph/nodes.csv", "id,name,type\n1,Ann,user\n1,Alien,film\n")
    data = read_facts("graph")
    assert decode_triples(data) == TYPED_TRIPLES
    assert data.labels == {"user:1": "Ann", "film:1": "Alien"}
    assert read_facts("graph/train.csv", trained_on=data).entities == data.entities
    with pytest.raises(InputError, match="the id '1' stands for two entities"):
        read_facts([(1, "likes", 2)], nodes="graph/nodes.csv")


def test_name_with_several_types_is_one_entity():
    rows = [("gene", "TP53", "regulates", "gene", "MDM2"), ("drug", "nutlin", "binds", "protein", "MDM2")]
    data = read_facts(write_file("edges.csv", format_table(rows, TYPED_HEADER)))
    assert data.entities == ["MDM2", "TP53", "nutlin"]
    assert data.entity_types["MDM2"] == ["gene", "protein"]


def test_hetionet_sample_is_read_with_its_nodes(real_data):
    data = read_facts("Hetionet-sample", targets="CtD")
    assert len(data.get_target_triples()) + len(data.valid) + len(data.test) == 755
    assert len(data.entity_types) == data.num_entities
