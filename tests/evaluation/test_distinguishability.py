import pytest
import torch

from gnnkg.evaluation.distinguishability import measure_distinguishability


def test_identical_embeddings_have_zero_separation():
    assert measure_distinguishability(torch.ones(10, 3)) == {"separation": 0, "distinct": 0}


def test_one_hot_embeddings_have_closed_form_separation():
    assert measure_distinguishability(torch.eye(50))["separation"] == pytest.approx((50 / 49) ** 0.5)


def test_duplicate_embeddings_are_not_distinct():
    embeddings = torch.eye(50)
    embeddings[:20] = embeddings[0]
    assert measure_distinguishability(embeddings)["distinct"] == 0.6
