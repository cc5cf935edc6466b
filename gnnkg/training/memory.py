"""Memory checks and allocator settings."""

import contextlib
import ctypes
import platform
from collections.abc import Iterator

import psutil
import torch

from gnnkg.errors import InsufficientMemoryError

MEMORY_ADVICE = "Lower batch_size, hidden_channels or num_layers, or set loss=typed and sparse=true."
M_TRIM_THRESHOLD = -1
M_MMAP_THRESHOLD = -3


def require_memory(required_bytes: float, device: torch.device) -> None:
    """Raise `InsufficientMemoryError` if `device` has less than `required_bytes` available to this process."""
    available_bytes = psutil.virtual_memory().available + psutil.Process().memory_info().rss
    if device.type == "cuda":
        available_bytes = torch.cuda.mem_get_info(device)[0] + torch.cuda.memory_reserved(device)
    if required_bytes > available_bytes:
        raise InsufficientMemoryError(
            f"This run needs at least {required_bytes / 1e9:,.1f} GB, "
            f"and {device} has {available_bytes / 1e9:,.1f} GB. {MEMORY_ADVICE}"
        )


@contextlib.contextmanager
def translate_oom_errors() -> Iterator[None]:
    """Convert allocation failures, which `require_memory` cannot always predict, to `InsufficientMemoryError`."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        # torch's CPU allocator raises a plain RuntimeError.
        if isinstance(error, MemoryError | torch.OutOfMemoryError) or "can't allocate memory" in str(error):
            raise InsufficientMemoryError(f"The run does not fit in memory. {MEMORY_ADVICE}") from error
        raise


@contextlib.contextmanager
def disable_malloc_trim() -> Iterator[None]:
    """Stop glibc from unmapping large buffers, which would cause page faults in every step.

    On exit, free memory is released, and the thresholds are set to the maxima of glibc's dynamic adjustment.
    """
    libc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
    # glibc 2.34 and older reject this threshold. Setting only the trim threshold would then disable the dynamic
    # adjustment and freeze the mmap threshold, possibly at 128 KiB, which is slower than the default.
    if libc is None or not libc.mallopt(M_MMAP_THRESHOLD, 2**30):
        yield
        return
    libc.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
    try:
        yield
    finally:
        libc.mallopt(M_MMAP_THRESHOLD, 2**25)
        libc.mallopt(M_TRIM_THRESHOLD, 2**26)
        libc.malloc_trim(0)
