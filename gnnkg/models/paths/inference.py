"""Predict and explain with a trained `paths` model."""

import functools
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from gnnkg.evaluation.scoring import ScoreFunction, make_score_function
from gnnkg.graph.graph import Graph
from gnnkg.models.inference import PathExplainer, TableFactory, load_module_state
from gnnkg.models.paths.explain import explain_with_rules
from gnnkg.models.paths.index import get_index
from gnnkg.models.paths.model import GraphStatistics, Paths, PathScorer
from gnnkg.models.paths.rule_table import make_rule_table
from gnnkg.models.paths.similarity import compute_entity_similarity
from gnnkg.models.triples import InductiveInference
from gnnkg.training.context import ModelContext


class PathsInference(InductiveInference):
    @cached_property
    def module(self) -> Paths:
        module = load_module_state(self.context.build_module(), self.weights.module_state)
        module.knowledge = GraphStatistics.from_tensors(self.weights.extra)
        return module

    @cached_property
    def statistics(self) -> GraphStatistics | None:
        """The rule and edge-type counts of the observed graph."""
        if self.data.inference_triples is None:
            return self.module.knowledge
        return self.module.compute_statistics(self.context.inference_graph)

    @cached_property
    def mined_triple_count(self) -> int:
        return len(self.data.get_observed_triples())

    def make_scorer(self, graph: Graph) -> PathScorer:
        return self.module.scorer(graph, self.statistics)

    def make_ranking_scores(self, split: str) -> ScoreFunction:
        if self.data.inference_triples is None or self.data.uses_inference_graph(split):
            return super().make_ranking_scores(split)
        scorer = self.module.scorer(self.context.graph, self.module.knowledge)
        return make_score_function(scorer, self.data.num_relations)

    def transfer(self, context: ModelContext, replaces_graph: bool) -> PathsInference:
        transferred = PathsInference(context, self.weights)
        transferred.module = self.module
        transferred.mined_triple_count = self.mined_triple_count
        transferred.statistics = self._compute_transfer_statistics(context) if replaces_graph else self.statistics
        return transferred

    def _compute_transfer_statistics(self, context: ModelContext) -> GraphStatistics | None:
        new_size = len(context.data.train)
        training_size = len(self.data.train)
        if 2 * self.data.count_shared_triples(context.data) <= min(new_size, training_size):
            return self.module.compute_statistics(context.graph)
        # These are two versions of one graph, whose triples must not be counted twice.
        if new_size > training_size:
            return self.module.compute_statistics(context.graph, add_training_counts=False)
        return self.module.knowledge

    def explain(self, triple: list[int], top: int) -> dict[str, Any]:
        return explain_with_rules(self.scorer.extractor, self.data, triple, top)

    def make_path_explainer(self, graph: Graph) -> PathExplainer:
        explain = functools.partial(explain_with_rules, self.make_scorer(graph).extractor, self.data)
        return PathExplainer(explain, self.mined_triple_count)

    def compute_similarity(self, entity: int) -> Tensor:
        return torch.from_numpy(compute_entity_similarity(get_index(self.context.observed_graph), entity))

    def get_export_tables(self) -> dict[str, TableFactory]:
        return {"rules": lambda: make_rule_table(self.scorer.extractor.rules.counts, self.data.relations)}
