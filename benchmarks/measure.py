"""Time a case in a forked process, so that it has its own peak memory and its crash stops no other case."""

import multiprocessing
import resource
import statistics
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from typing import Any

import psutil
import torch

from gnnkg.training.device import choose_device

Record = dict[str, Any]
MAX_SAMPLES = 200
GPU_WARM_UP_CALLS = 5


def measure_latency(
    function: Callable[[], Any], warm_up_calls: int = 1, min_seconds: float = 1.0, min_samples: int = 3
) -> Record:
    """Measure milliseconds per call: the median, minimum and maximum of the samples."""
    has_gpu = torch.cuda.is_available()
    for _ in range(warm_up_calls + (GPU_WARM_UP_CALLS if has_gpu else 0)):
        function()
    samples: list[float] = []
    while len(samples) < min_samples or (sum(samples) < 1000 * min_seconds and len(samples) < MAX_SAMPLES):
        # Short GPU steps are queued without synchronization, as in training.
        call_count = 20 if has_gpu and samples and samples[0] < 10 else 1
        seconds = measure_seconds(lambda: [function() for _ in range(call_count)])  # noqa: B023
        samples.append(1000 * seconds / call_count)
    return {"ms": statistics.median(samples), "low": min(samples), "high": max(samples), "samples": len(samples)}


def measure_seconds(function: Callable[[], Any]) -> float:
    """Measure one call."""
    synchronize = torch.cuda.synchronize if torch.cuda.is_available() else lambda: None
    synchronize()
    start_time = time.perf_counter()
    function()
    synchronize()
    return time.perf_counter() - start_time


def run_in_subprocess(case: Callable[..., Record], *arguments: Any) -> Record:
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        try:
            return pool.submit(_measure_peak_memory, case, *arguments).result()
        except BrokenExecutor, MemoryError, torch.OutOfMemoryError:
            return {"skipped": "out of memory"}


def _measure_peak_memory(case: Callable[..., Record], *arguments: Any) -> Record:
    initial_bytes = psutil.Process().memory_info().rss
    record = case(*arguments)
    if choose_device().type == "cuda":
        return record | {"peak_mb": torch.cuda.max_memory_allocated() / 1e6}
    return record | {"peak_mb": (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 - initial_bytes) / 1e6}
