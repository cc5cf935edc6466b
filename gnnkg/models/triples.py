"""Training and inference for any module with `scorer(graph)`, which predicts the heads and tails of triples."""

from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from gnnkg.data.dataset import ENTITIES, RELATION, TAIL
from gnnkg.errors import InputError
from gnnkg.evaluation.evaluator import Ranks
from gnnkg.evaluation.scoring import QueryScorer, ScoreFunction, make_score_function, score_each_relation
from gnnkg.graph.graph import Graph
from gnnkg.losses.base import Objective, TrainingData
from gnnkg.models.inference import InferenceModel
from gnnkg.nn.scorer import EncodedQueries, PrecomputedScores, Scorer
from gnnkg.training.context import ModelContext
from gnnkg.training.task import TrainingTask


class TripleTask(TrainingTask):
    """Validates by ranking heads and tails."""

    def __init__(self, context: ModelContext) -> None:
        super().__init__(context)
        if self.data.num_entities < 2:
            raise InputError("The graph has only one entity, so there is nothing to rank.")

    def make_scorer(self, graph: Graph) -> QueryScorer:
        return self.model.eval().scorer(graph)

    def make_validation_scores(self) -> ScoreFunction:
        return make_score_function(self.make_scorer(self.context.get_split_graph("valid")), self.data.num_relations)


class LinkPredictionTask(TripleTask):
    """Trains `model.scorer(graph)` under any of the link-prediction losses."""

    default_loss: ClassVar[str | None] = "softmax"

    @cached_property
    def training_data(self) -> TrainingData:
        context = self.context
        targets = context.graph if self.data.targets is None else context.build_graph(self.data.get_target_triples())
        return TrainingData(targets, context.graph, context.to_tensor(self.data.valid[:, ENTITIES].T))

    @cached_property
    def objective(self) -> Objective:
        return self.context.components["objective"](self.training_data)

    @property
    def num_examples(self) -> int:
        return len(self.objective)

    def make_batches(self, batch_size: int) -> Tensor:
        return self.objective.make_batches(batch_size)

    def compute_loss(self, batch: Tensor) -> Tensor:
        return self.objective(self.make_training_scorer, batch)

    def make_training_scorer(self, *entities: Tensor) -> Scorer:
        """Return a scorer that serves at least `entities`, or all entities if none is given."""
        scorer = self.model.scorer(self.context.graph)
        return scorer if isinstance(scorer, Scorer) else _FunctionScorer(scorer)


class _FunctionScorer(Scorer):
    def __init__(self, function: QueryScorer) -> None:
        self.function = function

    def ask(self, head: Tensor, relation: Tensor) -> EncodedQueries:
        return PrecomputedScores(self.function(head, relation))


class TripleInference(InferenceModel):
    """Predicts with `module.scorer(graph)`."""

    relative_score_cost: float = 1

    def make_scorer(self, graph: Graph) -> Any:
        return self.module.scorer(graph)

    @cached_property
    @torch.no_grad()
    def scorer(self) -> Any:
        """The scorer on the observed graph."""
        return self.make_scorer(self.context.observed_graph)

    def make_ranking_scores(self, split: str) -> ScoreFunction:
        is_inductive = self.data.inference_triples is not None
        scorer = self.make_scorer(self.context.get_split_graph(split)) if is_inductive else self.scorer
        return make_score_function(scorer, self.data.num_relations)

    def make_prediction_scores(self) -> ScoreFunction:
        compute_logits = make_score_function(self.scorer, self.data.num_relations)

        def score_triples(triples: Tensor) -> Tensor:
            return score(triples, TAIL).gather(1, triples[:, TAIL:])[:, 0]

        def score(triples: Tensor, position: int) -> Tensor:
            if position == RELATION:
                return score_each_relation(score_triples, triples, self.data.sizes)
            return self.normalize_scores(compute_logits(triples, position))

        return score

    def make_prediction_scores_on(self, triples: np.ndarray) -> ScoreFunction:
        return self.make_prediction_scores()

    def normalize_scores(self, logits: Tensor) -> Tensor:
        """Make `[batch_size, num_entities]` logits comparable between queries."""
        objective = self.context.components.get("objective")
        return logits.log_softmax(1) if objective and objective.component.is_shift_invariant else logits

    def get_breakdown_groups(self, ranks: Ranks) -> dict[str, np.ndarray]:
        from gnnkg.data.statistics import classify_relations

        side = np.array(["", "head", "tail"])[ranks.position]
        return {"side": side, "category": classify_relations(self.data)[ranks.triples[:, RELATION]]}


class InductiveInference(TripleInference):
    """For a module without entity embeddings, which scores any graph that has its relations."""

    def transfer(self, context: ModelContext, replaces_graph: bool) -> InductiveInference:
        return type(self)(context, self.weights)

    def make_prediction_scores_on(self, triples: np.ndarray) -> ScoreFunction:
        return make_score_function(self.make_scorer(self.context.build_graph(triples)), self.data.num_relations)
