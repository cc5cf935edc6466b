"""Missing triples whose inverse is in the graph."""

import random

import numpy as np
import pytest
from helpers import QUICK_SETTINGS
from synthetic_graphs import make_cliques

import gnnkg
from gnnkg.data.dataset import Dataset
from gnnkg.inference.suggest import describe_precision_limits
from gnnkg.inference.suggestion.inverse_rules import InverseRules, excludes_inverse_triples, find_untestable_triples

# Relation 1 reverses 15 of the 20 pairs of relation 0. Pair 19 has relation 2 instead.
PARTIAL_INVERSES = np.array(
    [(0, index, 20 + index) for index in range(20)] + [(1, 20 + index, index) for index in range(15)] + [(2, 39, 19)]
)


def make_family_triples():
    rng = random.Random(0)
    triples = []
    for index in range(300):
        parent = f"parent{rng.randrange(150)}"
        child = f"child{index}"
        triples += [(parent, "parent_of", child), (child, "child_of", parent)]
        triples += [(child, "lives_in", f"town{rng.randrange(15)}")]
    return triples


@pytest.mark.parametrize("model", ["complex", "paths"])
@pytest.mark.parametrize("relation", ["child_of", "interacts"])
def test_triples_with_a_known_inverse_rank_first(model, relation):
    triples = make_family_triples() if relation == "child_of" else make_cliques(both_ways=True)
    missing = set([triple for triple in triples if triple[1] == relation][:300:10])
    run = gnnkg.train([triple for triple in triples if triple not in missing], model, **QUICK_SETTINGS)
    rows = run.suggest(relation, len(missing))
    assert {(row["head"], row["relation"], row["tail"]) for row in rows} == missing
    assert rows[-1]["precision"] > 0.7
    assert "inverse or duplicate of a known triple: 30." in describe_precision_limits(run.predictor, rows)


def test_unreciprocated_triple_has_low_precision_in_a_partly_reciprocal_relation():
    rng = random.Random(0)
    pairs = [(f"e{index}", f"e{other}") for index in range(1, 200) for other in rng.choices(range(index), k=4)]
    triples = [(head, "follows", tail) for head, tail in pairs + [pair[::-1] for pair in pairs[::3]]]
    rows = gnnkg.train(triples, "complex", **QUICK_SETTINGS).suggest(top=1)
    # Half of the triples are reciprocated, so a graph that is missing an eighth is missing that much of the reverses.
    assert rows[0]["precision"] == pytest.approx(1 / 8, abs=0.02)


def test_rule_statistics_match_manual_counts_and_skip_mutually_exclusive_pairs():
    pair_keys, statistics = InverseRules(PARTIAL_INVERSES, (3, 40)).apply_rules(1)
    assert pair_keys.tolist() == [(20 + index) * 40 + index for index in range(15, 19)]
    assert statistics.odds.tolist() == [15 / (4 + 1)] * 4
    assert statistics.confidence.tolist() == [15 / (20 + 1)] * 4


def test_split_excludes_inverse_triples_only_if_it_holds_out_whole_pairs():
    for rows, expected in ([0, 1, 20, 21], True), ([0, 1, 22, 23], False):
        assert excludes_inverse_triples(PARTIAL_INVERSES[rows], np.delete(PARTIAL_INVERSES, rows, 0)) is expected


def test_inverse_of_a_validation_triple_is_testable_only_if_the_test_split_has_such_triples():
    train = np.delete(PARTIAL_INVERSES, [0, 1, 2, 20, 21, 22], 0)
    valid = PARTIAL_INVERSES[[0, 1]]
    inverse_of_train_and_of_valid = np.array([(1, 35, 15), (1, 20, 0)])
    for test_rows, expected in ([2, 22], [True, True]), ([21], [True, False]):
        data = Dataset([f"e{index}" for index in range(40)], list("pqr"), train, valid, PARTIAL_INVERSES[test_rows])
        assert find_untestable_triples(inverse_of_train_and_of_valid, data).tolist() == expected
