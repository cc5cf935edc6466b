"""The stated precision of suggestions, and the notices on it."""

import random
from pathlib import Path

import numpy as np
import pytest
from helpers import QUICK_SETTINGS, decode_triples
from scipy.special import expit
from synthetic_graphs import make_language_graph

import gnnkg
from gnnkg.inference.suggest import describe_precision_limits
from gnnkg.inference.suggestion.calibration import Calibrator
from gnnkg.inference.suggestion.candidates import Candidates

DISTMULT_SETTINGS = QUICK_SETTINGS | {"epochs": 20, "validate_every": 20, "hidden_channels": 32}
POPULARITY_NOTICE = "does not beat ranking by popularity"


def make_random_triples(relations, num_entities, count):
    rng = random.Random(0)
    entities = [f"e{index}" for index in range(num_entities)]
    return [(rng.choice(entities), rng.choice(relations), rng.choice(entities)) for _ in range(count)]


@pytest.mark.parametrize("missing_ratio", [0.25, 1, 3])
def test_calibrator_recovers_precision_from_positive_and_unlabeled_examples(missing_ratio):
    rng = np.random.default_rng(0)
    count = 40_000
    features = np.zeros((count, 5), np.float32)
    features[:, 0] = rng.normal(-2, 3, count)
    is_true = rng.random(count) < expit(features[:, 0])
    is_labeled = is_true & (rng.random(count) < 1 / (1 + missing_ratio))
    candidates = Candidates(np.zeros((count, 3), int), features, np.zeros(count), np.zeros(count))

    calibrator = Calibrator(candidates, is_labeled, 0.1, 1)
    unlabeled = candidates.select_rows(~is_labeled)
    stated = expit(calibrator.predict_log_odds(unlabeled, calibrator.estimate_shifts(unlabeled), missing_ratio))
    for rows in np.array_split(np.argsort(-stated), 20):
        assert stated[rows].mean() == pytest.approx(is_true[~is_labeled][rows].mean(), abs=0.06)


def test_check_states_the_precision_that_a_run_without_the_test_split_states():
    data = gnnkg.read_facts("umls")
    splits = {split: sorted(decode_triples(data, data.get_split(split))) for split in ("train", "valid")}
    test = sorted(decode_triples(data, data.test[: len(data.valid)]))
    result = gnnkg.train(splits | {"test": test}, "distmult", "with-test", **DISTMULT_SETTINGS).check_suggestions()
    rows = gnnkg.train(splits, "distmult", "without-test", **DISTMULT_SETTINGS).suggest(top=len(test))

    pairs = np.array([(row["precision"], (row["head"], row["relation"], row["tail"]) in test) for row in rows])
    expected = [decile.mean(0) for decile in np.array_split(pairs, 10)]
    np.testing.assert_allclose([(decile["stated"], decile["observed"]) for decile in result["tenths"]], expected)


def test_pair_with_a_mutually_exclusive_relation_has_negligible_precision():
    run = gnnkg.train("kinships", "distmult", **DISTMULT_SETTINGS)
    related_pairs = {(head, tail) for head, _, tail in decode_triples(run.data)}
    assert len(related_pairs) == len(run.data.concat_splits())
    rows = run.suggest(top=1000)
    assert (rows[0]["head"], rows[0]["tail"]) not in related_pairs
    assert max(row["precision"] for row in rows if (row["head"], row["tail"]) in related_pairs) < 0.02
    assert POPULARITY_NOTICE not in describe_precision_limits(run.predictor, rows)


def test_inference_graph_is_calibrated_on_its_own_triples():
    run = gnnkg.train(make_language_graph(""), "paths", **QUICK_SETTINGS)
    random_graph = run.on(make_random_triples(run.data.relations, 100, 1000))
    rows = random_graph.suggest()
    assert rows[0]["precision"] < 0.05
    assert "held out of this graph" in describe_precision_limits(random_graph.predictor, rows)

    training_graph = run.on(make_language_graph("")["train"])
    rows = training_graph.suggest("speaks", 40)
    # These 40 triples are missing, and the precision assumes that 20 are.
    assert np.mean([row["precision"] for row in rows]) == pytest.approx(20 / 40, abs=0.1)
    assert "calibrated on the training graph" in describe_precision_limits(training_graph.predictor, rows)


def test_message_and_page_report_a_model_that_does_not_beat_popularity(cli):
    triples = [(f"e{index}", "r", f"hub{index % 2}") for index in range(200)] + make_random_triples(["s"], 200, 400)
    with pytest.warns(match=POPULARITY_NOTICE):
        run = gnnkg.train(triples, "distmult", targets="r", **QUICK_SETTINGS | {"epochs": 1, "lr": 1e-9})
    message = describe_precision_limits(run.predictor, run.suggest(top=2))
    assert POPULARITY_NOTICE in message and f"validation mrr is {run.result['valid']['mrr']:.4f}" in message
    cli("suggest", run.path, "--top", 2, "--out", "page.html")
    assert POPULARITY_NOTICE in Path("page.html").read_text("utf-8")
