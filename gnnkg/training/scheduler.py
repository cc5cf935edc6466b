"""Several runs on one device at once, each in its own thread and on its own CUDA stream.

Random generators, precision flags and graph capture are global to a process, so a lock lets only one run use them at a
time. A run releases the lock while it replays its captured step or writes files, which is most of its time.
"""

import contextlib
import itertools
import threading
import time
from collections.abc import Callable, Iterator

import torch

MAX_STREAMS = 8  # the number of hardware queues that CUDA opens by default
MAX_QUEUED_STEPS = 16

_thread_state = threading.local()


class DeviceScheduler:
    """Shares one device between up to `MAX_STREAMS` threads."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.job_count = 0
        is_cuda = device.type == "cuda"
        # Graphs that were captured on one stream share a cuBLAS workspace, so concurrent runs need distinct streams.
        self._free_streams = [torch.cuda.Stream(device) if is_cuda else None for _ in range(MAX_STREAMS)]
        self._lock = threading.Lock()
        self._queue_lock = threading.Lock()  # held while waiting for `_lock`, so that its last holder cannot retake it
        self._clock_lock = threading.Lock()
        self._seconds = 0.0
        self._last_tick = time.perf_counter()

    @contextlib.contextmanager
    def run_job(self) -> Iterator[None]:
        """Run the block with its own stream and random state, holding the lock except within `release_device`."""
        stream = self._free_streams.pop()
        job = _thread_state.job = _Job(self, stream)
        self.advance_clock(+1)
        try:
            with torch.cuda.stream(stream) if stream else contextlib.nullcontext():
                job.resume()
                try:
                    yield
                finally:
                    job.suspend()
        finally:
            self.advance_clock(-1)
            del _thread_state.job
            self._free_streams.append(stream)

    def acquire(self) -> None:
        with self._queue_lock:
            self._lock.acquire()

    def release(self) -> None:
        self._lock.release()

    def advance_clock(self, job_count_change: int = 0) -> float:
        """Return the time on a clock that runs at 1/n of real time while n jobs share the device."""
        with self._clock_lock:
            now = time.perf_counter()
            self._seconds += (now - self._last_tick) / max(1, self.job_count)
            self._last_tick = now
            self.job_count += job_count_change
            return self._seconds


class _Job:
    def __init__(self, scheduler: DeviceScheduler, stream: torch.cuda.Stream | None) -> None:
        self.scheduler = scheduler
        self.stream = stream
        self.cpu_rng_state = torch.Generator().get_state()
        # A captured graph keeps using the generator state of its capture, so each job needs its own state object.
        self.cuda_generator = torch.Generator(stream.device) if stream else None

    def resume(self) -> None:
        self.scheduler.acquire()
        torch.set_rng_state(self.cpu_rng_state)
        if self.stream and self.cuda_generator:
            torch.cuda.default_generators[self.stream.device.index].graphsafe_set_state(self.cuda_generator)

    def suspend(self) -> None:
        try:
            self.cpu_rng_state = torch.get_rng_state()
            if self.stream:
                self.stream.synchronize()  # other streams may read what this job added to a shared cache
        finally:
            self.scheduler.release()


@contextlib.contextmanager
def release_device() -> Iterator[None]:
    """Let other runs on this device proceed. The block must not draw random numbers or copy from the device."""
    job = getattr(_thread_state, "job", None)
    if job is None:
        yield
        return
    try:
        job.suspend()
        yield
    finally:
        job.resume()


def yield_device() -> None:
    """Let any waiting run proceed first."""
    with release_device():
        pass


@contextlib.contextmanager
def replay_concurrently() -> Iterator[Callable[[], None]]:
    """Release the device while the block replays CUDA graphs, and until they have finished.

    Yields a function to call after each replay. It keeps the launch queue short, as a full one blocks the driver.
    """
    job = getattr(_thread_state, "job", None)
    if job is None:
        yield lambda: None
        return
    event = torch.cuda.Event(blocking=True)
    step_counter = itertools.count()

    def wait_for_queue() -> None:
        if next(step_counter) % MAX_QUEUED_STEPS == 0:
            event.synchronize()
            event.record(job.stream)

    with release_device():
        yield wait_for_queue
        event.record(job.stream)
        event.synchronize()


def get_device_time() -> float:
    """Return a time in seconds whose differences are this run's share of the elapsed time."""
    job = getattr(_thread_state, "job", None)
    return time.perf_counter() if job is None else job.scheduler.advance_clock()
