"""The grid, the runner and the report."""

import csv
import html
import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import write_file

import gnnkg
from gnnkg import InputError
from gnnkg.cli import main
from gnnkg.registry import get_model_spec
from gnnkg.storage.study_files import StudyDirectory
from gnnkg.study import progress
from gnnkg.study.config import Grid
from gnnkg.study.definition import BUNDLED_DIRECTORY
from gnnkg.study.executors import local, worker
from gnnkg.study.results import Results
from gnnkg.study.statistics import MARGIN, compute_effects, group_by_cell

RESULTS_DIRECTORY = Path(__file__).parents[2] / "ablations/results"
TINY_STUDY = """
data: nations
seeds: [0, 1]
set: {epochs: 2, hidden_channels: 8}
models: [distmult, compgcn+distmult]
ablations: [none, wni]
"""


def load_rows(directory):
    return list(Results([directory]).rows.values())


def load_scores(directory):
    return {(row["model"], row["ablation"], row["seed"]): row["mrr"] for row in load_rows(directory)}


def test_cells_differ_only_in_their_axes():
    definition = "data: umls\nseeds: 4\nmodels: [distmult, rgcn+transe]\n"
    definition += "ablations: [none, ltr, [rat, wsi]]\ndepths: [1, 2]\npools: [none, 9, 999]"
    jobs = Grid(write_file("s.yaml", definition)).list_jobs()
    ablations_and_pools = [("", 0), ("rat,wsi", 0), ("rat,wsi", 9)]
    expected = {
        ("distmult", "", 0, 0),
        *(("rgcn+transe", ablation, pool, depth) for ablation, pool in ablations_and_pools for depth in (0, 2)),
    }
    assert sorted(tuple(job.row[key] for key in ("model", "ablation", "pool", "depth")) for job in jobs) == sorted(
        expected
    )
    differing = {key for job in jobs[1:] for key in job.settings if job.settings[key] != jobs[1].settings.get(key)}
    assert differing == {"encoder.ablation", "encoder.pool", "encoder.num_layers"} and jobs[0].settings["seed"] == 4


@pytest.mark.parametrize(
    "name", sorted({path.stem for path in BUNDLED_DIRECTORY.glob("*.yaml")} - {"cotsae", "control"})
)
def test_bundled_study_expands_on_other_data(name):
    assert len(Grid(name, ["nations"]).list_jobs()) >= {"quick": 24, "evidence": 6}.get(name, 9)


@pytest.mark.parametrize(
    "definition, message",
    [
        ("model: a", "Did you mean 'models'"),
        ("data: [umls\n", "line 2"),
        ("data: umls", "no runs"),
        ("data: a\ndata: b", "twice"),
        ("data: umls\ngrid: [{model: a}]", "Did you mean 'models'"),
        ("data: umls\ngrid: [distmult]", "each entry of grid must have keys"),
        ("data: umls\nmodels: distmult\ntune: many", "tune must be a valid integer.*got 'many'"),
        ("data: umls\nmodels: distmult\ndepths: [0]", "depths must be greater than 0"),
        ("data: umls\nmodels: distmult\nseeds: [-1]", "seeds must be greater than or equal to 0"),
        ("data: umls\nmodels: distmult\nvariants: [a]", "variants must be a valid dictionary"),
        ("data: umls\nmodels: distmult\nset: [a]", "Settings must have the form"),
        ("data: umls\nmodels: [[a]]", "models.0 must be a valid string"),
        ("data: umls\nmodels: distmult\nrecipe: [a]", "recipe must be a valid string"),
        ("data: umls\nmodels: distmult\nencoders: rgcn", "no decoders"),
    ],
)
def test_invalid_definition_is_rejected(definition, message):
    with pytest.raises(InputError, match=message):
        Grid(write_file("s.yaml", definition)).list_jobs()


def test_study_resumes_after_failure_and_time_limit(cli, monkeypatch):
    write_file("s.yaml", TINY_STUDY)
    assert "6 runs; about" in cli("study", "s.yaml", "--dry-run", "--out", "cut") and not Path("cut").exists()
    assert gnnkg.run_study("s.yaml", "cut", time_limit=0)[1:] == (0, 0, 6)
    fit = worker.fit
    started = []

    def fail_second_run(data, settings, *arguments, **options):
        started.append(settings)
        if len(started) == 2:
            raise RuntimeError("<b>boom</b>")
        return fit(data, settings, *arguments, should_stop=lambda: len(started) == 3)

    monkeypatch.setattr(worker, "fit", fail_second_run)
    assert gnnkg.run_study("s.yaml", "cut")[1:] == (4, 1, 1)
    assert "&lt;b&gt;boom" in Path(cli("report", "cut").strip()).read_text()
    assert gnnkg.run_study("s.yaml", "cut")[1:] == (6, 0, 0) and len(started) == 8
    gnnkg.run_study("s.yaml", "whole")
    assert load_scores("cut") == load_scores("whole")
    assert gnnkg.load(next(Path("cut/runs").glob("*wni*"))).evaluate()["queries"] == 402
    with pytest.raises(InputError, match="other settings"):
        gnnkg.run_study("s.yaml", "cut", settings={"lr": 0.5}, seeds=[7])


@pytest.mark.slow
def test_directories_merge_into_one_report(cli):
    data = shutil.copytree(Path(gnnkg.__file__).parent / "datasets/bundled/nations", "=a_b & 5% <i>\\x 中")
    write_file("s.yaml", TINY_STUDY + "depths: [1, 2]")
    subprocess.run(
        [
            sys.executable,
            Path(__file__).parents[2] / "ablations/run.py",
            "s.yaml",
            "--data",
            data,
            "--seeds",
            "0",
            "--out",
            "a",
            "--workers",
            "2",
        ],
        check=True,
    )
    gnnkg.run_study("s.yaml", "b", data=data, seeds=[1])
    page = Path(cli("report", "a", "b", "--out", "both").strip()).read_text()
    assert load_scores("both") == load_scores("a") | load_scores("b") and len(load_rows("both")) == 10
    assert "<i>" not in page and 'src="data:image/png' in page and "http" not in page.split("<img")[0]
    cell = next(csv.DictReader(Path("both/cells.csv").read_text().splitlines()))
    assert cell["data"].startswith("'=") and float(cell["mrr"]) == pytest.approx(
        (load_scores("a")["distmult", "", 0] + load_scores("b")["distmult", "", 1]) / 2
    )
    if shutil.which("pdflatex"):
        subprocess.run(["pdflatex", "-halt-on-error", "report.tex"], cwd="both", check=True, capture_output=True)


@pytest.mark.slow
def test_study_detects_effect_on_positive_control():
    gnnkg.run_study("control", "out", settings={"hidden_channels": 32, "epochs": 30})
    effects = {
        effect.treatment.ablation: effect
        for effect in compute_effects(group_by_cell(load_rows("out")))
        if effect.comparison == "ablation"
    }
    assert effects.keys() == {"rat", "rat-receivers", "wni"}
    assert all(effect.classify(MARGIN) == "lower" and effect.mean < -0.4 for effect in effects.values())


def test_tuning_starts_from_recipe_resumes_and_never_ranks_test(cli, monkeypatch):
    pytest.importorskip("optuna")
    from gnnkg.evaluation.evaluator import Evaluator

    rank = Evaluator.rank
    splits = set()

    def record_split(evaluator, score, split, *args, **kwargs):
        splits.add(split)
        return rank(evaluator, score, split, *args, **kwargs)

    monkeypatch.setattr(Evaluator, "rank", record_split)
    for trials in 2, 4:
        cli("tune", "nations", "--model", "distmult", "--trials", trials, "--set", "epochs=2", "--out", "t")
    valid = [json.loads(line)["valid"] for line in Path("t/distmult/trials.jsonl").read_text().splitlines()]
    assert splits == {"valid"} and len(valid) == 4
    assert gnnkg.train("nations", "distmult", epochs=2).result["valid"]["mrr"] == valid[0]
    assert gnnkg.train("nations", "distmult", recipe="t/distmult/recipe.yaml").result["valid"]["mrr"] == max(valid)


def test_single_run_uses_every_thread(monkeypatch):
    monkeypatch.setattr("torch.get_num_threads", lambda: 4)
    monkeypatch.setattr(local, "_ProcessWorker", None)  # it would get a fraction of the threads
    write_file("s.yaml", "data: nations\nseeds: [0]\nset: {epochs: 1, hidden_channels: 8}\nmodels: [distmult]")
    assert gnnkg.run_study("s.yaml", "out", workers=None, device="cpu").done == 1


def test_block_overrides_are_applied_and_reported(cli):
    definition = (
        "data: nations\nseeds: [0, 1]\nset: {epochs: 2, hidden_channels: 8}\nagainst: compgcn+distmult\ngrid:\n"
    )
    definition += "  - {models: distmult, set: {lr: 0.05}}\n  - {models: transe, recipe: paper, seeds: 0}\n"
    definition += (
        "  - {models: complex, variants: {hot: {lr: 0.1}}}\n  - {models: lte+distmult, variants: {hot: {lr: 0.2}}}\n"
    )
    assert gnnkg.run_study(write_file("s.yaml", definition), "out")[1:] == (13, 0, 0)
    runs = [gnnkg.load(path).settings for path in Path("out/runs").iterdir()]
    assert {(s["training.lr"], s["loss"]) for s in runs if s["model"] in ("distmult", "transe")} == {
        (0.05, "softmax"),
        (0.001, "bce"),
    }
    baseline_effects = [
        effect for effect in compute_effects(group_by_cell(load_rows("out"))) if effect.comparison == "baseline"
    ]
    assert {(effect.treatment.model, effect.control.model) for effect in baseline_effects} == {
        (model, "compgcn+distmult") for model in ("distmult", "transe", "complex", "lte+distmult")
    }
    assert all(np.mean(effect.block_differences) == pytest.approx(effect.mean, abs=1e-4) for effect in baseline_effects)
    cli("report", "out")
    text = Path("out/report.md").read_text()
    assert text.split("\n\n")[1] == "## The answer" and "the baseline, compgcn+distmult" in text
    assert "| distmult | fast | hidden\\_channels=8, epochs=2, lr=0.05 |" in text
    assert "| 3. RAT changes little | not run |" in text and "still improving" in text
    best = max(
        group_by_cell(load_rows("out")).values(), key=lambda seeds: sum(r["mrr"] for r in seeds.values()) / len(seeds)
    )
    line = next(
        line
        for line in Path("out/table.tex").read_text().splitlines()
        if line.split(" & ")[1:2] and "textbf" in line.split(" & ")[1]
    )
    assert line.startswith(best[0]["model"]) and line.endswith(f"{best[0]['parameters'] / 1000:.1f}k \\\\")
    assert Path("out/forest-1.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize("settings, is_marked", [("{validate_every: 1000}", False), ("{epochs: 1}", True)])
def test_one_validation_marks_unconverged_only_if_epochs_is_overridden(cli, settings, is_marked):
    cli("study", write_file("s.yaml", f"data: nations\nseeds: 0\nset: {settings}\nmodels: distmult"), "--workers", 1)
    assert ("train longer first" in Path("studies/s/report.md").read_text()) == is_marked


def test_report_warns_if_popularity_baseline_is_not_exceeded(cli):
    cli("study", write_file("s.yaml", "data: nations\nseeds: 0\nset: {epochs: 1}\nmodels: distmult"), "--workers", 1)
    assert "popularity alone gets 0.559" in Path("studies/s/report.md").read_text("utf-8")


def test_each_cell_is_tuned_once_with_equal_trials():
    pytest.importorskip("optuna")
    write_file("s.yaml", TINY_STUDY + "tune: 3")
    gnnkg.run_study("s.yaml", "out", seeds=[0])
    searches = [list(map(json.loads, path.read_text().splitlines())) for path in Path("out").glob("*/*/trials.jsonl")]
    assert list(map(len, searches)) == [3] * 3
    assert sorted(row["valid"] for row in load_rows("out")) == sorted(max(t["valid"] for t in s) for s in searches)
    shutil.rmtree("out/searches")
    assert gnnkg.run_study("s.yaml", "out")[1:] == (6, 0, 0) and not Path("out/searches").exists()
    for seeds in group_by_cell(load_rows("out")).values():
        assert (
            seeds[0]["tuned_settings"] == seeds[1]["tuned_settings"]
            and not {"training.epochs"} & seeds[0]["tuned_settings"].keys()
        )
    with pytest.raises(InputError, match="would not compare"):
        gnnkg.run_study(write_file("s.yaml", TINY_STUDY), "out")


def test_study_prints_estimate_then_answer_then_report_path(capsys):
    main(["study", str(write_file("s.yaml", TINY_STUDY)), "--workers", "1"])
    output = capsys.readouterr()
    assert output.err.index("Estimated time: about") < output.err.index("[1/6]")
    counts, answer, report_path = output.out.splitlines()
    assert counts == "6 runs done, 0 failed, 0 left."
    assert answer.startswith("On nations, the best test MRR is") and answer in Path(report_path).read_text()


def test_estimate_is_logged_before_first_run_ends(caplog, monkeypatch):
    monkeypatch.setattr(progress, "POLL_INTERVAL", 0.01)
    jobs = Grid(write_file("s.yaml", "data: nations\nmodels: distmult\nset: {epochs: 100}")).list_jobs()
    tracker = progress.StudyProgress(jobs, [], total_count=3, worker_count=1)
    tracker.record_start(jobs[0], Path("run"))
    write_file("run/log.jsonl", '{"seconds": 50}\n{"seconds": 2}\n')
    with caplog.at_level("INFO", "gnnkg"), tracker.poll_first_jobs():
        deadline = time.monotonic() + 60
        while not caplog.messages and time.monotonic() < deadline:
            time.sleep(0.01)
    assert "about 10 min" in caplog.text  # 3 runs of 100 epochs of 2 seconds


def test_report_describes_ablations_and_needs_no_plugin(cli):
    shutil.copytree(RESULTS_DIRECTORY / "evidence", "out")
    name, description = next(iter(get_model_spec("paths").ablations.items()))
    assert description != name
    assert description in html.unescape(Path(cli("report", "out").strip()).read_text())
    write_file("out/results.jsonl", Path("out/results.jsonl").read_text().replace('"paths"', '"unloaded"'))
    assert f"unloaded {name}" in Path(cli("report", "out").strip()).read_text()


@pytest.mark.parametrize("path", sorted(RESULTS_DIRECTORY.iterdir()), ids=lambda path: path.name)
def test_committed_rows_keep_their_stored_keys(path):
    Results([path]).save(StudyDirectory("copy"))
    original, saved = (StudyDirectory(directory).read_lines("results.jsonl") for directory in (path, "copy"))
    for original_row, saved_row in zip(original, saved, strict=True):
        assert saved_row.pop("conditions").startswith(original_row.pop("conditions"))
        assert saved_row.pop("recipe") == original_row.pop("recipe").removesuffix("-0.1")
        assert saved_row.items() >= original_row.items()


@pytest.mark.parametrize(
    "name, old, new, message",
    [
        ("results.jsonl", '"digest"', '"other"', "row 1: missing key 'digest'"),
        ("results.jsonl", '"seed": 0', '"seed": "x"', "row 1: seed must be a valid integer"),
        ("results.jsonl", '"mrr": ', '"other": ', "row 1: mrr must be a number"),
        ("study.json", '"graphs"', '"other"', "missing key 'graphs'"),
    ],
)
def test_corrupted_study_file_is_reported(name, old, new, message):
    shutil.copytree(RESULTS_DIRECTORY / "evidence", "out")
    write_file(f"out/{name}", Path("out", name).read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        Results(["out"])
