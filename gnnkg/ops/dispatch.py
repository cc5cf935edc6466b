"""The choice between a kernel and its reference implementation."""

import torch
from torch import Tensor

from gnnkg.ops import backend, self_test


def has_kernels(tensor: Tensor) -> bool:
    """Return whether the device of `tensor` has working kernels."""
    backend_name = backend.KERNELS.get(tensor.device.type)
    return backend_name == "cpu" or (backend_name == "gpu" and _has_verified_kernels(str(tensor.device)))


def has_cpu_kernels(tensor: Tensor) -> bool:
    """Return whether to use an elementwise CPU kernel. A GPU and `torch.compile` are fast without one."""
    return tensor.is_cpu and has_kernels(tensor) and tensor.dtype == torch.float32 and not torch.compiler.is_compiling()


def _has_verified_kernels(device: str) -> bool:
    return self_test.verify_gpu_kernels(device)


# Equivalent to `torch.compiler.assume_constant_result`, which imports Dynamo and so takes a second.
_has_verified_kernels._dynamo_marked_constant = True  # type: ignore[attr-defined]


def has_gpu_kernels(tensor: Tensor) -> bool:
    return backend.KERNELS.get(tensor.device.type) == "gpu" and has_kernels(tensor)
