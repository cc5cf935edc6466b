"""Metrics for groups of queries."""

import itertools

import numpy as np

from gnnkg.data.dataset import HEAD, RELATION, Dataset
from gnnkg.evaluation.metrics import compute_metrics

DEGREE_BIN_EDGES = (0, 1, 2, 4, 10, 30, 100, 1000)


def get_common_groups(data: Dataset, triples: np.ndarray, position: np.ndarray) -> dict[str, np.ndarray]:
    """Label each query by its relation, and by the training degree of its answer (its head, for a relation query)."""
    degree = data.get_degrees()[triples[np.arange(len(triples)), position.clip(min=HEAD)]]
    bin_labels = [
        str(start) if stop == start + 1 else f"{start}-{stop - 1}"
        for start, stop in itertools.pairwise(DEGREE_BIN_EDGES)
    ]
    bin_labels.append(f"{DEGREE_BIN_EDGES[-1]}+")
    return {
        "relation": np.array(data.relations, object)[triples[:, RELATION]],
        "degree": np.array(bin_labels)[np.digitize(degree, DEGREE_BIN_EDGES) - 1],
    }


def compute_group_metrics(ranks: np.ndarray, labels: np.ndarray) -> dict[str, dict[str, float]]:
    """Compute the metrics of each label from `[num_queries]` arrays. Numeric bins are sorted by their lower edge."""
    names, group = np.unique(labels, return_inverse=True)
    metrics = {str(name): compute_metrics(ranks[group == index]) for index, name in enumerate(names)}
    lower_edges = {name: name.partition("-")[0].rstrip("+") for name in metrics}
    if all(edge.isdecimal() for edge in lower_edges.values()):
        return dict(sorted(metrics.items(), key=lambda item: int(lower_edges[item[0]])))
    return metrics
