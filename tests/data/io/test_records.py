"""Parquet, JSON Lines, DataFrames and lists."""

import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from helpers import decode_triples, write_file
from reader_helpers import FALSE_TRIPLES, TREE_TRIPLES, read_with_advice

from gnnkg import InputError, read_facts

ROLES = ["head", "relation", "tail"]


def convert_frame(frame, container):
    if container == "parquet":
        frame.to_parquet("edges.parquet")
        return "edges.parquet"
    if container == "jsonl":
        return write_file("edges.jsonl", frame.to_json(orient="records", lines=True))
    return frame.to_dict("records") if container == "dicts" else frame


@pytest.fixture(params=["parquet", "jsonl", "dicts", "frame"])
def container(request):
    return request.param


def test_named_columns_may_have_any_order(container):
    frame = pd.DataFrame(TREE_TRIPLES, columns=ROLES)[["tail", "head", "relation"]]
    assert decode_triples(read_facts(convert_frame(frame, container))) == set(TREE_TRIPLES)


@pytest.mark.parametrize(
    "name, unmarked, marked",
    [("qualifiers", [], ["NOT"]), ("tags", ["curated", "new"], ["curated", "retracted"]), ("negated", [False], [True])],
)
def test_list_column_is_checked_for_negation(container, name, unmarked, marked):
    rows = [(*triple, unmarked) for triple in TREE_TRIPLES] + [(*triple, marked) for triple in FALSE_TRIPLES]
    data, _ = read_with_advice(convert_frame(pd.DataFrame(rows, columns=[*ROLES, name]), container))
    assert decode_triples(data) == set(TREE_TRIPLES)


def test_list_is_not_a_name(container):
    with pytest.raises(InputError, match="column 'tail' has lists"):
        read_facts(convert_frame(pd.DataFrame([("ash", "feeds", ["elm", "fir"])], columns=ROLES), container))


def test_tuple_is_a_name():
    rows = [(("tree", 1), "feeds", "elm")]
    for source in rows, pd.DataFrame(rows, columns=ROLES):
        assert read_facts(source).entities == ["('tree', 1)", "elm"]


def test_json_array_of_records_is_not_a_row():
    with pytest.raises(InputError, match="line 1: expected one row"):
        read_facts(write_file("edges.jsonl", json.dumps([dict(zip(ROLES, triple)) for triple in TREE_TRIPLES[:3]])))


def test_parquet_float_ids_are_integers():
    table = pa.table({"head": [12345678901.0, 7.0], "relation": ["is", "is"], "tail": [0.5, 1e15]})
    pyarrow.parquet.write_table(table, "edges.parquet")
    assert decode_triples(read_facts("edges.parquet")) == {("12345678901", "is", "0.5"), ("7", "is", str(10**15))}


@pytest.mark.parametrize("missing_value", [float("nan"), None, pd.NA, pd.NaT])
def test_missing_value_is_not_a_name(missing_value):
    with pytest.raises(InputError, match="row 2: the tail is missing"):
        read_facts([TREE_TRIPLES[0], ("ash", "feeds", missing_value)])


def test_unnamed_rows_are_head_relation_tail():
    path = write_file("edges.ndjson", "".join(json.dumps(triple) + "\n" for triple in TREE_TRIPLES))
    for source in path, pd.DataFrame(TREE_TRIPLES):
        assert decode_triples(read_facts(source)) == set(TREE_TRIPLES)


def test_json_lines_keep_numbers_verbatim_and_flatten_objects():
    path = write_file("edges.jsonl", '{"start": {"id": 1.10}, "label": "is", "end": {"id": 12345678901234567890}}\n')
    assert decode_triples(read_facts(path, columns="start.id,label,end.id")) == {("1.10", "is", "12345678901234567890")}


@pytest.mark.parametrize(
    "line, message",
    [('{"head": "a", "relation": "r"}', "the tail is missing"), ("{", "invalid JSON"), ("7", "every line must be")],
)
def test_json_lines_error_names_line(line, message):
    with pytest.raises(InputError, match=f"line 3: {message}"):
        read_facts(write_file("edges.jsonl", '{"head": "a", "relation": "r", "tail": "b"}\n\n' + line))
