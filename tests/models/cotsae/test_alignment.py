import importlib
import json

import numpy as np
import pandas as pd
import pytest
import scipy.optimize
import torch
from helpers import write_file

import gnnkg
from gnnkg import InputError
from gnnkg.data.alignment import read_alignment
from gnnkg.evaluation.matching import match, propose_pairs
from gnnkg.models.cotsae.views.siamese import SEEDS_PER_STEP, SiameseView
from gnnkg.storage.datasets import compute_fingerprint

SETTINGS = {"seed_share": 0.3, "hidden_channels": 32, "value_channels": 128, "progress": False, "device": "cpu"}


def make_graph_pair(size=240, attribute_fraction=1.0, linked_fraction=1.0, dangling_count=0):
    """Make two noisy copies of a graph. The right one reuses the left's identifiers for other entities."""
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("абвгдежзик中文字λμν"), 7)) for _ in range(size + 2 * dangling_count)]
    has_edges = rng.random(size) < linked_fraction
    has_attribute = (rng.random(size) < attribute_fraction) | ~has_edges
    edges = rng.choice(np.flatnonzero(has_edges), (int(3 * linked_fraction * size), 2))
    relations = rng.integers(4, size=len(edges))
    permutation = rng.permutation(size)
    data = {"links": [(f"e{entity}", f"e{permutation[entity]}") for entity in range(size)]}
    for side_index, (side, ids) in enumerate([("left", np.arange(size)), ("right", permutation)]):
        triples = [(f"e{ids[h]}", f"{side}{r}", f"e{ids[t]}") for (h, t), r in zip(edges, relations)]
        data[side] = [triple for triple in triples if rng.random() < 0.9]
        data[side] += [(f"e{entity}", "is", "thing") for entity in ids]
        values = {f"e{ids[entity]}": words[entity][side_index:] for entity in np.flatnonzero(has_attribute)}
        values |= {f"only{n}": words[size + side_index * dangling_count + n] for n in range(dangling_count)}
        data[f"{side}_attributes"] = [(name, f"{side}-name", value) for name, value in values.items()]
    return data


def compute_hits_at_1(data, **settings):
    return gnnkg.train(data, "cotsae", **SETTINGS | settings).result["test"]["hits@1"]


def test_entity_without_data_in_one_view_is_scored_by_the_other():
    data = make_graph_pair()
    links = data["links"]
    isolated = {right for _, right in links[-20:]}
    data["right"] = [(head, relation, tail) for head, relation, tail in data["right"] if not isolated & {head, tail}]
    run = gnnkg.train(data | {"links": links[:-20]}, "cotsae", **SETTINGS | {"seed_share": 0.6})
    matches = run.tables("matches")["matches"]
    assert len(set(zip(matches["left"], matches["right"])) & set(links[-20:])) >= 17

    with torch.no_grad():
        attributes, structure = run.model()
        attributes[0] = 0
        joint = run.model.combine_views([attributes, structure], torch.empty(0, 2, dtype=torch.long))
    right = slice(run.data.left_size, None)
    torch.testing.assert_close(joint[right] @ joint[0], structure[right] @ structure[0])


def test_co_training_beats_either_view():
    data = make_graph_pair(attribute_fraction=0.0, linked_fraction=0.6)
    hits = compute_hits_at_1(data)
    assert hits > 0.85
    assert hits > compute_hits_at_1(data, structure=None) + 0.1
    assert hits > compute_hits_at_1(data, attributes=None) + 0.1
    assert hits >= compute_hits_at_1(data, co_training=False)


@pytest.mark.parametrize(
    "settings",
    [{"attributes": None, "epochs": 150, "lr": 0.02, "batch_size": 256}, {"structure": None, "epochs": 4}],
    ids=["transe", "gru"],
)
def test_paper_views_beat_chance(settings):
    assert compute_hits_at_1(make_graph_pair(size=120), recipe="paper", **settings) > 0.3  # chance is 0.012


@pytest.mark.parametrize("valid, expected", [([[0, 3]], [0, 1]), ([[0, 3], [1, 5]], [0])], ids=["correct", "wrong"])
def test_only_wrong_validation_match_raises_margin_threshold(valid, expected):
    margins = torch.tensor([0.9, 0.3, 0.01])
    vectors = torch.cat([torch.diag(margins), torch.eye(3)])
    pairs = propose_pairs(vectors, torch.arange(3), torch.arange(3, 6), torch.tensor(valid))
    assert pairs.tolist() == [[entity, entity + 3] for entity in expected]


def test_gru_view_samples_each_seed_about_once_per_epoch(monkeypatch):
    calls = []
    compute_loss = SiameseView.compute_loss
    monkeypatch.setattr(SiameseView, "compute_loss", lambda *args: calls.append(1) or compute_loss(*args))
    run = gnnkg.train(make_graph_pair(), "cotsae", recipe="paper", epochs=12, batch_size=64, **SETTINGS)
    assert len(calls) * SEEDS_PER_STEP / 12 == pytest.approx(len(run.data.train), rel=0.5)


def test_identifiers_do_not_leak_alignment():
    """Both graphs are the same star, so only names and row order distinguish the entities."""
    star = [(f"entity-{n:03}-{n * 7919}", "is", "thing") for n in range(150)]
    data = {"left": star, "right": star, "links": [(name, name) for name, _, _ in star]}
    metrics = gnnkg.train(data, "cotsae", epochs=12, **SETTINGS).result["test"]
    assert metrics["hits@1"] < 0.06
    assert metrics["recall"] < 0.06
    assert compute_hits_at_1(data, epochs=12, use_names=True) > 0.95


def test_dataset_is_independent_of_row_order():
    data = make_graph_pair()
    reversed_data = {key: rows[::-1] for key, rows in data.items()}
    assert compute_fingerprint(read_alignment(data)) == compute_fingerprint(read_alignment(reversed_data))


def test_exported_matches_omit_dangling_entities(cli):
    data = make_graph_pair(size=120, dangling_count=30)
    run = gnnkg.train(data, "cotsae", epochs=15, **SETTINGS)
    cli("export", run.path, "--what", "matches", "--out", ".")
    matches = pd.read_csv("matches.csv")
    assert matches["left"].is_unique
    assert matches["right"].is_unique
    assert matches["left"].str.startswith("only").sum() <= 1
    assert len(set(zip(matches["left"], matches["right"])) & set(data["links"])) >= 90
    assert run.result["test"]["precision"] > 0.97

    left, right = matches.loc[0, ["left", "right"]]
    assert json.loads(cli("predict", run.path, "--entity", left, "--include-known", "--json"))[0]["name"] == right
    assert run.predict(tail=right, include_known=True)[0]["name"] == left
    left_values = {value for entity, _, value in data["left_attributes"] if entity == left}
    assert left_values <= {row["value"] for row in run.explain(left, top=2)["edges"]}
    cli("export", run.path, "--what", "matches", "--format", "nt", "--out", ".")
    assert len(pytest.importorskip("rdflib").Graph().parse("matches.nt")) == (matches["status"] != "contradicted").sum()


def test_alignment_resumes_bit_for_bit(monkeypatch):
    train_module = importlib.import_module("gnnkg.pipeline.train")
    settings = SETTINGS | {"epochs": 12, "round_epochs": 2}
    data = make_graph_pair(size=60)
    expected = gnnkg.train(data, "cotsae", "uninterrupted", **settings)
    fit = train_module.fit
    monkeypatch.setattr(train_module, "fit", lambda *args: fit(*args, should_stop=lambda: True))
    for _ in range(len(expected.log) - 1):
        with pytest.raises(TimeoutError):
            gnnkg.train(data, "cotsae", "interrupted", **settings)
    resumed = gnnkg.train(data, "cotsae", "interrupted", **settings)
    assert torch.equal(resumed.inference_model.vectors, expected.inference_model.vectors)


def test_matching_has_maximum_weight():
    threshold = 0.6
    for _ in range(20):
        scores = torch.rand(7, 5)
        rows, columns, matched_scores = match(*scores.topk(5), 5, threshold)
        assert len(set(columns)) == len(rows)
        assert matched_scores == pytest.approx(scores[rows, columns].numpy())
        weights = (scores - threshold).clamp(min=0).numpy()
        expected = weights[scipy.optimize.linear_sum_assignment(weights, maximize=True)].sum()
        assert (matched_scores - threshold).sum() == pytest.approx(expected, abs=1e-5)


CELL = '<map><Cell><entity1 rdf:resource="urn:{}"/><entity2 rdf:resource="urn:{}"/><relation>{}</relation></Cell></map>'
LINK_FILES = {
    "links.csv": "theirs,ours\nurn:x,urn:a\nurn:y,urn:b\n",
    "links.nt": "".join(f"<urn:{a}> <http://www.w3.org/2002/07/owl#sameAs> <urn:{b}> .\n" for a, b in ("ax", "by")),
    "reference.rdf": '<rdf:RDF xmlns="urn:alignment" xmlns:rdf="urn:rdf">'
    + "".join(CELL.format(*fields) for fields in ("ax=", "by=", "ay%"))
    + "</rdf:RDF>",
}


@pytest.mark.parametrize("name", LINK_FILES)
def test_links_are_read_in_each_format(name):
    pytest.importorskip("rdflib")
    write_file("pair/left.ttl", '<urn:a> <urn:knows> <urn:b> ; <urn:name> "Анна"@ru, "--" .')
    write_file("pair/right.csv", "urn:x,knows,urn:y\n")
    write_file("pair/right_attributes.csv", "id,name,born\nurn:x,АННА,\nurn:y,,007\n")
    write_file(f"pair/{name}", LINK_FILES[name])
    data = read_alignment("pair")
    links = {(data.entities[left], data.entities[right]) for _, left, right in data.concat_splits()}
    assert links == {("urn:a", "urn:x"), ("urn:b", "urn:y")}
    assert data.values == ["анна", "007", "анна"]


@pytest.mark.parametrize(
    "link, message",
    [
        (("e0", "thing"), "row 21: 'e0' already has a partner .*row 1"),
        (("thing", "absent"), "row 21: Unknown entity of the right graph"),
    ],
)
def test_invalid_link_raises(link, message):
    data = make_graph_pair(size=20)
    with pytest.raises(InputError, match=message):
        read_alignment(data | {"links": [*data["links"], link]})


@pytest.mark.parametrize(
    "name, split_sizes",
    [
        ("OpenEA-D_Y_15K_V1", [3000, 1500, 10500]),
        ("SRPRS-DBP-WD-15K-V1", [3600, 900, 10500]),
        ("DOREMUS-HT", [57, 14, 167]),
    ],
)
def test_benchmarks_keep_their_splits(real_data, name, split_sizes):
    pytest.importorskip("rdflib")
    data = read_alignment(name)
    assert [len(data.train), len(data.valid), len(data.test)] == split_sizes
    from_path = read_alignment(real_data / name, seed_share=0.3 if name == "DOREMUS-HT" else None)
    assert compute_fingerprint(from_path) == compute_fingerprint(data)
