"""Training into a run directory: saving, resuming and conflicts."""

import errno
import itertools
import json
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from unittest.mock import Mock

import filelock
import pytest
import torch
from helpers import QUICK_SETTINGS, decode_triples, write_file

import gnnkg
from gnnkg import InputError
from gnnkg.config.settings import compute_hash
from gnnkg.pipeline import fit
from gnnkg.storage import directory
from gnnkg.training.trainer import Trainer


def read_weights(run_directory):
    return (Path(run_directory) / "weights.safetensors").read_bytes()


@pytest.fixture
def checkpoint_every_epoch(monkeypatch):
    monkeypatch.setattr(fit, "MIN_CHECKPOINT_INTERVAL", 0)
    monkeypatch.setattr(fit, "MAX_CHECKPOINT_FRACTION", 1e9)


def test_result_matches_evaluation_after_loading(nations, cli):
    assert nations.result["test"].keys() == {"mrr", "mr", "hits@1", "hits@3", "hits@10", "queries"}
    for split in "valid", "test":
        output = cli("evaluate", nations.path, "--split", split, "--json", "--device", "cpu")
        assert json.loads(output) == nations.result[split]
    assert nations.log[nations.result["best_epoch"] - 1]["valid"] == nations.result["valid"]["mrr"]
    assert {path.suffix for path in nations.path.glob("[!.]*")} == {".json", ".jsonl", ".safetensors"}


def test_seed_determines_weights_and_global_rng_is_preserved(nations):
    rng_state = torch.get_rng_state()
    runs = [gnnkg.train("nations", "compgcn+distmult", seed=seed, **QUICK_SETTINGS) for seed in (0, 1)]
    assert read_weights(runs[0].path) == read_weights(nations.path) != read_weights(runs[1].path)
    assert torch.equal(torch.get_rng_state(), rng_state)


@pytest.mark.parametrize(
    "data, model, overrides",
    [
        ("nations", "compgcn+conve", {"ablation": "rat", "dropout": 0.2, "negatives": 5}),
        ("nations", "hake", {"recipe": "paper", "negatives": 4}),
        ("nations", "rgcn+distmult", {"loss": "typed", "sparse": True, "fan_out": 3}),
        ("nations", "complex", {"recipe": "paper"}),
        ("nations", "on2vec", {}),
        ("tree", "paths", {"folds": 2}),
    ],
)
@pytest.mark.parametrize(
    "error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")], ids=["ctrl-c", "disk"]
)
def test_interrupted_write_resumes_bit_for_bit(monkeypatch, checkpoint_every_epoch, data, model, overrides, error):
    settings = QUICK_SETTINGS | overrides | {"validate_every": 1}
    expected = gnnkg.train(data, model, "uninterrupted", **settings)
    for failing_write in range(1, 13) if model == "compgcn+conve" else [7]:
        write_counter = itertools.count(1)

        def raise_on_failing_write(descriptor, failing_write=failing_write, write_counter=write_counter):
            if next(write_counter) == failing_write:
                raise error

        run_directory = f"interrupted{failing_write}"
        with monkeypatch.context() as patch, pytest.raises(type(error)):
            patch.setattr(directory.os, "fsync", raise_on_failing_write)
            gnnkg.train(data, model, run_directory, **settings)
        with pytest.raises(InputError):
            gnnkg.load(run_directory)
        resumed = gnnkg.train(data, model, run_directory, **settings)
        assert read_weights(resumed.path) == read_weights(expected.path)
        assert resumed.result["test"] == expected.result["test"]
        assert [record["loss"] for record in resumed.log] == [record["loss"] for record in expected.log]


@pytest.mark.slow
def test_killed_process_resumes():
    settings = QUICK_SETTINGS | {"epochs": 40}
    script = (
        "import torch, gnnkg, gnnkg.pipeline.fit as fit; fit.MIN_CHECKPOINT_INTERVAL = 0; "
        f"torch.set_num_threads({torch.get_num_threads()}); gnnkg.train('nations', 'distmult', 'killed', **{settings})"
    )
    checkpoint_path = Path("killed/checkpoint.safetensors")
    process = subprocess.Popen([sys.executable, "-c", script])
    while process.poll() is None and not checkpoint_path.exists():
        time.sleep(0.005)
    process.kill()
    process.wait()
    assert checkpoint_path.exists()
    resumed = gnnkg.train("nations", "distmult", "killed", **settings)
    assert read_weights(resumed.path) == read_weights(gnnkg.train("nations", "distmult", **settings).path)


def test_out_alone_resumes_with_saved_data_and_settings(cli, monkeypatch, checkpoint_every_epoch):
    triples = sorted(decode_triples(gnnkg.read_facts("nations")))
    settings = QUICK_SETTINGS | {"seed": 3, "lr": 0.02, "split_seed": 5}
    expected = gnnkg.train(triples, "distmult", "uninterrupted", **settings)
    train_epoch = Trainer._train_epoch

    def interrupt_last_epoch(trainer, epoch, *args):
        if epoch == settings["epochs"]:
            raise KeyboardInterrupt
        return train_epoch(trainer, epoch, *args)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "_train_epoch", interrupt_last_epoch)
        gnnkg.train(triples, "distmult", "run", **settings)
    assert "training.lr was 0.02" in cli("train", "--out", "run", "--set", "lr=0.5", fails=True)
    cli("train", "--out", "run", "--device", "cpu")
    assert read_weights("run") == read_weights(expected.path)


def test_repeating_finished_paths_run_mines_no_rules(monkeypatch):
    from gnnkg.models.paths import model

    mine_rules = Mock(wraps=model.mine_rules)
    monkeypatch.setattr(model, "mine_rules", mine_rules)
    run = gnnkg.train("tree", "paths", folds=2, **QUICK_SETTINGS)
    assert mine_rules.called
    mine_rules.reset_mock()
    assert gnnkg.train("tree", "paths", folds=2, **QUICK_SETTINGS).result == run.result
    assert gnnkg.train(out=run.path, progress=False).result == run.result
    mine_rules.assert_not_called()


def test_divergence_raises_and_keeps_finite_checkpoint(monkeypatch, checkpoint_every_epoch):
    train_epoch = Trainer._train_epoch

    def inject_nan(trainer, epoch, *args):
        if epoch == 2:
            trainer.task.model.encoder.entity.data[:2] = torch.nan
        return train_epoch(trainer, epoch, *args)

    monkeypatch.setattr(Trainer, "_train_epoch", inject_nan)
    with pytest.raises(InputError, match="nan in epoch 2"):
        gnnkg.train("nations", "distmult", "run", **QUICK_SETTINGS)
    tensors, _ = directory.ArtifactDirectory("run", "run").read_tensors("checkpoint.safetensors")
    assert all(tensor.isfinite().all() for tensor in tensors.values())


@pytest.mark.parametrize(
    "data, overrides, message",
    [
        ("nations", {"seed": 1}, "seed was 0 and is now 1"),
        ("nations", {"lr": 0.5}, "training.lr"),
        ("umls", {}, "the data"),
    ],
)
def test_conflict_with_saved_run_raises(nations, data, overrides, message):
    with pytest.raises(InputError, match=message):
        gnnkg.train(data, "compgcn+distmult", nations.path, **QUICK_SETTINGS | overrides)


def test_locked_run_directory_raises(nations):
    shutil.copytree(nations.path, "run")
    Path("run/result.json").unlink()
    with filelock.FileLock("run/.lock"), pytest.raises(InputError, match="Another process"):
        gnnkg.train("nations", "compgcn+distmult", "run", **QUICK_SETTINGS)


@pytest.mark.parametrize("name", ["notes.txt", "run.json"])
def test_foreign_directory_is_not_modified(name):
    path = write_file(f"foreign/{name}", "{}")
    with pytest.raises(InputError, match="not a run directory"):
        gnnkg.train("nations", "distmult", path.parent, **QUICK_SETTINGS)
    assert list(path.parent.iterdir()) == [path]
    assert path.read_text() == "{}"


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("--set droput=0.1", "Did you mean 'dropout'"),
        ("--set lr=fast", "lr must be a valid number"),
        ("--set lr=nan", "lr must be"),
        ("--set dropout=1.5", "dropout must be"),
        ("--set composition=add", "'mult', 'sub' or 'corr'"),
        ("--set lr", "KEY=VALUE"),
        ("--set loss=hinge", "Choose from"),
        ("--epochs 0", "epochs must be greater than 0"),
        ("--model compgcn", "needs a decoder"),
        ("--model compgcn+convee", "Did you mean 'conve'"),
        ("--model lte+distmult --ablation rat", "has no ablations"),
        ("--ablation wni,wsi", "would have no input"),
        ("--recipe quick", "Choose from"),
        ("--device tpu", "not available"),
        ("--targets treets", "Unknown relation"),
        ("--set hidden_channels=2000000", "GB.*Lower batch_size"),
    ],
)
def test_invalid_argument_prints_short_error_and_writes_nothing(cli, arguments, message):
    stderr = cli("train", "nations", *arguments.split(), fails=True)
    assert re.search(message, stderr)
    assert stderr.partition("Error:")[2].count("\n") in (1, 2)
    assert not Path("runs").exists()


def test_overrides_take_precedence_over_recipe_file(cli):
    write_file("recipe.yaml", "base: paper\nlr: 1e-2\nencoder:\n  hidden_channels: 12\nepochs: 9\n")
    cli("train", "nations", "--model", "distmult", "--recipe", "recipe.yaml", "--epochs", 1, "--out", "run")
    expected = {"loss": "bce", "training.lr": 0.01, "encoder.hidden_channels": 12, "training.epochs": 1}
    assert expected.items() <= gnnkg.load("run").settings.items()


def test_loading_imports_no_module_named_in_manifest(nations):
    shutil.copytree(nations.path, "run")
    manifest = json.loads(Path("run/run.json").read_text())
    settings = manifest["settings"] | {"model": "this:s+distmult"}
    write_file("run/run.json", json.dumps(manifest | {"settings": settings, "digest": compute_hash(settings)}))
    with pytest.raises(InputError, match="Unknown encoder"):
        gnnkg.load("run").evaluate()
    assert "this" not in sys.modules
    write_file("run/run.json", json.dumps(manifest | {"format": 99}))
    with pytest.raises(InputError, match="newer gnnkg"):
        gnnkg.load("run")


def test_warm_start_transfers_rows_by_name_without_test_leakage():
    triples = sorted(decode_triples(gnnkg.read_facts("nations")))
    parent = gnnkg.train(triples[::2], "wgcn+distmult", "parent", **QUICK_SETTINGS)
    triples += [("atlantis", "abuts", "cuba"), ("atlantis", "abuts", "uk")]
    child = gnnkg.train(
        triples, out="child", start_from="parent", epochs=1, lr=1e-12, dense_lr=1e-12, progress=False, device="cpu"
    )
    child_tables = child.tables(raw=True)
    for name, table in parent.tables(raw=True).items():
        rows = child_tables[name].set_index("name").loc[table["name"]]
        assert rows.to_numpy() == pytest.approx(table.iloc[:, 1:].to_numpy(), abs=1e-9)
    held_out = decode_triples(child.data, child.data.test) | decode_triples(child.data, child.data.valid)
    assert len(child.data.test) == pytest.approx(199, abs=5)
    assert not held_out & decode_triples(parent.data, parent.data.train)


def test_train_on_all_has_no_test_split(cli):
    run = gnnkg.train("nations", "distmult", "run", train_on_all=True, **QUICK_SETTINGS)
    assert run.result["test"] is None
    assert len(run.data.train) == 1992
    assert "test split is empty" in cli("evaluate", "run", fails=True)


def test_tensorboard_records_losses():
    event_accumulator = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    run = gnnkg.train("nations", "distmult", "run", tensorboard=True, **QUICK_SETTINGS)
    events = event_accumulator.EventAccumulator("run/tensorboard").Reload().Scalars("loss")
    assert [event.value for event in events] == pytest.approx([record["loss"] for record in run.log])


def test_missing_extra_error_names_install_command(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "rdflib", None)
    assert 'pip install ".[rdf]"' in cli("inspect", write_file("graph.ttl", ""), fails=True)
