"""The kernel backend of each device type."""

import importlib
from types import ModuleType

from torch import Tensor

KERNELS = {"cpu": "cpu", "cuda": "gpu"}  # the kernel subpackage, by device type
TILE = 2**26  # the maximum number of elements that a reference implementation materializes


def load_kernels(operation: str, tensor: Tensor) -> ModuleType:
    """Import the kernels of `operation` for the device of `tensor`. Lazy, as Numba and Triton are slow to import."""
    return importlib.import_module(f"gnnkg.ops.{KERNELS[tensor.device.type]}.{operation}")


def upcast_to_float32(tensor: Tensor) -> Tensor:
    """Return a contiguous tensor in float32 or float64, the types in which kernels accumulate even under autocast."""
    return (tensor.float() if tensor.element_size() < 4 else tensor).contiguous()
