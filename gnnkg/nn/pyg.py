"""The only module that imports PyTorch Geometric."""

import contextlib
import sys
import typing
import warnings
from unittest import mock

import torch

# On import, PyG 2.8 scripts classes that gnnkg does not use. torch 2.15 warns about that, and 2.16 has no `script`.
with (
    warnings.catch_warnings(action="ignore", category=FutureWarning),
    contextlib.nullcontext()
    if hasattr(torch.jit, "script")
    else mock.patch.object(torch.jit, "script", lambda function: function, create=True),
):
    from torch_geometric import inspector
    from torch_geometric.explain import Explainer, ExplainerAlgorithm, Explanation
    from torch_geometric.explain.algorithm.utils import clear_masks, set_masks
    from torch_geometric.nn.conv import MessagePassing
    from torch_geometric.utils import k_hop_subgraph


def _eval_type(annotation: typing.Any, global_names: dict[str, typing.Any]) -> typing.Any:
    annotation = typing.ForwardRef(annotation) if isinstance(annotation, str) else annotation
    return typing._eval_type(annotation, global_names, None, type_params=())  # type: ignore[attr-defined]


# PyG 2.8 omits `type_params`, which Python 3.15 requires, so none of its layers can be constructed there.
if sys.version_info >= (3, 15):
    inspector.eval_type = _eval_type

__all__ = [
    "Explainer",
    "ExplainerAlgorithm",
    "Explanation",
    "MessagePassing",
    "clear_masks",
    "k_hop_subgraph",
    "set_masks",
]
