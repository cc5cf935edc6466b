"""The trainer, its step and its optimizers."""

import platform

import psutil
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

import gnnkg
from gnnkg import Table
from gnnkg.ops.precision import use_matmul_precision
from gnnkg.pipeline.build import build_context, build_trainer
from gnnkg.pipeline.run_spec import RunSpec
from gnnkg.training import step
from gnnkg.training.optimizer import make_optimizer


def make_trainer(model="distmult", device="cpu", data="nations", **settings):
    run_spec = RunSpec.create(model, overrides={"hidden_channels": 8, "validate_every": 1} | settings)
    data = run_spec.read_data(data)
    return build_trainer(data, run_spec.resolve(data), torch.device(device))


@pytest.mark.parametrize("patience, epochs_run", [(2, 4), (None, 6)])
def test_best_weights_are_restored(patience, epochs_run):
    trainer = make_trainer(epochs=6, patience=patience)
    scores = iter([0.1, 0.5, 0.4, 0.3, 0.2, 0.1])
    trainer.task.validate = lambda: next(scores)
    weights_by_epoch = [trainer.task.model.encoder.entity.clone() for _ in trainer.run()]
    assert (len(weights_by_epoch), trainer.best_epoch) == (epochs_run, 2)
    assert torch.equal(trainer.task.model.encoder.entity, weights_by_epoch[1])
    assert not torch.equal(weights_by_epoch[1], weights_by_epoch[-1])


@pytest.mark.parametrize(
    "schedule, rates",
    [("constant", [1, 1, 1, 1]), ("linear", [7 / 8, 5 / 8, 3 / 8, 1 / 8]), ("drop", [1, 1, 0.1, 0.1])],
)
def test_schedule_sets_learning_rates(schedule, rates):
    trainer = make_trainer(epochs=4, schedule=schedule, warmup=0, lr=1, batch_size=10**6)
    assert [trainer.optimizer.param_groups[0]["lr"] for _ in trainer.run()] == pytest.approx(rates)
    assert {int(state["step"]) for state in trainer.optimizer.state.values()} == {2 if schedule == "drop" else 4}


def test_last_batch_of_one_is_padded():
    num_examples = make_trainer().task.num_examples
    trainer = make_trainer("compgcn+conve", epochs=2, batch_size=num_examples - 1)
    batches = trainer.make_batches()
    assert len(batches.unique()) == num_examples
    assert all(len(batch.unique()) == num_examples - 1 for batch in batches)
    assert len(list(trainer.run())) == 2


def test_compile_failure_falls_back_to_eager(monkeypatch):
    def raise_missing_compiler(graph, inputs):
        raise OSError("no C compiler")

    compile = torch.compile
    monkeypatch.setattr(
        torch, "compile", lambda function, **options: compile(function, backend=raise_missing_compiler, **options)
    )
    with pytest.warns(UserWarning, match="without torch.compile"):
        log = list(make_trainer(epochs=3, compile=True).run())
    assert log[-1]["loss"] < log[0]["loss"]


@pytest.mark.parametrize(
    "model, loss",
    [("compgcn+conve", "bce"), ("rgcn+distmult", "softmax"), ("hake", "adversarial"), ("wgcn+transe", "typed")],
)
def test_loss_compiles_without_graph_breaks(model, loss):
    trainer = make_trainer(model, loss=loss, **({} if loss == "bce" else {"negatives": 5}))
    batch = trainer.make_batches()[0]
    trainer.task.compute_loss(batch)
    torch.compiler.reset()
    torch.compile(trainer.task.compute_loss, fullgraph=True, backend="aot_eager", dynamic=False)(batch)
    assert not torch._dynamo.utils.counters["graph_break"]


@pytest.mark.parametrize("model", ["compgcn+conve", "rgcn+transe"])
def test_bfloat16_trains(model):
    log = list(make_trainer(model, epochs=2, precision="bfloat16").run())
    assert log[-1]["loss"] < log[0]["loss"]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
@pytest.mark.parametrize("optimizer", ["adam", "adagrad"])
@pytest.mark.parametrize("model", ["compgcn+conve", "rgcn+distmult", "wgcn+transe", "hake"])
def test_cuda_graph_is_deterministic_and_equals_eager(model, optimizer, monkeypatch):
    def train_weights():
        no_dropout = {"message_dropout": 0} if "compgcn" in model else {}
        trainer = make_trainer(model, "cuda", epochs=3, n3=0, optimizer=optimizer, **no_dropout)
        list(trainer.run())
        return trainer.task.model.state_dict(), trainer.step.cuda_graph

    replayed_weights, graph = train_weights()
    assert graph is not None
    assert_close(train_weights()[0], replayed_weights, rtol=0, atol=0)
    monkeypatch.setattr(step, "WARM_UP_STEPS", 10**9)
    assert_close(train_weights()[0], replayed_weights, rtol=1e-3, atol=1e-3)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_synchronizing_step_is_not_captured():
    trainer = make_trainer("distmult", "cuda", epochs=3)
    trainer.step.compute_loss = lambda batch: trainer.task.compute_loss(batch) + 0 * batch.sum().item()
    with pytest.warns(UserWarning, match="without a CUDA graph"):
        log = list(trainer.run())
    assert trainer.step.cuda_graph is None
    assert log[-1]["loss"] < log[0]["loss"]


@pytest.mark.slow
@pytest.mark.parametrize("model", ["distmult", "lte+conve", "rgcn+distmult", "wgcn+transe", "compgcn+conve"])
def test_every_encoder_and_decoder_learns_umls_with_its_defaults(model):
    assert gnnkg.train("umls", model, progress=False).result["test"]["mrr"] >= 0.70


@pytest.mark.slow
def test_hake_learns_umls():
    assert gnnkg.train("umls", "hake", progress=False).result["test"]["mrr"] >= 0.85


@pytest.mark.parametrize("data", ["nations", "WN18RR"])
def test_paper_recipe_builds_every_model(data, request):
    from gnnkg.study.config import Grid

    if data == "WN18RR":
        request.getfixturevalue("real_data")
    jobs = [job for job in Grid("paper", [data], [0]).list_jobs() if not job.row["pool"]]
    for job in jobs:
        with torch.device("meta"):
            build_context(job.settings, job.data, torch.device("meta")).build_module()
    best = next(job.settings for job in jobs if job.row["model"] == "compgcn+conve")
    expected = (100, 200) if data == "nations" else (None, 250)
    assert (best["encoder.in_channels"], best["decoder.filters"], best["loss"], best["training.epochs"]) == (
        *expected,
        "bce",
        500,
    )


def test_sparse_adam_updates_only_rows_with_gradients():
    models = [torch.nn.ParameterDict({"rows": Table(torch.ones(6, 3), "entities")}) for _ in range(2)]
    optimizers = [make_optimizer("adam", model, 0.1, 0.001, 0.2, False) for model in models]
    rows = torch.tensor([4, 1, 4])
    for target in torch.randn(5, 3, 3):
        for model, optimizer, sparse in zip(models, optimizers, (True, False)):
            optimizer.zero_grad()
            (F.embedding(rows, model["rows"], sparse=sparse) - target).square().sum().backward()
            optimizer.step()
    assert_close(models[0]["rows"][rows], models[1]["rows"][rows])
    assert (models[0]["rows"][[0, 2, 3, 5]] == 1).all()


@pytest.mark.parametrize("optimizer", ["adam", "adagrad", "sgd"])
@pytest.mark.parametrize("loss", ["typed", "softmax", "adversarial"])
def test_sparse_steps_train(optimizer, loss):
    settings = {"sparse": True, "fan_out": 5, "negatives": 40, "optimizer": optimizer, "loss": loss}
    settings |= {"lr": 3 if optimizer == "sgd" else 0.1, "dense_lr": 0.001, "batch_size": 512, "init_std": 0.3}
    trainer = make_trainer("compgcn+distmult", data="umls", epochs=6, **settings)
    initial_score = trainer.task.validate()
    assert list(trainer.run())[-1]["valid"] > initial_score + 0.02


def test_learning_rate_depends_on_parameter_type_not_name():
    model = torch.nn.Module()
    model.alpha, model.kinds = torch.nn.Parameter(torch.ones(2, 2)), torch.nn.Embedding(2, 2)
    model.gates, model.maps = Table(torch.ones(2, 2), "types"), Table(torch.ones(2, 2), "types", dense=True)
    groups = make_optimizer("adam", model, 0.02, 0.001, 0, False).param_groups
    assert {group["lr"]: group["param_names"] for group in groups} == {
        0.001: ["alpha", "maps"],
        0.02: ["gates", "kinds.weight"],
    }


def test_compile_preserves_caller_cache_and_exact_resume(monkeypatch):
    compile = torch.compile
    compilations = []
    caller_function = compile(lambda x: x + 1, backend=lambda graph, inputs: compilations.append(1) or graph)
    caller_function(torch.ones(1))
    monkeypatch.setattr(torch, "compile", lambda function, **options: compile(function, backend="aot_eager", **options))

    def make_compiled_trainer():
        return make_trainer("compgcn+conve", epochs=2, compile=True, dropout=0.2, batch_size=512)

    uninterrupted = make_compiled_trainer()
    resumed = make_compiled_trainer()
    for record in uninterrupted.run():
        if record["epoch"] == 1:
            resumed.load_state_dict(uninterrupted.state_dict(), [record])
    list(resumed.run())
    assert_close(resumed.task.model.state_dict(), uninterrupted.task.model.state_dict(), rtol=0, atol=0)
    caller_function(torch.ones(1))
    assert len(compilations) == 1


def test_matmul_precision_is_restored():
    with use_matmul_precision("tf32"):
        list(make_trainer(epochs=1).run())
        assert torch.backends.cuda.matmul.fp32_precision == "tf32"


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the allocator is only set on glibc")
def test_freed_memory_is_retained_only_during_training():
    def is_freed_memory_retained():
        resident = psutil.Process().memory_info().rss
        torch.ones(2**26)
        return psutil.Process().memory_info().rss - resident > 2**27

    trainer = make_trainer(epochs=1)
    assert not is_freed_memory_retained()
    assert [is_freed_memory_retained() for _ in trainer.run()] == [True]
    assert not is_freed_memory_retained()
