"""Files of attributes, links and relation properties."""

import pytest
from helpers import write_file

from gnnkg import InputError
from gnnkg.data.alignment import read_alignment
from gnnkg.data.ontology import read_ontology

GRAPHS = {"left": [("a", "in", "b")], "right": [("x", "in", "y")], "links": [("a", "x"), ("b", "y")]}
PREAMBLES = ["", "Cities,,\n,,\n", "# Exported: 2021-03-19\n# By hand\n", "Cities\nSecond edition\n"]


@pytest.mark.parametrize("preamble", PREAMBLES)
@pytest.mark.parametrize(
    "text",
    [
        "id,name,born\na,Lyon,043\nb,France,\n",
        "born,name,ID\n043,Lyon,a\n,France,b\n",
        "Details,,Values\nid,name,born\na,Lyon,043\nb,France,\n",
        "a,name,Lyon\na,born,043\nb,name,France\n",
        "entity,attribute,value\na,name,Lyon\na,born,043\nb,name,France\n",
        "value,attribute,city\nLyon,name,a\n043,born,a\nFrance,name,b\n",
    ],
)
def test_attribute_table_may_be_long_or_wide(preamble, text):
    data = read_alignment(GRAPHS | {"left_attributes": write_file("values.csv", preamble + text)})
    attributes = {
        (data.entities[entity], data.attribute_types[key], data.values[value]) for entity, key, value in data.attributes
    }
    assert attributes == {("a", "name", "lyon"), ("a", "born", "043"), ("b", "name", "france")}


@pytest.mark.parametrize(
    "text, message",
    [
        ("city,name,born\na,Lyon,043\nb,France,843\n", "line 1: this may be a header"),
        ("id,name\na,Lyon,Rhône\n", "line 2: expected"),
        ("id,name\n", "contains no attributes"),
        ("", "contains no attributes"),
    ],
)
def test_ambiguous_attribute_table_raises(text, message):
    with pytest.raises(InputError, match=message):
        read_alignment(GRAPHS | {"left_attributes": write_file("values.csv", text)})


@pytest.mark.parametrize("preamble", PREAMBLES)
@pytest.mark.parametrize("text", ["a,x\nb,y\n", "theirs,ours\nx,a\ny,b\n"])
def test_link_table_may_have_header_and_either_order(preamble, text):
    data = read_alignment(GRAPHS | {"links": write_file("links.csv", preamble + text)})
    assert {(data.entities[a], data.entities[b]) for _, a, b in data.concat_splits()} == set(GRAPHS["links"])


@pytest.mark.parametrize("preamble", PREAMBLES)
@pytest.mark.parametrize("text", ["in,Transitive\nin,coercion\n", "properties,relation\ntransitive coercion,in\n"])
def test_property_table_may_have_header_and_either_order(preamble, text):
    data = read_ontology(GRAPHS["left"], str(write_file("properties.csv", preamble + text)), train_on_all=True)
    assert data.properties == {"transitive": ["in"], "symmetric": [], "refinement": [], "coercion": ["in"]}


def test_empty_property_table_raises():
    with pytest.raises(InputError, match="assigns no property"):
        read_ontology(GRAPHS["left"], str(write_file("properties.csv", "relation,properties\n")), train_on_all=True)
