"""What a run's training task and its inference model have in common."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gnnkg.config.schema import ComponentFactory
from gnnkg.data.dataset import Dataset
from gnnkg.evaluation.evaluator import Evaluator
from gnnkg.graph.graph import Graph
from gnnkg.training.seed import fork_seeded_rng


@dataclasses.dataclass(eq=False)
class ModelContext:
    """A run's data, device and component factories. Graphs and the evaluator are built on first use.

    Attributes:
        components: A factory for each section of the settings, such as `encoder` or `objective`.
        build: Constructs the torch module.
        positions: The columns of a triple that are ranked; None ranks every entity.
        metric: The validation metric, which selects the best epoch.
        compile_key: Equal for runs whose steps have the same code and shapes, and can share a compilation.
    """

    model_name: str
    data: Dataset
    device: torch.device
    seed: int
    components: Mapping[str, ComponentFactory]
    build: Callable[[ModelContext], torch.nn.Module]
    positions: Sequence[int] | None = None
    metric: str = "mrr"
    compile_key: str | None = None

    def build_module(self) -> Any:
        """Construct the module on the device, with weights that depend only on the seed."""
        with fork_seeded_rng(self.device, self.seed, 0):
            return self.build(self).to(self.device)

    def to_tensor(self, array: Any) -> Tensor:
        return torch.as_tensor(array, dtype=torch.long, device=self.device)

    def build_graph(self, triples: np.ndarray) -> Graph:
        return Graph.from_rows(triples, self.data.sizes, self.device)

    def get_split_graph(self, split: str) -> Graph:
        """Return the graph on which a held-out split is ranked."""
        return self.inference_graph if self.data.uses_inference_graph(split) else self.graph

    @cached_property
    def evaluator(self) -> Evaluator:
        return Evaluator(self.data, self.device, self.positions)

    @cached_property
    def graph(self) -> Graph:
        """The training graph."""
        return self.build_graph(self.data.train)

    @cached_property
    def inference_graph(self) -> Graph:
        assert self.data.inference_triples is not None
        return self.build_graph(self.data.inference_triples)

    @cached_property
    def observed_graph(self) -> Graph:
        """The union of the training graph and any inference graph."""
        if self.data.inference_triples is None:
            return self.graph
        return self.build_graph(self.data.get_observed_triples())
