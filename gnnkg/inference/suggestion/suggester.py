"""One ranked list of a graph's missing triples."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import expit, logit

from gnnkg.data.dataset import RELATION, Dataset
from gnnkg.data.rows import isin_rows
from gnnkg.inference.suggestion.calibration import Calibrator
from gnnkg.inference.suggestion.candidates import BASE_SCORE, CandidateGenerator, Candidates, ProgressCallback
from gnnkg.inference.suggestion.inverse_rules import excludes_inverse_triples
from gnnkg.inference.suggestion.temperature_scaling import fit_inverse_temperature
from gnnkg.models.inference import SupportsTripleScoring

MIN_CANDIDATES = 50_000
CANDIDATES_PER_VALIDATION_TRIPLE = 12
MIN_CALIBRATION_TRIPLES = 50  # with fewer validation triples, other relations are pooled
POOLED_CALIBRATION_TRIPLES = 2000


class Suggestions(NamedTuple):
    """Triples in descending order of score.

    Attributes:
        triples: `[num_triples, 3]` ids.
        scores: `[num_triples]`; the log-odds of the precision, if there is one.
        is_rule_based: `[num_triples]`; whether the precision is from an inverse rule instead of the calibrator.
    """

    triples: np.ndarray
    scores: np.ndarray
    precision: np.ndarray | None
    is_rule_based: np.ndarray

    def select_rows(self, rows: np.ndarray) -> Suggestions:
        precision = None if self.precision is None else self.precision[rows]
        return Suggestions(self.triples[rows], self.scores[rows], precision, self.is_rule_based[rows])


class Suggester:
    """Ranks missing triples, with a calibration that is fitted by searching for the validation triples.

    The fit reads the model's observed graph and its validation split, and never its test split.
    """

    def __init__(
        self,
        model: SupportsTripleScoring,
        relations: Sequence[int],
        on_progress: ProgressCallback = lambda fraction: None,
    ) -> None:
        data = model.data
        self.relations = relations
        self.on_progress = on_progress
        self.inverse_temperature = 1.0
        self.calibrator: Calibrator | None = None
        pooled_relations, budget_fraction = select_calibration_relations(data, relations)
        self.is_pooled = len(pooled_relations) > len(relations)
        validation_count = int(np.isin(data.valid[:, RELATION], pooled_relations).sum())
        self.candidate_count = max(MIN_CANDIDATES, CANDIDATES_PER_VALIDATION_TRIPLE * validation_count)
        if not validation_count:
            return
        observed_triples = data.get_observed_triples()
        self.held_out_ratio = len(data.valid) / len(data.get_target_triples())
        # In that case a triple whose inverse is in the graph is never a labeled positive, however likely it is.
        self.uses_rules = excludes_inverse_triples(data.valid, observed_triples)
        with torch.no_grad():
            score = model.make_prediction_scores_on(observed_triples)
        self.inverse_temperature = fit_inverse_temperature(data, score, model.device)
        generator = CandidateGenerator(
            data,
            observed_triples,
            score,
            model.device,
            model.relative_score_cost,
            self.inverse_temperature,
            budget_fraction,
        )
        candidates = generator.generate_candidates(pooled_relations, self.candidate_count, on_progress)
        candidates = candidates.select_rows(~self._is_rule_based(candidates))
        is_held_out = isin_rows(candidates.triples, data.valid)
        self.calibrator = Calibrator(candidates, is_held_out, self.held_out_ratio, data.num_relations)

    @torch.no_grad()
    def make_generator(self, model: SupportsTripleScoring, *restored_triples: np.ndarray) -> CandidateGenerator:
        """Return a generator on the model's observed graph plus `restored_triples`."""
        known_triples = np.vstack([model.data.get_observed_triples(), *restored_triples])
        return CandidateGenerator(
            model.data,
            known_triples,
            model.make_prediction_scores_on(known_triples),
            model.device,
            model.relative_score_cost,
            self.inverse_temperature,
        )

    def search_graph(self, generator: CandidateGenerator, min_count: int) -> tuple[Candidates, np.ndarray]:
        """Return at least `min_count` candidates, if the graph has that many, and the calibrator's shifts on it."""
        count = max(self.candidate_count, min_count)
        candidates = generator.generate_candidates(self.relations, count, self.on_progress)
        if self.calibrator is None:
            return candidates, np.zeros(2)
        compared = candidates.select_top(self.candidate_count)
        compared = compared.select_rows(~self._is_rule_based(compared))
        return candidates, self.calibrator.estimate_shifts(compared, self.is_pooled)

    def rank_candidates(self, candidates: Candidates, shifts: np.ndarray, missing_ratio: float = 1.0) -> Suggestions:
        """Rank candidates, where the graph is missing `missing_ratio` times as many triples as validation has."""
        if self.calibrator is None:
            scores = candidates.features[:, BASE_SCORE]
            suggestions = Suggestions(candidates.triples, scores, None, np.zeros(len(scores), bool))
        else:
            scores = self.calibrator.predict_log_odds(candidates, shifts, missing_ratio)
            is_rule_based = self._is_rule_based(candidates)
            rule_precision = missing_ratio * self.held_out_ratio * candidates.rule_odds
            scores[is_rule_based] = logit(np.minimum(rule_precision, candidates.rule_confidence)[is_rule_based])
            suggestions = Suggestions(candidates.triples, scores, expit(scores), is_rule_based)
        return suggestions.select_rows(np.argsort(-scores, kind="stable"))

    def _is_rule_based(self, candidates: Candidates) -> np.ndarray:
        return self.uses_rules & (candidates.rule_odds > 0)


def select_top_suggestions(suggestions: Suggestions, generator: CandidateGenerator, count: int) -> Suggestions:
    """Return the top `count` suggestions, with each pair of a symmetric relation once."""
    return suggestions.select_rows(np.flatnonzero(~generator.find_reversed_duplicates(suggestions.triples))[:count])


def select_calibration_relations(data: Dataset, relations: Sequence[int]) -> tuple[list[int], float]:
    """Pool `relations` with the rarest other targets if they have too few validation triples.

    Returns:
        The relations to calibrate on, and their fraction of the query budget.
    """
    validation_counts = np.bincount(data.valid[:, RELATION], minlength=data.num_relations)
    if validation_counts[list(relations)].sum() >= MIN_CALIBRATION_TRIPLES or not len(data.valid):
        return list(relations), 1.0
    training_counts = np.bincount(data.train[:, RELATION], minlength=data.num_relations)
    rarest_first = sorted(data.get_target_relations(), key=training_counts.__getitem__)
    pooled_count = 1 + np.searchsorted(validation_counts[rarest_first].cumsum(), POOLED_CALIBRATION_TRIPLES)
    pooled_relations = np.union1d(relations, rarest_first[:pooled_count])
    return pooled_relations.tolist(), validation_counts[pooled_relations].sum() / len(data.valid)


def compute_average_precision(is_positive: np.ndarray, num_positives: int) -> float:
    """Compute the average precision of a ranked list. A positive that is not listed contributes 0."""
    ranks = np.flatnonzero(is_positive) + 1
    return float((np.arange(1, len(ranks) + 1) / ranks).sum() / num_positives)
