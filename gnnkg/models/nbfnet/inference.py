"""Predict and explain with a trained NBFNet."""

import functools
from typing import Any

import torch
from torch import Tensor

from gnnkg.graph.graph import Graph
from gnnkg.models.inference import PathExplainer
from gnnkg.models.nbfnet.explain import find_top_paths
from gnnkg.models.path_format import describe_path, list_path_triples
from gnnkg.models.triples import InductiveInference


class NBFNetInference(InductiveInference):
    relative_score_cost = 400

    def explain(self, triple: list[int], top: int) -> dict[str, Any]:
        return self._explain_on(self.context.observed_graph, triple, top)

    def make_path_explainer(self, graph: Graph) -> PathExplainer | None:
        if self.module.ablation:
            return None
        return PathExplainer(functools.partial(self._explain_on, graph), len(graph.triples()[1]))

    def _explain_on(self, graph: Graph, triple: list[int], top: int) -> dict[str, Any]:
        paths = find_top_paths(self.module, graph, triple, top)
        described = [
            describe_path(self.data, edges, f"weight {weight:.2g}") | {"weight": weight} for edges, weight in paths
        ]
        return {"paths": described, "edges": list_path_triples(self.data, paths)}

    def compute_similarity(self, entity: int) -> Tensor:
        # Imported here because they load Numba.
        from gnnkg.models.paths.index import get_index
        from gnnkg.models.paths.similarity import compute_entity_similarity

        return torch.from_numpy(compute_entity_similarity(get_index(self.context.observed_graph), entity))
