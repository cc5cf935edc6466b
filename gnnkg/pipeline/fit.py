"""Train resolved settings into a run directory, or resume the run that is there."""

import contextlib
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from gnnkg.config.settings import Settings
from gnnkg.data.dataset import Dataset
from gnnkg.errors import InputError, import_extra
from gnnkg.logs import logger
from gnnkg.pipeline.build import SharedCache, build_trainer
from gnnkg.pipeline.environment import describe_environment
from gnnkg.pipeline.finish import copy_to_cpu, finish_run
from gnnkg.pipeline.plugin_check import require_logged_validation
from gnnkg.pipeline.progress import show_progress
from gnnkg.pipeline.resume import merge_labels, require_no_conflict, update_labels
from gnnkg.pipeline.run import Run
from gnnkg.pipeline.warm_start import transfer_weights
from gnnkg.storage.datasets import compute_fingerprint, get_dataset_type
from gnnkg.storage.manifest import DataRecord, RunManifest, get_identity_fields
from gnnkg.storage.migrations import FORMAT_2_PLUGIN_HASH
from gnnkg.storage.run_directory import CHECKPOINT_FILE, TRIPLES_FILE, RunDirectory
from gnnkg.training.memory import translate_oom_errors
from gnnkg.training.scheduler import get_device_time, release_device
from gnnkg.training.trainer import Trainer

MIN_CHECKPOINT_INTERVAL = 3.0  # seconds
MAX_CHECKPOINT_FRACTION = 0.03  # of training time


def fit(
    data: Dataset,
    settings: Settings,
    output_directory: str | Path,
    source: str,
    device: torch.device,
    parent: Run | None = None,
    tensorboard: bool = False,
    progress: bool = False,
    should_stop: Callable[[], bool] = lambda: False,
    cache: SharedCache | None = None,
) -> Run:
    """Train the run, or open it if it is finished.

    Args:
        source: The name of the data, for the manifest.
        parent: The run whose weights initialize this one.
        should_stop: Called after each epoch. If it returns True, a checkpoint is saved and `TimeoutError` is raised.
        cache: What earlier runs on the same data and device have built.
    """
    directory = RunDirectory(output_directory)
    record = DataRecord(source=source, fingerprint=compute_fingerprint(data), type=get_dataset_type(data))
    manifest = _resolve_manifest(directory, settings, record, device)
    if directory.is_finished():
        return _open_finished_run(directory, data, device)
    if directory.has_file(TRIPLES_FILE) and directory.has_manifest():
        data = merge_labels(directory.load_dataset(manifest), data)
    tensorboard_module = import_extra("torch.utils.tensorboard", "tensorboard") if tensorboard else None
    with translate_oom_errors():
        # Invalid settings fail here, before the directory is created.
        start_time = get_device_time()
        trainer = build_trainer(data, settings, device, cache)
        if parent is not None:
            transfer_weights(parent.inference_model, trainer.task)
        elif "start_from" in settings and not directory.has_file(CHECKPOINT_FILE):
            raise InputError(f"{directory.path} starts from another run's weights. Pass that run with --from.")
        preparation_seconds = get_device_time() - start_time
        with directory.acquire_lock():
            _resolve_manifest(directory, settings, record, device)  # another process may have written it meanwhile
            if not directory.is_finished():
                with release_device():
                    directory.save_manifest(manifest)
                    directory.save_dataset(data)
                _restore_checkpoint(trainer, directory, manifest)
                _train(trainer, directory, manifest, progress, should_stop, tensorboard_module)
                finish_run(trainer, directory, manifest, preparation_seconds)
            (directory.path / CHECKPOINT_FILE).unlink(missing_ok=True)
    return Run(directory.path, device)


def _resolve_manifest(
    directory: RunDirectory, settings: Settings, record: DataRecord, device: torch.device
) -> RunManifest:
    """Return a new manifest, or the saved one after checking that it describes the same run."""
    if not directory.has_manifest():
        return RunManifest(settings=settings, data=record, environment=describe_environment(device))
    manifest = directory.load_manifest()
    saved = get_identity_fields(manifest.settings, manifest.data.fingerprint)
    requested = get_identity_fields(settings, record.fingerprint)
    require_no_conflict(directory, saved, dict.fromkeys(saved) | requested)
    return manifest


def _open_finished_run(directory: RunDirectory, data: Dataset, device: torch.device) -> Run:
    run = Run(directory.path, device)
    saved_data = run.inference_model.data  # loading it detects any corruption
    (directory.path / CHECKPOINT_FILE).unlink(missing_ok=True)
    return Run(directory.path, device) if update_labels(directory, saved_data, data) else run


def _restore_checkpoint(trainer: Trainer, directory: RunDirectory, manifest: RunManifest) -> None:
    if directory.has_file(CHECKPOINT_FILE):
        trainer.load_state_dict(*directory.load_checkpoint(manifest, trainer.task.model))
        if FORMAT_2_PLUGIN_HASH in manifest.settings:
            require_logged_validation(trainer, directory)
        logger.info(f"Resuming after epoch {len(trainer.log)}.")


def _train(
    trainer: Trainer,
    directory: RunDirectory,
    manifest: RunManifest,
    progress: bool,
    should_stop: Callable[[], bool],
    tensorboard_module: Any,
) -> None:
    next_checkpoint_time = time.monotonic() + MIN_CHECKPOINT_INTERVAL
    with contextlib.ExitStack() as stack:
        stack.callback(trainer.step.release_graph)
        on_step, on_epoch = stack.enter_context(show_progress(trainer, progress))
        writer = None
        if tensorboard_module:
            writer = stack.enter_context(tensorboard_module.SummaryWriter(directory.path / "tensorboard"))
        for record in trainer.run(on_step):
            on_epoch()
            for key in "loss", "valid":
                if writer and record[key] is not None:
                    writer.add_scalar(key, record[key], record["epoch"])
            is_stopping = not record["last"] and should_stop()
            if is_stopping or time.monotonic() >= next_checkpoint_time:
                start_time = time.monotonic()
                state = copy_to_cpu(trainer.state_dict())
                with release_device():
                    directory.save_checkpoint(manifest, state, trainer.log)
                write_seconds = time.monotonic() - start_time
                next_checkpoint_time = start_time + max(
                    MIN_CHECKPOINT_INTERVAL, write_seconds / MAX_CHECKPOINT_FRACTION
                )
            if is_stopping:
                raise TimeoutError
