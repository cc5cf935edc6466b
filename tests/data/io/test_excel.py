"""Excel workbooks."""

import datetime
import re
import zipfile
from pathlib import Path

import openpyxl
import pytest
from helpers import decode_triples, write_file
from reader_helpers import FALSE_TRIPLES, TREE_TRIPLES, TREES, read_with_advice

from gnnkg import InputError, read_facts
from gnnkg.data.io.files import File
from gnnkg.data.io.sources import read_file_table

HEADER = ("head", "relation", "tail")
NODE_ROWS = [("id", "name", "kind"), *((name, name.upper(), "Tree") for name in TREES)]


def make_workbook(**sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return workbook


def save_workbook(workbook, path="graph.xlsx"):
    workbook.save(path)
    return path


def replace_in_member(path, member, old, new):
    with zipfile.ZipFile(path) as archive:
        contents = {name: archive.read(name) for name in archive.namelist()}
    assert old in contents[member]
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in contents.items():
            archive.writestr(name, content.replace(old, new) if name == member else content)


def test_cells_are_read_as_text():
    rows = [("My graph",), (), ("Head", "Relation", "Tail"), ("007", "is", 7.0), ("NA", "is", " null ")]
    rows += [(1.5, "is", 12345678901), ("Ada", "born", datetime.datetime(1915, 12, 10))]
    path = save_workbook(make_workbook(notes=[("Read me",)], edges=rows), "graph.XLSX")
    with pytest.warns(UserWarning, match="row 7: 1915-12-10 is a date among names"):
        data = read_facts(path)
    expected = {("007", "is", "7"), ("NA", "is", "null"), ("1.5", "is", "12345678901"), ("Ada", "born", "1915-12-10")}
    assert decode_triples(data) == expected


def test_sheets_are_splits_and_nodes():
    workbook = make_workbook(Train=TREE_TRIPLES[2:], dev=TREE_TRIPLES[1:2], test=TREE_TRIPLES[:1], Nodes=NODE_ROWS)
    data = read_facts(save_workbook(workbook))
    assert decode_triples(data, data.test) == {TREE_TRIPLES[0]}
    assert decode_triples(data, data.valid) == {TREE_TRIPLES[1]}
    assert data.entity_types["ash"] == ["Tree"]
    assert read_facts(TREE_TRIPLES, nodes=save_workbook(make_workbook(trees=NODE_ROWS))).labels["ash"] == "ASH"


def test_merged_value_applies_to_every_row():
    rows = [("Survey",), (*HEADER, "status"), (*FALSE_TRIPLES[0], "retracted"), FALSE_TRIPLES[1]]
    rows += [("elm", "feeds", "ash", "ok"), (None, None, "fir", "ok")]
    workbook = make_workbook(edges=rows)
    for cell_range in "A1:D1", "D3:D4", "A5:A6", "B5:B6":
        workbook.active.merge_cells(cell_range)
    data, _ = read_with_advice(save_workbook(workbook))
    assert decode_triples(data) == {("elm", "feeds", "ash"), ("elm", "feeds", "fir")}


def test_formula_needs_saved_value():
    path = save_workbook(make_workbook(edges=[(*HEADER, "status"), ("ash", "feeds", "elm", '="ok"')]))
    with pytest.raises(InputError, match="cell D2: the formula has no saved value"):
        read_facts(path, where="status!=retracted")
    replace_in_member(path, "xl/worksheets/sheet1.xml", b'<c r="D2">', b'<c r="D2" t="str"><v>ok</v>')
    assert decode_triples(read_facts(path, where="status=ok")) == {("ash", "feeds", "elm")}


def test_error_cell_is_neither_a_name_nor_empty():
    data, message = read_with_advice(save_workbook(make_workbook(edges=[*TREE_TRIPLES, ("ash", "feeds", "#N/A")])))
    assert decode_triples(data) == set(TREE_TRIPLES)
    assert "row 11: column '3' has the spreadsheet error #N/A" in message
    rows = [(*HEADER, "status"), (*TREE_TRIPLES[0], "ok"), (*FALSE_TRIPLES[0], "#REF!")]
    with pytest.raises(InputError, match="row 3: column 'status' has the spreadsheet error #REF!"):
        read_facts(save_workbook(make_workbook(edges=rows)), where="status!=retracted")


@pytest.mark.parametrize(
    "number_format, expected",
    [
        ("0000000", "0005575"),
        ('"GO:"0000000', "GO:0005575"),
        ("000\\-000", "005-575"),
        ("00", "5575"),
        ("#,##0.00", "5575"),
    ],
)
def test_zero_padding_is_kept(number_format, expected):
    workbook = make_workbook(edges=[HEADER, ("a", "is", 5575)])
    workbook.active["C2"].number_format = number_format
    assert decode_triples(read_facts(save_workbook(workbook))) == {("a", "is", expected)}


@pytest.mark.parametrize("value", [" ", "checked"])
def test_distant_cell_does_not_widen_table(value):
    workbook = make_workbook(edges=[HEADER, *TREE_TRIPLES])
    workbook.active["XFD1"] = value
    workbook.active["A1048576"] = " "
    path = save_workbook(workbook)
    assert decode_triples(read_facts(path)) == set(TREE_TRIPLES)
    assert len(read_file_table(File(Path(path))).codes) < 200


def test_empty_fill_style_is_accepted():
    path = save_workbook(make_workbook(edges=TREE_TRIPLES))
    with zipfile.ZipFile(path) as archive:
        first_fill = re.search(rb"<fill>.*?</fill>", archive.read("xl/styles.xml"))[0]
    replace_in_member(path, "xl/styles.xml", first_fill, b"<fill/>")
    assert decode_triples(read_facts(path)) == set(TREE_TRIPLES)


def test_invalid_workbook_raises():
    with pytest.raises(InputError, match=r"several sheets \(old, new\)"):
        read_facts(save_workbook(make_workbook(old=TREE_TRIPLES, new=TREE_TRIPLES)))
    with pytest.raises(InputError, match="cannot be read as an Excel workbook"):
        read_facts(write_file("text.xlsx", "a,b,c\n"))
    with zipfile.ZipFile("large.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(2**26))
    with pytest.raises(InputError, match="exceeds the decompression limit"):
        read_facts("large.xlsx")
