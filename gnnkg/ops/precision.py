"""The precision of float32 matrix products."""

import contextlib
from collections.abc import Iterator
from typing import Literal

import torch


@contextlib.contextmanager
def use_matmul_precision(precision: Literal["ieee", "tf32"]) -> Iterator[None]:
    """Set the precision on a GPU. A CPU always uses `ieee`."""
    gpu_backend = torch.backends.cuda.matmul
    cpu_backend = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    previous = gpu_backend.fp32_precision, cpu_backend.fp32_precision
    gpu_backend.fp32_precision = precision
    cpu_backend.fp32_precision = "ieee"
    try:
        yield
    finally:
        gpu_backend.fp32_precision, cpu_backend.fp32_precision = previous
