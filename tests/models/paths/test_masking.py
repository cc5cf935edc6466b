"""`paths` and `nbfnet` predict both kinds of missing triple: whole pairs, and one direction of a pair."""

import random

import numpy as np
import pytest
import torch

import gnnkg
from gnnkg.models.masking import MaskingPolicy
from gnnkg.pipeline.build import build_context, build_trainer
from gnnkg.pipeline.run_spec import RunSpec

SETTINGS = {
    "paths": {"epochs": 4, "hidden_channels": 16, "progress": False, "device": "cpu"},
    "nbfnet": {"epochs": 2, "hidden_channels": 16, "num_layers": 3, "progress": False, "device": "cpu"},
}
RELATION_PAIRS = {"inverse": ("mentors", "mentored_by"), "symmetric": ("works_with", "works_with")}


def make_team_graph(relation, inverse):
    """Return the triples, the missing directions and the missing pairs of a graph in which teams predict pairs."""
    triples, missing_directions, missing_pairs = [], [], []
    for index in range(150):
        senior, junior = f"senior{index}", f"junior{index}"
        pair = [(senior, relation, junior), (junior, inverse, senior)]
        if index % 10 == 0:  # these have no team, so only the inverse edge predicts the missing direction
            triples += [pair[0], (senior, "lives_in", "town"), (junior, "lives_in", "town")]
            missing_directions.append(pair[1])
            continue
        triples += [(senior, "leads", f"team{index}"), (junior, "member_of", f"team{index}")]
        (missing_pairs if index % 10 == 1 else triples).extend(pair)
    return triples, missing_directions, missing_pairs


def make_random_graph(triple_count, seed=0):
    randrange = random.Random(seed).randrange
    return [(f"e{randrange(300)}", f"r{randrange(3)}", f"e{randrange(300)}") for _ in range(triple_count)]


def build_task(model, triples, **settings):
    spec = RunSpec.create(model, overrides=settings)
    data = spec.read_data(triples)
    return build_trainer(data, spec.resolve(data), torch.device("cpu")).task


def compute_hit_rate(run, triples):
    return np.mean([run.predict(head, relation, top=1)[0]["name"] == tail for head, relation, tail in triples])


@pytest.mark.parametrize("relation_type", RELATION_PAIRS)
@pytest.mark.parametrize("model", SETTINGS)
def test_missing_directions_and_pairs_are_predicted_and_suggested(model, relation_type):
    triples, missing_directions, missing_pairs = make_team_graph(*RELATION_PAIRS[relation_type])
    run = gnnkg.train(triples, model, **SETTINGS[model])
    complete_run = run.on(triples)  # with the held-out triples as edges
    assert compute_hit_rate(complete_run, missing_directions) == 1
    assert compute_hit_rate(complete_run, missing_pairs) == 1

    rows = run.suggest(missing_directions[0][1], top=40, progress=False)
    suggested_pairs = {frozenset((row["head"], row["tail"])) for row in rows}
    assert {frozenset((head, tail)) for head, _, tail in missing_directions + missing_pairs} <= suggested_pairs


def test_missing_direction_is_predicted_if_its_inverse_is_only_context():
    triples, missing_directions, missing_pairs = make_team_graph(*RELATION_PAIRS["inverse"])
    run = gnnkg.train(triples, "paths", targets=["mentored_by", "leads", "member_of"], **SETTINGS["paths"])
    assert compute_hit_rate(run.on(triples), missing_directions + missing_pairs[1::2]) == 1


def test_missing_direction_is_predicted_for_relation_absent_from_validation():
    spouses = [(f"e{index}", "spouse", f"e{index + 100}") for index in range(30)]
    inverses = [(tail, relation, head) for head, relation, tail in spouses]
    splits = {"train": make_random_graph(600) + spouses + inverses[5:], "valid": make_random_graph(60, seed=1)}
    assert compute_hit_rate(gnnkg.train(splits, "paths", **SETTINGS["paths"]), inverses[:5]) == 1


@pytest.mark.parametrize("model", SETTINGS)
def test_random_graph_with_inverses_scores_at_chance(model):
    triples = make_random_graph(1000)
    inverse_names = {"r0": "r0", "r1": "r1_inverse"}  # one symmetric relation, one with an inverse, and one without
    triples += [(tail, inverse_names[relation], head) for head, relation, tail in triples[100:] if relation != "r2"]
    result = gnnkg.train(triples, model, test_share=0.2, **SETTINGS[model] | {"epochs": 1}).result
    assert result["test"]["mrr"] < 0.04  # chance is 0.021


@pytest.mark.parametrize("mask_one_direction, expected_sizes", [(False, {2}), (True, {1, 2})])
def test_paths_folds_mask_one_or_both_directions(mask_one_direction, expected_sizes):
    task = build_task("paths", make_team_graph("a", "b")[0], mask_one_direction=mask_one_direction)
    pairs = np.sort(task.data.train[:, 1:], 1)
    _, pair_index, pair_sizes = np.unique(pairs, axis=0, return_inverse=True, return_counts=True)
    masked_counts = [np.bincount(pair_index[fold], minlength=len(pair_sizes)) for fold in task.sample_folds()]
    assert set(np.stack(masked_counts)[:, pair_sizes == 2].flat) - {0} == expected_sizes


@pytest.mark.parametrize(
    "settings, expected_sizes", [({}, {1, 2}), ({"mask_one_direction": False}, {2}), ({"remove_one_hop": True}, {2})]
)
def test_nbfnet_steps_mask_one_or_both_directions(settings, expected_sizes):
    triples = [(f"p{index}", "spouse", f"p{index ^ 1}") for index in range(40)]
    triples += [(head, "lives_in", "town") for head, _, _ in triples]
    task = build_task("nbfnet", {"train": triples[2:], "valid": triples[:2]}, **settings)
    masks = [task.find_triples_to_mask(batch).numpy() for batch in task.make_batches(1)]
    spouse = list(task.data.relations).index("spouse")
    assert {len(rows) for rows in masks if task.data.train[rows[0], 0] == spouse} == expected_sizes


@pytest.mark.parametrize("linked_count, is_rare", [(5, False), (300, True)])
def test_linked_triples_are_rare_only_if_validation_lacks_significantly_many(linked_count, is_rare):
    train = make_random_graph(1000)
    train += [(head, "other", tail) for head, _, tail in train[:linked_count]]
    pairs = {frozenset((head, tail)) for head, _, tail in train}
    valid = [triple for triple in make_random_graph(100, seed=1) if frozenset(triple[::2]) not in pairs]
    context = build_task("nbfnet", {"train": train, "valid": valid}).context
    assert (MaskingPolicy(context, mask_one_direction=True).linked_odds_ratio < 1) == is_rare


@pytest.mark.parametrize("name", ["umls", "fb237_v1", "wn18rr", "fb15k-237"])
def test_benchmark_masking_does_not_depend_on_mask_one_direction(name, real_data):
    data = gnnkg.read_facts(name)
    context = build_context(RunSpec.create("paths").resolve(data), data, torch.device("cpu"))
    policy, reference = (MaskingPolicy(context, mask_one_direction) for mask_one_direction in (True, False))
    assert not policy.splits_groups
    assert policy.linked_odds_ratio == reference.linked_odds_ratio
    np.testing.assert_array_equal(policy.mask_groups, reference.mask_groups)
