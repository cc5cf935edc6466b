"""The calibrated precision of single predictions, for models that report it."""

from typing import Any

from gnnkg.inference.suggestion.suggester import Suggester, select_top_suggestions
from gnnkg.models.inference import SupportsTripleScoring

PROPOSAL_COUNT = 1000
VERIFIED_PRECISION = 0.5  # from which a triple is more often true than false


class PrecisionEstimator:
    """Gives any triple the precision that `suggest` would state for it."""

    def __init__(self, model: SupportsTripleScoring) -> None:
        self.data = model.data
        self.suggester = Suggester(model, self.data.get_target_relations())
        self.generator = self.suggester.make_generator(
            model, self.data.valid, self.data.test, self.data.get_future_triples()
        )
        self.candidates, self.shifts = self.suggester.search_graph(self.generator, 2 * PROPOSAL_COUNT)

    def describe(self, triple: list[int]) -> dict[str, Any]:
        """Return a triple's `precision` and whether it is `verified`, or nothing without a validation split."""
        precision = self.suggester.rank_candidates(self.generator.make_candidate(triple), self.shifts).precision
        if precision is None:
            return {}
        return {"precision": float(precision[0]), "verified": bool(precision[0] >= VERIFIED_PRECISION)}

    def make_proposal_table(self) -> dict[str, Any]:
        """Return the columns of the top suggestions."""
        suggestions = self.suggester.rank_candidates(self.candidates, self.shifts)
        triples, scores, precision, _ = select_top_suggestions(suggestions, self.generator, PROPOSAL_COUNT)
        decoded = [self.data.decode_triple(triple) for triple in triples]
        table = {role: [triple[role] for triple in decoded] for role in ("head", "relation", "tail")}
        return table | {"score": scores, "precision": precision}
