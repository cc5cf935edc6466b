"""A fake accelerator. It computes on the CPU, enforces CUDA's device checks, and records host synchronizations.

Like MPS, it has no float64. Importing this module changes torch permanently, so its tests run in a subprocess.
"""

import contextlib
import sys
import traceback

import torch
import torch._dynamo
import torch_geometric  # noqa: F401  It must be imported before the device exists.
from torch.overrides import TorchFunctionMode
from torch.utils import backend_registration
from torch.utils._mode_utils import no_dispatch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

from gnnkg.ops import backend


class Backend(backend_registration._DummyBackendModule):
    def get_amp_supported_dtype(self):
        return [torch.bfloat16, torch.float16]


backend_registration._setup_privateuseone_for_python_backend("fake_device", backend_module=Backend())
DEVICE = torch.device("fake_device:0")
INDEXING_OPERATORS = {"index", "index_put", "index_put_", "_index_put_impl_"}
COPY_OPERATORS = {"copy_", "_to_copy"}
SYNCHRONIZING_OPERATORS = {
    "_local_scalar_dense",
    "nonzero",
    "masked_select",
    "equal",
    "bincount",
    "_unique2",
    "multinomial",
}
sync_logs = []


class FakeDeviceTensor(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, values):
        if values.dtype == torch.float64:
            raise TypeError("This device has no float64.")
        layout = values.shape, values.stride(), values.storage_offset()
        tensor = torch.Tensor._make_wrapper_subclass(cls, *layout, dtype=values.dtype, device=DEVICE)
        tensor.cpu_tensor = values
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operator, types, arguments=(), keywords=None):
        return dispatch_operator(operator, arguments, keywords or {})

    def __repr__(self):
        return f"FakeDeviceTensor({self.cpu_tensor})"

    def tolist(self):
        return self.cpu().tolist()

    def __tensor_flatten__(self):
        return ["cpu_tensor"], None

    @staticmethod
    def __tensor_unflatten__(inner_tensors, *_):
        return FakeDeviceTensor(inner_tensors["cpu_tensor"])


def check_devices(name, arguments, device_tensors, host_tensors):
    """Raise if the arguments are on different devices. As on CUDA, indices and scalars may be on the host."""
    if name in INDEXING_OPERATORS:
        values = arguments[2:3]
        is_mismatched = not isinstance(arguments[0], FakeDeviceTensor) or any(
            value.is_cpu and value.dim() for value in values
        )
    else:
        writes_to_host = name.endswith("_") and any(arguments[0] is tensor for tensor in host_tensors)
        is_mismatched = (
            name not in COPY_OPERATORS
            and device_tensors
            and (writes_to_host or any(tensor.dim() for tensor in host_tensors))
        )
    if is_mismatched:
        raise RuntimeError(f"{name}: expected all tensors to be on one device")


def is_synchronizing(name, arguments, keywords, host_tensors):
    has_mask_index = name in INDEXING_OPERATORS and any(
        index is not None and index.dtype == torch.bool for index in arguments[1]
    )
    is_transfer = keywords.get("device") == torch.device("cpu") or (
        host_tensors and name in INDEXING_OPERATORS | COPY_OPERATORS
    )
    return (
        name in SYNCHRONIZING_OPERATORS
        or has_mask_index
        or is_transfer
        or (name == "repeat_interleave" and not keywords.get("output_size"))
    )


def dispatch_operator(operator, arguments, keywords):
    name = operator.overloadpacket.__name__
    target = keywords.get("device")
    tensors = [leaf for leaf in tree_leaves((arguments, keywords)) if isinstance(leaf, torch.Tensor)]
    device_tensors = [tensor for tensor in tensors if isinstance(tensor, FakeDeviceTensor)]
    host_tensors = [tensor for tensor in tensors if not isinstance(tensor, FakeDeviceTensor)]
    if not device_tensors and (target is None or target.type != DEVICE.type):
        return operator(*arguments, **keywords)
    check_devices(name, arguments, device_tensors, host_tensors)
    if sync_logs and is_synchronizing(name, arguments, keywords, host_tensors):
        frames = [frame for frame in traceback.extract_stack() if "/gnnkg/" in frame.filename]
        sync_logs[-1].append(f"{name} in {frames[-1].name}, line {frames[-1].lineno}")

    cpu_arguments, cpu_keywords = tree_map(lambda leaf: getattr(leaf, "cpu_tensor", leaf), (arguments, keywords))
    cpu_keywords |= {"device": torch.device("cpu")} if target else {}
    with torch._C._SetExcludeDispatchKeyGuard(torch._C.DispatchKey.ADInplaceOrView, True):
        result = operator(*cpu_arguments, **cpu_keywords)
    if torch.Tag.inplace_view in operator.tags and name != "detach_":
        update_wrapper_shape(operator, arguments, keywords)
    if target is not None and target.type == "cpu":
        return result
    mutated_tensors = {
        id(getattr(tensor, "cpu_tensor", tensor)): tensor for tensor in tensors if operator._schema.is_mutable
    }

    def wrap_tensor(leaf):
        if not isinstance(leaf, torch.Tensor):
            return leaf
        return mutated_tensors[id(leaf)] if id(leaf) in mutated_tensors else FakeDeviceTensor(leaf)

    return tree_map(wrap_tensor, result)


def update_wrapper_shape(operator, arguments, keywords):
    included = torch._C._meta_in_tls_dispatch_include()
    torch._C._set_meta_in_tls_dispatch_include(True)
    try:
        with no_dispatch():
            operator(*arguments, **keywords)
    finally:
        torch._C._set_meta_in_tls_dispatch_include(included)


class OperatorMode(TorchDispatchMode):
    def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
        return dispatch_operator(operator, arguments, keywords or {})


class FunctionMode(TorchFunctionMode):
    """Intercepts the functions that create tensors without the dispatcher."""

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        keywords = dict(keywords or {})
        first = arguments[0] if arguments else None
        if function in (torch.tensor, torch.as_tensor) and str(keywords.get("device")).startswith(DEVICE.type):
            keywords.pop("device")
            return function(*arguments, **keywords).to(DEVICE)
        if function is torch.gru:  # its device implementation is CUDA-specific
            return torch._decomp.decompositions.gru_impl(*arguments, **keywords)
        if function is torch.Tensor.new_tensor and isinstance(first, FakeDeviceTensor):
            return first.cpu_tensor.new_tensor(*arguments[1:], **keywords).to(DEVICE)
        if function in (torch.Tensor.__getitem__, torch.Tensor.__setitem__) and isinstance(first, FakeDeviceTensor):
            index, *value = arguments[1:]
            value = [v if isinstance(v, torch.Tensor) else torch.tensor(v, dtype=first.dtype) for v in value]
            return function(first, torch.tensor(index) if isinstance(index, list) else index, *value)
        return function(*arguments, **keywords)


@contextlib.contextmanager
def record_synchronizations():
    """Yield a list that receives the source location of each synchronization."""
    sync_logs.append([])
    try:
        yield sync_logs[-1]
    finally:
        sync_logs.pop()


@contextlib.contextmanager
def enable_device():
    backend.KERNELS[DEVICE.type] = "cpu"  # Numba kernels replace the Triton kernels
    sys.modules["torch.optim.sgd"]._device_dtype_check_for_fused = lambda *_, **__: None
    with torch.autograd.set_multithreading_enabled(False), FunctionMode(), OperatorMode():
        yield DEVICE
