"""Rank-based metrics."""

import numpy as np

from gnnkg.data.rows import encode_rows

HITS_AT = (1, 3, 10)
NUM_BLOCKS = 128


def compute_metrics(ranks: np.ndarray) -> dict[str, float]:
    """Compute MRR, mean rank and Hits@k from `[num_queries]` ranks."""
    hits = {f"hits@{k}": float((ranks <= k).mean()) for k in HITS_AT}
    return {"mrr": float((1 / ranks).mean()), "mr": float(ranks.mean()), **hits, "queries": len(ranks)}


def compute_block_scores(triples: np.ndarray, ranks: np.ndarray, metric: str) -> list[float]:
    """Compute `metric` on random blocks of the triples, scaled so that the mean over blocks is the overall value.

    The blocks are the same for every model and keep a triple's queries together, as a paired bootstrap requires.
    """
    unique_keys, triple_index = np.unique(encode_rows(triples), return_inverse=True)
    num_blocks = min(NUM_BLOCKS, len(unique_keys))
    block_index = np.random.RandomState(0).permutation(len(unique_keys))[triple_index] % num_blocks
    blocks = [ranks[block_index == index] for index in range(num_blocks)]
    return [round(compute_metrics(block)[metric] * len(block) * num_blocks / len(ranks), 4) for block in blocks]
