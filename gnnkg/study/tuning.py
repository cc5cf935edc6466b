"""Hyperparameter search with Optuna, on the validation split. The test split is never ranked."""

import math
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
import yaml

from gnnkg.config.settings import Settings, format_diff
from gnnkg.data.dataset import Dataset
from gnnkg.errors import DivergenceError, InputError, import_extra
from gnnkg.logs import log_to_stderr, logger
from gnnkg.pipeline.build import build_trainer
from gnnkg.pipeline.run_spec import RunSpec
from gnnkg.storage.datasets import compute_fingerprint
from gnnkg.storage.directory import write_text
from gnnkg.storage.manifest import get_identity_fields
from gnnkg.storage.study_files import SearchDirectory, Trial
from gnnkg.training.device import choose_device

# Sampled log-uniformly within this factor of the recipe's value, unless that is 0.
LOG_RANGE_FACTORS = {
    "lr": 5,
    "dense_lr": 10,
    "weight_decay": 10,
    "n3": 4,
    "query_l2": 4,
    "relation_weight": 8,
    "scale": 4,
    "margin": 2,
}
# Sampled uniformly between 0 and this bound.
UPPER_BOUNDS = {"dropout": 0.4, "message_dropout": 0.5, "input_dropout": 0.3, "hidden_dropout": 0.4, "smoothing": 0.2}
DIVERGED_SCORE = 0.0


def tune(
    data: Any,
    model: str,
    out: str | Path,
    trials: int = 30,
    time_limit: float | None = None,
    seed: int = 0,
    device: str | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Write the best settings to `out/recipe.yaml`. The first trial is the fast recipe; `overrides` stay fixed."""
    request = RunSpec.create(model, (), "fast", seed, overrides)
    recipe_path = Path(out) / "recipe.yaml"

    def save_best_recipe(history: list[Trial]) -> None:
        logger.info(f"trial {len(history)}/{trials}  valid {history[-1].valid_score:.4f}")
        recipe = {"base": request.recipe} | request.overrides | get_best_trial(history).settings
        write_text(recipe_path, f"# For {request.model.name}.\n{yaml.safe_dump(recipe)}")

    with log_to_stderr():
        dataset = request.read_data(data)
        for line in dataset.format_load_summary():
            logger.info(line)
        settings = request.resolve(dataset)
        timeout = time_limit or math.inf
        history = run_search(
            dataset, settings, request.overrides, out, trials, choose_device(device), timeout, save_best_recipe
        )
    if not history:
        raise InputError(f"time_limit must allow one trial to start, got {time_limit} seconds.")
    return {
        "model": request.model.name,
        "trials": len(history),
        "default": history[0].valid_score,
        "best": get_best_trial(history).valid_score,
        "recipe": str(recipe_path),
    }


def get_best_trial(trials: list[Trial]) -> Trial:
    return max(trials, key=lambda trial: trial.valid_score)


def run_search(
    data: Dataset,
    initial_settings: Settings,
    fixed_settings: Iterable[str],
    output_directory: str | Path,
    trial_count: int,
    device: torch.device,
    timeout: float,
    on_trial_end: Callable[[list[Trial]], None] = lambda trials: None,
) -> list[Trial]:
    """Start or resume the search in `output_directory`, and return its trials. The first has `initial_settings`."""
    optuna = import_extra("optuna", "tune")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    if not len(data.valid):
        raise InputError("Tuning needs validation triples, and this data has none.")
    deadline = time.monotonic() + timeout
    directory = SearchDirectory(output_directory)
    space = _build_search_space(optuna, initial_settings, {key.rpartition(".")[2] for key in fixed_settings})
    with directory.acquire_lock():
        identity_fields = get_identity_fields(initial_settings, compute_fingerprint(data))
        if not directory.has_manifest():
            directory.write_manifest({"settings": identity_fields})
        elif differences := format_diff(directory.load_manifest().settings, identity_fields):
            raise InputError(
                f"{directory.path} holds another search: {differences}. Choose another directory with --out."
            )
        trials = directory.load_trials()
        while len(trials) < trial_count and time.monotonic() < deadline:
            if trials:
                settings = _sample_settings(optuna, space, trials, initial_settings["seed"])
            else:
                settings = {key: initial_settings[key] for key in space}
            trainer = build_trainer(data, initial_settings | settings, device)
            try:
                score = max(record["valid"] for record in trainer.run() if record["valid"] is not None)
            except DivergenceError:
                if not trials:
                    raise
                score = DIVERGED_SCORE
            trials.append(Trial(valid=score, settings=settings))
            directory.save_trials(trials)
            on_trial_end(trials)
    return trials


def _build_search_space(optuna: ModuleType, settings: Settings, fixed_names: set[str]) -> dict[str, Any]:
    distributions = optuna.distributions
    space = {}
    for key, value in settings.items():
        name = key.rpartition(".")[2]
        if name in fixed_names:
            continue
        if name in LOG_RANGE_FACTORS and value and value > 0:
            factor = LOG_RANGE_FACTORS[name]
            space[key] = distributions.FloatDistribution(value / factor, value * factor, log=True)
        elif name in UPPER_BOUNDS:
            space[key] = distributions.FloatDistribution(0, max(UPPER_BOUNDS[name], value))
        elif name == "init_maps" and "encoder.num_layers" in settings:
            space[key] = distributions.CategoricalDistribution(["identity", "silent", "random"])
    return space


def _sample_settings(optuna: ModuleType, space: dict[str, Any], trials: list[Trial], seed: int) -> Settings:
    """Sample the next trial from the earlier ones alone, so that a resumed search equals an uninterrupted one."""
    sampler = optuna.samplers.TPESampler(seed=seed + len(trials), n_startup_trials=1)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    for trial in trials:
        params = {key: value for key, value in trial.settings.items() if key in space}
        distributions = {key: space[key] for key in params}
        study.add_trial(optuna.trial.create_trial(value=trial.valid_score, params=params, distributions=distributions))
    return study.ask(space).params
