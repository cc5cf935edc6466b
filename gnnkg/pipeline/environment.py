"""The software and hardware behind a result."""

import platform
import re
from importlib import metadata
from pathlib import Path
from typing import Any

import torch

from gnnkg.version import __version__


def describe_environment(device: torch.device) -> dict[str, Any]:
    versions = {name: metadata.version(name) for name in ("torch", "torch-geometric", "numba", "numpy")}
    software = {"gnnkg": __version__, "python": platform.python_version(), **versions}
    return software | {"system": platform.system(), "hardware": describe_hardware(device)}


def describe_hardware(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    cpu_info = Path("/proc/cpuinfo")
    match = re.search(r"model name\s*: (.+)", cpu_info.read_text()) if cpu_info.exists() else None
    thread_count = torch.get_num_threads()
    return f"{match[1] if match else platform.machine()}, {thread_count} {'thread' if thread_count == 1 else 'threads'}"
