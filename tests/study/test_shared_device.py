"""Several jobs in one process, with the CPU in place of a GPU."""

import functools
import math
import os
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from helpers import write_file

import gnnkg
from gnnkg.errors import InsufficientMemoryError
from gnnkg.study.config import Grid, list_jobs
from gnnkg.study.executors import shared_device
from gnnkg.study.executors.shared_device import ConcurrentJobRunner, SharedDeviceWorker
from gnnkg.study.executors.worker import run_job
from gnnkg.study.results import Results
from gnnkg.training.scheduler import release_device

STUDY = "data: nations\nseeds: [0, 1]\nset: {epochs: 2, hidden_channels: 8}\nmodels: [distmult, lte+conve]\n"


@pytest.fixture
def jobs():
    return list_jobs(Grid(write_file("s.yaml", STUDY)).expand_cells())


def run_here(job, output_directory, timeout):
    future = Future()
    future.set_result(run_job(job, output_directory, timeout, "cpu"))
    return future


def run_on_shared_worker(jobs, initialize):
    worker = SharedDeviceWorker("cpu", run_here, initialize)
    try:
        futures = [worker(job, Path("shared", job.name).resolve(), math.inf) for job in jobs]
        return [future.result() for future in futures]
    finally:
        worker.stop()


def test_shared_process_gives_the_rows_of_separate_runs(jobs):
    rows = run_on_shared_worker(jobs, functools.partial(torch.set_num_threads, torch.get_num_threads()))
    expected_rows = [run_job(job, Path("alone", job.name), math.inf, "cpu") for job in jobs]
    assert [row["mr"] for row in rows] == [row["mr"] for row in expected_rows]
    assert all(row["hardware"].endswith(", shared") for row in rows)


def test_jobs_of_a_crashed_process_run_exclusively(jobs):
    rows = run_on_shared_worker(jobs[:2], functools.partial(os._exit, 1))
    assert [row["status"] for row in rows] == ["done", "done"]
    assert not any(row["hardware"].endswith(", shared") for row in rows)


@pytest.mark.parametrize("capacity", [0, 2])
def test_concurrency_falls_to_what_fits_in_memory(jobs, monkeypatch, capacity):
    resident_jobs = []
    has_run_out = threading.Event()

    def execute_within_capacity(job, *args):
        if len(resident_jobs) == capacity:
            has_run_out.set()
            raise InsufficientMemoryError("The run does not fit in memory.")
        resident_jobs.append(job)
        with release_device():
            has_run_out.wait()
        resident_jobs.pop()
        return {"status": "done"}

    monkeypatch.setattr(shared_device, "execute_job", execute_within_capacity)
    monkeypatch.setattr(shared_device.gc, "collect", lambda: None)
    runner = ConcurrentJobRunner(torch.device("cpu"))
    with ThreadPoolExecutor(len(jobs)) as pool:
        rows = list(pool.map(lambda job: runner.run_job(job, Path(job.name), math.inf), jobs))
    assert {row["status"] for row in rows} == {"done" if capacity else "failed"}
    assert capacity or runner.slot_count == shared_device.MAX_STREAMS


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_study_shares_cuda_device_by_default():
    write_file("s.yaml", STUDY)
    outcomes = [gnnkg.run_study("s.yaml", f"out{workers}", workers=workers) for workers in (None, 1)]
    shared, alone = (Results([outcome.path]).rows for outcome in outcomes)
    assert {key: row["mr"] for key, row in shared.items()} == {key: row["mr"] for key, row in alone.items()}
    assert all(row["hardware"].endswith(", shared") for row in shared.values())
