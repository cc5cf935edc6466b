"""Device handling, tested without a GPU."""

import contextlib
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from gnnkg.errors import InputError
from gnnkg.ops import backend, pairwise, self_test
from gnnkg.training.device import choose_device

CUDA_ERROR_NO_KERNEL_IMAGE = 209


@pytest.mark.slow
def test_device_checks_pass_on_fake_device():
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", Path(__file__).parents[1] / "device_checks.py"]
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout[-5000:]


def raise_missing_compiler(*_):
    raise RuntimeError("Failed to find C compiler.\nPlease specify one.")


@pytest.mark.parametrize(
    "fault, cause", [("missing", "Error"), ("compilation", "C compiler"), ("wrong", "wrong results")]
)
def test_failed_self_test_falls_back_to_reference(monkeypatch, fault, cause):
    pytest.importorskip("triton")
    from gnnkg.ops.gpu import aggregate

    monkeypatch.setitem(backend.KERNELS, "cpu", "gpu")
    monkeypatch.setattr(self_test, "verify_gpu_kernels", self_test.verify_gpu_kernels.__wrapped__)
    if fault == "missing":
        monkeypatch.setitem(sys.modules, "gnnkg.ops.gpu", None)
    else:
        monkeypatch.setattr(
            aggregate, "sum_messages", raise_missing_compiler if fault == "compilation" else lambda a, *_: a
        )
    queries = torch.randn(3, 4)
    table = torch.randn(5, 4)
    with pytest.warns(UserWarning, match=f"^The GPU kernels cannot be used .*{cause}.*torch code.$"):
        torch.testing.assert_close(pairwise("abs", queries, None, table), torch.cdist(queries, table, 1))


class CudaToCpuMode(TorchFunctionMode):
    """Allocates on the CPU where a call names a CUDA device."""

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        keywords = dict(keywords or {})
        if str(keywords.get("device")).startswith("cuda"):
            keywords["device"] = "cpu"
        return function(*arguments, **keywords)


class FailingKernelMode(TorchDispatchMode):
    """Fails every kernel launch with a CUDA error code. Allocation, memset and memcpy need no kernel."""

    KERNEL_FREE_OPERATORS = {"empty", "zeros", "zero_", "copy_", "_to_copy", "lift_fresh", "_local_scalar_dense"}

    def __init__(self, error_code):
        super().__init__()
        self.error_code = error_code

    def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
        if operator.overloadpacket.__name__ in self.KERNEL_FREE_OPERATORS:
            return operator(*arguments, **(keywords or {}))
        error = torch.AcceleratorError(f"CUDA error {self.error_code}\nFor debugging, pass CUDA_LAUNCH_BLOCKING=1")
        error.error_code = self.error_code
        raise error


@contextlib.contextmanager
def emulate_gpu(capability, error_code=CUDA_ERROR_NO_KERNEL_IMAGE):
    with pytest.MonkeyPatch.context() as patch, CudaToCpuMode(), FailingKernelMode(error_code):
        patch.setattr(torch.cuda, "is_available", lambda: True)
        patch.setattr(torch.cuda, "get_device_name", lambda device=None: f"GPU at {device}")
        patch.setattr(torch.cuda, "get_device_capability", lambda device=None: capability)
        yield


@pytest.mark.parametrize(
    "capability, advice",
    [
        ((3, 7), "No supported torch release"),
        ((5, 0), r"torch==2\.14\.\*.*/cu126$"),
        ((7, 0), r"torch==2\.14\.\*.*/cu126$"),
        ((7, 5), "pytorch.org/get-started"),
        ((12, 0), "pytorch.org/get-started"),
    ],
)
def test_unsupported_default_gpu_falls_back_to_cpu(capability, advice):
    with emulate_gpu(capability), pytest.warns(UserWarning, match=f"^Using the CPU: .*{advice}"):
        assert choose_device().type == "cpu"


def test_unsupported_requested_gpu_raises():
    with emulate_gpu((7, 0)), pytest.raises(InputError, match="'cuda:1' is not available.*GPU at cuda:1.*cu126$"):
        choose_device("cuda:1")


def test_other_cuda_error_does_not_fall_back_to_cpu():
    with emulate_gpu((9, 0), error_code=46), pytest.raises(InputError, match="not available: CUDA error 46$"):
        choose_device()


@pytest.mark.parametrize("name", ["tpu", "meta", "cuda:99"])
def test_unusable_device_raises(name):
    with pytest.raises(InputError, match=f"'{name}' is not available"):
        choose_device(name)
