"""A process that trains several jobs on one GPU at once."""

import contextlib
import gc
import itertools
import os
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import torch
from joblib.externals.loky.backend import get_context

from gnnkg.errors import InputError, InsufficientMemoryError
from gnnkg.pipeline.build import SharedCache
from gnnkg.registry import get_model_spec
from gnnkg.storage.datasets import compute_fingerprint
from gnnkg.storage.study_files import Row
from gnnkg.study.executors.worker import Worker, execute_job, make_failed_row
from gnnkg.study.job import Job
from gnnkg.training.device import choose_device
from gnnkg.training.scheduler import MAX_STREAMS, DeviceScheduler

MAX_PROCESS_STARTS = 3  # after this many crashes, jobs run one at a time
SWITCH_INTERVAL = 1e-4  # seconds; a replaying thread needs the GIL several times per step


class SharedDeviceWorker:
    """Accepts up to `MAX_STREAMS` jobs at once.

    Jobs that cannot share a device, and those that the shared process leaves unfinished when it ends, run one at a time
    on `exclusive_worker`. So a CUDA error fails only the job that causes it.

    Args:
        initialize: Prepares the new process.
    """

    def __init__(self, device: str, exclusive_worker: Worker, initialize: Callable[[], None]) -> None:
        self.device = device
        self.exclusive_worker = exclusive_worker
        self.initialize = initialize
        self._exclusive_queue = ThreadPoolExecutor(1)
        self._lock = threading.Lock()
        self._process: Any = None
        self._connection: Connection | None = None
        self._start_count = 0
        self._is_stopped = False
        self._request_ids = itertools.count()
        self._requests: dict[int, tuple[Future, Job, Path, float]] = {}

    def __call__(self, job: Job, output_directory: Path, timeout: float) -> Future:
        future: Future = Future()
        deadline = time.monotonic() + timeout
        is_concurrent = get_model_spec(job.settings["model"]).supports_concurrency and not job.trial_count
        with self._lock:
            if is_concurrent and self._connection is None and self._start_count < MAX_PROCESS_STARTS:
                self._start_process()
            connection = self._connection if is_concurrent else None
            if connection is None:
                self._exclusive_queue.submit(self._run_exclusively, future, job, output_directory, deadline)
                return future
            request_id = next(self._request_ids)
            self._requests[request_id] = future, job, output_directory, deadline
        with contextlib.suppress(OSError):  # if the process has ended, `_receive_rows` reassigns the request
            connection.send((request_id, job, output_directory, timeout))
        return future

    def stop(self) -> None:
        with self._lock:
            self._is_stopped = True
            if self._process is not None:
                self._process.terminate()
        self._exclusive_queue.shutdown(wait=False, cancel_futures=True)

    def _start_process(self) -> None:
        context = get_context("loky")
        self._connection, child_connection = context.Pipe()
        self._process = context.Process(target=_serve_jobs, args=(child_connection, self.device, self.initialize))
        self._process.start()
        child_connection.close()
        self._start_count += 1
        threading.Thread(target=self._receive_rows, args=(self._connection,), daemon=True).start()

    def _receive_rows(self, connection: Connection) -> None:
        with contextlib.suppress(EOFError, OSError):
            while True:
                request_id, row = connection.recv()
                with self._lock:
                    future = self._requests.pop(request_id)[0]
                future.set_result(row)
        with self._lock:
            self._connection = None
            if not self._is_stopped:
                for request in self._requests.values():
                    self._exclusive_queue.submit(self._run_exclusively, *request)
            self._requests.clear()

    def _run_exclusively(self, future: Future, job: Job, output_directory: Path, deadline: float) -> None:
        try:
            timeout = deadline - time.monotonic()
            is_contended = bool(self._requests)
            row = self.exclusive_worker(job, output_directory, timeout).result() if timeout > 0 else None
            future.set_result(_mark_hardware(row, "contended") if is_contended or self._requests else row)
        except Exception as error:
            future.set_exception(error)


def _serve_jobs(connection: Connection, device_name: str, initialize: Callable[[], None]) -> None:
    initialize()
    sys.setswitchinterval(SWITCH_INTERVAL)
    runner = ConcurrentJobRunner(choose_device(device_name))
    gc.freeze()  # keeps the collection before each capture short
    send_lock = threading.Lock()

    def serve_job(request_id: int, job: Job, output_directory: Path, timeout: float) -> None:
        try:
            row = runner.run_job(job, output_directory, timeout)
        except BaseException:
            os._exit(1)  # the CUDA context may be unusable; an exclusive run of the job reports its error
        with send_lock:
            connection.send((request_id, row))

    with ThreadPoolExecutor(MAX_STREAMS) as pool, contextlib.suppress(EOFError):
        while True:
            pool.submit(serve_job, *connection.recv())


class ConcurrentJobRunner:
    """Runs a job in each calling thread, as many at once as the device's memory allows."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.scheduler = DeviceScheduler(device)
        self.slots = threading.Semaphore(MAX_STREAMS)
        self.slot_count = MAX_STREAMS
        self.caches: dict[str, SharedCache] = defaultdict(dict)  # by the dataset's fingerprint

    def run_job(self, job: Job, output_directory: Path, timeout: float) -> Row | None:
        """Return the job's row, or None at the timeout. Errors other than `InputError` propagate."""
        deadline = time.monotonic() + timeout
        cache = self.caches[compute_fingerprint(job.data)]
        removed_slot_count = 0
        while True:
            self.slots.acquire()
            with self.scheduler.run_job():
                try:
                    row = execute_job(job, output_directory, deadline - time.monotonic(), self.device, cache)
                except InputError as error:
                    if (
                        isinstance(error, InsufficientMemoryError)
                        and min(self.scheduler.job_count, self.slot_count) > 1
                    ):
                        self.slot_count -= 1  # the slot is not released, and the job resumes in another
                        removed_slot_count += 1
                        continue
                    row = make_failed_row(job, error)
                    self.slot_count += removed_slot_count  # concurrency was not the cause
                    for _ in range(removed_slot_count):
                        self.slots.release()
                finally:
                    gc.collect()  # the run's tensors are in reference cycles
            self.slots.release()
            return _mark_hardware(row, "shared")


def _mark_hardware(row: Row | None, suffix: str) -> Row | None:
    """Reports compare times only between equal hardware, which a contended device is not."""
    return row | {"hardware": f"{row['hardware']}, {suffix}"} if row and "hardware" in row else row
