"""The timed cases. Each returns a record, and gnnkg's steps use the same trainer as `gnnkg train`."""

import contextlib
import functools
import importlib
import itertools
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from measure import Record, measure_latency, measure_seconds

import gnnkg
from gnnkg.data.dataset import RELATION, Dataset
from gnnkg.data.rows import get_unique_rows
from gnnkg.data.skewed_graph import generate_skewed_graph
from gnnkg.ops import Incidence, aggregate, backend, matmul, pairwise, take
from gnnkg.pipeline.build import build_trainer
from gnnkg.pipeline.fit import fit
from gnnkg.pipeline.run_spec import RunSpec
from gnnkg.registry import get_model_spec
from gnnkg.training.device import choose_device
from gnnkg.training.memory import disable_malloc_trim

SAMPLED_TRIPLES = 256  # a slow evaluation is timed on this many validation triples, and scaled to the split


@functools.cache
def load_dataset(name: str, task_model: str = "distmult") -> Dataset:
    """Load a named dataset, or generate one of the size `entities/relations/triples`."""
    return (
        generate_skewed_graph(*map(int, name.split("/"))) if "/" in name else RunSpec.create(task_model).read_data(name)
    )


@contextlib.contextmanager
def use_reference_ops(broadcast: bool) -> Iterator[None]:
    """If `broadcast`, use the reference implementations without tiling, as the papers' code does."""
    original_kernels = backend.KERNELS
    original_tile = backend.TILE
    if broadcast:
        backend.KERNELS = {}
        backend.TILE = sys.maxsize
    yield
    backend.KERNELS = original_kernels
    backend.TILE = original_tile


@disable_malloc_trim()
def measure_step(
    data: str,
    model: str,
    recipe: str,
    settings: dict[str, Any],
    validation_count: int | None = 0,
    broadcast: bool = False,
) -> Record:
    """Measure a training step, and validation on `validation_count` triples: None for all, 0 for none."""
    dataset = load_dataset(data, "distmult" if get_model_spec(model).reader is gnnkg.read_facts else model)
    request = RunSpec.create(model, (), recipe, 0, settings)
    with use_reference_ops(broadcast):
        start_time = time.perf_counter()
        trainer = build_trainer(dataset, request.resolve(dataset), choose_device())
        task = trainer.task
        batches = itertools.cycle(trainer.make_batches())
        float(trainer.step(next(batches)))
        startup_seconds = time.perf_counter() - start_time
        is_slow = broadcast or settings.get("fused") is False
        step = measure_latency(
            lambda: trainer.step(next(batches)), warm_up_calls=0 if is_slow else 2, min_samples=2 if is_slow else 9
        )
        record = step | {"startup_s": startup_seconds, "epoch_s": step["ms"] * trainer.steps_per_epoch / 1000}
        if validation_count != 0:
            split_size = len(dataset.valid)
            dataset.valid = dataset.valid[:validation_count]
            if broadcast:  # a batch of the default size would not fit in memory
                importlib.import_module("gnnkg.evaluation.evaluator").get_eval_batch_size = lambda *_: 4  # type: ignore[attr-defined]
            if task.device.type == "cuda":
                task.validate()  # compiles the kernels
            record["evaluation_s"] = measure_seconds(task.validate) * split_size / len(dataset.valid)
    return record


def measure_typer_per_candidate(data: str, validation_count: int) -> Record:
    """Measure Typer with its formula evaluated per candidate, one relation at a time to avoid padding."""
    arities = load_dataset(data, "typer").get_arities()

    def forward(model: Any, queries: Any, position: Any, candidates: Any = None) -> Any:
        if candidates is None:
            candidates = torch.arange(len(model.entity), device=queries.device).expand(len(queries), -1)
        scores = model.entity.new_zeros(candidates.shape)
        for relation, target in torch.stack([queries[:, RELATION], position], 1).unique(dim=0).tolist():
            rows = (queries[:, RELATION] == relation) & (position == target)
            ids = [candidates[rows] if p == target else queries[rows, p + 1, None] for p in range(arities[relation])]
            u = [take(model.entity, i) + model.role[model.role_start[relation] + p] for p, i in enumerate(ids)]
            pairs = enumerate((p, q) for q in range(len(u)) for p in range(q))
            z = model.relation[relation] + sum(
                model.pair[model.pair_start[relation] + index] * u[p] * u[q] for index, (p, q) in pairs
            )
            scores[rows] = model.scale * z.unflatten(2, (model.window, -1)).sum(2).sigmoid().sum(2)
        return scores

    gnnkg.Typer.forward = forward  # type: ignore[method-assign,assignment]  # in this case's own process
    return measure_step(data, "typer", "fast", {"compile": False}, validation_count, broadcast=True)


def load_kernels() -> None:
    """Load Numba's compiler once, before any case is forked. No thread starts."""
    import numba

    numba.njit(lambda: 0)()


def measure_epoch(data: str, model: str) -> Record:
    """Measure one epoch with the default settings, without validation."""
    dataset = load_dataset(data)
    dataset.valid = dataset.valid[:0]
    start_time = time.perf_counter()
    trainer = build_trainer(dataset, RunSpec.create(model, overrides={"epochs": 1}).resolve(dataset), choose_device())
    startup_seconds = time.perf_counter() - start_time
    epoch = next(trainer.run())
    return {
        "startup_s": startup_seconds,
        "epoch_s": epoch["seconds"],
        "steps": trainer.steps_per_epoch,
        "facts": len(dataset.train),
    }


def measure_paths(data: str, hub_degree: int = 0) -> Record:
    """Measure a default run, then a warm `predict`. One entity gets `hub_degree` more neighbors."""
    dataset = load_dataset(data)
    hub_triples = np.column_stack([np.zeros((hub_degree, 2), np.int32), np.arange(1, hub_degree + 1, dtype=np.int32)])
    dataset.train = get_unique_rows(np.vstack([dataset.train, hub_triples]))
    with tempfile.TemporaryDirectory() as directory:
        start_time = time.perf_counter()
        run = fit(dataset, RunSpec.create("paths").resolve(dataset), directory, data, choose_device())
        seconds = time.perf_counter() - start_time
        relation, head, _ = dataset.test[0]
        latency = measure_latency(lambda: run.predict(dataset.entities[head], dataset.relations[relation]))
    return {"facts": len(dataset.train), "run_s": seconds, "predict_ms": latency["ms"]}


def measure_nbfnet(data: str, settings: dict[str, Any]) -> Record:
    """Measure a step on one thread, like the authors' figures."""
    torch.set_num_threads(1)
    return measure_step(data, "nbfnet", "paper", settings)


def measure_suggestions(data: str, model: str, settings: dict[str, Any]) -> Record:
    """Measure `suggest` on every relation. The time does not depend on accuracy, so training is brief."""
    with tempfile.TemporaryDirectory() as directory:
        command = [sys.executable, "-m", "gnnkg", "train", data, "--model", model, "--out", directory]
        command += [argument for key, value in settings.items() for argument in ("--set", f"{key}={value}")]
        subprocess.run(command, check=True, capture_output=True)
        return {"ms": 1000 * measure_seconds(lambda: gnnkg.load(directory).suggest(progress=False))}


def measure_custom_loop() -> Record:
    """Measure a step of the README's training loop, which does not use the trainer."""
    device = choose_device()
    dataset = load_dataset("FB15k-237")
    relation, head, tail = torch.as_tensor(dataset.train, device=device).long().T
    edge_index = torch.stack([head, tail])
    model = gnnkg.LinkPredictor(gnnkg.CompGCN(len(dataset.entities), len(dataset.relations)), gnnkg.DistMult(200)).to(
        device
    )
    optimizer = torch.optim.Adam(model.parameters())

    def run_step() -> None:
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(
            model(edge_index, relation, head[:256], relation[:256]), tail[:256]
        ).backward()
        optimizer.step()

    return measure_latency(run_step)


def measure_pykeen(data: str, model: str, validation_count: int = SAMPLED_TRIPLES) -> Record:
    """Measure PyKEEN's model and evaluator at gnnkg's sizes. Its data loader is excluded, in its favor."""
    from pykeen import evaluation, models, triples

    dataset = load_dataset(data)
    device = choose_device()
    train, valid = (torch.as_tensor(split[:, [1, 0, 2]]).long() for split in (dataset.train, dataset.valid))
    is_rotate = model == "rotate"
    factory = triples.CoreTriplesFactory.create(
        train, len(dataset.entities), len(dataset.relations), create_inverse_triples=not is_rotate
    )
    model_class: Any
    options: Any
    model_class, options = {
        "distmult": (models.DistMult, {"regularizer": None}),
        "transe": (models.TransE, {}),
        "conve": (
            models.ConvE,
            {"output_channels": 200, "kernel_height": 7, "kernel_width": 7, "embedding_height": 10},
        ),
        "rotate": (models.RotatE, {"embedding_dim": 500}),
        "compgcn+distmult": (
            models.CompGCN,
            {"encoder_kwargs": {"num_layers": 1, "layer_kwargs": {"composition": "multiplication"}}},
        ),
    }[model]
    pykeen_model = model_class(triples_factory=factory, random_seed=0, **{"embedding_dim": 200} | options).to(device)
    optimizer = torch.optim.Adam(pykeen_model.parameters())
    batch_size = 512 if is_rotate else 256
    batch = train[:batch_size].to(device)
    tails = torch.randint(len(dataset.entities), (batch_size, 1025), device=device)

    def run_step() -> None:
        optimizer.zero_grad()
        logits = pykeen_model.train().score_t(batch[:, :2], tails=tails if is_rotate else None)
        torch.nn.functional.binary_cross_entropy_with_logits(logits, torch.zeros_like(logits)).backward()
        optimizer.step()
        pykeen_model.post_parameter_update()

    record = measure_latency(run_step, min_samples=2)
    if validation_count:
        pykeen_model.eval().score_t(batch[:2, :2])  # encodes once, outside the scaled time
        evaluator = evaluation.RankBasedEvaluator()
        seconds = measure_seconds(
            lambda: evaluator.evaluate(
                pykeen_model,
                valid[:validation_count],
                4 if is_rotate else 32,
                use_tqdm=False,
                additional_filter_triples=[train],
            )
        )
        record["evaluation_s"] = seconds * len(valid) / validation_count
    return record


@disable_malloc_trim()
def measure_kernel(name: str) -> Record:
    """Measure forward and backward on FB15k-237 with 200 channels, the reference, and a hardware lower bound."""
    device = choose_device()
    dataset = load_dataset("FB15k-237")
    num_entities = len(dataset.entities)
    train = torch.as_tensor(dataset.train, device=device).long()
    x, z, q = (torch.randn(rows, 200, device=device, requires_grad=True) for rows in (num_entities, 474, 256))
    if name == "aggregation":
        (sender, receiver), edge_type, _ = gnnkg.Graph.from_triples(
            train[:, 1:].T, train[:, 0], num_entities, 237
        ).to_pyg_tensors()
        edges = Incidence((receiver, sender, edge_type), (num_entities, num_entities, 474))
        compute = functools.partial(aggregate, edges, x, z)
        inputs = x, z
        work = 4 * len(edge_type) * 800
        source = x.detach()
        target = torch.empty_like(x)
        lower_bound = work / (2 * 4 * x.numel() / measure_latency(lambda: target.copy_(source))["ms"])
        unit = "bytes of entity rows read, at the rate of copying that table"
    else:
        compute = functools.partial(pairwise, "abs", q, None, x)
        inputs = q, x
        work = 9 * len(q) * x.numel()
        square = torch.randn(2048, 2048, device=device)
        lower_bound = work / (2048**3 / measure_latency(lambda: matmul(square, square))["ms"])
        unit = "operations, 9 per element, at the multiply-add rate of a matrix product"
    grad = torch.randn_like(compute())
    record = measure_latency(lambda: torch.autograd.grad(compute(), inputs, grad))
    with use_reference_ops(True):
        reference = measure_latency(
            lambda: torch.autograd.grad(compute(), inputs, grad), warm_up_calls=0, min_samples=2
        )
    return record | {"plain_ms": reference["ms"], "floor_ms": lower_bound, "floor": f"{work:.2g} {unit}"}


def measure_commands() -> Record:
    """Measure commands in seconds, and a warm `predict` in milliseconds."""

    def measure_command(*arguments: Any) -> float:
        command = [sys.executable, *map(str, arguments)]
        return (
            measure_latency(lambda: subprocess.run(command, check=True, capture_output=True), min_samples=5)["ms"]
            / 1000
        )

    with tempfile.TemporaryDirectory() as directory:
        run = gnnkg.train(
            "FB15k-237",
            out=directory,
            recipe="fast",
            epochs=1,
            targets=load_dataset("FB15k-237").relations[:1],
            progress=False,
        )
        head = run.data.entities[0]
        relation = run.data.relations[0]
        cpu_run = gnnkg.load(directory, "cpu")
        return {
            "import torch (s)": measure_command("-c", "import torch"),
            "gnnkg --help (s)": measure_command("-m", "gnnkg", "--help"),
            "gnnkg study --help (s)": measure_command("-m", "gnnkg", "study", "--help"),
            "gnnkg predict, FB15k-237 (s)": measure_command(
                "-m", "gnnkg", "predict", directory, "--head", head, "--relation", relation
            ),
            "warm predict, FB15k-237 (ms)": measure_latency(lambda: cpu_run.predict(head, relation))["ms"],
        }


def measure_reading(path: Path) -> Record:
    return {"ms": 1000 * measure_seconds(lambda: gnnkg.read_facts(path))}


def write_triples(path: Path, triple_count: int) -> Record:
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.csv

    rng = np.random.default_rng(0)
    columns = [
        pc.binary_join_element_wise(prefix, pa.array(rng.integers(name_count, size=triple_count)).cast(pa.string()), "")
        for prefix, name_count in [("entity/", triple_count // 10), ("relation/", 500), ("entity/", triple_count // 10)]
    ]
    write_options = pyarrow.csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
    pyarrow.csv.write_csv(pa.table(columns, list("hrt")), path, write_options)
    return {}


def measure_matching(num_entities: int) -> Record:
    from gnnkg.evaluation.matching import find_matches

    device = choose_device()
    left = torch.randn(num_entities, 75, device=device)
    vectors = torch.nn.functional.normalize(torch.cat([left, left + torch.randn_like(left)]))
    ids = torch.arange(2 * num_entities, device=device).view(2, -1)
    return {"ms": 1000 * measure_seconds(lambda: find_matches(vectors, ids[0], ids[1], ids.T[:1000]))}
