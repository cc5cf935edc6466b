"""Evaluate a trained model, and save its weights and result."""

from typing import Any

import torch

from gnnkg.data.dataset import HELD_OUT_SPLITS, Dataset
from gnnkg.data.leakage import find_leaked_triples
from gnnkg.data.rows import isin_rows
from gnnkg.evaluation.evaluator import Ranks
from gnnkg.evaluation.metrics import compute_block_scores, compute_metrics
from gnnkg.models.inference import TrainedWeights
from gnnkg.ops.precision import use_matmul_precision
from gnnkg.pipeline.build import count_parameters
from gnnkg.pipeline.plugin_check import compute_probe, uses_plugin
from gnnkg.registry import get_model_spec
from gnnkg.storage.keys import PROBE_KEY
from gnnkg.storage.manifest import RunManifest
from gnnkg.storage.run_directory import BLOCKS_FILE, LOG_FILE, RESULT_FILE, RunDirectory
from gnnkg.training.scheduler import get_device_time, release_device
from gnnkg.training.trainer import Trainer


def finish_run(trainer: Trainer, directory: RunDirectory, manifest: RunManifest, preparation_seconds: float) -> None:
    """Write the final files. `result.json` is last, because it marks the run as finished."""
    start_time = get_device_time()
    task = trainer.task
    context = task.context
    with torch.no_grad(), use_matmul_precision("ieee"):
        weights = TrainedWeights(task.model.state_dict(), task.get_extra_tensors())
    model = get_model_spec(context.model_name).inference(context, weights)
    model.module = task.model.eval()  # equal to the one that it would rebuild
    if uses_plugin(manifest.settings):
        weights.extra[PROBE_KEY] = compute_probe(model)

    ranks: dict[str, Ranks] = {}
    if task.validation_ranks and trainer.best_epoch == len(trainer.log):
        ranks["valid"] = task.validation_ranks
    result: dict[str, Any] = dict.fromkeys(HELD_OUT_SPLITS)
    for split in HELD_OUT_SPLITS:
        if len(context.data.get_split(split)):
            ranks[split] = ranks.get(split) or model.rank(split)
            result[split] = model.compute_metrics(split, ranks[split])
    result |= {"best_epoch": trainer.best_epoch, "epochs": len(trainer.log), "parameters": count_parameters(task.model)}
    test_ranks = ranks.get("test")
    if test_ranks:
        result["popularity"] = model.evaluate_frequency_baseline("test")
    result |= model.compute_diagnostics()

    weights = TrainedWeights(*map(copy_to_cpu, weights))
    with release_device():
        if test_ranks:
            block_scores = compute_block_scores(test_ranks.triples, test_ranks.rank, context.metric)
            directory.write_json(BLOCKS_FILE, block_scores, indent=None)
            result |= _evaluate_without_leakage(context.data, test_ranks)
        directory.write_lines(LOG_FILE, trainer.log)
        directory.save_weights(manifest, weights)
    epoch_seconds = sum(record["seconds"] for record in trainer.log)
    result["train_seconds"] = preparation_seconds + epoch_seconds + get_device_time() - start_time
    directory.write_json(RESULT_FILE, result)


def copy_to_cpu(tensors: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    return {key: tensor.cpu() for key, tensor in tensors.items()}


def _evaluate_without_leakage(data: Dataset, ranks: Ranks) -> dict[str, Any]:
    """Count the test triples whose inverse or duplicate is in the graph, and evaluate the others."""
    graph_triples = data.train if data.inference_triples is None else data.inference_triples
    leaked = data.test[find_leaked_triples(data.test, graph_triples)]
    if not len(leaked):
        return {}
    other_ranks = ranks.rank[~isin_rows(ranks.triples, leaked)]
    metrics = compute_metrics(other_ranks) if len(other_ranks) else None
    return {"mirrored_in_test": len(leaked), "test_without_mirrors": metrics}
