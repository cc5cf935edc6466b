"""Splitting, and what the reader reports."""

import json
import re

import numpy as np
import pytest
from helpers import decode_triples, write_file
from reader_helpers import TREE_TRIPLES, format_table

from gnnkg import read_facts
from gnnkg.cli import main
from gnnkg.data.rows import encode_rows, get_unique_rows, isin_rows
from gnnkg.storage.datasets import compute_fingerprint


@pytest.mark.parametrize("seed", range(5))
def test_split_is_seeded_and_keeps_every_name_in_training(seed):
    ids = np.random.default_rng(seed).integers(0, [300, 40, 300], (500, 3))
    triples = [(f"e{head}", f"r{relation}", f"e{tail}") for head, relation, tail in ids]
    data = read_facts(triples, split_seed=seed)
    assert decode_triples(data) == set(triples)
    assert len(data.concat_splits()) == len(set(triples))
    assert data.get_degrees().all()
    assert len(set(data.train[:, 0])) == data.num_relations
    assert len(data.valid) == len(data.test) == 50
    assert compute_fingerprint(data) == compute_fingerprint(read_facts(triples[::-1], split_seed=seed))
    assert compute_fingerprint(data) != compute_fingerprint(read_facts(triples, split_seed=9))
    assert len(read_facts(triples, train_on_all=True).train) == len(set(triples))


def test_only_triple_of_an_entity_stays_in_training():
    data = read_facts([(f"a{index}", "r", f"b{index}") for index in range(30)])
    assert len(data.train) == 30
    assert "Only 0 triples" in data.audit["notes"][0]


def test_only_target_relations_are_held_out():
    data = read_facts("umls", targets=["treats"])
    triples = decode_triples(data, data.test) | decode_triples(data, data.get_target_triples())
    assert {relation for _, relation, _ in triples} == {"treats"}
    assert len(data.train) == 5216


def test_near_duplicate_names_are_reported_and_not_merged():
    data = read_facts([*TREE_TRIPLES, ("Ash", "feeds", "elm")])
    assert {"ash", "Ash"} <= set(data.entities)
    assert "'Ash' and 'ash'" in data.audit["notes"][0]


def test_no_break_space_is_a_space():
    data = read_facts([("New York", "in", "US"), ("Harlem", "in", "New\u00a0York")], train_on_all=True)
    assert data.entities == ["Harlem", "New York", "US"]


def test_spreadsheet_artifacts_are_reported():
    data = read_facts([("a", "binds", "#N/A"), ("a", "binds", "2-Sep"), ("a", "binds", "SEPT2")], train_on_all=True)
    assert "A spreadsheet may have replaced names with these: '#N/A', '2-Sep'." in data.format_load_summary()


def test_inspect_counts_duplicates_and_leaks(cli):
    parents = [(f"p{index}", "parent", f"p{index + 1}") for index in range(9)]
    children = [(tail, "child", head) for head, _, tail in parents]
    write_file("graph/train.txt", format_table(parents + parents[:2] + children[1:] + [("x", "parent", "y")]))
    write_file("graph/dev.txt", format_table([parents[5]]))
    write_file("graph/test.txt", format_table([children[0], ("new", "parent", "p0")]))
    report = json.loads(cli("inspect", "graph", "--json"))
    expected = {"entities": 13, "relations": 2, "facts": 20, "duplicates": 2, "leaked": 1, "unseen": 1}
    expected |= {"components": 3, "inverse_leaks": 1}
    assert {key: report[key] for key in expected} == expected
    data = read_facts("graph")
    assert parents[5] not in decode_triples(data, data.train)
    assert "child ~ parent" in cli("inspect", "graph")


@pytest.mark.parametrize("command", ["inspect edges.csv", "train edges.csv --epochs 1", "study study.yaml --dry-run"])
def test_commands_print_load_summary(command, capsys):
    rows = [(*triple, "Ann") for triple in [*TREE_TRIPLES, ("ash", "cures", "rot")]]
    write_file("edges.csv", format_table(rows, "head relation tail author"))
    write_file("study.yaml", "data: edges.csv\nmodels: distmult")
    main(command.split())
    output = "".join(capsys.readouterr())
    assert "head 'ash', relation 'feeds', tail 'birch'" in output
    assert "column author" in output
    assert re.search("No held-out triple has the relation.*'cures'", output)


def test_row_keys_do_not_overflow():
    rows = np.random.default_rng(0).choice([-1, 0, 2**31 - 2], (300, 7))
    assert np.array_equal(get_unique_rows(rows), np.unique(rows, axis=0))
    assert encode_rows(rows).min() >= 0
    assert isin_rows(rows, rows[:9]).tolist() == [row in rows[:9].tolist() for row in rows.tolist()]
