"""Compile kernels that release the GIL, and run them on a thread pool."""

import zlib
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch

from gnnkg.ops.cpu import compile_cached

# The modules that define kernels, or constants that are compiled into them.
KERNEL_MODULES = ("candidates", "extractor", "feature_kernels", "features", "index", "priors", "rules", "walk")
SOURCE_HASH = zlib.crc32(b"".join(Path(__file__).with_stem(name).read_bytes() for name in KERNEL_MODULES))


def jit_nogil(function: Callable[..., Any]) -> Any:
    """Compile `function`, with a cache entry that is invalidated by an edit to any of `KERNEL_MODULES`."""
    # Numba's cache tracks only a function's own file, but these kernels call each other across files.
    function.__qualname__ += f"_{SOURCE_HASH:x}"
    return compile_cached(function, nogil=True)


def map_chunks[T](function: Callable[[slice], T], item_count: int, chunk_size: int) -> Iterable[T]:
    """Call `function` on consecutive slices, and return the results in order. Slices do not depend on thread count."""
    chunks = [slice(start, start + chunk_size) for start in range(0, item_count, chunk_size)]
    if len(chunks) == 1 or torch.get_num_threads() == 1:
        return map(function, chunks)
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return list(pool.map(function, chunks))
