"""List a study's runs, and estimate their time from a few training steps of each model."""

import time
from pathlib import Path
from typing import Any

import torch

from gnnkg.errors import InputError
from gnnkg.logs import log_to_stderr
from gnnkg.pipeline.build import build_trainer
from gnnkg.study.config import Grid, list_jobs
from gnnkg.study.job import Job
from gnnkg.study.resume import restore_cells
from gnnkg.study.runner import apply_tuned_settings, get_study_directory, load_results
from gnnkg.training.device import choose_device
from gnnkg.training.step import WARM_UP_STEPS


def plan_study(grid: Grid, output_directory: Path | None, device: str | None) -> list[dict[str, Any]]:
    """Return each `run` with its `status` and its estimated `seconds` on one device. Nothing is written."""
    directory = get_study_directory(grid, output_directory)
    results = load_results(directory)
    with log_to_stderr():
        cells = restore_cells(grid.expand_cells(), results, directory, grid.baseline)
    run_seconds: dict[tuple, float] = {}
    searched_keys = set()
    rows: list[dict[str, Any]] = []
    for job in list_jobs(cells):
        if results.is_done(job.row):
            rows.append({"run": job.name, "status": "done", "seconds": 0.0})
            continue
        key = job.key
        cost_group = key.data, key.model, key.depth, key.variant, "wni" in key.ablation
        if cost_group not in run_seconds:
            run_seconds[cost_group] = _estimate_run_seconds(job, choose_device(device))
        trial_count = 0 if key in searched_keys else apply_tuned_settings(job, results).trial_count
        searched_keys.add(key)
        rows.append({"run": job.name, "status": "to do", "seconds": (1 + trial_count) * run_seconds[cost_group]})
    return rows


def _estimate_run_seconds(job: Job, device: torch.device) -> float:
    try:
        trainer = build_trainer(job.data, job.settings | {"training.compile": False}, device)
    except InputError as error:
        raise InputError(f"{job.name}: {error}") from error
    batch = trainer.make_batches()[0]
    warm_up_steps = WARM_UP_STEPS + 1 if device.type == "cuda" else 1
    timed_steps = 10 if device.type == "cuda" else 2
    float(sum(trainer.step(batch) for _ in range(warm_up_steps)))  # `float` synchronizes the device
    start_time = time.perf_counter()
    float(sum(trainer.step(batch) for _ in range(timed_steps)))
    return (time.perf_counter() - start_time) / timed_steps * trainer.steps_per_epoch * trainer.epochs
