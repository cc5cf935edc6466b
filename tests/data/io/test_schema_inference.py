"""Column roles are inferred only when unambiguous, and the advice of an error leads to the right triples."""

import pandas as pd
import pytest
from helpers import decode_triples, write_file
from reader_helpers import FALSE_TRIPLES, TREE_PAIRS, TREE_TRIPLES, format_table, read_with_advice

from gnnkg import InputError, read_facts
from gnnkg.data.reader import read_tuples
from gnnkg.inference.export import to_csv


def write_table(header, make_row, name="edges.csv", separator=","):
    rows = [make_row(index, *triple) for index, triple in enumerate(TREE_TRIPLES)]
    return write_file(name, format_table(rows, header, separator))


@pytest.mark.parametrize(
    "header, make_row",
    [
        ("subject object predicate relation", lambda index, h, r, t: (h, t, r, "RO:1")),
        ("id subject predicate object provided_by", lambda index, h, r, t: (index, h, r, t, "lab")),
        ("Source Target Type Id Label Weight", lambda index, h, r, t: (h, t, "Directed", index, r, 1)),
        ("subject_id subject_label predicate_id object_id", lambda index, h, r, t: (h, h.upper(), r, t)),
        ("source target kind", lambda index, h, r, t: (h, t, r)),
        ("source target key", lambda index, h, r, t: (h, t, r)),
        ("source relation target evidence", lambda index, h, r, t: (h, r, t, "survey")),
        ("~id ~from ~to ~label", lambda index, h, r, t: (f"e{index}", h, t, r)),
        (":START_ID role :END_ID :TYPE", lambda index, h, r, t: (h, "lead", t, r)),
        ("id node1 label node2", lambda index, h, r, t: (f"e{index}", h, r, t)),
        ("head_id:token relation_id:token tail_id:token", lambda index, h, r, t: (h, r, t)),
        ("node1 relation node2 combined_score", lambda index, h, r, t: (h, r, t, 900)),
    ],
)
def test_known_header_needs_no_option(header, make_row):
    assert decode_triples(read_facts(write_table(header, make_row))) == set(TREE_TRIPLES)


@pytest.mark.parametrize(
    "header, make_row",
    [
        ("protein1 protein2 combined_score", lambda index, h, r, t: (h, t, 150 + index)),
        ("#node1 node2 node1_string_id fusion combined_score", lambda index, h, r, t: (h, t, f"9606.{h}", 0, 0.4)),
        ("id source target description text_unit_ids", lambda index, h, r, t: (f"e{index}", h, t, "Seen.", "u1")),
    ],
)
def test_known_pair_list_needs_no_option(header, make_row):
    assert decode_triples(read_facts(write_table(header, make_row, separator="\t"))) == TREE_PAIRS


@pytest.mark.parametrize(
    "header, make_row",
    [
        ("source target description", lambda index, h, r, t: (h, t, f"{h} {r} {t}")),
        ("source target remark", lambda index, h, r, t: (h, t, f"The log says that {h} {r} {t}.")),
        ("source target label", lambda index, h, r, t: (h, t, f"The log says that {h} {r} {t}.")),
        ("source target when", lambda index, h, r, t: (h, t, f"2020-01-{index + 10}")),
        ("source target weight", lambda index, h, r, t: (h, t, index + 0.5)),
        (":START_ID(Tree) :END_ID(Tree)", lambda index, h, r, t: (h, t)),
        (None, lambda index, h, r, t: (h, t)),
    ],
)
def test_table_without_relation_advises_pairs(header, make_row):
    assert decode_triples(read_with_advice(write_table(header, make_row))[0]) == TREE_PAIRS


def test_two_columns_with_unknown_names_offer_both_readings():
    data, message = read_with_advice(write_table("tree neighbor", lambda index, h, r, t: (h, t)), choice=1)
    assert decode_triples(data) == TREE_PAIRS
    assert "it has two columns" in message


@pytest.mark.parametrize("header", [":START_ID :END_ID weight", "tree neighbor meters"])
def test_numbered_columns_skip_header(header):
    path = write_table(header, lambda index, h, r, t: (h, t, index + 3))
    assert decode_triples(read_facts(path, columns="1,2")) == TREE_PAIRS


@pytest.mark.parametrize("columns", ["#from,to", "from,to", "FROM,To"])
def test_column_name_is_accepted_with_or_without_comment_marker(columns):
    path = write_table("#from to trials", lambda index, h, r, t: (h, t, [0, 0.5, 0.8][index % 3]))
    assert decode_triples(read_facts(path, columns=columns)) == TREE_PAIRS


@pytest.mark.parametrize(
    "header, extra_cells",
    [
        ("drug relation target source", ["DrugBank"]),
        ("person relation organization start end", [1990, 2001]),
        ("tree relation neighbor season", ["spring"]),
        (None, ["2031-01-01"]),
    ],
)
def test_ambiguous_table_shows_columns_and_guesses_nothing(header, extra_cells):
    path = write_table(header, lambda index, *triple: (*triple, *extra_cells))
    with pytest.raises(InputError, match=r"columns are 1 .*\('ash', .*\n.*--columns") as error:
        read_facts(path)
    assert "add:" not in str(error.value)
    data = read_facts(path, columns=header.split()[:3] if header else "1,2,3")
    assert decode_triples(data) == set(TREE_TRIPLES)
    assert len(data.audit["unused"]) == len(extra_cells)


def test_data_frame_score_is_not_a_tail():
    with pytest.raises(InputError, match="may be weights"):
        read_facts(pd.DataFrame([(h, t, 0.5) for h, _, t in TREE_TRIPLES], columns=["tree", "neighbor", "score"]))


def test_explicit_columns_resolve_ambiguous_first_row():
    triples = [("end", "shades", "start"), *TREE_TRIPLES]
    assert decode_triples(read_facts(write_file("a.csv", format_table(triples)))) == set(triples)
    triples[0] = "end", "opposes", "start"
    for text, columns, expected in [
        (format_table(triples), "1,2,3", triples),
        (format_table(TREE_TRIPLES, "tree habit thing"), "tree,habit,thing", TREE_TRIPLES),
    ]:
        with pytest.raises(InputError, match="line 1 may be a header"):
            read_facts(write_file("b.csv", text))
        assert decode_triples(read_facts("b.csv", columns=columns)) == set(expected)


def test_explicit_columns_set_order():
    path = write_table(None, lambda index, h, r, t: (t, 1, r, h))
    assert decode_triples(read_facts(path, columns=["4", "3", "1"])) == set(TREE_TRIPLES)
    path = write_table("Tree Neighbor Year", lambda index, h, r, t: (t, h, 1990))
    assert decode_triples(read_facts(path, columns="Neighbor,Tree")) == TREE_PAIRS
    with pytest.raises(InputError, match="Unknown column of edges.csv 'feeds'"):
        read_facts(path, columns="Tree,feeds,Neighbor")


def test_extra_fields_are_ignored_only_with_explicit_columns():
    path = write_file("edges.txt", format_table([*TREE_TRIPLES[1:], (*TREE_TRIPLES[0], "since", "spring")]))
    with pytest.raises(InputError, match="(?s)line 10: 5 fields.*qualifiers"):
        read_facts(path)
    assert decode_triples(read_facts(path, columns="1,2,3")) == set(TREE_TRIPLES)


@pytest.mark.parametrize(
    "header, make_row",
    [
        ("id node1 label node2", lambda index, h, r, t: (f"e{index}", h, r, t if index > 1 else "")),
        ("id node1 label node2", lambda index, h, r, t: (f"e{index}", h, r if index > 1 else "", t)),
        ("tree relation neighbor confidence", lambda index, h, r, t: (h, r, t if index > 1 else "", 0.5)),
        (None, lambda index, h, r, t: (h if index > 1 else "", r, t)),
    ],
)
def test_incomplete_rows_are_counted_and_can_be_dropped(header, make_row):
    data, message = read_with_advice(write_table(header, make_row))
    assert decode_triples(data) == set(TREE_TRIPLES[2:])
    assert "2 of 10" in message


@pytest.mark.parametrize("has_index", [True, False])
def test_pandas_default_header_is_skipped(has_index):
    pd.DataFrame(TREE_TRIPLES).to_csv("edges.tsv", sep="\t", index=has_index)
    assert decode_triples(read_facts("edges.tsv")) == set(TREE_TRIPLES)


def test_gephi_undirected_edge_gives_two_triples():
    data = read_facts(write_file("edges.csv", "Source,Target,Type,Label\na,b,Undirected,knows\nb,c,Directed,pays\n"))
    assert decode_triples(data) == {("a", "knows", "b"), ("b", "knows", "a"), ("b", "pays", "c")}


@pytest.mark.parametrize("header", ["head relation tail split", "head relation tail part", None])
def test_split_column_assigns_splits(header):
    data = read_facts(write_table(header, lambda index, *triple: (*triple, {0: "Test", 1: "dev"}.get(index, "train"))))
    assert decode_triples(data, data.test) == {TREE_TRIPLES[0]}
    assert decode_triples(data, data.valid) == {TREE_TRIPLES[1]}


@pytest.mark.parametrize("header", ["head relation tail dose", None])
def test_nary_relation_may_be_second(header):
    data = read_tuples(write_table(header, lambda index, *triple: (*triple, f"dose{index}")))
    assert data.relations == ["feeds", "shades"]
    assert data.audit["first_fact"] == ["feeds", "ash", "birch", "dose0"]


def test_nary_flag_column_is_not_an_entity():
    rows = [(*triple, int(triple in TREE_TRIPLES)) for triple in TREE_TRIPLES + FALSE_TRIPLES]
    data, _ = read_with_advice(write_file("facts.csv", format_table(rows)), read_tuples)
    assert decode_triples(data) == set(TREE_TRIPLES)


def test_primekg_gives_labels_and_types():
    header = "relation display_relation x_index x_id x_type x_name y_index y_id y_type y_name"
    rows = [("drug_protein", "target", 0, 7, "drug", "Aspirin", 1, 7, "gene", "PTGS1")]
    data = read_facts(write_file("kg.csv", format_table(rows, header)))
    assert decode_triples(data) == {("0", "drug_protein", "1")}
    assert data.labels == {"0": "Aspirin", "1": "PTGS1"}
    assert data.entity_types == {"0": ["drug"], "1": ["gene"]}


def test_apoc_export_has_nodes_and_edges():
    text = "_id,_labels,name,active,_start,_end,_type\n0,:Drug,Aspirin,false,,,\n"
    text += "1,:Gene:Enzyme,PTGS1,true,,,\n,,,,0,1,BINDS\n"
    data = read_facts(write_file("export.csv", text))
    assert decode_triples(data) == {("0", "BINDS", "1")}
    assert data.labels == {"0": "Aspirin", "1": "PTGS1"}
    assert data.entity_types == {"0": ["Drug"], "1": ["Enzyme", "Gene"]}
    assert data.audit["unused"] == ["column active of export.csv"]
    with pytest.raises(InputError, match="line 5: the head is missing"):
        read_facts(write_file("export.csv", text + ",,,,,1,BINDS\n"))


FORMULA_TRIPLES = [("=cell", "+binds", "-dash"), ("@handle", "is", "'tis"), ("007", "is", 'say "a, b"')]


def test_exported_csv_reads_back_with_original_names():
    text = to_csv(pd.DataFrame(FORMULA_TRIPLES, columns=["head", "relation", "tail"]))
    assert "'=cell" in text
    assert decode_triples(read_facts(write_file("export.csv", text))) == set(FORMULA_TRIPLES)


@pytest.mark.parametrize("precision", [None, 0.0])
@pytest.mark.parametrize("has_labels", [False, True])
def test_suggestions_csv_reads_back_with_original_names(precision, has_labels):
    frame = pd.DataFrame(FORMULA_TRIPLES, columns=["head", "relation", "tail"])
    frame = frame.assign(score=[1.5, 0.0, -2.0], precision=precision)
    if has_labels:
        frame = frame.assign(**{f"{role}_label": frame[role].str.upper() for role in ("head", "relation", "tail")})
    write_file("suggestions.csv", to_csv(frame))
    resaved = pd.read_csv("suggestions.csv", dtype=str)
    resaved.to_csv("resaved.csv", sep=";", index=False)
    resaved.to_excel("resaved.xlsx", index=False)
    for path in "suggestions.csv", "resaved.csv", "resaved.xlsx":
        data = read_facts(path)
        assert decode_triples(data) == set(FORMULA_TRIPLES)
        assert data.labels.get("=cell") == ("=CELL" if has_labels else None)
