"""The default recipe with few target triples, in a graph whose entities mostly occur in context triples only."""

import numpy as np
import pytest

import gnnkg

NUM_CLUSTERS = 8


def generate_drug_graph():
    """Generate drugs that treat 4 of their cluster's 5 diseases, with random edges to genes and symptoms."""
    rng = np.random.RandomState(0)
    splits = {"train": [], "valid": [], "test": []}
    for index in range(64):
        drug = f"drug{index}"
        diseases = [f"disease{index % NUM_CLUSTERS}.{member}" for member in rng.permutation(5)[:4]]
        splits["train"] += [(drug, "treats", disease) for disease in diseases[1:]]
        splits["valid" if index < 32 else "test"].append((drug, "treats", diseases[0]))
        splits["train"] += [(drug, "binds", f"gene{gene}") for gene in rng.permutation(400)[:8]]
        splits["train"] += [(diseases[1], "presents", f"symptom{symptom}") for symptom in rng.permutation(100)[:8]]
    return splits


@pytest.mark.parametrize("model, channels", [("compgcn+conve", 32), ("wgcn+convtranse", 32), ("rotate", 256)])
def test_unlabeled_entities_do_not_outrank_answers(model, channels):
    # `typed` is the default loss of graphs with more entities than this one.
    settings = {"loss": "typed", "hidden_channels": channels, "progress": False, "device": "cpu"}
    run = gnnkg.train(generate_drug_graph(), model, targets="treats", **settings)
    # A random order of the 40 diseases has an MRR of 0.11, and one of a cluster's 2 unfiltered diseases has 0.75.
    assert run.evaluate("valid")["mrr"] > 0.4
