"""Measure everything on this machine and write the timing report.

python benchmarks/timing.py [SECTION]... [--out DIR]

With sections named, only those are measured again. `--report-only` measures nothing.
"""

import json
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"  # asking for a GPU must not start CUDA before a fork

import cases
import click
import torch
from measure import Record, run_in_subprocess
from timing_report import write_report

import gnnkg
from gnnkg.pipeline.environment import describe_environment
from gnnkg.training.device import choose_device

ON_GPU = torch.cuda.is_available()
FB = "FB15k-237"
WN = "WN18RR"
ENCODERS = ("none", "lte", "rgcn", "wgcn", "compgcn")
DECODERS = ("transe", "distmult", "conve")
PYKEEN_MODELS = ("transe", "distmult", "conve", "compgcn+distmult")
# The paper's recipe at one layer. Compiled on a GPU, as a run of that recipe is.
STUDY_SETTINGS = {"batch_size": 256, "compile": ON_GPU}
VALIDATION_COUNT = None if ON_GPU else 1024


def make_one_layer_settings(encoder: str, decoder: str) -> dict[str, Any]:
    channel_settings = {"in_channels": None} if decoder == "distmult" else {}
    return STUDY_SETTINGS | ({"num_layers": 1} | channel_settings if encoder.endswith("gcn") else {})


def measure_pairs() -> Iterator[Record]:
    for data in FB, WN:
        for encoder in ENCODERS:
            for decoder in DECODERS:
                model = f"{encoder}+{decoder}".removeprefix("none+")
                settings = make_one_layer_settings(encoder, decoder)
                row = {"data": data, "model": model} | run_in_subprocess(
                    cases.measure_step, data, model, "paper", settings, VALIDATION_COUNT
                )
                # RGCN's message path holds a matrix per edge: some 20 GB on FB15k-237.
                if encoder.endswith("gcn") and (ON_GPU or encoder != "rgcn" or data == WN):
                    row["per_edge"] = run_in_subprocess(
                        cases.measure_step, data, model, "paper", settings | {"fused": False, "compile": False}
                    )
                if model in PYKEEN_MODELS and (ON_GPU or data == FB or model in ("distmult", "compgcn+distmult")):
                    row["pykeen"] = run_in_subprocess(cases.measure_pykeen, data, model)
                yield row


def measure_kernels() -> Iterator[Record]:
    for name in "aggregation", "L1 distance":
        yield {"kernel": name} | run_in_subprocess(cases.measure_kernel, name)


def measure_variations() -> Iterator[Record]:
    base_settings = make_one_layer_settings("compgcn", "distmult")
    settings: Any
    for label, data, model, settings in [
        ("mult", FB, "compgcn", {}),
        ("sub", FB, "compgcn", {"composition": "sub"}),
        ("corr", FB, "compgcn", {"composition": "corr"}),
        ("2 layers", FB, "compgcn", {"num_layers": 2, "mid_channels": None}),
        ("3 layers", FB, "compgcn", {"num_layers": 3, "mid_channels": None}),
        ("width 96", FB, "compgcn", {"hidden_channels": 96}),
        ("width 500", FB, "compgcn", {"hidden_channels": 500}),
        ("4 bases", FB, "rgcn", {"num_bases": 4}),
        ("30 bases", FB, "rgcn", {"num_bases": 30}),
        *((f"{n:,} relations", f"14541/{n}/300000", model, {}) for model in ("compgcn", "rgcn") for n in (11, 1000)),
        ("14 entities", "nations", "compgcn", {}),
    ]:
        yield {"model": f"{model}+distmult", "variation": label} | run_in_subprocess(
            cases.measure_step, data, f"{model}+distmult", "paper", base_settings | settings
        )
    yield {"model": "compgcn+distmult", "variation": "in a loop of one's own"} | run_in_subprocess(
        cases.measure_custom_loop
    )


def measure_scale() -> Iterator[Record]:
    sizes = [(14_541 * factor, 237, 300_000 * factor) for factor in (1, 3, 10)]
    if ON_GPU:
        sizes.append((2_500_000, 535, 16_000_000))
    for num_entities, num_relations, num_triples in sizes:
        settings = {"hidden_channels": 128, "batch_size": 8192}
        yield {"entities": num_entities, "triples": num_triples} | run_in_subprocess(
            cases.measure_step,
            f"{num_entities}/{num_relations}/{num_triples}",
            "compgcn+distmult",
            "fast",
            settings,
            None,
        )


def measure_large_epoch() -> Iterator[Record]:
    # Duplicates and held-out triples leave a little over 10 million to train on.
    yield {"entities": 2_000_000} | run_in_subprocess(cases.measure_epoch, "2000000/237/10100000", "compgcn+distmult")


def measure_paths() -> Iterator[Record]:
    run_in_subprocess(cases.measure_paths, "nations")  # compiles
    for graph, data, hub_degree in [
        (FB, FB, 0),
        ("generated, of that size", "14541/237/300000", 0),
        ("ten times that", "145410/237/3000000", 0),
        ("20,000 relations", "14541/20000/300000", 0),
        ("a hub of 200,000 edges", "210000/237/300000", 200_000),
    ]:
        yield {"graph": graph} | run_in_subprocess(cases.measure_paths, data, hub_degree)


def measure_nbfnet() -> Iterator[Record]:
    for data, batch_size, aggregation in ("fb237_v1", 64, "sum"), ("fb237_v1", 64, "pna"), (FB, 16, "sum"):
        settings: dict[str, Any] = {"batch_size": batch_size, "aggregation": aggregation}
        row = {"data": data, **settings} | run_in_subprocess(cases.measure_nbfnet, data, settings)
        # On FB15k-237, the messages of one layer alone take a gigabyte.
        yield row | (
            {}
            if data == FB
            else {"per_edge": run_in_subprocess(cases.measure_nbfnet, data, settings | {"fused": False})}
        )


def measure_other_models() -> Iterator[Record]:
    for data, model, recipe in [
        (WN, "hake", "paper"),
        (WN, "mode", "paper"),
        (WN, "rotate", "paper"),
        ("FB-AUTO", "typer", "fast"),
    ]:
        row = {"data": data, "model": model} | run_in_subprocess(
            cases.measure_step, data, model, recipe, {"compile": False}, 128
        )
        row["plain"] = run_in_subprocess(
            cases.measure_step, data, model, recipe, {"compile": False}, 4 if data == WN else 32, True
        )
        if model == "typer":
            row["per_candidate"] = run_in_subprocess(cases.measure_typer_per_candidate, data, 32)
        yield row | ({"pykeen": run_in_subprocess(cases.measure_pykeen, data, model, 4)} if model == "rotate" else {})
    for data, model in ("YAGO26K-906-onto", "on2vec"), ("OpenEA-D_Y_15K_V1", "cotsae"):
        yield {"data": data, "model": model} | run_in_subprocess(cases.measure_step, data, model, "fast", {}, None)


def measure_end_to_end() -> Iterator[Record]:
    yield from (
        {"what": label, "value": value}
        for label, value in run_in_subprocess(cases.measure_commands).items()
        if label != "peak_mb"
    )
    with tempfile.TemporaryDirectory() as directory:
        run_in_subprocess(cases.write_triples, Path(directory) / "facts.tsv", 10**7)
        records = {
            "read, index and split 10 million triples": run_in_subprocess(
                cases.measure_reading, Path(directory) / "facts.tsv"
            )
        }
    records["search and match 100,000 entities a side"] = run_in_subprocess(cases.measure_matching, 100_000)
    for model, settings in ("distmult", {"epochs": 1}), ("paths", {"epochs": 1, "most_examples": 10_000}):
        records[f"suggest, every relation of {FB}, {model}"] = run_in_subprocess(
            cases.measure_suggestions, FB, model, settings
        )
    for label, record in records.items():
        yield {"what": f"{label} (s)", "value": record["ms"] / 1000, "peak_mb": record["peak_mb"]}


SECTIONS = {
    "pairs": measure_pairs,
    "kernels": measure_kernels,
    "variations": measure_variations,
    "scale": measure_scale,
    "large_epoch": measure_large_epoch,
    "paths": measure_paths,
    "nbfnet": measure_nbfnet,
    "other_models": measure_other_models,
    "end_to_end": measure_end_to_end,
}


@click.command(help=__doc__)
@click.argument("sections", nargs=-1, type=click.Choice(list(SECTIONS)))
@click.option("--out", type=Path, default=Path(__file__).with_name("gpu" if ON_GPU else "cpu"))
@click.option("--report-only", is_flag=True)
def main(sections: tuple[str, ...], out: Path, report_only: bool) -> None:
    out.mkdir(parents=True, exist_ok=True)
    path = out / "timings.json"
    measurements = json.loads(path.read_text()) if path.exists() else {}
    if not report_only:
        import pykeen.evaluation  # loaded before forking, as is PyG, so that no case pays for imports

        gnnkg.CompGCN  # noqa: B018
        cases.load_dataset(FB)
        cases.load_dataset(WN)
        cases.load_kernels()
        machine = run_in_subprocess(_describe_machine) | {"pykeen": pykeen.version.VERSION, "peak_mb": None}
        measurements = measurements if measurements.get("machine") == machine else {"machine": machine}
        for name in sections or SECTIONS:
            measurements[name] = []
            for row in SECTIONS[name]():
                measurements[name].append(row)
                print(name, json.dumps(row), file=sys.stderr, flush=True)
                path.write_text(json.dumps(measurements, indent=1) + "\n")
    write_report(measurements, out)


def _describe_machine() -> Record:
    return describe_environment(choose_device())


if __name__ == "__main__":
    main()
