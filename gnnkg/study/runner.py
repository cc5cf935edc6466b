"""Run the jobs of a study that are not done."""

import math
import time
from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from pathlib import Path
from typing import Any, NamedTuple

from gnnkg.data.statistics import compute_graph_statistics
from gnnkg.errors import import_extra
from gnnkg.logs import log_to_stderr
from gnnkg.storage.study_files import RUNS_DIRECTORY, SEARCHES_DIRECTORY, Row, StudyDirectory
from gnnkg.study.config import Cell, Grid, list_jobs
from gnnkg.study.executors.local import start_local_workers
from gnnkg.study.executors.ray_cluster import start_ray_workers
from gnnkg.study.executors.shared_device import SharedDeviceWorker
from gnnkg.study.executors.worker import Worker, WorkerLostError, make_failed_row
from gnnkg.study.job import Job
from gnnkg.study.progress import StudyProgress
from gnnkg.study.results import Results
from gnnkg.study.resume import restore_cells

MAX_RETRIES = 3  # of a job whose worker was lost


class Outcome(NamedTuple):
    """A study's directory, and how many of its runs are done, failed, and left to run."""

    path: Path
    done: int
    failed: int
    left: int


def run_study(
    study: str | Path,
    out: str | Path | None = None,
    *,
    data: Sequence[str | Path] = (),
    seeds: Sequence[int] | str | None = None,
    settings: Mapping[str, Any] | None = None,
    device: str | None = None,
    workers: int | None = 1,
    ray: str | None = None,
    time_limit: float = math.inf,
) -> Outcome:
    """Run a study into a directory. Repeating the call resumes it, and retries failed runs.

    Args:
        study: A bundled study's name, or a YAML file.
        out: The study directory. The default is under `studies/`.
        data: Run on these datasets instead of the study's own.
        seeds: Run these seeds instead of the study's own.
        settings: Overrides for every run.
        device: `cpu`, `cuda` or `cuda:N`. The default is a GPU if there is one.
        workers: The number of concurrent runs. None uses up to eight per GPU, or one per core.
        ray: The address of a Ray cluster to run on.
        time_limit: In seconds. Runs in progress then stop at the end of their epoch, and are saved.
    """
    deadline = time.monotonic() + time_limit
    with log_to_stderr():
        grid = Grid(study, [data] if isinstance(data, str | Path) else data, seeds, settings)
        cells = grid.expand_cells()
        if grid.trial_count:
            import_extra("optuna", "tune")
        directory = get_study_directory(grid, out)
        with directory.acquire_lock():
            results = load_results(directory)
            results.name = results.name or grid.path.stem
            jobs = _schedule_cells(restore_cells(cells, results, directory, grid.baseline), results)
            results.save(directory)

            failed_count = 0
            if pending_jobs := [job for job in jobs if not results.is_done(job.row)]:
                if ray:
                    executor = start_ray_workers(ray, device, workers, deadline - time.monotonic())
                else:
                    executor = start_local_workers(device, workers, pending_jobs)
                with executor as idle_workers:
                    failed_count = _run_jobs(pending_jobs, len(jobs), idle_workers, results, directory, deadline)
    done_count = sum(results.is_done(job.row) for job in jobs)
    return Outcome(directory.path, done_count, failed_count, len(jobs) - done_count - failed_count)


def get_study_directory(grid: Grid, output_directory: str | Path | None) -> StudyDirectory:
    return StudyDirectory(output_directory or Path("studies") / grid.path.stem)


def load_results(directory: StudyDirectory) -> Results:
    return Results([directory.path] if directory.has_manifest() else [])


def apply_tuned_settings(job: Job, results: Results) -> Job:
    """Give `job` the settings that its cell's finished runs were tuned to, if there are any."""
    if job.trial_count and job.key in results.finished_cells:
        return job.with_tuned_settings(results.finished_cells[job.key]["tuned_settings"])
    return job


def _schedule_cells(cells: list[Cell], results: Results) -> list[Job]:
    """Record the cells and their datasets in `results`, and return their jobs."""
    for cell in cells:
        results.schedule_cell(cell.job.row)
        if cell.job.key.data not in results.graphs:
            results.graphs[cell.job.key.data] = compute_graph_statistics(cell.job.data)
    jobs = [apply_tuned_settings(job, results) for job in list_jobs(cells)]
    for job in jobs:
        if results.is_done(job.row):
            results.update_comparisons(job.row)
    return jobs


def _run_jobs(
    jobs: list[Job],
    total_count: int,
    workers: list[Worker],
    results: Results,
    directory: StudyDirectory,
    deadline: float,
) -> int:
    """Tune each cell that needs it once, at seed 0, then train `jobs`. Return the number that failed."""
    searches = list({job.key: job.with_seed(0) for job in jobs if job.trial_count}.values())
    # Runs on a shared GPU report their share of its time, so its workers count once.
    shared_workers = [worker for worker in workers if isinstance(worker, SharedDeviceWorker)]
    progress = StudyProgress(jobs, searches, total_count, len(workers) - len(shared_workers) + len(set(shared_workers)))
    failed_count = 0

    def save_row(job: Job, row: Row) -> None:
        nonlocal failed_count
        failed_count += row["status"] == "failed"
        results.add_row(row)
        results.save(directory)
        progress.record_run(job, row)

    with progress.poll_first_jobs():
        tuned_settings = {}
        for search, row in _dispatch_jobs(searches, workers, directory.path / SEARCHES_DIRECTORY, deadline, progress):
            if "error" not in row:
                tuned_settings[search.key] = row["tuned_settings"]
                progress.record_search(search)
                continue
            for job in jobs:
                if job.key == search.key:
                    save_row(job, row | job.row)
        ready_jobs = [
            job.with_tuned_settings(tuned_settings[job.key]) if job.trial_count else job
            for job in jobs
            if not job.trial_count or job.key in tuned_settings
        ]
        for job, row in _dispatch_jobs(ready_jobs, workers, directory.path / RUNS_DIRECTORY, deadline, progress):
            save_row(job, row)
    return failed_count


def _dispatch_jobs(
    jobs: list[Job], workers: list[Worker], parent_directory: Path, deadline: float, progress: StudyProgress
) -> Iterator[tuple[Job, Row]]:
    """Yield each job that ends before `deadline` with its row, in order of completion."""
    queue = deque(jobs)
    idle_workers = list(workers)
    running: dict[Future, tuple[Job, Worker]] = {}
    retry_counts: Counter[str] = Counter()
    while True:
        while queue and idle_workers and (timeout := deadline - time.monotonic()) > 0:
            job = queue.popleft()
            worker = idle_workers.pop()
            progress.record_start(job, parent_directory / job.name)
            running[worker(job, parent_directory / job.name, timeout)] = job, worker
        if not running:
            return
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            job, worker = running.pop(future)
            idle_workers.append(worker)
            error = future.exception()
            if isinstance(error, WorkerLostError) and retry_counts[job.name] < MAX_RETRIES:
                retry_counts[job.name] += 1
                queue.appendleft(job)
            elif error:
                yield job, make_failed_row(job, error)
            elif (row := future.result()) is not None:
                yield job, row
