"""Run one job, and convert its outcome to a result row."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path

import torch

from gnnkg.errors import InputError
from gnnkg.pipeline.build import SharedCache
from gnnkg.pipeline.fit import fit
from gnnkg.pipeline.run import Run
from gnnkg.registry import get_model_spec
from gnnkg.storage.run_directory import BLOCKS_FILE, Log
from gnnkg.storage.study_files import Row
from gnnkg.study.job import Job
from gnnkg.study.tuning import get_best_trial, run_search
from gnnkg.training.device import choose_device

# Submits a job with its output directory and timeout in seconds. The future has the result of `run_job`.
Worker = Callable[[Job, Path, float], Future]
MAX_ERROR_LENGTH = 300


class WorkerLostError(Exception):
    """The job's process or node died, so another attempt may succeed."""


def run_job(job: Job, output_directory: Path, timeout: float, device_name: str | None) -> Row | None:
    """Train a job, or tune it if it has trials.

    Returns:
        The result row, or only `tuned_settings` after a search. None if `timeout` seconds passed first.
    """
    try:
        return execute_job(job, output_directory, timeout, choose_device(device_name))
    except Exception as error:  # a failed job must not stop the others
        return make_failed_row(job, error)


def execute_job(
    job: Job, output_directory: Path, timeout: float, device: torch.device, cache: SharedCache | None = None
) -> Row | None:
    """Do the work of `run_job`, and let errors propagate."""
    deadline = time.monotonic() + timeout
    if job.trial_count:
        trials = run_search(
            job.data, job.settings, job.fixed_settings, output_directory, job.trial_count, device, timeout
        )
        return {"tuned_settings": get_best_trial(trials).settings} if len(trials) >= job.trial_count else None

    def should_stop() -> bool:
        return time.monotonic() > deadline

    try:
        run = fit(
            job.data, job.settings, output_directory, job.row["data"], device, should_stop=should_stop, cache=cache
        )
    except TimeoutError:
        return None
    return _make_finished_row(job, run)


def make_failed_row(job: Job, error: BaseException) -> Row:
    message = str(error) if isinstance(error, InputError | WorkerLostError) else f"{type(error).__name__}: {error}"
    return job.row | {"status": "failed", "error": " ".join(message.split())[:MAX_ERROR_LENGTH]}


def _make_finished_row(job: Job, run: Run) -> Row:
    metric = get_model_spec(job.settings["model"]).metric
    scores = {key: value for key, value in run.result.items() if isinstance(value, int | float)} | run.result["test"]
    if popularity := run.result.get("popularity"):
        scores["popularity"] = popularity[metric]
    scores["final_slope"] = _compute_final_slope(run.log, "training.epochs" in job.row["overrides"])
    return {
        **job.row,
        "status": "done",
        "metric": metric,
        "valid": run.result["valid"] and run.result["valid"][metric],
        "hardware": run.manifest.environment["hardware"],
        **{key: round(value, 6) for key, value in scores.items()},
        "fingerprint": run.manifest.data.fingerprint,
        "block_scores": run.directory.read_json(BLOCKS_FILE) if run.directory.has_file(BLOCKS_FILE) else None,
    }


def _compute_final_slope(log: Log, overrides_epochs: bool) -> float:
    """Compute the gain in validation score per tenth of the run, between the last two validations.

    With one validation the slope is 0, unless the user set `epochs`: then the score at epoch 0 is taken to be 0.
    """
    scores = [(0, 0.0)] if overrides_epochs else []
    scores += [(record["epoch"], record["valid"]) for record in log if record["valid"] is not None]
    if len(scores) < 2:
        return 0.0
    (previous_epoch, previous_score), (last_epoch, last_score) = scores[-2:]
    return (last_score - previous_score) / (last_epoch - previous_epoch) * last_epoch / 10
