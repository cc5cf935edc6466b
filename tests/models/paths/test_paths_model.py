"""The `paths` model through the public API."""

import json
import random

import numpy as np
import pytest
import torch
from helpers import decode_triples, write_file
from matplotlib.image import imread
from synthetic_graphs import make_cliques, make_language_graph, write_splits

import gnnkg
from gnnkg import InputError

SETTINGS = {"epochs": 4, "folds": 8, "hidden_channels": 16, "progress": False, "device": "cpu"}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return gnnkg.train(make_language_graph(""), "paths", tmp_path_factory.mktemp("paths"), **SETTINGS)


def get_planted_rule(run):
    rules = run.tables("rules")["rules"].set_index(["relation", "path"])
    return rules.loc["speaks", "lives in / lies in / has language"]


def get_body_size(run):
    return get_planted_rule(run)["cases"]


def test_planted_rule_is_learned_and_exported(run):
    assert run.breakdown("side")["tail"]["mrr"] > 0.95
    assert run.evaluate() == run.result["test"]
    assert get_planted_rule(run)[["held", "cases"]].tolist() == [110, 110]


def test_entities_beyond_the_shortlist_are_scored(run):
    head, relation, tail = make_language_graph("")["test"][0]
    answers = run.predict(head, relation, top=10**6, include_known=True)
    assert len(answers) == len(run.data.entities) - 1 > run.settings["model.shortlist"]
    assert answers[0]["name"] == tail
    scores = [answer["score"] for answer in answers] + run.score([(head, relation, head)])
    assert np.exp(scores).sum() == pytest.approx(1, abs=1e-3)


def test_weights_do_not_depend_on_test_split(run):
    splits = make_language_graph("")
    splits["test"] = [(head, "knows", tail) for head, _, tail in splits["test"]]
    other_run = gnnkg.train(splits, "paths", **SETTINGS)
    torch.testing.assert_close(other_run.inference_model.weights, run.inference_model.weights, rtol=0, atol=0)
    assert other_run.score(splits["valid"]) == run.score(splits["valid"])


def test_random_graph_scores_at_chance():
    randrange = random.Random(0).randrange
    triples = [(f"e{randrange(300)}", f"r{randrange(4)}", f"e{randrange(300)}") for _ in range(3000)]
    assert gnnkg.train(triples, "paths", **SETTINGS | {"epochs": 1}).result["test"]["mrr"] < 0.04  # chance is 0.021


def test_undirected_graph_is_learned():
    result = gnnkg.train(make_cliques(both_ways=True), "paths", **SETTINGS).result
    assert result["test"]["mrr"] > 0.5
    assert "mirrored_in_test" not in result


def test_unseen_entities_are_predicted_without_training(run, cli):
    directory = write_splits("new", make_language_graph("new ", seed=1))
    assert json.loads(cli("evaluate", run.path, "--graph", directory, "--by", "side", "--json"))["tail"]["mrr"] > 0.95
    write_file("today.csv", "Ada,lives in,town7\n")
    arguments = run.path, "--add", "today.csv", "--head", "Ada", "--relation", "speaks", "--json"
    assert json.loads(cli("predict", *arguments))[0]["name"] == "tongue7"
    assert "town7 lies in land7" in json.loads(cli("explain", *arguments))["paths"][0]["text"]
    with pytest.raises(InputError, match="'hates', 'owns'"):
        run.on(add=[("Ada", "owns", "town7"), ("Ada", "hates", "town1")])


def test_transductive_model_error_recommends_paths(nations, cli):
    assert "--model paths" in cli("evaluate", nations.path, "--graph", "umls", fails=True)


def test_directory_with_inference_graph_is_tested_inductively():
    new = make_language_graph("new ", seed=1)
    splits = {
        "train": make_language_graph("")["train"],
        "inference": new["train"],
        "inference_valid": new["valid"],
        "inference_test": new["test"],
    }
    run = gnnkg.train(write_splits("two", splits), "paths", **SETTINGS)
    head, relation, tail = new["test"][0]
    assert run.result["test"] == pytest.approx(run.on(new).evaluate())
    assert run.predict(head, relation, include_known=True)[0]["name"] == tail
    for variant in run, run.on(add=[("Ada", "knows", "Bo")]), run.on("two"):
        assert get_body_size(variant) == 220


def test_transfer_to_inductive_directory_uses_only_its_inference_graph(run):
    new = make_language_graph("new ", seed=1)
    transferred = run.on(
        write_splits("two", make_language_graph("") | {"inference": new["train"], "test": new["test"]})
    )
    assert all(name.startswith("new ") for name in transferred.data.entities)
    assert not len(transferred.data.valid)
    assert transferred.evaluate() == pytest.approx(run.on(new | {"valid": []}).evaluate())


def test_overlapping_graph_is_not_counted_twice(run):
    splits = make_language_graph("")
    assert get_body_size(run.on(splits)) == get_body_size(run.on(splits["train"][5:])) == 110
    assert get_body_size(run.on(splits["train"] + splits["test"])) == 110 + len(splits["test"])


def test_triples_are_added_to_graph_that_lacks_a_relation(run):
    triples = [triple for triple in make_language_graph("new ")["train"] if triple[1] != "knows"]
    answer = run.on(triples, add=[("Ada", "lives in", "new town7")]).predict("Ada", "speaks")[0]
    assert answer["name"] == "new tongue7"


def test_added_triples_are_filtered_and_removed_from_test_split(run, cli):
    first, second = make_language_graph("")["test"][:2]
    write_file("more.csv", f"head,relation,tail,label\n{','.join(first)},1\n{','.join(second)},0\n")
    assert "--where" in cli("evaluate", run.path, "--add", "more.csv", fails=True)
    notes = run.on(add="more.csv", where=["label=1"]).data.format_load_summary()
    assert notes[-1] == "1 of the added triples were test triples, and are no longer held out."
    metrics = json.loads(cli("evaluate", run.path, "--add", "more.csv", "--where", "label=1", "--json"))
    assert metrics["queries"] == run.result["test"]["queries"] - 2


def test_suggestions_use_context_triples_after_temporal_cutoff():
    rows = ["head,relation,tail,year"]
    for index, (head, relation, tail) in enumerate(make_language_graph("")["train"]):
        rows.append(f"{head},{relation},{tail},{2000 + index % 10 if relation == 'speaks' else 2000}")
    rows.append("Ada,lives in,town7,2009")
    path = write_file("dated.csv", "\n".join(rows))
    trained = gnnkg.train(path, "paths", split_by="year", targets="speaks", **SETTINGS)
    for run in trained, gnnkg.load(trained.path).on(add=[("Bo", "knows", "person1")]):
        assert ("Ada", "tongue7") in {(row["head"], row["tail"]) for row in run.suggest(top=45, progress=False)}
        with pytest.warns(match="'Ada' has no training"):
            run.predict("Ada", "speaks")


def test_hubs_with_equal_edges_have_similarity_one(run):
    triples = [(hub, "knows", f"p{index}") for hub in ("Ada", "Bo") for index in range(600)]
    assert run.on(triples).similar("Ada")[0]["similarity"] == pytest.approx(1, abs=1e-3)


def test_removing_explained_edges_lowers_the_score(run, cli):
    splits = make_language_graph("")
    rng = random.Random(0)

    def score_without(triple, removed):
        train = [other for other in splits["train"] if other not in removed]
        return run.on(splits | {"train": train}).score([triple])[0]

    score_drops = []
    for triple in splits["test"][:8]:
        explanation = run.explain(*triple, top=3)
        explained = {(edge["head"], edge["relation"], edge["tail"]) for edge in explanation["edges"]}
        assert explained <= decode_triples(run.data, run.data.train)
        assert "held in" in explanation["paths"][0]["text"]
        entities = {name for head, _, tail in explained for name in (head, tail)}
        adjacent = [other for other in splits["train"] if other not in explained and entities & {other[0], other[2]}]
        control = rng.sample(adjacent, len(explained))
        score = score_without(triple, ())
        score_drops.append((score - score_without(triple, explained), score - score_without(triple, control)))
    explained_drop, control_drop = np.mean(score_drops, 0)
    assert explained_drop > max(1, 5 * control_drop)

    head, relation, tail = triple
    output = cli("explain", run.path, "--head", head, "--relation", relation, "--tail", tail, "--out", "why.png")
    assert "this pattern held in 110 of 110 cases" in output
    assert imread("why.png").std() > 0


def test_ablating_every_feature_group_is_rejected():
    with pytest.raises(InputError, match="ablation must leave at least one feature group, got no-paths"):
        gnnkg.Paths(1, ablation=list(gnnkg.Paths.ablations))


def test_study_runs_only_applicable_ablations():
    write_file(
        "s.yaml", "data: tree\nseeds: 0\nset: {epochs: 1}\nmodels: [distmult, paths]\nablations: [none, no-links, wni]"
    )
    assert gnnkg.run_study("s.yaml", "out")[1:] == (3, 0, 0)


def test_grail_split_sizes_match_published_protocol(real_data):
    data = gnnkg.read_facts("fb237_v1")
    splits = data.train, data.valid, data.inference_triples, data.test
    assert [len(split) for split in splits] == [4245, 489, 1993, 411]
