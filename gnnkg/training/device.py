"""Device selection."""

import warnings

import torch

from gnnkg.errors import InputError

CUDA_ERROR_NO_KERNEL_IMAGE = 209  # cudaErrorNoKernelImageForDevice
LEGACY_INSTALL_COMMAND = (
    'pip install --force-reinstall "torch==2.14.*" --index-url https://download.pytorch.org/whl/cu126'
)


def choose_device(name: str | torch.device | None = None) -> torch.device:
    """Return the device `name`, after running a kernel on it. The default is a supported GPU, or else the CPU."""
    requested_name = str(name or ("cuda" if torch.cuda.is_available() else "cpu"))
    try:
        # `zeros` alone is a memset, which succeeds even if torch has no kernels for the GPU.
        probe = torch.zeros(1, device=requested_name).cos()
        probe.item()
    except (RuntimeError, AssertionError, ImportError) as error:
        is_unsupported_gpu = getattr(error, "error_code", None) == CUDA_ERROR_NO_KERNEL_IMAGE
        cause = _describe_unsupported_gpu(requested_name) if is_unsupported_gpu else str(error).splitlines()[0][:120]
        if name or not is_unsupported_gpu:
            raise InputError(f"Device {requested_name!r} is not available: {cause}") from error
        warnings.warn(f"Using the CPU: {cause}", stacklevel=1)
        return torch.device("cpu")
    return probe.device


def _describe_unsupported_gpu(device: str) -> str:
    capability = torch.cuda.get_device_capability(device)
    if capability < (5, 0):
        advice = "No supported torch release runs on it."
    elif capability < (7, 5):
        advice = f"The last build that runs on it is torch 2.14 for CUDA 12.6: {LEGACY_INSTALL_COMMAND}"
    else:
        advice = "Install the latest torch for the latest CUDA: https://pytorch.org/get-started/locally/"
    return f"torch {torch.__version__} has no kernels for the {torch.cuda.get_device_name(device)}. {advice}"
