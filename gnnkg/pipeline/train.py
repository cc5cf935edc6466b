"""The entry point that trains a run, or resumes one."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import torch

from gnnkg.config.resolve import flatten_settings
from gnnkg.config.settings import SOURCE_HASH, Settings, compute_hash
from gnnkg.data.dataset import Dataset
from gnnkg.datasets.catalog import get_default_model
from gnnkg.errors import InputError
from gnnkg.inference.notices import warn_unless_above_baseline
from gnnkg.logs import log_to_stderr, logger
from gnnkg.pipeline.fit import fit
from gnnkg.pipeline.resume import get_explicit_settings, read_with_saved_splits, require_no_conflict
from gnnkg.pipeline.run import Run
from gnnkg.pipeline.run_spec import RunSpec
from gnnkg.pipeline.warm_start import inherit_settings
from gnnkg.registry import get_model_spec
from gnnkg.storage.datasets import compute_fingerprint
from gnnkg.storage.manifest import get_identity_fields
from gnnkg.storage.run_directory import RunDirectory
from gnnkg.training.device import choose_device

DEFAULT_DATA = "umls"
DEFAULT_MODEL = "compgcn+conve"


def train(
    data: Any = None,
    model: str | None = None,
    out: str | Path | None = None,
    *,
    ablation: str | Iterable[str] | None = None,
    recipe: str | Path | None = None,
    seed: int | None = None,
    device: str | torch.device | None = None,
    start_from: str | Path | None = None,
    tensorboard: bool = False,
    progress: bool = True,
    settings: Mapping[str, Any] | None = None,
    **overrides: Any,
) -> Run:
    """Train, evaluate and save a model. The same call again resumes the run, or returns it if it is finished.

    If `out` holds a run, each argument that is passed must agree with that run, and the others are taken from it.

    Args:
        data: Anything that `read_facts` takes. The default is `umls`.
        model: `encoder+decoder`, a decoder alone, or a whole model. The default is compgcn+conve.
        out: The run directory. The default, under `runs/`, is named after the data and settings.
        ablation: Ablations such as `rat` or `wni`: a list, or separated by commas.
        recipe: `fast` (the default), `paper`, or a YAML file of settings.
        seed: The seed of the initial weights and of the order of examples. The default is 0.
        device: `cpu`, `cuda` or `cuda:N`. The default is a GPU if there is one.
        start_from: A finished run to continue from. Its weights, triples, labels and settings are inherited.
        tensorboard: Also log to the run's `tensorboard` directory.
        progress: Report progress on standard error.
        settings: Overrides with dotted keys, such as `encoder.dropout`. Undotted ones can be keywords.
    """
    device = choose_device(device)
    parent = Run(start_from, "cpu") if start_from else None
    overrides = _merge_overrides(flatten_settings(settings or {}), overrides)
    options = {"ablation": ablation, "recipe": recipe, "seed": seed}
    options = {key: value for key, value in options.items() if value is not None}
    with log_to_stderr(progress):
        if out is not None and RunDirectory(out).has_manifest():
            dataset, resolved = _resolve_saved_run(RunDirectory(out), data, model, options, overrides, parent)
        else:
            data = DEFAULT_DATA if data is None else data
            dataset, resolved = _resolve_new_run(data, model, options, overrides, parent)
        source = str(data) if isinstance(data, str | Path) else type(data).__name__
        if out is None:
            ablations = resolved.get(get_model_spec(resolved["model"]).ablation_key, ())
            identity_hash = compute_hash(get_identity_fields(resolved, compute_fingerprint(dataset)))
            name = make_slug(Path(source).name.partition(".")[0], resolved["model"], *ablations, identity_hash)
            out = Path("runs") / name
        for line in dataset.format_load_summary():
            logger.info(line)
        run = fit(dataset, resolved, out, source, device, parent, tensorboard, progress)
    warn_unless_above_baseline(run.inference_model, run.result)
    return run


def _merge_overrides(settings: dict[str, Any], keywords: dict[str, Any]) -> dict[str, Any]:
    for key in settings.keys() & keywords.keys():
        if str(settings[key]) != str(keywords[key]):
            raise InputError(f"{key} is given twice, as {settings[key]} and as {keywords[key]}.")
    return settings | keywords


def _resolve_new_run(
    data: Any, model: str | None, options: dict[str, Any], overrides: dict[str, Any], parent: Run | None
) -> tuple[Dataset, Settings]:
    if parent is None:
        request = RunSpec.create(model or get_default_model(data) or DEFAULT_MODEL, overrides=overrides, **options)
        dataset = request.read_data(data)
        return dataset, request.resolve(dataset)
    arguments = {"recipe": parent.settings["recipe"]} | options
    request = RunSpec.create(model or parent.settings["model"], overrides=overrides, **arguments)
    request = inherit_settings(parent, request, keep_recipe="recipe" not in options)
    dataset = request.read_data(data, trained_on=parent.data)
    return dataset, request.resolve(dataset) | {"start_from": _hash_parent(parent)}


def _resolve_saved_run(
    directory: RunDirectory,
    data: Any,
    model: str | None,
    options: dict[str, Any],
    overrides: dict[str, Any],
    parent: Run | None,
) -> tuple[Dataset, Settings]:
    """Return the saved run's data and settings, after checking them against what the user passed."""
    manifest = directory.load_manifest()
    saved = manifest.settings
    request = RunSpec.create(model or saved["model"], overrides=overrides, **options)
    require_no_conflict(directory, saved, {"model": request.model.name})
    requested = get_explicit_settings(request, saved, options, has_data=data is not None)
    if directory.is_finished():
        requested.pop(SOURCE_HASH, None)  # opening the run verifies the plugin by its scores
    if parent is not None:
        requested["start_from"] = _hash_parent(parent)
    require_no_conflict(directory, saved, requested)

    ablations = saved.get(request.model.ablation_key, ())
    logger.info(f"{directory.path} holds {' '.join([saved['model'], *ablations])}, seed {saved['seed']}.")
    if data is None:
        return directory.load_dataset(manifest), saved
    reader_arguments = {"trained_on": parent.data} if parent else {}
    return read_with_saved_splits(request, data, directory, manifest, **reader_arguments), saved


def _hash_parent(parent: Run) -> str:
    return compute_hash(parent.directory.read_manifest())


def make_slug(*words: Any) -> str:
    return re.sub(r"[^\w+=.-]+", "_", "-".join(map(str, filter(None, words)))).strip("._-=+")
