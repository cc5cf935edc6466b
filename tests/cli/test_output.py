"""Standard output in any encoding, and notes on standard error."""

import csv
import io
import json
import sys
import warnings

import pytest
from helpers import QUICK_SETTINGS, write_file

import gnnkg
from gnnkg.cli import main

NAMES = ["阀门", "Ørsted", "насос", "a\x1b[2Jb", "plain"]
ENCODINGS = ["ascii", "cp1252", "shift_jis", "utf-8"]


@pytest.fixture(scope="module")
def run_directory(tmp_path_factory):
    triples = [("hub", "连接", name) for name in NAMES]
    path = tmp_path_factory.mktemp("runs") / "运行"
    return gnnkg.train(triples, "distmult", path, train_on_all=True, **QUICK_SETTINGS).path


@pytest.fixture
def capture_stdout(monkeypatch):
    def run_command(encoding, *arguments):
        stdout = io.TextIOWrapper(io.BytesIO(), encoding)
        with monkeypatch.context() as patch:
            patch.setattr(sys, "stdout", stdout)
            main(list(map(str, arguments)))
        stdout.flush()
        return stdout.buffer.getvalue()

    return run_command


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_json_and_csv_are_lossless(run_directory, capture_stdout, encoding):
    queries = write_file("queries.csv", "hub,连接,?\n")
    command = "predict", run_directory, "--queries", queries, "--include-known"
    json_output = capture_stdout(encoding, *command, "--json")
    assert json.loads(json_output.decode(encoding)) == json.loads(json_output.decode("utf-8"))
    assert {row["name"] for row in json.loads(json_output)} == set(NAMES)
    csv_output = capture_stdout(encoding, *command).decode("utf-8")
    assert {row["name"] for row in csv.DictReader(io.StringIO(csv_output))} == set(NAMES)


def test_text_escapes_unencodable_characters(run_directory, capture_stdout):
    output = capture_stdout("cp1252", "predict", run_directory, "--head", "hub", "--include-known").decode("cp1252")
    assert "Ørsted" in output
    assert r"\u9600\u95e8" in output
    assert len({line.index("yes") for line in output.splitlines()[1:]}) == 1
    assert rb"\u8fd0\u884c" in capture_stdout("cp1252", "export", run_directory)


@pytest.mark.filterwarnings("default::UserWarning")
@pytest.mark.parametrize("overrides, split", [({}, "test"), ({"test_share": 0}, "valid")])
def test_train_warns_if_run_does_not_beat_popularity(capsys, overrides, split):
    triples = [(f"item{n}", relation, f"{relation} hub") for n in range(60) for relation in ("in", "of", "at")]
    note = f"does not beat ranking by popularity: its {split} mrr"
    with pytest.warns(match=note):
        gnnkg.train(triples, "distmult", "run", lr=1e-9, **QUICK_SETTINGS | overrides)
    main(["train", "--out", "run", "--json"])
    stdout, stderr = capsys.readouterr()
    assert json.loads(stdout)[split]
    assert stderr.count(note) == 1


def test_train_does_not_warn_if_run_beats_popularity():
    cliques = [(f"n{a}", "near", f"n{b}") for a in range(60) for b in range(60) if a != b and a // 10 == b // 10]
    with warnings.catch_warnings(action="error", category=UserWarning):
        result = gnnkg.train(cliques, "distmult", **QUICK_SETTINGS | {"epochs": 15}).result
    assert result["test"]["mrr"] > result["popularity"]["mrr"]
