"""Workers on this machine."""

import contextlib
import functools
import os
import pickle
import signal
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from pathlib import Path
from typing import Any

import cloudpickle
import psutil
import torch
from joblib.externals.loky.backend import get_context

from gnnkg.models.encoder_decoder.spec import DECODERS, ENCODERS
from gnnkg.plugins import PLUGIN_PATHS, load_plugin
from gnnkg.registry import PLUGIN_MODELS
from gnnkg.study.executors.shared_device import SharedDeviceWorker
from gnnkg.study.executors.worker import Worker, run_job
from gnnkg.study.job import Job
from gnnkg.training.device import choose_device
from gnnkg.training.scheduler import MAX_STREAMS

BYTES_PER_WORKER = 2 * 10**9
_REGISTRIES: tuple[dict[str, Any], ...] = (ENCODERS, DECODERS, PLUGIN_MODELS)


@contextlib.contextmanager
def start_local_workers(device: str | None, worker_count: int | None, jobs: Sequence[Job]) -> Iterator[list[Worker]]:
    """Yield at most one worker per job. The workers divide torch's threads between them.

    Args:
        worker_count: The default is `MAX_STREAMS` per GPU, or one per core, as small steps gain little from threads.
    """
    devices = [str(choose_device(device))]
    if devices[0].startswith("cuda") and ":" not in (device or ""):
        devices = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    is_cpu = devices == ["cpu"]
    thread_count = torch.get_num_threads()
    needs_subprocess = worker_count is None and not is_cpu  # a CUDA error makes its process unusable
    if worker_count is None and is_cpu:
        worker_count = max(1, min(thread_count, psutil.virtual_memory().available // BYTES_PER_WORKER))
    worker_count = min(len(jobs), worker_count or MAX_STREAMS * len(devices))
    if worker_count == 1 and not needs_subprocess:
        yield [functools.partial(_run_in_this_process, device=devices[0])]
        return
    components = _serialize_components(jobs)
    process_devices = devices * worker_count if is_cpu else devices[:worker_count]
    threads_per_process = max(1, thread_count // len(process_devices))
    with contextlib.ExitStack() as stack:
        workers: list[Worker] = []
        for process_device in process_devices:
            worker = _ProcessWorker(process_device, threads_per_process, components)
            stack.callback(worker.stop)
            workers.append(worker)
            if worker_count > len(process_devices):
                initialize = functools.partial(_initialize_process, *worker.initializer_arguments)
                workers[-1] = shared_worker = SharedDeviceWorker(process_device, worker, initialize)
                stack.callback(shared_worker.stop)
        yield (workers * MAX_STREAMS)[:worker_count]


def _run_in_this_process(job: Job, output_directory: Path, timeout: float, device: str) -> Future:
    future: Future = Future()
    future.set_result(run_job(job, output_directory, timeout, device))
    return future


def _serialize_components(jobs: Sequence[Job]) -> bytes:
    """Pickle the registry entries that `jobs` use. Classes of a script or notebook are pickled by value."""
    names = {name for job in jobs for name in job.key.model.lower().split("+")}
    return cloudpickle.dumps([{name: registry[name] for name in names & registry.keys()} for registry in _REGISTRIES])


class _ProcessWorker:
    """A pool of one process, which is replaced after a failure so that a crash or CUDA error affects no other job."""

    def __init__(self, device: str, thread_count: int, components: bytes) -> None:
        self.device = device
        self.initializer_arguments = os.getpid(), thread_count, list(PLUGIN_PATHS), components
        self.pool = self._start_pool()
        self.last_future: Future | None = None

    def __call__(self, job: Job, output_directory: Path, timeout: float) -> Future:
        if self.last_future and (self.last_future.exception() or "error" in (self.last_future.result() or {})):
            self._restart_pool()
        try:
            self.last_future = self.pool.submit(run_job, job, output_directory, timeout, self.device)
        except BrokenExecutor:  # the process died while idle
            self._restart_pool()
            self.last_future = self.pool.submit(run_job, job, output_directory, timeout, self.device)
        return self.last_future

    def stop(self) -> None:
        """End the process. It is idle unless the study was interrupted, and then its run has a checkpoint."""
        self.pool.terminate_workers()

    def _start_pool(self) -> ProcessPoolExecutor:
        # Unlike `spawn` and `forkserver`, loky's start method does not execute the caller's script again.
        return ProcessPoolExecutor(1, get_context("loky"), _initialize_process, self.initializer_arguments)

    def _restart_pool(self) -> None:
        self.pool.shutdown()
        self.pool = self._start_pool()


def _initialize_process(parent_pid: int, thread_count: int, plugin_paths: Sequence[Path], components: bytes) -> None:
    def exit_with_parent() -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            psutil.Process(parent_pid).wait()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()
    torch.set_num_threads(thread_count)
    for path in plugin_paths:
        load_plugin(path)
    for registry, entries in zip(_REGISTRIES, pickle.loads(components)):
        registry.update(entries)
