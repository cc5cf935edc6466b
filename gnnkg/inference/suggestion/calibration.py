"""Estimate a candidate's precision from positive and unlabeled examples.

The candidates of the training graph are validation triples, other missing triples and false triples, and only the first
are labeled. If the validation triples are a uniform sample of all missing triples, the odds that a candidate is one of
them equal the precision of the unlabeled candidates like it, provided that as many triples remain missing. That
precision is proportional to the number of missing triples.
"""

import math

import numpy as np
import torch
import torch.nn.functional as F
from scipy.optimize import brentq
from torch import Tensor, nn

from gnnkg.data.dataset import RELATION
from gnnkg.inference.suggestion.candidates import BASE_SCORE, Candidates

HIDDEN_CHANNELS = 32
NUM_FOLDS = 4
NUM_STEPS = 800
BATCH_SIZE = 1024
LEARNING_RATE = 0.03
L2_PENALTY = 1.0  # relative to the summed loss, so that a few held-out triples change little
RANK_OFFSET = 2048  # candidates are sampled at a rate of (rank + RANK_OFFSET) ** -0.5
SOFTPLUS_BETA = 16
MIN_LOGIT_SHIFT = -100.0


class Calibrator(nn.Module):
    """One residual MLP over the base score per fold, and Platt scaling that is fitted on their out-of-fold logits.

    Args:
        is_held_out: The `[num_candidates]` labels.
        held_out_ratio: The number of held-out triples, divided by that of the training triples.
    """

    def __init__(
        self, candidates: Candidates, is_held_out: np.ndarray, held_out_ratio: float, num_relations: int
    ) -> None:
        super().__init__()
        features = torch.from_numpy(candidates.features)
        num_features = features.shape[1]
        generator = torch.Generator().manual_seed(0)
        self.log_prior = math.log(held_out_ratio)
        self.input_mean = features.mean(0).nan_to_num()
        self.input_std = (features - self.input_mean).square().mean(0).sqrt().nan_to_num() + 0.5
        self.hidden_weight = nn.Parameter(
            torch.randn(NUM_FOLDS, num_features + 1, HIDDEN_CHANNELS, generator=generator) / num_features**0.5
        )
        self.output_weight = nn.Parameter(torch.zeros(NUM_FOLDS, HIDDEN_CHANNELS, 1))
        self.linear_weight = nn.Parameter(torch.zeros(NUM_FOLDS, num_features + 1))
        self.relation_bias = nn.Parameter(torch.zeros(NUM_FOLDS, num_relations))
        self.fold_max_log_odds = nn.Parameter(torch.zeros(NUM_FOLDS, 1))
        self.log_scale = nn.Parameter(torch.zeros(()))
        self.bias = nn.Parameter(torch.zeros(()))
        self.max_log_odds = nn.Parameter(torch.zeros(()))
        if len(is_held_out):
            relation = torch.from_numpy(candidates.triples[:, RELATION])
            self._fit_parameters(features, relation, torch.from_numpy(is_held_out).float(), generator)
        self.requires_grad_(False)
        self.positive_counts = np.bincount(candidates.has_other_relation, is_held_out, 2)

    def forward(self, features: Tensor, relation: Tensor) -> Tensor:
        """Map `[batch_size, num_features]` features and their relations to `[NUM_FOLDS, batch_size]` logits."""
        x = F.pad((features - self.input_mean) / self.input_std, (0, 1), value=2.0)
        residual = (F.silu(x @ self.hidden_weight) @ self.output_weight)[..., 0] + self.linear_weight @ x.T
        return self.log_prior + features[:, BASE_SCORE] + residual + self.relation_bias.index_select(1, relation)

    def estimate_shifts(self, candidates: Candidates, is_subset: bool = False) -> np.ndarray:
        """Return the logit shifts under which the `candidates` of a graph hold as many positives as those of the fit.

        Restoring the held-out triples raises the base scores of the remaining candidates, without bound if few true
        ones remain. It also eliminates false candidates that compete with those triples, which are at most half.

        Args:
            is_subset: The candidates are of only some relations of the fit, so its count is only an upper bound.

        Returns:
            `[2]` shifts: for pairs without and with another relation.
        """
        logits = self._predict_logits(candidates)
        has_other_relation = torch.from_numpy(candidates.has_other_relation)

        def compute_excess(shift: float, stratum: int) -> float:
            odds = self._scale_logits(logits[has_other_relation == stratum] + shift).exp()
            return float(odds.sum()) - (self.positive_counts[stratum] + 0.5)

        max_shift = 0.0 if is_subset else math.log(2)
        shifts = np.full(2, max_shift)
        for stratum in range(2):
            if compute_excess(max_shift, stratum) > 0:
                shifts[stratum] = brentq(compute_excess, MIN_LOGIT_SHIFT, max_shift, (stratum,), xtol=1e-4)
        return shifts

    def predict_log_odds(self, candidates: Candidates, shifts: np.ndarray, missing_ratio: float) -> np.ndarray:
        """Return the `[num_candidates]` log-odds of the precision.

        Args:
            shifts: From `estimate_shifts`, on the same graph.
            missing_ratio: The number of missing triples, divided by that of the held-out triples.
        """
        logits = self._predict_logits(candidates) + torch.from_numpy(shifts[candidates.has_other_relation.astype(int)])
        log_precision = self._scale_logits(logits).numpy() + math.log(missing_ratio)
        # Sampling error can take the estimate above 1. A smooth clamp keeps the order of such candidates.
        log_precision = -np.logaddexp(0, -SOFTPLUS_BETA * log_precision) / SOFTPLUS_BETA
        return log_precision - np.log(-np.expm1(log_precision))

    def _predict_logits(self, candidates: Candidates) -> Tensor:
        relation = torch.from_numpy(candidates.triples[:, RELATION])
        batches = zip(torch.from_numpy(candidates.features).split(2**16), relation.split(2**16))
        return torch.cat([self(*batch).mean(0) for batch in batches]).double()

    def _scale_logits(self, logits: Tensor) -> Tensor:
        return _saturate_logits(self.log_scale.exp() * logits + self.bias, self.max_log_odds)

    @torch.enable_grad()
    def _fit_parameters(self, features: Tensor, relation: Tensor, labels: Tensor, generator: torch.Generator) -> None:
        optimizer = torch.optim.Adam(
            self.parameters(), LEARNING_RATE, weight_decay=L2_PENALTY / len(labels), fused=True
        )
        rank = features[:, BASE_SCORE].argsort(descending=True, stable=True).argsort()
        # Importance sampling: top-ranked candidates are few and matter most.
        sampling_rate = (rank + RANK_OFFSET).double().rsqrt()
        importance_weight = (sampling_rate.mean() / sampling_rate).float()
        cdf = sampling_rate.cumsum(0) / sampling_rate.sum()
        is_out_of_fold = rank % NUM_FOLDS == torch.arange(NUM_FOLDS)[:, None]
        for step in range(NUM_STEPS):
            rows = torch.searchsorted(cdf[:-1], torch.rand(BATCH_SIZE, generator=generator, dtype=cdf.dtype))
            logits = self(features[rows], relation[rows])
            # Each candidate trains the MLPs of the other folds, and the Platt scaling through its own fold's MLP.
            log_odds = torch.where(
                is_out_of_fold[:, rows],
                self._scale_logits(logits.detach()),
                _saturate_logits(logits, self.fold_max_log_odds),
            )
            loss = F.binary_cross_entropy_with_logits(
                log_odds, labels[rows].expand_as(log_odds), importance_weight[rows], reduction="sum"
            )
            optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - step / NUM_STEPS)
            optimizer.zero_grad()
            (loss / BATCH_SIZE).backward()
            optimizer.step()


def _saturate_logits(logits: Tensor, max_log_odds: Tensor) -> Tensor:
    """Bound the log-odds of being labeled, because even a candidate that is certainly true may be unlabeled."""
    return max_log_odds + F.logsigmoid(logits - max_log_odds)
