"""Repeating a study after its recipe, its plugin or its request has changed."""

import shutil
from pathlib import Path

import pytest
from helpers import write_file

import gnnkg
from gnnkg import InputError
from gnnkg.pipeline import run_spec
from gnnkg.storage.study_files import StudyDirectory
from gnnkg.study.executors import worker

FIXTURES = Path(__file__).parents[1] / "fixtures"
STUDY = "data: nations\nset: {epochs: 2, hidden_channels: 4}\nmodels: [distmult]\n"


@pytest.fixture
def change_recipe(monkeypatch):
    apply_rules = run_spec.apply_rules
    return lambda: monkeypatch.setattr(run_spec, "apply_rules", lambda *args: apply_rules(*args) | {"lr": 0.123})


def read_rows(directory):
    return StudyDirectory(directory).read_lines("results.jsonl")


def read_outcomes(directory):
    return [(row["seed"], row["digest"], row["conditions"], row["mrr"]) for row in read_rows(directory)]


def interrupt_study(monkeypatch, **options):
    """Leave every run with a checkpoint after its first epoch, and no row."""
    fit = worker.fit
    with monkeypatch.context() as patch:
        patch.setattr(worker, "fit", lambda *args, **kwargs: fit(*args, should_stop=lambda: True))
        assert gnnkg.run_study("s.yaml", "out", **options).done == 0


@pytest.mark.parametrize("has_finished_run", [True, False])
@pytest.mark.parametrize("extra_line", ["", "tune: 2"])
def test_remaining_seeds_use_saved_settings(change_recipe, monkeypatch, extra_line, has_finished_run):
    if extra_line:
        pytest.importorskip("optuna")
    write_file("s.yaml", STUDY + extra_line)
    gnnkg.run_study("s.yaml", "expected", seeds=[0, 1])
    if has_finished_run:
        gnnkg.run_study("s.yaml", "out", seeds=[0])
    else:
        interrupt_study(monkeypatch, seeds=[0])
    change_recipe()
    assert gnnkg.run_study("s.yaml", "out", seeds=[0, 1]).done == 2
    assert read_outcomes("out") == read_outcomes("expected")


def test_new_cell_is_rejected_after_recipe_change(change_recipe):
    gnnkg.run_study(write_file("s.yaml", STUDY), "out", seeds=[0])
    change_recipe()
    write_file("s.yaml", STUDY.replace("[distmult]", "[distmult, transe]"))
    with pytest.raises(InputError, match=r"earlier recipe.*lr was .* is now 0.123.*transe on nations.*never started"):
        gnnkg.run_study("s.yaml", "out", seeds=[0])


def test_rows_without_run_directories_continue_only_under_same_recipe(change_recipe):
    gnnkg.run_study(write_file("s.yaml", STUDY), "out", seeds=[0])
    shutil.rmtree("out/runs")
    assert gnnkg.run_study("s.yaml", "out", seeds=[0, 1]).done == 2
    assert len(list(Path("out/runs").iterdir())) == 1
    shutil.rmtree("out/runs")
    change_recipe()
    with pytest.raises(InputError, match="would not compare"):
        gnnkg.run_study("s.yaml", "out")


@pytest.mark.parametrize("new_block", ["{models: distmult}", "{models: distmult, set: {lr: 0.4}}"])
def test_removed_or_changed_block_override_is_rejected(new_block):
    gnnkg.run_study(write_file("s.yaml", STUDY + "grid: [{models: distmult, set: {lr: 0.3}}]"), "out", seeds=[0])
    with pytest.raises(InputError, match="other settings"):
        gnnkg.run_study(write_file("s.yaml", STUDY + f"grid: [{new_block}]"), "out")


def test_override_of_interrupted_attempt_is_not_inherited(monkeypatch):
    write_file("s.yaml", STUDY)
    interrupt_study(monkeypatch, seeds=[0], settings={"lr": 0.3})
    gnnkg.run_study("s.yaml", "out", seeds=[0])
    gnnkg.run_study("s.yaml", "expected", seeds=[0])
    assert read_outcomes("out") == read_outcomes("expected")


@pytest.mark.parametrize("has_rows", [True, False])
def test_format_1_study_keeps_its_hash_suffix_and_splits(has_rows):
    shutil.copytree(FIXTURES / "format-1", ".", dirs_exist_ok=True)
    expected = {row["digest"]: row["conditions"] + "0.1" for row in read_rows("study")}
    if not has_rows:
        Path("study/results.jsonl").unlink()
    for seeds in [0], [2]:
        assert gnnkg.run_study("study.yaml", "study", seeds=seeds, device="cpu").done == 3
    assert {(row["digest"], row["conditions"]) for row in read_rows("study")} == expected.items()
    assert len({gnnkg.load(path).manifest.data.fingerprint for path in Path("study/runs").glob("*seed=[02]*")}) == 1


def test_format_1_study_rejects_changed_data():
    shutil.copytree(FIXTURES / "format-1", ".", dirs_exist_ok=True)
    write_file("facts.csv", Path("facts.csv").read_text() + "e1,r0,e1\n")
    with pytest.raises(InputError, match="other data"):
        gnnkg.run_study("study.yaml", "study")


def test_format_2_study_rejects_changed_plugin():
    shutil.copytree(FIXTURES / "format-2", ".", dirs_exist_ok=True)
    write_file("plugin.py", Path("plugin.py").read_text().replace("gate.sigmoid()", "gate.tanh()"))
    with pytest.raises(InputError, match="other plugin code"):
        gnnkg.run_study("study.yaml", "study", device="cpu")
