"""Predict and verify the relation between two concepts."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from gnnkg.data.dataset import ENTITIES, HEAD, RELATION, TAIL, OntologyDataset
from gnnkg.data.rows import isin_rows
from gnnkg.evaluation.evaluator import Ranks
from gnnkg.evaluation.metrics import compute_metrics
from gnnkg.evaluation.scoring import ScoreFunction
from gnnkg.evaluation.verification import fit_threshold
from gnnkg.models.inference import InferenceModel
from gnnkg.models.on2vec.model import SOURCE, TARGET, On2Vec

MIN_THRESHOLD_TRIPLES = 20  # in the validation split; rarer relations share one threshold
MAX_PROJECTED_FLOATS = 2**23


def make_ontology_scores(model: On2Vec) -> ScoreFunction:
    def score(triples: Tensor, position: int) -> Tensor:
        if position == HEAD:
            return -model.compute_concept_distances(triples[:, TAIL], triples[:, RELATION], SOURCE)
        if position == TAIL:
            return -model.compute_concept_distances(triples[:, HEAD], triples[:, RELATION], TARGET)
        batch_size = max(1, MAX_PROJECTED_FLOATS // model.relation.numel())
        return -torch.cat([model(*batch[:, ENTITIES].T) for batch in triples.split(batch_size)])

    return score


class On2VecInference(InferenceModel):
    data: OntologyDataset
    reports_precision = True
    relative_score_cost = 10

    def make_ranking_scores(self, split: str) -> ScoreFunction:
        return make_ontology_scores(self.module)

    def make_prediction_scores_on(self, triples: np.ndarray) -> ScoreFunction:
        return self.make_prediction_scores()

    def get_embeddings(self, raw: bool) -> dict[str, Tensor]:
        return {"entities": self.module.entity, "relations": self.module.relation}

    def get_breakdown_groups(self, ranks: Ranks) -> dict[str, np.ndarray]:
        names = np.array(["other", "transitive or symmetric", "hierarchical", "hierarchical and transitive"])
        is_closed = self.data.get_property_mask("transitive", "symmetric")
        is_hierarchical = self.data.get_property_mask("refinement", "coercion")
        return {"kind": names[is_closed + 2 * is_hierarchical][ranks.triples[:, RELATION]]}

    def compute_metrics(self, split: str, ranks: Ranks) -> dict[str, Any]:
        metrics = super().compute_metrics(split, ranks)
        raw_ranks = self.context.evaluator.rank(self.make_ranking_scores(split), split, filtered=False)
        metrics["raw_hits@1"] = compute_metrics(raw_ranks.rank)["hits@1"]
        metrics["majority_hits@1"] = (self.evaluate_frequency_baseline(split) or {})["hits@1"]
        if len(self.data.valid):
            triples, is_true = self._add_negatives(split)
            is_accepted = self._score_triples(triples) >= self.fit_thresholds()[triples[:, RELATION]]
            metrics["verification"] = float((is_accepted == is_true).mean())
        return metrics

    def fit_thresholds(self) -> np.ndarray:
        """Fit, on validation triples, each relation's minimum score of a true triple."""
        triples, is_true = self._add_negatives("valid")
        scores = self._score_triples(triples)
        thresholds = np.full(self.data.num_relations, fit_threshold(scores, is_true))
        for relation in np.flatnonzero(np.bincount(self.data.valid[:, RELATION]) >= MIN_THRESHOLD_TRIPLES):
            mask = triples[:, RELATION] == relation
            thresholds[relation] = fit_threshold(scores[mask], is_true[mask])
        return thresholds

    @torch.no_grad()
    def _score_triples(self, triples: np.ndarray) -> np.ndarray:
        scores = self.make_prediction_scores()(self.context.to_tensor(triples), RELATION)
        return scores.cpu().numpy()[np.arange(len(triples)), triples[:, RELATION]]

    def _add_negatives(self, split: str) -> tuple[np.ndarray, np.ndarray]:
        """Return a split followed by its corrupted triples, and a mask of the true ones. The seed is fixed."""
        positives = self.data.get_split(split)
        count = len(positives)
        rng = np.random.RandomState(len(split))
        concepts = rng.randint(self.data.num_entities, size=count)
        negatives = positives.copy()
        negatives[np.arange(count), rng.randint(HEAD, TAIL + 1, count)] = concepts
        triples = np.concatenate([positives, negatives[~isin_rows(negatives, self.data.concat_splits())]])
        return triples, np.arange(len(triples)) < count
