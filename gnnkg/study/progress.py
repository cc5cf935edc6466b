"""Log a study's progress, with a time estimate from the runs themselves, so that estimating trains nothing."""

import contextlib
import statistics
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from gnnkg.logs import logger
from gnnkg.storage.run_directory import LOG_FILE, RunDirectory
from gnnkg.storage.study_files import Row, SearchDirectory
from gnnkg.study.job import ExperimentKey, Job

POLL_INTERVAL = 1.0  # seconds
GCN_LAYER_COST = 1.5  # relative to the decoder; used only to extrapolate to models that have not run yet


class TimeEstimator:
    """Estimates a run's seconds from the most similar measured runs, in proportion to epochs and triples."""

    def __init__(self) -> None:
        self._seconds_per_cost: dict[tuple, list[float]] = defaultdict(list)

    @property
    def has_measurement(self) -> bool:
        return bool(self._seconds_per_cost)

    def record_run(self, job: Job, seconds: float) -> None:
        for group in _list_groups(job.key):
            self._seconds_per_cost[group].append(seconds / _estimate_cost(job))

    def estimate_run(self, job: Job) -> float:
        group = next(group for group in _list_groups(job.key) if group in self._seconds_per_cost)
        return statistics.median(self._seconds_per_cost[group]) * _estimate_cost(job)


def _list_groups(key: ExperimentKey) -> list[tuple]:
    """List the groups of runs that contain a cell, the most specific first."""
    return [key, (key.data, key.model), (key.data,), ()]


def _estimate_cost(job: Job) -> float:
    return job.settings["training.epochs"] * len(job.data.train) * (1 + GCN_LAYER_COST * job.row["num_layers"])


def _extrapolate_log(job: Job, path: Path) -> float | None:
    """Extrapolate a run's seconds from its logged epochs, except the first, which loads or compiles kernels."""
    directory = RunDirectory(path)
    records = directory.read_lines(LOG_FILE)[1:] if directory.has_file(LOG_FILE) else []
    if not records:
        return None
    return statistics.mean(record["seconds"] for record in records) * job.settings["training.epochs"]


def format_duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:.1f} h"


class StudyProgress:
    """Logs a line for each finished job, and an estimate as soon as the first job has saved any progress.

    Args:
        jobs: The runs that are not done.
        searches: The searches that precede them.
        total_count: The number of runs in the study, including those that are done.
    """

    def __init__(self, jobs: list[Job], searches: list[Job], total_count: int, worker_count: int) -> None:
        self._remaining_runs = {job.name: job for job in jobs}
        self._remaining_searches = {job.name: job for job in searches}
        self._total_count = total_count
        self._worker_count = worker_count
        self._estimator = TimeEstimator()
        self._started_jobs: dict[str, tuple[Job, Path, float]] = {}  # with the start time, by name
        self._finished_count = 0
        self._has_logged_estimate = False
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def poll_first_jobs(self) -> Iterator[None]:
        """Poll in a thread, because a single worker trains in the calling thread."""
        is_stopped = threading.Event()

        def poll_until_measured() -> None:
            while not is_stopped.wait(POLL_INTERVAL) and not self._has_logged_estimate:
                with self._lock:
                    self._estimate_from_partial_jobs()

        thread = threading.Thread(target=poll_until_measured, daemon=True)
        thread.start()
        try:
            yield
        finally:
            is_stopped.set()
            thread.join()

    def record_start(self, job: Job, output_directory: Path) -> None:
        with self._lock:
            self._started_jobs[job.name] = job, output_directory, time.monotonic()

    def record_search(self, job: Job) -> None:
        with self._lock:
            del self._remaining_searches[job.name]
        logger.info(f"Tuned {job.key.label} on {job.key.data}")

    def record_run(self, job: Job, row: Row) -> None:
        with self._lock:
            del self._remaining_runs[job.name]
            if row["status"] == "done":
                self._finished_count += 1
                seconds = row["train_seconds"]
                if self._finished_count <= self._worker_count:  # a worker's first run also imports modules
                    seconds = _extrapolate_log(job, self._started_jobs[job.name][1]) or seconds
                self._estimator.record_run(job, seconds)
                outcome = f"{row['metric']} {row[row['metric']]:.4f}"
            else:
                self._remaining_searches.pop(job.with_seed(0).name, None)
                outcome = f"FAILED: {row['error']}"
            if self._remaining_runs and self._estimator.has_measurement:
                self._log_first_estimate(self._estimator)
                outcome += f"  (about {self._format_remaining_time(self._estimator)} left)"
            logger.info(f"[{self._total_count - len(self._remaining_runs)}/{self._total_count}] {job.name}  {outcome}")

    def _estimate_from_partial_jobs(self) -> None:
        estimator = TimeEstimator()
        for job, path, start_time in self._started_jobs.values():
            if job.trial_count:
                if trials := SearchDirectory(path).load_trials():
                    estimator.record_run(job, (time.monotonic() - start_time) / len(trials))
            elif seconds := _extrapolate_log(job, path):
                estimator.record_run(job, seconds)
        if estimator.has_measurement:
            self._log_first_estimate(estimator)

    def _log_first_estimate(self, estimator: TimeEstimator) -> None:
        if not self._has_logged_estimate:
            self._has_logged_estimate = True
            duration = self._format_remaining_time(estimator)
            logger.info(f"Estimated time: about {duration}, extrapolated from the first runs and updated after each.")

    def _format_remaining_time(self, estimator: TimeEstimator) -> str:
        seconds = sum(estimator.estimate_run(job) for job in self._remaining_runs.values())
        seconds += sum(job.trial_count * estimator.estimate_run(job) for job in self._remaining_searches.values())
        return format_duration(seconds / max(1, min(self._worker_count, len(self._remaining_runs))))
