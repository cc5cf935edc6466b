"""The roles of a directory's files, and named datasets."""

import hashlib
import http.server
import json
import threading
import zipfile

import pytest
from helpers import decode_triples, write_file
from reader_helpers import FALSE_TRIPLES, TREE_TRIPLES, TREES, format_table

from gnnkg import InputError, read_facts
from gnnkg.datasets import catalog


def test_file_names_identify_splits(cli):
    write_file("graph/eval.txt", format_table(TREE_TRIPLES[:1]))
    write_file("graph/testset.txt", format_table(TREE_TRIPLES[1:2]))
    write_file("graph/notes.txt", "By Ann\n")
    with zipfile.ZipFile("graph/train.zip", "w") as archive:
        archive.writestr("triples.txt", format_table(TREE_TRIPLES[2:]))
    data = read_facts("graph")
    assert decode_triples(data, data.valid) == {TREE_TRIPLES[0]}
    assert decode_triples(data, data.test) == {TREE_TRIPLES[1]}
    assert "Not used: notes.txt." in cli("inspect", "graph")
    write_file("graph/more.txt", format_table(FALSE_TRIPLES))
    with pytest.raises(InputError, match="further triples.*more.txt"):
        read_facts("graph")


def test_node_list_named_after_split_is_not_a_split():
    for split, triples, names in ("train", TREE_TRIPLES[1:], TREES), ("test", TREE_TRIPLES[:1], TREES[:2]):
        write_file(f"graph/{split}_sample.csv", format_table(triples))
        write_file(f"graph/{split}_nodes.csv", format_table([(name, "Tree") for name in names]))
    data = read_facts("graph")
    assert decode_triples(data) == set(TREE_TRIPLES)
    assert decode_triples(data, data.test) == {TREE_TRIPLES[0]}
    assert data.entity_types == {name: ["Tree"] for name in TREES}


def test_openke_ids_are_decoded():
    relations = ["feeds", "shades"]
    for vocabulary, names in ("entity", TREES), ("relation", relations):
        rows = [(name, index) for index, name in enumerate(names)]
        write_file(f"graph/{vocabulary}2id.txt", f"{len(rows)}\n" + format_table(rows, separator="\t"))
    for split, triples in ("train", TREE_TRIPLES[2:]), ("valid", TREE_TRIPLES[1:2]), ("test", TREE_TRIPLES[:1]):
        rows = [(TREES.index(head), TREES.index(tail), relations.index(relation)) for head, relation, tail in triples]
        write_file(f"graph/{split}2id.txt", f"{len(rows)}\n" + format_table(rows, separator=" "))
    write_file("graph/test2id_all.txt", "1\n1 0 1 0\n")
    data = read_facts("graph")
    assert decode_triples(data) == set(TREE_TRIPLES)
    assert decode_triples(data, data.test) == {TREE_TRIPLES[0]}


@pytest.mark.parametrize("leaked_count", [0, 2])
def test_inference_graph_excludes_held_out_triples(cli, leaked_count):
    unseen = [(head.upper(), relation, tail.upper()) for head, relation, tail in TREE_TRIPLES]
    files = {
        "train": TREE_TRIPLES,
        "inference": unseen[2 - leaked_count :],
        "inference_valid": unseen[:1],
        "inf_test": unseen[1:2],
    }
    for name, triples in files.items():
        write_file(f"graph/{name}.txt", format_table(triples))
    data = read_facts("graph")
    assert decode_triples(data, data.inference_triples) == set(unseen[2:])
    report = json.loads(cli("inspect", "graph", "--json"))
    assert (report["splits"]["inference graph"], report["unseen"], report["leaked"]) == (8, 0, leaked_count)


def test_inspect_counts_inverse_triples_in_inference_graph(cli):
    for name, triples in ("train", TREE_TRIPLES), ("inference", [("A", "feeds", "B")]), ("test", [("B", "feeds", "A")]):
        write_file(f"graph/{name}.txt", format_table(triples))
    assert json.loads(cli("inspect", "graph", "--json"))["inverse_leaks"] == 1
    assert "paths" in cli("train", "graph", "--model", "distmult", fails=True)


def test_dataset_is_downloaded_once_and_verified(monkeypatch, tmp_path):
    path = write_file("served/train.txt", format_table(TREE_TRIPLES))
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/{path}"
    checksums = {"Trees": hashlib.sha256(path.read_bytes()).hexdigest(), "Corrupted": "0" * 64}
    download_index = {name: {"train.txt": [url, checksum]} for name, checksum in checksums.items()}
    monkeypatch.setenv("GNNKG_DATA", str(tmp_path / "data"))
    monkeypatch.setattr(catalog, "load_download_index", lambda: download_index)
    assert decode_triples(read_facts("trees")) == set(TREE_TRIPLES)
    with pytest.raises(InputError, match=r"save it as .*data/Corrupted/train.txt"):
        read_facts("corrupted")
    server.shutdown()
    server.server_close()
    assert decode_triples(read_facts("trees")) == set(TREE_TRIPLES)


def test_benchmark_keeps_test_triples_with_unseen_entities(real_data, cli):
    report = json.loads(cli("inspect", "wn18rr", "--json"))
    assert (report["entities"], report["splits"]["test"], report["unseen_in_test"]) == (40_943, 3_134, 210)
