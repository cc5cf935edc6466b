import numpy as np

from gnnkg.evaluation.verification import fit_threshold


def test_fitted_threshold_maximizes_accuracy():
    rng = np.random.default_rng(0)
    for _ in range(30):
        scores = rng.integers(5, size=12)
        labels = rng.random(12) < 0.5
        best_accuracy = max(((scores >= threshold) == labels).mean() for threshold in range(6))
        assert ((scores >= fit_threshold(scores, labels)) == labels).mean() == best_accuracy
