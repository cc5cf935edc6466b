"""NBFNet against a dense reference, and through the public API."""

import json
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from helpers import decode_triples, write_file
from synthetic_graphs import make_language_graph, write_splits
from torch.testing import assert_close

import gnnkg
from gnnkg import Graph, InputError, NBFNet, NBFNetConv
from gnnkg.pipeline.build import build_trainer
from gnnkg.pipeline.run_spec import RunSpec

NUM_NODES = 9  # the last two have no edge
NUM_RELATIONS = 2
SETTINGS = {"num_layers": 3, "hidden_channels": 16, "epochs": 2, "lr": 0.01, "progress": False, "device": "cpu"}
HEADS = torch.tensor([0, 3, 3, 8])
RELATIONS = torch.tensor([1, 0, 2, 3])


def sample_edges():
    ring = torch.stack([torch.arange(7), torch.arange(1, 8) % 7])
    return torch.cat([ring, torch.randint(7, (2, 8))], 1), torch.randint(NUM_RELATIONS, (15,))


def compute_reference_logits(model, edge_index, edge_type, head, relation):
    """Follow the paper's formulas for one query, one node at a time."""
    edges = [(u, r, v) for (u, v), r in zip(edge_index.T.tolist(), edge_type.tolist())]
    edges += [(v, r + NUM_RELATIONS, u) for u, r, v in edges]
    degree = torch.tensor([1 + sum(v == node for *_, v in edges) for node in range(NUM_NODES)]).double()
    scale = degree.log() / degree.log()[degree > 1].mean().nan_to_num(1)
    query = model.query[relation]
    x = boundary = F.one_hot(head, NUM_NODES)[:, None] * query
    for embedding, conv in zip(model.relations, model.convs):
        w = embedding.of_query(query).view(2 * NUM_RELATIONS, -1) if embedding.free is None else embedding.free[:, 0]
        aggregated = []
        for node in range(NUM_NODES):
            messages = torch.stack([boundary[node], *(x[u] * w[r] for u, r, v in edges if v == node)])
            deviation = messages.var(0, correction=0).clamp(min=1e-6).sqrt()
            statistics = torch.cat([messages.mean(0), messages.amax(0), messages.amin(0), deviation])
            scaled = [statistics, statistics * scale[node], statistics / scale[node].clamp(min=0.01)]
            aggregated.append(messages.sum(0) if conv.aggregation == "sum" else torch.cat(scaled))
        x = x + conv.norm(conv.linear(torch.cat([x, torch.stack(aggregated)], 1))).relu()
    return model.out(model.hidden(torch.cat([x, query.expand(NUM_NODES, -1)], 1)).relu())[:, 0]


def assert_matches_reference(model, logits, edge_index, edge_type):
    queries = zip(HEADS, RELATIONS)
    expected = torch.stack([compute_reference_logits(model, edge_index, edge_type, *query) for query in queries])
    assert_close(logits, expected)
    parameters = list(model.parameters())
    output_gradient = torch.randn_like(expected)
    gradients, expected_gradients = (
        torch.autograd.grad(output, parameters, output_gradient, materialize_grads=True)
        for output in (logits, expected)
    )
    assert_close(gradients, expected_gradients, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("fused", [True, False])
@pytest.mark.parametrize("aggregation, dependent", [("sum", True), ("pna", True), ("pna", False)])
def test_logits_match_reference_with_and_without_masked_edges(aggregation, dependent, fused):
    model = NBFNet(NUM_RELATIONS, 6, 3, aggregation, dependent, fused=fused).double()
    edge_index, edge_type = sample_edges()
    assert_matches_reference(model, model(edge_index, edge_type, HEADS, RELATIONS), edge_index, edge_type)
    graph = Graph.from_triples(edge_index, edge_type, NUM_NODES, NUM_RELATIONS)
    score = model.scorer(graph.without([0]).without(torch.arange(15).clamp(min=1) < 3))
    assert_matches_reference(model, score(HEADS, RELATIONS), edge_index[:, 3:], edge_type[3:])
    with torch.no_grad():
        chunked_logits = score(HEADS, RELATIONS, torch.tensor([8, 2]))
    assert_close(chunked_logits, score(HEADS, RELATIONS)[:, [8, 2]])


@pytest.mark.parametrize("aggregation", ["sum", "pna"])
def test_wni_equals_model_without_edges(aggregation):
    model = NBFNet(NUM_RELATIONS, 6, 2, aggregation, ablation="wni").double()
    edge_index, edge_type = sample_edges()
    assert_matches_reference(model, model(edge_index, edge_type, HEADS, RELATIONS), edge_index[:, :0], edge_type[:0])


def test_rat_resamples_only_sources():
    graph = Graph.from_triples(*sample_edges(), NUM_NODES, NUM_RELATIONS)
    rewired = NBFNet(NUM_RELATIONS, ablation="rat").scorer(graph).graph
    assert rewired.edge_index[1].equal(graph.edge_index[1])
    assert rewired.edge_type.equal(graph.edge_type)
    assert (rewired.edge_index[0] != graph.edge_index[0]).float().mean() > 0.5


def test_overridden_message_is_used():
    class TranslationConv(NBFNetConv):
        def message(self, x_j, relation, edge_type):
            return x_j + relation[edge_type]

    conv = TranslationConv(4, 1)
    x = torch.randn(2, 1, 4)
    relation = torch.randn(1, 1, 4)
    expected = x[1] + conv.norm(conv.linear(torch.cat([x[1], x[0] + relation[0]], 1))).relu()
    assert_close(conv(x, 0 * x, relation, torch.tensor([[0], [1]]), torch.tensor([0]))[1], expected)


@pytest.mark.parametrize("remove_one_hop", [False, True])
def test_step_masks_its_triples_without_sorting_edges(remove_one_hop, monkeypatch):
    spec = RunSpec.create("nbfnet", overrides={"remove_one_hop": remove_one_hop, "num_layers": 1})
    data = spec.read_data("nations")
    trainer = build_trainer(data, spec.resolve(data), torch.device("cpu"))
    batch = trainer.make_batches()[0]
    edges = torch.stack(trainer.task.objective.get_triples(batch), 1).tolist()
    expected = {(r, h, t) if r < data.num_relations else (r - data.num_relations, t, h) for h, r, t in edges}
    triples = list(map(tuple, data.train.tolist()))
    if remove_one_hop:
        pairs = {frozenset(triple[1:]) for triple in expected}
        expected = {triple for triple in triples if frozenset(triple[1:]) in pairs}
    assert {triples[row] for row in trainer.task.find_triples_to_mask(batch)} == expected
    trainer.step(batch)
    monkeypatch.setattr("gnnkg.ops.Incidence.__init__", None)
    assert trainer.step(trainer.make_batches()[0]).isfinite()


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("nbfnet")
    return gnnkg.train(make_language_graph(""), "nbfnet", directory, targets="speaks", **SETTINGS | {"epochs": 6})


def test_planted_rule_transfers_to_unseen_entities(run, cli):
    directory = write_splits("new", make_language_graph("new ", seed=1))
    assert json.loads(cli("evaluate", run.path, "--graph", directory, "--by", "side", "--json"))["tail"]["mrr"] > 0.9
    assert run.on(add=[("Ada", "lives in", "town7")]).predict("Ada", "speaks")[0]["name"] == "tongue7"


def test_removing_explained_edges_lowers_the_score(run):
    splits = make_language_graph("")
    triple = splits["test"][0]
    explanation = run.explain(*triple, top=3)
    assert explanation["paths"][0]["steps"][0]["relation"] == "lives in"
    explained = {(edge["head"], edge["relation"], edge["tail"]) for edge in explanation["edges"]}
    assert explained <= decode_triples(run.data, run.data.train)
    reduced_run = run.on(splits | {"train": [other for other in splits["train"] if other not in explained]})
    assert reduced_run.score([triple])[0] < explanation["score"] - 1


def test_explain_rejects_ablated_run():
    run = gnnkg.train(make_language_graph("", people=60), "nbfnet", ablation="rat", targets="speaks", **SETTINGS)
    with pytest.raises(InputError, match="this run has ablation=rat"):
        run.explain("person1", "speaks")


def test_study_reports_both_path_claims(cli):
    write_splits("triples", make_language_graph("", people=60))
    settings = "set: {targets: speaks, epochs: 8, hidden_channels: 16}\nmodels: [paths, nbfnet]\nablations: [none, rat]"
    cli("study", write_file("s.yaml", f"data: triples\nseeds: [0, 1]\n{settings}"), "--out", "out", "--workers", 1)
    report = Path("out/report.md").read_text("utf-8")
    assert "| 9. A path GNN loses" in report
    assert "| 10. Counting paths" in report
    assert "RAT changes little" not in report
