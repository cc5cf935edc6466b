"""The base class of layers, encoders and decoders, built-in or from a plugin."""

import copy
from collections.abc import Callable
from typing import Any, Self

from torch import nn

from gnnkg.graph.graph import Graph


class Component(nn.Module):
    """A module whose constructor is the only definition of its initialization."""

    _constructor_arguments: tuple[tuple, dict[str, Any]] | None

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        component = super().__new__(cls)
        component.__dict__["_constructor_arguments"] = (args, kwargs)
        return component

    def reset_parameters(self) -> None:
        """Reinitialize all parameters and running statistics in place, as the constructor does."""
        if self._constructor_arguments is not None:
            self.load_state_dict(self.create_reinitialized_copy().state_dict(), strict=False)

    def create_reinitialized_copy(self) -> Self:
        """Call the constructor again, with copies of the original arguments."""
        assert self._constructor_arguments is not None
        instance = type(self).__new__(type(self))
        instance.__dict__["_constructor_arguments"] = None  # a constructor may itself call `reset_parameters`
        args, kwargs = copy.deepcopy(self._constructor_arguments)
        for value in (*args, *kwargs.values()):
            if isinstance(value, nn.Module):
                _reset_submodules(value)
        instance.__init__(*args, **kwargs)  # type: ignore[misc]
        return instance


def _reset_submodules(module: nn.Module) -> None:
    for submodule in module.modules():
        if hasattr(submodule, "reset_parameters"):
            submodule.reset_parameters()  # type: ignore[operator]


def takes_graph[F: Callable[..., Any]](method: F) -> F:
    """Mark a method as taking a `Graph`. An unmarked override receives PyG's edge tensors."""
    method.takes_graph = True  # type: ignore[attr-defined]
    return method


def has_graph_argument(method: Any) -> bool:
    """Return True if `method` is marked with `takes_graph`."""
    return getattr(method, "takes_graph", False)


def get_edge_arguments(layer: nn.Module, graph: Graph) -> tuple:
    """Return the trailing arguments of `layer.forward`: the graph, or `edge_index`, `edge_type` and `edge_weight`."""
    return (graph,) if has_graph_argument(layer.forward) else graph.to_pyg_tensors()
