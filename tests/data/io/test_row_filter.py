"""Row conditions, and the columns that require one."""

import json

import pytest
from helpers import decode_triples, write_file
from reader_helpers import FALSE_TRIPLES, TREE_TRIPLES, format_table, read_with_advice

from gnnkg import InputError, read_facts


def add_flags(true_value, false_value):
    return [(*triple, true_value) for triple in TREE_TRIPLES] + [(*triple, false_value) for triple in FALSE_TRIPLES]


def select_heads(values, condition):
    """Return the heads that `condition` selects from rows a, b, c, ... with `values` in the column `code`."""
    rows = [(head, "r", "x", value) for head, value in zip("abcdef", values)]
    data = read_facts(write_file("edges.csv", format_table(rows, "head relation tail code", ";")), where=condition)
    return "".join(sorted(head for head, _, _ in decode_triples(data)))


@pytest.mark.parametrize(
    "name, true_value, false_value",
    [
        ("label", 1, 0),
        ("correct", "TRUE", "FALSE"),
        ("holds", "yes", ""),
        ("y", 1, -1),
        ("negated", "False", "True"),
        ("is_negated", "", 1),
        ("predicate_modifier", "", "Not"),
        ("weight", 0.9, 0.0),
        ("confidence", 2, -0.5),
        ("status", "accepted", "retracted"),
        ("geprüft", "WAHR", "FALSCH"),
        (None, 1, -1),
        (None, 0.5, 0),
    ],
)
def test_flag_column_requires_condition(name, true_value, false_value):
    path = write_file(
        "edges.csv", format_table(add_flags(true_value, false_value), name and f"head relation tail {name}")
    )
    columns = None if name else "1,2,3"
    data, message = read_with_advice(
        path, lambda source, **options: read_facts(source, **options | {"columns": columns})
    )
    assert decode_triples(data) == set(TREE_TRIPLES)
    assert repr(str(false_value)) in message
    with pytest.raises(InputError, match=f"column '{name or 4}' may mark some rows as false"):
        read_facts(path, columns="1,2,3")
    assert decode_triples(read_facts(path, where=f"{name or 4}=*")) == {*TREE_TRIPLES, *FALSE_TRIPLES}


@pytest.mark.parametrize("header", ["source key target label", "source kind target label", "id relation target status"])
def test_filtered_column_gets_no_role(header):
    path = write_file("edges.csv", format_table(add_flags(1, 0), header))
    assert decode_triples(read_facts(path, where=f"{header.split()[-1]}=1")) == set(TREE_TRIPLES)


def test_zero_among_measurements_is_not_a_flag():
    path = write_file("edges.csv", format_table(add_flags(0.25, 0), "head relation tail distance"))
    assert decode_triples(read_facts(path)) == {*TREE_TRIPLES, *FALSE_TRIPLES}


@pytest.mark.parametrize("invalid_weight", ["", "n/a", "NaN"])
def test_invalid_weight_does_not_hide_negative_weight(invalid_weight):
    rows = [(*triple, 0.1 + index / 20) for index, triple in enumerate(TREE_TRIPLES)]
    rows += [(*FALSE_TRIPLES[0], "−1"), (*FALSE_TRIPLES[1], invalid_weight)]
    with pytest.raises(InputError, match="--where 'weight>0'"):
        read_facts(write_file("edges.csv", format_table(rows, "head relation tail weight")))


def test_condition_applies_only_to_files_with_its_column(cli):
    write_file("graph/train.tsv", format_table(TREE_TRIPLES[:-2], separator="\t"))
    write_file("graph/test.tsv", format_table(add_flags(1, -1)[-4:], separator="\t"))
    assert "no header identifies" in cli("inspect", "graph", fails=True)
    assert json.loads(cli("inspect", "graph", "--where", "4=1", "--json"))["splits"]["test"] == 2


@pytest.mark.parametrize(
    "condition, expected",
    [("code>0.5", "cd"), ("code <= 0,5", "ab"), ("code=1", "d"), ("code!=1|0.7", "ab"), ("4=0.50", "b")],
)
def test_condition_compares_quantities(condition, expected):
    assert select_heads(["0,1", 0.5, "7e-1", 1.0], condition) == expected


@pytest.mark.parametrize(
    "values, condition, expected",
    [
        (["007", "7", "07"], "code=7", "b"),
        (["007", "7.0"], "code!=7", "a"),
        (["1e3", "1000"], "code=1000", "b"),
        (["1.1", "1.10"], "code=1.10", "b"),
        (["9007199254740992", "9007199254740993"], "code=9007199254740993", "b"),
        (["9007199254740992", "9007199254740993"], "code>9007199254740992", "b"),
        (["1,002.5", "1.003,5", "1 004", "999"], "code>1003", "bc"),
        (["1", "1.0", "0"], "code=1", "ab"),
        (["old", "new", ""], "code=NEW", "b"),
        (["old", "new"], "head=b", "b"),
    ],
)
def test_condition_compares_identifiers_exactly(values, condition, expected):
    assert select_heads(values, condition) == expected


@pytest.mark.parametrize(
    "condition, message",
    [
        ("size>1", "names no column"),
        ("code>high", "takes a condition"),
        ("code>9", "contains no triples where"),
        ("tail>1", "line 2"),
    ],
)
def test_invalid_condition_raises(condition, message):
    with pytest.raises(InputError, match=message):
        select_heads([1], condition)
