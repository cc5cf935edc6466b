"""Prediction, explanation, export, plots and breakdowns."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.stats
import torch
from helpers import QUICK_SETTINGS, decode_triples, write_file
from matplotlib.image import imread

import gnnkg
from gnnkg import InputError


def get_names(answers):
    return [answer["name"] for answer in answers]


@pytest.mark.parametrize("anchor_role", ["head", "tail"])
def test_predictions_match_module_logits(nations, anchor_role):
    data = nations.data
    anchor = torch.tensor([data.entities.index("cuba")])
    edge_type = torch.tensor([data.relations.index("embassy") + (data.num_relations if anchor_role == "tail" else 0)])
    logits = nations.model(*nations.inference_model.context.graph.triples(), anchor, edge_type)[0]
    answers = nations.predict(relation="embassy", top=99, include_known=True, **{anchor_role: "cuba"})
    order = logits.argsort(descending=True)
    order = order[order != anchor]  # embassy has no self-loop
    assert get_names(answers) == [data.entities[entity] for entity in order]
    assert [answer["score"] for answer in answers] == pytest.approx(logits.log_softmax(0)[order].tolist(), abs=1e-5)


def test_predictions_omit_known_triples(nations):
    known = decode_triples(nations.data)
    expected = {tail for tail in nations.data.entities if ("cuba", "embassy", tail) not in known}
    assert set(get_names(nations.predict("cuba", "embassy", top=99))) == expected - {"cuba"}


def test_relation_scores_match_triple_scores(nations):
    known = decode_triples(nations.data)
    answers = nations.predict(head="uk", tail="usa", top=999)
    assert set(get_names(answers)) == {name for name in nations.data.relations if ("uk", name, "usa") not in known}
    scores = nations.score([("uk", relation, "usa") for relation in get_names(answers)])
    assert scores == pytest.approx([answer["score"] for answer in answers], abs=1e-5)


def test_query_file_matches_single_queries(nations, cli):
    write_file("queries.csv", "tail,relation,head\n?,embassy,cuba\nusa,embassy,\nusa,embassy,uk\n")
    write_file("names.txt", "china\nburma \n")
    output = cli("predict", nations.path, "--queries", "queries.csv", "--candidates", "names.txt", "--include-known")
    rows = list(csv.DictReader(io.StringIO(output)))
    expected = nations.predict("cuba", "embassy", candidates=["china", "burma"], include_known=True)
    assert len(rows) == 5
    assert get_names(rows[:2]) == get_names(expected)
    assert float(rows[4]["score"]) == pytest.approx(nations.score([("uk", "embassy", "usa")])[0], abs=1e-5)


def test_invalid_query_prints_error(nations, cli):
    write_file("queries.csv", "cuba,embassy,?\nbrasil,embassy,?\n")
    stderr = cli("predict", nations.path, "--queries", "queries.csv", fails=True)
    assert "line 2: Unknown entity 'brasil'. Did you mean 'brazil'" in stderr
    assert "all but one" in cli("predict", nations.path, "--head", "uk", fails=True)


@pytest.mark.parametrize("text", ["uk,usa,cuba\n", "uk\tusa\tcuba", "name,note\nuk,x\nusa,y\ncuba,z\n"])
@pytest.mark.parametrize("name", ["names.csv", "names.txt"])
def test_candidate_file_is_read_in_each_layout(nations, cli, name, text):
    command = "predict", nations.path, "--head", "china", "--relation", "embassy", "--include-known", "--json"
    answers = json.loads(cli(*command, "--candidates", write_file(name, text)))
    assert set(get_names(answers)) == {"uk", "usa", "cuba"}
    assert "'mars', 'venus'" in cli(*command, "--candidates", write_file(name, "uk\nmars\nvenus\n"), fails=True)


def test_queries_accept_labels_and_answers_include_them(cli):
    write_file("labels.tsv", "uk\tUnited Kingdom\nusa\tUnited States, The\nchina\tEast\nindia\tEast\n")
    run = gnnkg.train("nations", "distmult", labels=["labels.tsv"], **QUICK_SETTINGS)
    output = cli("predict", run.path, "--head", "United Kingdom", "--relation", "embassy", "--tail", "usa", "--json")
    answers = json.loads(output)
    assert answers == run.predict("uk", "embassy", "usa")
    assert answers[0]["label"] == "United States, The"
    with pytest.raises(InputError, match="label of china, india"):
        run.predict("East", "embassy")


@pytest.mark.parametrize("model", ["distmult", "typer"])
def test_relation_prediction_memory_is_independent_of_query_count(model):
    triples = [(f"e{n % 50}", f"r{n}", f"e{(n + 1) % 50}") for n in range(3000)]
    run = gnnkg.train({"train": triples}, model, columns="1,2,3", train_on_all=True, **QUICK_SETTINGS | {"epochs": 1})

    def measure_largest_allocation(query_count):
        with torch.profiler.profile(profile_memory=True) as profile:
            answers = run.predictor.predict([(None, f"e{n}", "e0") for n in range(query_count)])
        assert len(answers) == query_count
        return max(event.self_cpu_memory_usage for event in profile.events())

    assert measure_largest_allocation(40) <= 1.5 * measure_largest_allocation(4)


def test_exports_and_breakdowns_match_result(nations, cli):
    cli("export", nations.path, "--what", "ranks", "--out", ".")
    cli("export", nations.path, "--out", ".", "--format", "parquet")
    ranks = pd.read_csv("ranks-test.csv")
    assert (1 / ranks["rank"]).mean() == pytest.approx(nations.result["test"]["mrr"])
    embeddings = pd.read_parquet("entities.parquet").set_index("name").loc[nations.data.entities]
    assert np.array_equal(embeddings, nations.model.encode(nations.inference_model.context.graph).head.detach())
    for by, column in ("side", "asked"), ("relation", "relation"):
        breakdown = json.loads(cli("evaluate", nations.path, "--by", by, "--json"))
        expected = ranks.groupby(column)["rank"].mean().to_dict()
        assert {group: metrics["mr"] for group, metrics in breakdown.items()} == pytest.approx(expected)
    for by in "category", "degree":
        assert sum(metrics["queries"] for metrics in nations.breakdown(by).values()) == len(ranks)


def test_special_characters_in_names_are_not_interpreted(cli):
    names = ["=1+1", "@x", "$\\frac$", "[bold]b[/x]", "007", "a\x1b[2Jb"]
    run = gnnkg.train([(a, "$_$", b) for a in names for b in names if a < b], "compgcn+distmult", **QUICK_SETTINGS)
    cli("export", run.path, "--out", ".")
    first_column = {row[0] for row in csv.reader(Path("entities.csv").read_text().split("\n")[:-1])}
    assert first_column == {"name", "'=1+1", "'@x", *names[2:]}
    output = cli("predict", run.path, "--head", "007", "--relation", "$_$", "--include-known")
    assert "[bold]b[/x]" in output
    assert "\x1b" not in output
    cli("explain", run.path, "--head", "$\\frac$", "--relation", "$_$", "--out", "explanation.png")
    cli("plot", run.path, "--out", "curves.png")
    assert imread("explanation.png").std() > 0
    assert imread("curves.png").std() > 0


def test_explanation_finds_planted_edges():
    run = gnnkg.train("context-control", "compgcn+distmult", targets=["member"], hidden_channels=32, progress=False)
    for item, _, group in sorted(decode_triples(run.data, run.data.test))[:5]:
        edges = run.explain(item, "member", group, top=3)["edges"]
        assert {(edge["head"], edge["relation"]) for edge in edges} == {(item, "near")}
        assert all(edge["tail"].startswith(group.replace("group", "marker") + ".") for edge in edges)


@pytest.mark.parametrize("model, ablation", [("lte+distmult", ""), ("rgcn+distmult", "wni"), ("wgcn+distmult", "rat")])
def test_explain_raises_without_message_passing(model, ablation):
    run = gnnkg.train("nations", model, ablation=ablation, **QUICK_SETTINGS)
    with pytest.raises(InputError, match="Cannot explain"):
        run.explain("uk", "embassy")


def test_hake_moduli_correlate_with_tree_depth(cli):
    tree = [(str(node), "is_a", str((node - 1) // 3)) for node in range(1, 364)]
    run = gnnkg.train(tree, "hake", columns=[1, 2, 3], train_on_all=True, hidden_channels=64, progress=False)
    levels = run.tables("levels")["levels"]
    depth = np.floor(np.log(2 * levels["name"].astype(int) + 1.5) / np.log(3))
    assert scipy.stats.spearmanr(depth, levels["modulus"]).statistic > 0.7
    cli("plot", run.path, "--relation", "is_a", "--head", "100", "--tail", "0", "--out", "polar.png")
    assert imread("polar.png").std() > 0


def test_hake_defaults_reach_maximum_depth_correlation():
    levels = gnnkg.train("tree", "hake", progress=False).tables("levels")["levels"]
    depth = levels["name"].str.count(r"\.")
    # Ties in depth limit a perfect order to 0.755.
    assert depth.corr(levels["modulus"], "spearman") > 0.74
