"""Performance-critical operations. Each has a torch reference implementation and equivalent Numba or Triton kernels."""

from gnnkg.ops.aggregate import aggregate
from gnnkg.ops.batch_norm import BatchNorm
from gnnkg.ops.binary_cross_entropy import compute_binary_cross_entropy
from gnnkg.ops.cubed_norm import compute_cubed_norm
from gnnkg.ops.dropout import Dropout
from gnnkg.ops.incidence import Incidence
from gnnkg.ops.largest import largest
from gnnkg.ops.logsumexp import MASKED_LOGIT, compute_logsumexp_and_mean, correct_sampled_logits
from gnnkg.ops.matmul import Linear, matmul
from gnnkg.ops.nearest import find_nearest
from gnnkg.ops.pairwise import pairwise
from gnnkg.ops.rows import counts_to_ptr, expand_segments, scatter_sum, split_segments, take, validate_index

__all__ = [
    "MASKED_LOGIT",
    "BatchNorm",
    "Dropout",
    "Incidence",
    "Linear",
    "aggregate",
    "compute_binary_cross_entropy",
    "compute_cubed_norm",
    "compute_logsumexp_and_mean",
    "correct_sampled_logits",
    "counts_to_ptr",
    "expand_segments",
    "find_nearest",
    "largest",
    "matmul",
    "pairwise",
    "scatter_sum",
    "split_segments",
    "take",
    "validate_index",
]
