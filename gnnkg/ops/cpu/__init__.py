"""Numba kernels. One thread writes each output row, so sums are deterministic."""

import contextlib
import threading
import types
from typing import Any

import numba
import torch
from torch import Tensor

# Sums may be vectorized, but NaN and infinity must propagate so that divergence is detected.
JIT_OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract", "nsz", "arcp"}, "error_model": "numpy"}
inline = numba.njit(inline="always", **JIT_OPTIONS)
# Numba's `workqueue` threading layer aborts the process if two threads launch parallel kernels concurrently.
_WORKQUEUE_LOCK = threading.Lock()


class Kernel:
    """A decorator that compiles a function of arrays, to take tensors and run on torch's number of threads."""

    def __init__(self, function: Any) -> None:
        self.parallel = compile_cached(function, parallel=True)
        # A forked process, such as a DataLoader's worker, is killed if it enters its parent's thread pool.
        serial_function = types.FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
        serial_function.__qualname__ = f"{function.__qualname__}_serial"  # Numba's cache key
        self.serial = compile_cached(serial_function)

    def __call__(self, *arguments: Any) -> None:
        arrays = [value.detach().numpy() if isinstance(value, Tensor) else value for value in arguments]
        num_threads = torch.get_num_threads()
        if num_threads == 1:
            return self.serial(*arrays)
        numba.set_num_threads(min(num_threads, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
        if torch.get_num_threads() != num_threads:  # starting Numba's pool resets the OpenMP count that torch shares
            torch.set_num_threads(num_threads)
        with _WORKQUEUE_LOCK if numba.threading_layer() == "workqueue" else contextlib.nullcontext():
            return self.parallel(*arrays)


def compile_cached(function: Any, **options: Any) -> Any:
    try:
        return numba.njit(cache=True, **options, **JIT_OPTIONS)(function)
    except RuntimeError:  # no cache directory is writable
        return numba.njit(**options, **JIT_OPTIONS)(function)
