"""Invalid or ambiguous input gives an error or the correct result, never a wrong result."""

import json

import pandas as pd
import pytest
import torch
from helpers import QUICK_SETTINGS, decode_triples, write_file

import gnnkg
from gnnkg import InputError, read_facts
from gnnkg.data.dataset import SPLITS
from gnnkg.storage.datasets import compute_fingerprint
from gnnkg.study.config import Grid


@pytest.mark.parametrize(
    "class_name, args, kwargs",
    [
        ("WGCN", (4, 2), {"normalize": "degre"}),
        ("RGCN", (4, 2), {"normalize": "bogus"}),
        ("CompGCN", (4, 2), {"num_layers": 0}),
        ("CompGCN", (4, 2), {"init_maps": "identiy"}),
        ("LTE", (4, 2), {"dropout": 1.5}),
        ("ConvE", (200,), {"layout": "stack"}),
        ("TransE", (8,), {"p": 3}),
    ],
)
def test_invalid_module_argument_raises(class_name, args, kwargs):
    with pytest.raises(InputError, match=f"{next(iter(kwargs))} must be"):
        getattr(gnnkg, class_name)(*args, **kwargs)


def test_single_post_layer_is_accepted_as_string():
    assert [type(layer) for layer in gnnkg.CompGCN(4, 2, after="relu").post_layers[0]] == [torch.nn.ReLU]


def test_out_of_range_relation_id_raises():
    model = gnnkg.LinkPredictor(gnnkg.LTE(4, 2, 8), gnnkg.RotatE(8))
    ids = torch.tensor([0, 1])
    with pytest.raises(IndexError):
        model(torch.stack([ids, ids + 1]), ids, ids, ids + 3)


def test_any_arity_reader_keeps_triple_column_order():
    assert compute_fingerprint(read_facts("nations", any_arity=True)) == compute_fingerprint(read_facts("nations"))
    data = read_facts([("in", "a", "b"), ("in", "b", "c")], any_arity=True, train_on_all=True)
    assert decode_triples(data) == {("a", "in", "b"), ("b", "in", "c")}


@pytest.mark.parametrize("text", ["source,target,weight\na,b,2\nb,c,1\n", "a,b,0.5\nb,c,1\nc,a,0.5\n"])
def test_weighted_edge_list_requires_columns(text):
    with pytest.raises(InputError, match="may be weights"):
        read_facts(write_file("edges.csv", text))
    assert "a" in read_facts("edges.csv", columns="1,3,2", train_on_all=True).entities


def test_dict_of_paths_is_read_as_splits():
    data = read_facts({"train": write_file("one.csv", "a,r,b\nb,r,c\n"), "test": str(write_file("two.csv", "a,r,c\n"))})
    assert decode_triples(data, data.test) == {("a", "r", "c")}


def test_warm_start_inherits_splits_recipe_and_targets():
    triples = sorted(decode_triples(read_facts("nations")))
    parent = gnnkg.train(triples[5:], "distmult", "parent", recipe="paper", targets="embassy", **QUICK_SETTINGS)
    child = gnnkg.train(triples, out="child", start_from="parent", **QUICK_SETTINGS)
    for split in SPLITS:
        parent_triples = decode_triples(parent.data, parent.data.get_split(split))
        assert parent_triples <= decode_triples(child.data, child.data.get_split(split))
    assert [child.settings[key] for key in ("recipe", "loss", "data.targets")] == ["paper", "bce", ["embassy"]]
    assert [answer["name"] for answer in child.predict("usa", tail="uk", include_known=True)] == ["embassy"]
    with pytest.raises(InputError, match="only context"):
        child.predict("usa", "treaties")


def test_score_requires_complete_triples(nations):
    triple = "usa", "embassy", "uk"
    assert nations.score(pd.DataFrame([triple])) == nations.score([triple])
    for invalid in triple, [("usa", "embassy", None)]:
        with pytest.raises(InputError, match="whole"):
            nations.score(invalid)


def test_explain_defaults_to_best_relation(nations):
    assert nations.explain("usa", tail="uk")["relation"] == nations.predict("usa", tail="uk")[0]["name"]


def test_study_variants_include_control():
    grid = Grid(write_file("study.yaml", "data: nations\nseeds: 0\nmodels: distmult\nvariants: {hot: {lr: 0.1}}"))
    assert [job.row["variant"] for job in grid.list_jobs()] == ["", "hot"]


def test_study_with_different_tasks_raises():
    with pytest.raises(InputError, match="distmult and on2vec would not compare"):
        Grid(write_file("study.yaml", "data: nations\nmodels: [distmult, on2vec]")).list_jobs()


def test_inspect_describes_both_graphs_of_alignment(cli):
    for name, text in ("left", "a,in,b\nb,in,c\n"), ("right", "x,of,y\n"), ("links", "a,x\nb,y\n"):
        write_file(f"pair/{name}.csv", text)
    report = json.loads(cli("inspect", "pair", "--model", "cotsae", "--json"))
    assert [report[side][key] for side in ("left", "right") for key in ("entities", "facts")] == [3, 2, 2, 1]


def test_single_entity_graph_prints_error(cli):
    assert "only one entity" in cli("train", write_file("loop.csv", "a,r,a\n"), fails=True)


def test_conflicting_settings_print_error(cli):
    assert "given twice" in cli("train", "nations", "--epochs", 2, "--set", "epochs=3", fails=True)
    assert "with loss=bce" in cli("train", "nations", "--set", "loss=bce", "--set", "negatives=5", fails=True)


def test_level_export_requires_modulus():
    run = gnnkg.train("nations", "hake", modulus=False, **QUICK_SETTINGS)
    with pytest.raises(InputError, match="no levels"):
        run.tables("levels")


def test_complete_graph_has_no_proposals():
    run = gnnkg.train([("a", "r", "b"), ("b", "r", "a")], "on2vec", **QUICK_SETTINGS)
    assert run.tables("proposals")["proposals"].empty
