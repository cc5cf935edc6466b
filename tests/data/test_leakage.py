"""A triple and its inverse or duplicate are in the same split."""

import networkx as nx
import numpy as np
import pytest
from helpers import QUICK_SETTINGS, decode_triples

import gnnkg
from gnnkg import read_facts

PAIRS = [(f"p{a}", f"p{b}") for a, b in nx.gnm_random_graph(150, 600, seed=0).edges]


def get_entity_pairs(triples):
    return {frozenset(row) for row in triples[:, 1:].tolist()}


@pytest.mark.parametrize(
    "triples",
    [
        [triple for a, b in PAIRS for triple in [(a, "knows", b), (b, "knows", a)]],
        [(a, "follows", b) for a, b in PAIRS + [(b, a) for a, b in PAIRS[:100]]],
        [triple for a, b in PAIRS for triple in [(a, "parent_of", b), (b, "child_of", a)]],
        [
            triple
            for index, (a, b) in enumerate(PAIRS)
            for triple in [(a, ("father", "mother")[index % 2], b), (b, "child", a)]
        ],
        [triple for a, b in PAIRS for triple in [(a, "part_of", b), (a, "is_part_of", b)]],
    ],
    ids=["symmetric", "partly symmetric", "inverse", "two inverses", "duplicate"],
)
def test_inverse_and_duplicate_triples_share_split(triples):
    data = read_facts(triples)
    train, valid, test = (get_entity_pairs(split) for split in (data.train, data.valid, data.test))
    assert not (train & valid or train & test or valid & test)
    assert decode_triples(data) == set(triples) and data.get_degrees().all()
    assert len(data.test) == pytest.approx(len(triples) / 10, abs=2)


def test_inverse_of_held_out_triple_is_dropped_from_context():
    triples = [triple for a, b in PAIRS for triple in [(a, "parent_of", b), (b, "child_of", a)]]
    data = read_facts(triples, targets=["parent_of"])
    assert not get_entity_pairs(data.train) & get_entity_pairs(np.vstack([data.valid, data.test]))
    assert len(data.test) == 60 and "120 context triples were dropped" in data.audit["notes"][0]


def test_unrelated_triples_of_one_pair_may_be_in_different_splits():
    triples = [(a, "knows", b) for a, b in PAIRS] + [(a, "pays", b) for a, b in PAIRS[:200]]
    data = read_facts(triples)
    assert get_entity_pairs(data.train) & get_entity_pairs(data.test)


def test_random_undirected_graph_scores_at_chance():
    result = gnnkg.train(nx.gnm_random_graph(200, 1000, seed=0), "distmult", epochs=15, progress=False).result
    assert result["test"]["mrr"] < 0.07 and "test_without_mirrors" not in result


def test_provided_split_is_also_scored_without_leaked_triples(cli):
    triples = [(a, "knows", b) for a, b in PAIRS]
    inverses = [(b, r, a) for a, r, b in triples[:30]]
    run = gnnkg.train(
        {"train": triples[:-50], "valid": triples[-10:], "test": inverses + triples[-50:-10]},
        "distmult",
        **QUICK_SETTINGS,
    )
    ranks = run.tables("ranks")["ranks-test"]
    unleaked_ranks = ranks[[tuple(row) not in inverses for row in ranks.iloc[:, :3].to_numpy()]]
    assert run.result["mirrored_in_test"] == 30
    assert run.result["test_without_mirrors"]["mrr"] == pytest.approx((1 / unleaked_ranks["rank"]).mean())
    assert "test triples have an inverse or duplicate in training" in cli(
        "train", "umls", "--model", "distmult", "--epochs", 1
    )
