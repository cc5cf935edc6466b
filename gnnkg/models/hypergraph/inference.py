"""Predict any position of an n-ary fact."""

import numpy as np
import torch
from torch import Tensor

from gnnkg.data.dataset import ENTITIES, PADDING_INDEX, RELATION
from gnnkg.evaluation.evaluator import Ranks
from gnnkg.evaluation.scoring import ScoreFunction, score_each_relation
from gnnkg.models.hypergraph.base import HypergraphModel
from gnnkg.models.inference import InferenceModel


def make_fact_scores(model: HypergraphModel, sizes: tuple[int, int]) -> ScoreFunction:
    def score(facts: Tensor, position: int) -> Tensor:
        if position == RELATION:
            return score_each_relation(model.score, facts, sizes)
        return model(facts, torch.full_like(facts[:, RELATION], position - 1))

    return score


class HypergraphInference(InferenceModel):
    def make_ranking_scores(self, split: str) -> ScoreFunction:
        return make_fact_scores(self.module, self.data.sizes)

    def get_embeddings(self, raw: bool) -> dict[str, Tensor]:
        return {"entities": self.module.entity, "relations": self.module.relation}

    def get_breakdown_groups(self, ranks: Ranks) -> dict[str, np.ndarray]:
        return {"arity": (ranks.triples[:, ENTITIES] != PADDING_INDEX).sum(1), "position": ranks.position}
