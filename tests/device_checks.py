"""Every model family and every command on the fake device. `test_device.py` runs this in a subprocess."""

import json
import shutil
from pathlib import Path

import fake_device
import pytest
import torch
from helpers import write_file
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import gnnkg
from gnnkg.models.encoder_decoder.spec import DECODERS, ENCODERS
from gnnkg.ops import backend
from gnnkg.pipeline.build import build_trainer
from gnnkg.pipeline.fit import fit
from gnnkg.pipeline.run_spec import RunSpec

DATA_DIRECTORY = Path(__file__).with_name("fixtures") / "format-1"
SMALL_SETTINGS = {"hidden_channels": 8, "epochs": 2, "batch_size": 64}
MODELS = [
    ("facts.csv", "compgcn+conve", {"loss": "bce", "composition": "corr"}),
    ("facts.csv", "rgcn+distmult", {"loss": "typed", "negatives": 8, "relation_weight": 1}),
    ("facts.csv", "wgcn+transe", {"loss": "typed", "negatives": 8}),
    ("facts.csv", "lte+convtranse", {"negatives": 9}),
    ("facts.csv", "complex", {"optimizer": "adagrad"}),
    ("facts.csv", "hake", {"loss": "adversarial", "negatives": 4}),
    ("facts.csv", "rotate", {}),
    ("facts.csv", "paths", {"folds": 2}),
    ("facts.csv", "nbfnet", {"aggregation": "pna", "num_layers": 2}),
    ("facts.csv", "on2vec", {}),
    ("tuples.txt", "typer", {"negatives": 4, "typed_share": 0.5}),
    ("tuples.txt", "hype", {"negatives": 4}),
    ("pair", "cotsae", {"value_channels": 8, "round_epochs": 1}),
    ("pair", "cotsae", {"structure": "transe", "attributes": None}),
]


@pytest.fixture(autouse=True)
def device(isolate_test):
    shutil.copytree(DATA_DIRECTORY, ".", dirs_exist_ok=True)
    with fake_device.enable_device() as device:
        yield device


def resolve_settings(data, model, settings, ablation=""):
    run_spec = RunSpec.create(model, ablation, overrides=SMALL_SETTINGS | settings)
    dataset = run_spec.read_data(data)
    return dataset, run_spec.resolve(dataset)


def record_operations(trainer, batch):
    """Return each operator of a step, with the shapes of its arguments."""
    operations = []

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            operations.append((operator, [leaf.shape for leaf in tree_leaves(args) if torch.is_tensor(leaf)]))
            return operator(*args, **kwargs or {})

    with Recorder():
        trainer.step(batch)
    return operations


def find_step_synchronizations(trainer):
    batch = trainer.make_batches()[0]
    trainer.step(batch)
    with fake_device.record_synchronizations() as synchronizations:
        trainer.step(batch)
    return synchronizations


@pytest.mark.parametrize("data, model, settings", MODELS)
def test_model_resumes_matches_cpu_and_never_synchronizes(device, data, model, settings):
    dataset, settings = resolve_settings(data, model, settings, "rat" if model.startswith("compgcn") else "")
    with pytest.raises(TimeoutError):
        fit(dataset, settings, "run", data, device, should_stop=lambda: True)
    run = fit(dataset, settings, "run", data, device)
    assert gnnkg.load("run", "cpu").evaluate() == pytest.approx(run.result["test"], rel=0.03, abs=0.02)
    trainer = build_trainer(dataset, settings, device)
    next(trainer.run())
    trainer.load_state_dict({key: tensor.cpu() for key, tensor in trainer.state_dict().items()}, trainer.log)
    assert not (trainer.task.fixed_shapes and find_step_synchronizations(trainer))


@pytest.mark.parametrize(
    "model, ablation",
    [(f"{encoder}+{decoder}", "") for encoder in ENCODERS for decoder in DECODERS]
    + [("compgcn+distmult", ablation) for ablation in ("rat", "rat-receivers", "wni", "wsi", "ltr")],
)
def test_sparse_step_has_fixed_shapes_and_never_synchronizes(device, model, ablation):
    settings = {"loss": "typed", "negatives": 8, "sparse": True, "fan_out": 2}
    trainer = build_trainer(*resolve_settings("facts.csv", model, settings, ablation), device)
    assert trainer.task.fixed_shapes
    assert not find_step_synchronizations(trainer)
    first, second = (record_operations(trainer, batch) for batch in trainer.make_batches()[:2])
    assert first == second


def test_reference_implementations_never_synchronize(device, monkeypatch):
    monkeypatch.delitem(backend.KERNELS, device.type)
    assert not find_step_synchronizations(build_trainer(*resolve_settings("facts.csv", "compgcn+transe", {}), device))


def test_every_command_runs_on_device(cli):
    device_option = ("--device", "fake_device")
    query_options = ("--head", "e1", "--relation", "r0")
    for model in "compgcn+hake", "paths", "nbfnet":
        cli(
            "train",
            "facts.csv",
            "--model",
            model,
            "--epochs",
            1,
            "--set",
            "hidden_channels=8",
            "--out",
            model,
            *device_option,
        )
        assert json.loads(cli("evaluate", model, "--by", "degree", "--json", *device_option))
        assert json.loads(cli("explain", model, *query_options, "--json", *device_option))["head"] == "e1"
        assert gnnkg.load(model, "fake_device").predict(head="e1", tail="e2")
        assert gnnkg.load(model, "fake_device").similar("e1")
        assert cli("suggest", model, "--top", 2, "--out", f"{model}.html", *device_option)
    cli("train", "facts.csv", "--from", "compgcn+hake", *device_option)
    for run, what in (
        ("compgcn+hake", "embeddings"),
        ("compgcn+hake", "levels"),
        ("paths", "rules"),
        ("on2vec", "proposals"),
        ("cotsae", "matches"),
        ("typer", "ranks"),
    ):
        assert Path(cli("export", run, "--what", what, *device_option).split()[0]).exists()
    write_file("s.yaml", "data: facts.csv\nseeds: 0\nset: {epochs: 1, hidden_channels: 4}\nmodels: distmult")
    assert "1 runs;" in cli("study", "s.yaml", "--dry-run", *device_option)
    assert "1 runs done" in cli("study", "s.yaml", "--workers", 1, *device_option)
    cli("tune", "facts.csv", "--model", "distmult", "--trials", 2, "--set", "epochs=1", *device_option)


def test_fake_device_detects_synchronization_and_device_mismatch(device):
    trainer = build_trainer(*resolve_settings("facts.csv", "distmult", {}), device)
    trainer.step.compute_loss = lambda batch: trainer.task.compute_loss(batch) + 0 * batch.sum().item()
    assert find_step_synchronizations(trainer)
    trainer.step.compute_loss = lambda batch: (trainer.task.compute_loss(batch) * torch.ones(2)).sum()
    with pytest.raises(RuntimeError, match="one device"):
        find_step_synchronizations(trainer)
