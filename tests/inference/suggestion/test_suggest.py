"""`suggest`, `similar` and the popularity baseline."""

import json
import random
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK_SETTINGS, decode_triples, write_file
from synthetic_graphs import make_cliques, make_language_graph

import gnnkg
from gnnkg import InputError
from gnnkg.data.dataset import Dataset
from gnnkg.inference.suggestion.suggester import compute_average_precision, select_calibration_relations

PATHS_SETTINGS = {"epochs": 4, "hidden_channels": 16, "progress": False, "device": "cpu"}


def get_triples(rows):
    return [(row["head"], row["relation"], row["tail"]) for row in rows]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Ten people's languages are in no split."""
    splits = make_language_graph("")
    splits["test"] = splits["test"][:10]
    return gnnkg.train(splits, "paths", tmp_path_factory.mktemp("suggest"), **PATHS_SETTINGS)


def test_missing_triples_rank_first_and_known_triples_are_excluded(run, cli):
    rows = json.loads(cli("suggest", run.path, "--top", 300, "--json"))
    assert set(get_triples(rows[:10])) == set(make_language_graph("")["test"][10:])
    assert len(set(get_triples(rows))) == 300 and not set(get_triples(rows)) & decode_triples(run.data)
    assert all(row["head"] != row["tail"] for row in rows)
    precision = [row["precision"] for row in rows]
    assert precision == sorted(precision, reverse=True) and precision[9] > 0.3 > 0.05 > precision[20] >= 0
    assert run.suggest(top=7) == rows[:7]


def test_relation_option_restricts_list_and_check(run, cli):
    assert {row["relation"] for row in run.suggest("knows")} == {"knows"}
    result = run.check_suggestions("speaks", top=20)
    assert np.mean([decile["observed"] for decile in result["tenths"]]) == 0.5 and result["test_facts"] == 10
    assert "Did you mean 'speaks'" in cli("suggest", run.path, "--relation", "speak", fails=True)
    assert "test triples of 'knows'" in cli("suggest", run.path, "--relation", "knows", "--check", fails=True)


def test_stated_precision_matches_observed_precision_on_test_split():
    result = gnnkg.train(
        "umls", "distmult", **QUICK_SETTINGS | {"epochs": 20, "hidden_channels": 32}
    ).check_suggestions(top=1500)
    stated, observed = (np.array([decile[key] for decile in result["tenths"]]) for key in ("stated", "observed"))
    # The fit sees a graph that is missing more triples, so it may understate where precision falls steeply.
    assert (stated - observed).max() < 0.1 and np.abs(stated - observed).mean() < 0.05
    assert stated[0] > 2 * stated[-1]


def test_rare_relation_is_pooled_with_next_rarest_relations():
    def make_triples(*counts):
        return np.repeat([[relation, 0, 1] for relation in range(len(counts))], counts, 0)

    train = make_triples(900, 20, 300, 10, 200)
    valid = make_triples(7000, 30, 1500, 0, 1470)
    data = Dataset(["a", "b"], list("pqrst"), train, valid, make_triples(0))
    assert select_calibration_relations(data, [1]) == ([1, 2, 3, 4], 0.3)
    assert select_calibration_relations(data, [2]) == ([2], 1)


def test_average_precision_counts_unlisted_positives_as_zero():
    assert compute_average_precision(np.array([True, False, False, True]), 3) == pytest.approx((1 + 2 / 4) / 3)


def test_added_triples_and_inference_graph_get_suggestions(run):
    assert ("Ada", "speaks", "tongue7") in get_triples(run.on(add=[("Ada", "lives in", "town7")]).suggest("speaks", 11))
    new = make_language_graph("new ", seed=1)
    rows = run.on(new["train"]).suggest("speaks", 40)
    assert set(get_triples(rows)) == {*new["valid"], *new["test"]} and rows[0]["precision"] > 0.3


@pytest.mark.parametrize("model", ["compgcn+conve", "hake", "nbfnet", "on2vec"])
def test_every_triple_model_supports_suggest_and_similar(model):
    run = gnnkg.train("nations", model, **QUICK_SETTINGS | {"epochs": 1})
    rows = run.suggest(top=10**6)
    listed = {*get_triples(rows), *decode_triples(run.data)}
    assert len(listed) == len(rows) + len(run.data.concat_splits())
    assert len({(relation, frozenset([head, tail])) for head, relation, tail in listed}) == 55 * 14 * 13 / 2
    assert all(0 <= row["precision"] <= 1 for row in rows)
    assert len(run.similar("uk", 3)) == 3


@pytest.mark.parametrize("both_ways", [False, True])
def test_symmetric_pair_is_listed_once_and_known_pairs_are_excluded(both_ways):
    run = gnnkg.train(make_cliques(both_ways), "distmult", train_on_all=True, **QUICK_SETTINGS | {"epochs": 20})
    pairs = {frozenset(triple[::2]) for triple in get_triples(run.suggest())}
    assert len(pairs) == 100 and not pairs & {frozenset(triple[::2]) for triple in make_cliques(both_ways)}


def test_symmetric_pair_is_listed_once_when_some_reverses_are_missing():
    triples = [triple for index, triple in enumerate(make_cliques(both_ways=True)) if index % 19]
    run = gnnkg.train(triples, "distmult", train_on_all=True, **QUICK_SETTINGS | {"epochs": 20})
    assert len({frozenset(triple[::2]) for triple in get_triples(run.suggest())}) == 100


def test_hypergraph_model_raises_input_error():
    with pytest.raises(InputError, match="graphs of triples"):
        gnnkg.train("nations", "typer", **QUICK_SETTINGS | {"epochs": 1}).suggest()


def test_precision_is_none_without_validation_split(cli):
    run = gnnkg.train("nations", "distmult", train_on_all=True, **QUICK_SETTINGS)
    assert {row["precision"] for row in run.suggest()} == {None}
    cli("suggest", run.path, "--top", 2, "--out", "page.html")
    assert "<meter" not in Path("page.html").read_text("utf-8")


def test_output_escapes_names_and_does_not_overwrite_user_files(cli):
    special_names = {"tongue": "<script>", "person": "=cmd|", "town": "{{7*7}}"}
    splits = make_language_graph("")
    for old, new in special_names.items():
        splits = {
            key: [tuple(part.replace(old, new) for part in triple) for triple in triples]
            for key, triples in splits.items()
        }
    run = gnnkg.train(splits | {"test": splits["test"][:10]}, "paths", **PATHS_SETTINGS)
    cli("suggest", run.path, "--top", 3, "--out", "page.html")
    page = Path("page.html").read_text("utf-8")
    assert "<script" not in page and "&lt;script&gt;" in page and "{{7*7}}" in page and "http" not in page
    assert page.count("<details>") == 3 and "this pattern held in 110 of 110 cases" in page
    for top in 3, 4:
        cli("suggest", run.path, "--top", top, "--out", "list.csv")
    assert pd.read_csv("list.csv")["head"].str.startswith("'=cmd").tolist() == [True] * 4
    assert "exists" in cli("suggest", run.path, "--out", write_file("mine.csv", "notes"), fails=True)
    assert Path("mine.csv").read_text() == "notes"


def test_answers_satisfy_type_constraints(cli):
    randrange = random.Random(0).randrange
    triples = [
        (f"drug{randrange(12)}", r, f"{entity_type}{randrange(9)}")
        for r, entity_type in [("treats", "ill"), ("binds", "gene")] * 40
    ]
    names = sorted({name for triple in triples for name in triple[::2]})
    write_file(
        "nodes.csv",
        "id,name,kind\n" + "".join(f"{name},{name.upper()},{name.rstrip('0123456789')}\n" for name in names),
    )
    run = gnnkg.train(triples, "distmult", nodes="nodes.csv", **QUICK_SETTINGS)
    rows = run.suggest("treats", 1000)
    assert len(rows) == 12 * 9 - len({triple for triple in triples if triple[1] == "treats"})
    assert all(row["head_label"].startswith("DRUG") and row["tail"].startswith("ill") for row in rows)
    assert {answer["name"][:3] for answer in run.predict("DRUG1", "treats", top=99, include_known=True)} == {"ill"}
    assert {answer["name"][:4] for answer in run.predict(relation="binds", tail="gene1", top=99)} == {"drug"}
    assert [answer["name"] for answer in run.predict("drug1", "treats", candidates=["gene1"])] == ["gene1"]
    with pytest.warns(match="'ill1' is not of an entity type that 'treats' takes there"):
        run.predict("ill1", "treats")
    assert {answer["name"][:4] for answer in json.loads(cli("similar", run.path, "--entity", "GENE1", "--json"))} == {
        "gene"
    }


def test_similar_equals_cosine_of_exported_embeddings(nations, run):
    table = nations.tables()["entities"].set_index("name")
    unit = table.div(np.linalg.norm(table, axis=1), axis=0)
    expected = (unit @ unit.loc["uk"]).drop("uk").nlargest(4)
    assert {row["name"]: row["similarity"] for row in nations.similar("uk", 4)} == pytest.approx(
        dict(expected), abs=1e-5
    )
    assert {int(row["name"].removeprefix("town")) % 12 for row in run.similar("town3")} == {3}


def test_popularity_baseline_matches_brute_force_ranks(nations, cli):
    data = nations.data
    reciprocals = []
    known = set(map(tuple, data.concat_splits().tolist()))
    degree = Counter(data.train[:, 1:].ravel().tolist())
    for triple in data.test.tolist():
        for position in 1, 2:
            count = Counter(row[position] for row in data.train.tolist() if row[0] == triple[0])
            answer_key = count[triple[position]], degree[triple[position]]
            negatives = [
                (count[e], degree[e])
                for e in range(14)
                if (*triple[:position], e, *triple[position + 1 :]) not in known
            ]
            reciprocals.append(
                1 / (1 + sum(negative > answer_key for negative in negatives) + negatives.count(answer_key) / 2)
            )
    assert nations.result["popularity"]["mrr"] == pytest.approx(np.mean(reciprocals))
    assert "by popularity alone" in cli("train", "nations", "--model", "distmult", "--epochs", 1)
