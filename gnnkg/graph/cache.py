"""A cache of graphs built from a caller's tensors, so that the same edges are sorted only once."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from gnnkg.graph.graph import Graph

MAX_ENTRIES = 2  # a training graph and an evaluation graph


class GraphCache:
    """Caches the latest results of `build_graph`, keyed by the values of its arguments.

    A write through NumPy changes neither a tensor's identity nor its version, so each call compares with a copy.
    Entries are immutable, which makes the cache thread-safe.
    """

    def __init__(self, build_graph: Callable[..., Graph]) -> None:
        self.build_graph = build_graph
        self.entries: tuple[tuple[list[Any], Graph], ...] = ()

    def __call__(self, *arguments: Any) -> Graph:
        if torch.compiler.is_compiling() or any(getattr(value, "requires_grad", False) for value in arguments):
            return self.build_graph(*arguments)
        entries = self.entries
        for copies, graph in entries:
            if all(map(_is_equal, copies, arguments)):
                return graph
        with torch.inference_mode(False):
            copies = [value.clone() if isinstance(value, Tensor) else value for value in arguments]
            graph = self.build_graph(*copies)
        self.entries = ((copies, graph), *entries[: MAX_ENTRIES - 1])
        return graph

    def __reduce__(self) -> tuple[type, tuple]:
        return GraphCache, (self.build_graph,)


def _is_equal(a: Any, b: Any) -> bool:
    if isinstance(a, Tensor) and isinstance(b, Tensor):
        return a.device == b.device and a.dtype == b.dtype and torch.equal(a, b)
    return type(a) is type(b) and a == b
