from typing import Any

from torch import Tensor

from gnnkg.config.schema import Fraction
from gnnkg.losses.base import Objective, ScorerFactory, TrainingData
from gnnkg.nn.scorer import EncodedQueries
from gnnkg.ops import compute_binary_cross_entropy


class BinaryCrossEntropy(Objective):
    """The study's 1-N loss: each distinct query against all N entities, with labels (1 - smoothing) y + 1/N.

    Args:
        smoothing: The label smoothing. 0 gives the labels 0 and 1.
    """

    def __init__(self, data: TrainingData, smoothing: Fraction = 0.1, **kwargs: Any) -> None:
        super().__init__(data, **kwargs)
        self.build_examples(self.num_nodes)
        self.negative_label = 1 / self.num_nodes if smoothing else 0.0
        self.positive_label = min(1.0, 1 - smoothing + self.negative_label)

    def compute_losses(self, make_scorer: ScorerFactory, batch: Tensor) -> tuple[EncodedQueries, Tensor]:
        queries = make_scorer().ask(*self.get_queries(batch))
        answer_mask = self.answer_index.get_answer_mask(batch)
        totals = compute_binary_cross_entropy(
            queries.logits(), answer_mask, self.negative_label, self.positive_label, self.negative_mask.float()
        )
        return queries, totals / self.num_candidates
