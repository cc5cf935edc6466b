"""Directories that a release saved still open, score the same, and resume.

Each format's `expected.json` holds each run's call, and the release's predictions or uninterrupted log.
"""

import json
import shutil
from pathlib import Path

import pytest
from safetensors import safe_open

import gnnkg
from gnnkg import InputError
from gnnkg.plugins import load_plugin
from gnnkg.study.results import Results

FIXTURES = Path(__file__).parents[1] / "fixtures"
EXPECTED = {path.parent.name: json.loads(path.read_text()) for path in sorted(FIXTURES.glob("*/expected.json"))}
COMMON_OPTIONS = {"hidden_channels": 8, "epochs": 4, "validate_every": 1, "progress": False, "device": "cpu"}


def list_runs(key):
    return [(version, name) for version, runs in EXPECTED.items() for name in runs if key in runs[name]]


def copy_fixtures(version):
    shutil.copytree(FIXTURES / version, ".", dirs_exist_ok=True)
    if Path("plugin.py").exists():
        load_plugin("plugin.py")


def repeat_call(version, name, out=None):
    data, model, options = EXPECTED[version][name]["call"]
    return gnnkg.train(data, model, out or name, **COMMON_OPTIONS | options)


def edit_plugin(old, new):
    source = Path("plugin.py").read_text()
    assert old in source
    Path("plugin.py").write_text(source.replace(old, new))
    load_plugin("plugin.py")


def read_tensor_keys(path):
    with safe_open(path, "pt") as file:
        return set(file.keys())


@pytest.mark.parametrize("version, name", list_runs("answers"))
def test_finished_run_scores_the_same(version, name):
    copy_fixtures(version)
    run = gnnkg.load(name, "cpu")
    expected = EXPECTED[version][name]
    assert run.evaluate() == pytest.approx(run.result["test"])
    answers = run.predict(fact=expected["fact"], top=3, include_known=True)
    # Releases before 0.3 listed the query's own entity, even for a relation without self-loops.
    expected_answers = [answer for answer in expected["answers"] if answer["name"] not in expected["fact"]]
    answers = [answer for answer in answers if answer["name"] not in expected["fact"]][: len(expected_answers)]
    for answer, expected_answer in zip(answers, expected_answers, strict=True):
        assert answer.keys() >= expected_answer.keys()
        assert (answer["name"], answer["known"]) == (expected_answer["name"], expected_answer["known"])
        assert answer["score"] == pytest.approx(expected_answer["score"], abs=1e-5)
    assert not run.model.training
    assert repeat_call(version, name).result == run.result


@pytest.mark.parametrize("repeats_call", [True, False])
@pytest.mark.parametrize("version, name", list_runs("log"))
def test_unfinished_run_resumes(version, name, repeats_call):
    copy_fixtures(version)
    first_epoch = json.loads(Path(name, "log.jsonl").read_text())
    run = repeat_call(version, name) if repeats_call else gnnkg.train(out=name, device="cpu", progress=False)
    assert run.log[0] == first_epoch
    expected_losses = [record["loss"] for record in EXPECTED[version][name]["log"]]
    assert [record["loss"] for record in run.log] == pytest.approx(expected_losses, rel=1e-3)
    assert gnnkg.load(name, "cpu").evaluate() == pytest.approx(run.result["test"])


@pytest.mark.parametrize("name", ["compgcn", "paths", "nbfnet", "cotsae-paper"])
def test_new_run_keeps_stored_keys(name):
    copy_fixtures("format-2")
    run = repeat_call("format-2", name, "new")
    assert read_tensor_keys(run.path / "weights.safetensors") >= read_tensor_keys(Path(name, "weights.safetensors"))


@pytest.mark.parametrize("version", EXPECTED)
def test_repeated_call_with_other_data_or_split_is_rejected(version):
    copy_fixtures(version)
    with pytest.raises(InputError, match="split_seed was 0 and is now 1"):
        gnnkg.train("facts.csv", out="cut-compgcn", split_seed=1, progress=False)
    Path("facts.csv").write_text(Path("facts.csv").read_text() + "e1,r0,e1\n")
    with pytest.raises(InputError, match="the data, its split or its targets differ"):
        repeat_call(version, "cut-compgcn")


@pytest.mark.parametrize("version", EXPECTED)
def test_released_run_initializes_another(version):
    copy_fixtures(version)
    assert gnnkg.train("facts.csv", start_from="wgcn", epochs=1, progress=False).result["test"]


def test_format_2_plugin_run_opens_after_rename_of_local_variable():
    copy_fixtures("format-2")
    edit_plugin("total", "summed")
    run = gnnkg.load("plugin", "cpu")
    assert run.evaluate() == pytest.approx(run.result["test"])


@pytest.mark.parametrize("old, new", [("gate.sigmoid()", "gate.tanh()"), ("head * relation +", "head + relation +")])
def test_format_2_plugin_run_rejects_changed_formula(old, new):
    copy_fixtures("format-2")
    edit_plugin(old, new)
    with pytest.raises(InputError, match="other plugin code"):
        gnnkg.load("plugin", "cpu").evaluate()
    with pytest.raises(InputError, match="the plugin's code differs"):
        repeat_call("format-2", "cut-plugin")


@pytest.mark.parametrize("version", EXPECTED)
def test_study_reports_and_resumes(cli, version):
    copy_fixtures(version)
    assert "compgcn+distmult" in Path(cli("report", "study").strip()).read_text()
    assert gnnkg.run_study("study.yaml", "study", device="cpu")[1:] == (6, 0, 0)
    assert len(list(Path("study/runs").iterdir())) == 6
    expected_scores = [row["mrr"] for row in EXPECTED[version]["study"]]
    assert [row["mrr"] for row in Results(["study"]).rows.values()] == pytest.approx(expected_scores, abs=1e-3)


def test_format_1_study_does_not_merge_with_current_recipe(cli):
    copy_fixtures("format-1")
    gnnkg.run_study("study.yaml", "new", seeds=[2])
    assert "would not compare" in cli("report", "study", "new", "--out", "mixed", fails=True)
