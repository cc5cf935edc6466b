"""Nearest-neighbor separation of entity embeddings, a measure of over-smoothing."""

import math

import torch
from torch import Tensor

from gnnkg.evaluation.ranking import get_eval_batch_size

MAX_SAMPLE_SIZE = 2000
MIN_SEPARATION = 0.05  # of the root-mean-square distance between entities


def measure_distinguishability(embeddings: Tensor) -> dict[str, float]:
    """Compare evenly spaced rows of `[num_entities, num_channels]` embeddings with all rows.

    Returns:
        `separation`, the mean nearest-neighbor distance divided by the root-mean-square distance between entities,
        and `distinct`, the fraction of entities whose ratio exceeds `MIN_SEPARATION`.
    """
    # Distances computed from dot products need float64, which accelerators other than CUDA may lack.
    embeddings = (embeddings if embeddings.is_cuda else embeddings.cpu()).detach().double()
    centered = embeddings - embeddings.mean(0)
    rms_distance = float((2 * centered.square().sum(1).mean()).sqrt())
    if len(centered) < 2 or rms_distance <= 1e-6 * float(embeddings.abs().max()):
        return {"separation": 0.0, "distinct": 0.0}
    stride = math.ceil(len(centered) / MAX_SAMPLE_SIZE)
    batches = centered[::stride].split(get_eval_batch_size(len(centered), centered.device))
    distances = torch.cat([torch.cdist(batch, centered).topk(2, largest=False).values[:, 1] for batch in batches])
    separation = distances / rms_distance
    return {"separation": float(separation.mean()), "distinct": float((separation > MIN_SEPARATION).double().mean())}
