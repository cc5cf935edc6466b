import itertools
import statistics

import pytest
import torch
from helpers import QUICK_SETTINGS, decode_triples, write_file
from torch.testing import assert_close

import gnnkg
from gnnkg import InputError
from gnnkg.data.dataset import RELATION
from gnnkg.data.ontology import read_ontology
from gnnkg.models.on2vec.model import SOURCE, TARGET
from gnnkg.pipeline.build import build_trainer


def make_grouped_ontology(group_count=14, group_size=9):
    """`above` is a strict order within a group, so it is transitive. `rival` and `ally` link groups symmetrically."""
    triples = []
    for group, a, b in itertools.product(range(group_count), range(group_size), range(group_size)):
        head = f"c{group}.{a}"
        if a < b:
            triples.append((head, "above", f"c{group}.{b}"))
        if (a + b) % 2:
            triples.append((head, "rival", f"c{group ^ 1}.{b}"))
            triples.append((head, "ally", f"c{(group + group_count // 2) % group_count}.{b}"))
    return triples


def test_each_relation_is_scored_with_its_own_matrices():
    model = gnnkg.On2Vec(7, 3, hidden_channels=5)
    source = torch.arange(4)
    target = torch.arange(3, 7)
    x = model.entity
    a, b = model.maps
    expected = torch.stack(
        [(x[source] @ a[r].T + model.relation[r] - x[target] @ b[r].T).norm(dim=1) for r in range(3)], 1
    )
    assert_close(model(source, target), expected)
    relation = torch.tensor([2, 0, 2, 1])
    for anchor, side, answer in (source, TARGET, target), (target, SOURCE, source):
        distances = model.compute_concept_distances(anchor, relation, side)
        assert_close(distances[range(4), answer], expected[range(4), relation])


def test_projections_learn_relations_that_transe_cannot():
    on2vec = gnnkg.train(make_grouped_ontology(), "on2vec", progress=False)
    transe = gnnkg.train(make_grouped_ontology(), "on2vec", projections=False, progress=False)
    triples = on2vec.inference_model.context.to_tensor(on2vec.data.test)
    score = on2vec.inference_model.make_ranking_scores("test")
    assert torch.equal(score(triples, RELATION), score(triples * torch.tensor([0, 1, 1]), RELATION))
    assert all(row["hits@1"] > 0.9 for row in on2vec.breakdown("relation").values())
    assert min(row["hits@1"] for row in transe.breakdown("relation").values()) < 0.6
    metrics = on2vec.result["test"]
    majority_relation = statistics.mode(on2vec.data.train[:, RELATION].tolist())
    assert metrics["majority_hits@1"] == pytest.approx((on2vec.data.test[:, RELATION] == majority_relation).mean())
    assert metrics["verification"] > 0.85
    assert metrics["raw_hits@1"] <= metrics["hits@1"]


def test_removed_triples_are_proposed():
    triples = make_grouped_ontology()
    removed = set(triples[::9])
    run = gnnkg.train([triple for triple in triples if triple not in removed], "on2vec", test_share=0, progress=False)
    table = run.tables("proposals")["proposals"]
    proposals = list(table[["head", "relation", "tail"]].itertuples(index=False, name=None))
    assert not set(proposals) & decode_triples(run.data)
    assert len(set(proposals[:50]) & removed) > 15
    assert table["precision"][:20].tolist() == pytest.approx([row["precision"] for row in run.suggest(top=20)])
    assert run.predict(*proposals[0])[0]["precision"] == pytest.approx(table["precision"][0], abs=0.1)


def test_no_answer_is_verified_on_random_graph():
    triples = [(f"c{h}", f"r{r % 3}", f"c{t}") for h, r, t in torch.randint(60, (600, 3)).tolist()]
    run = gnnkg.train(triples, "on2vec", progress=False)
    answers = [answer for head in range(10) for answer in run.predict(f"c{head}", "r0")]
    assert not any(answer["verified"] for answer in answers)
    assert max(answer["precision"] for answer in answers) < 0.1


def test_relation_properties_are_inferred_from_triples():
    properties = read_ontology(make_grouped_ontology()).properties
    assert properties["symmetric"] == ["ally", "rival"]
    assert properties["transitive"] == ["above"]


def test_relation_properties_are_read_from_file():
    path = write_file("properties.csv", "relation,kinds\nabove,Transitive refinement\n")
    properties = read_ontology(make_grouped_ontology(), properties=path).properties
    assert properties == {"transitive": ["above"], "symmetric": [], "refinement": ["above"], "coercion": []}
    write_file(path, "above,transitive\nrival,symetric\n")
    with pytest.raises(InputError, match="line 2: Unknown property 'symetric'. Did you mean 'symmetric'"):
        read_ontology(make_grouped_ontology(), properties=path)


def test_relation_properties_are_read_from_owl():
    pytest.importorskip("rdflib")
    turtle = """
        @prefix : <urn:x:> .
        @prefix owl: <http://www.w3.org/2002/07/owl#> .
        @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
        :near a owl:SymmetricProperty .
        :a :near :b ; rdfs:subClassOf :c .
    """
    properties = read_ontology(write_file("ontology.ttl", turtle)).properties
    assert properties["symmetric"] == ["urn:x:near"]
    assert properties["transitive"] == ["http://www.w3.org/2000/01/rdf-schema#subClassOf"]


def test_hierarchy_loss_uses_only_direct_links():
    triples = [("a", "isa", "b"), ("b", "isa", "c"), ("a", "isa", "c"), ("a", "likes", "b")]
    properties = write_file("properties.txt", "isa\ttransitive\tcoercion")
    run = gnnkg.train(triples, "on2vec", properties=properties, train_on_all=True, **QUICK_SETTINGS)
    task = build_trainer(run.data, run.settings, run.device).task
    assert decode_triples(run.data, run.data.train[task.is_direct_link.bool()]) == set(triples[:2])


@pytest.mark.parametrize("contrast", ["paper", "relation", "concept"])
def test_paper_losses_decrease(contrast):
    log = gnnkg.train("nations", "on2vec", recipe="paper", contrast=contrast, **QUICK_SETTINGS | {"epochs": 8}).log
    assert log[-1]["loss"] < log[0]["loss"]
