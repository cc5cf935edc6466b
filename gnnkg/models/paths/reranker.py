"""The MLP that reranks a shortlist, and its loss."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gnnkg.models.paths.features import NUM_FEATURES, NUM_QUERY_FEATURES
from gnnkg.nn.embedding import Table
from gnnkg.ops import MASKED_LOGIT, matmul, take

NUM_POOLED_CANDIDATES = 16  # those with the highest retrieval scores


class Reranker(nn.Module):
    """A two-layer MLP on each candidate's features, modulated (FiLM) by the relation, the query and the shortlist."""

    input_mean: Tensor
    input_std: Tensor

    def __init__(self, num_types: int, channels: int, dropout: float) -> None:
        super().__init__()
        self.dropout = nn.Dropout(dropout)
        self.relation = Table(torch.zeros(num_types, 2 * channels + NUM_FEATURES), "types")
        self.context = nn.Sequential(
            nn.Linear(NUM_QUERY_FEATURES + 2 * NUM_FEATURES, 2 * channels),
            nn.SiLU(),
            nn.Linear(2 * channels, 2 * channels),
        )
        self.first = nn.Linear(NUM_FEATURES, channels, bias=False)
        self.second = nn.Linear(channels, channels, bias=False)
        self.rivals = nn.Linear(channels, channels)  # projects the max-pooled top candidates
        self.out = nn.Linear(channels, 1, bias=False)
        self.register_buffer("input_mean", torch.zeros(NUM_FEATURES + NUM_QUERY_FEATURES))
        self.register_buffer("input_std", torch.ones(NUM_FEATURES + NUM_QUERY_FEATURES))

    def fit_normalization(self, features: Tensor, query_features: Tensor) -> None:
        """Set the input mean and deviation from `[n, NUM_FEATURES]` and `[m, NUM_QUERY_FEATURES]` samples."""
        self.input_mean.copy_(torch.cat([features.mean(0), query_features.mean(0)]))
        self.input_std.copy_(torch.cat([features.std(0, correction=0), query_features.std(0, correction=0)]) + 0.05)

    def forward(self, features: Tensor, candidate_mask: Tensor, query_features: Tensor, relation: Tensor) -> Tensor:
        """Return `[batch_size, shortlist_size]` logits, which are `MASKED_LOGIT` for padding.

        Args:
            features: `[batch_size, shortlist_size, NUM_FEATURES]`, by descending retrieval score.
            candidate_mask: `[batch_size, shortlist_size]`, False for padding.
            query_features: `[batch_size, NUM_QUERY_FEATURES]`.
            relation: `[batch_size]` edge types.
        """
        feature_mean, query_mean = self.input_mean.tensor_split([NUM_FEATURES])
        feature_std, query_std = self.input_std.tensor_split([NUM_FEATURES])
        x = ((features - feature_mean) / feature_std).mul_(candidate_mask[..., None])
        query_features = (query_features - query_mean) / query_std
        candidate_count = candidate_mask.sum(1, keepdim=True).clamp(min=1)
        summary = torch.cat([query_features, x.amax(1), x.sum(1) / candidate_count], 1)

        modulation, linear_weight = self.dropout(take(self.relation, relation)).tensor_split([-NUM_FEATURES], 1)
        shift, gain = (self.context(summary) + modulation)[:, None].chunk(2, 2)
        hidden = F.silu(_apply_linear(self.first, x).add_(shift)) * (1 + 0.5 * gain)
        pooled = self.rivals(hidden[:, :NUM_POOLED_CANDIDATES].amax(1, keepdim=True))
        hidden = hidden + F.silu(_apply_linear(self.second, hidden).add_(pooled, alpha=0.3))
        logits = self.out(hidden) + 0.3 * x @ linear_weight[..., None]
        return logits[..., 0].masked_fill(~candidate_mask, MASKED_LOGIT)


def _apply_linear(layer: nn.Linear, x: Tensor) -> Tensor:
    return matmul(x.flatten(0, 1), layer.weight.T).unflatten(0, x.shape[:2])


def compute_ranking_loss(logits: Tensor, is_answer: Tensor) -> Tensor:
    """Compute each answer's cross-entropy against the negatives, plus a smooth surrogate of 1 - 1 / rank.

    Both arguments are `[batch_size, shortlist_size]`.
    """
    margin = logits - logits.masked_fill(is_answer, MASKED_LOGIT).logsumexp(1, keepdim=True)
    return ((0.5 * F.softplus(-margin) + 2 * (-margin).sigmoid()) * is_answer).sum() / len(logits)
