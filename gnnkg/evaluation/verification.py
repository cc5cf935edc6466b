"""Binary classification by a score threshold."""

import numpy as np


def fit_threshold(scores: np.ndarray, labels: np.ndarray, weight: np.ndarray | float = 1.0) -> float:
    """Return the threshold that maximizes the weighted accuracy of `scores >= threshold` against boolean `labels`."""
    unique_scores, inverse = np.unique(scores.astype(float), return_inverse=True)
    gain = np.bincount(inverse, np.where(labels, -weight, weight))  # from classifying each unique score as negative
    midpoints = (unique_scores[:-1] + unique_scores[1:]) / 2
    thresholds = np.concatenate([unique_scores[:1], midpoints, unique_scores[-1:] + 1e-6])
    return float(thresholds[np.append(0, gain.cumsum()).argmax()])
