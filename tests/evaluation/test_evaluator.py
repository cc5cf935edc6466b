"""Filtered ranking, against brute force and PyKEEN."""

import numpy as np
import pytest
import torch

import gnnkg
from gnnkg.data.dataset import HEAD, RELATION, TAIL, Dataset
from gnnkg.data.rows import get_unique_rows
from gnnkg.evaluation.ranking import compute_ranks

NUM_RELATIONS = 3


def make_random_dataset(num_entities, num_triples, seed=0):
    rng = np.random.default_rng(seed)
    triples = rng.integers(0, [NUM_RELATIONS, num_entities, num_entities], (num_triples, 3))
    triples = rng.permutation(get_unique_rows(triples))
    splits = np.split(triples, [len(triples) // 2, len(triples) * 7 // 10])
    return Dataset(list(map(str, range(num_entities))), list(map(str, range(NUM_RELATIONS))), *splits)


def make_tied_scores(num_entities):
    """Return `[relation, head, tail]` scores with many ties."""
    return torch.randint(-3, 3, (NUM_RELATIONS, num_entities, num_entities)).float() * 20


def make_scorer(scores):
    scores_with_inverses = torch.cat([scores, scores.transpose(1, 2)])
    return lambda head, relation: scores_with_inverses[relation, head]


def make_score_function(scores):
    return lambda triples, position: scores.movedim(position, -1)[tuple(np.delete(triples.numpy(), position, 1).T)]


def rank_by_brute_force(scores, triple, position, filtered_triples, candidates=None):
    candidates = range(scores.shape[position]) if candidates is None else candidates
    corrupted = {(*triple[:position], candidate, *triple[position + 1 :]) for candidate in candidates}
    negative_scores = [scores[negative] for negative in corrupted - {*map(tuple, filtered_triples), tuple(triple)}]
    true_score = scores[tuple(triple)]
    num_higher = sum(score > true_score for score in negative_scores)
    num_tied = sum(score == true_score for score in negative_scores)
    return 1 + num_higher + num_tied / 2


@pytest.fixture(autouse=True)
def use_small_batches(monkeypatch):
    monkeypatch.setattr("gnnkg.evaluation.evaluator.get_eval_batch_size", lambda *_: 7)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("split", ["valid", "test"])
def test_evaluate_equals_brute_force(seed, split):
    num_entities = 3 + 2 * seed
    data = make_random_dataset(num_entities, 15 * num_entities, seed)
    scores = make_tied_scores(num_entities)
    ranks = [
        rank_by_brute_force(scores.numpy(), triple, position, data.concat_splits())
        for triple in data.get_split(split)
        for position in (HEAD, TAIL)
    ]
    expected = {"mrr": np.mean([1 / rank for rank in ranks]), "mr": np.mean(ranks), "queries": len(ranks)}
    expected |= {f"hits@{k}": np.mean([rank <= k for rank in ranks]) for k in (1, 3, 10)}
    assert gnnkg.Evaluator(data).evaluate(make_scorer(scores), split) == pytest.approx(expected)


@pytest.mark.parametrize("filtered", [True, False])
def test_ranks_equal_brute_force_at_every_position(filtered):
    data = make_random_dataset(12, 200)
    scores = make_tied_scores(12)
    evaluator = gnnkg.Evaluator(data, positions=[RELATION, HEAD, TAIL])
    ranks = evaluator.rank(make_score_function(scores), "test", filtered)
    filtered_triples = data.concat_splits() if filtered else []
    assert len(ranks.rank) == 3 * len(data.test)
    for triple, position, rank in zip(*ranks):
        assert rank == rank_by_brute_force(scores.numpy(), triple, position, filtered_triples)


def test_inductive_ranks_use_only_inference_graph_entities():
    training_data = make_random_dataset(8, 100)
    inference_data = make_random_dataset(8, 100, seed=1)
    offset = np.array([0, 8, 8])
    data = Dataset(
        list(map(str, range(16))),
        training_data.relations,
        training_data.train,
        training_data.valid,
        inference_data.test + offset,
        inference_triples=inference_data.train + offset,
    )
    scores = make_tied_scores(16)
    for split, candidates in ("valid", range(8)), ("test", range(8, 16)):
        for triple, position, rank in zip(*gnnkg.Evaluator(data).rank(make_score_function(scores), split)):
            assert rank == rank_by_brute_force(scores.numpy(), triple, position, data.get_known_triples(), candidates)


def test_evaluate_does_not_modify_scorer_output():
    scores = torch.arange(12.0)
    gnnkg.Evaluator(make_random_dataset(12, 200)).evaluate(lambda head, relation: scores.expand(len(head), -1))
    assert scores.equal(torch.arange(12.0))


def test_metrics_equal_pykeen(monkeypatch, tmp_path):
    monkeypatch.setenv("PYSTOW_HOME", str(tmp_path))
    pytest.importorskip("pykeen")
    from pykeen.evaluation import RankBasedEvaluator
    from pykeen.models.mocks import FixedModel
    from pykeen.triples import CoreTriplesFactory

    data = make_random_dataset(20, 400)
    scores = make_tied_scores(20)

    class LookupModel(FixedModel):
        def _generate_fake_scores(self, h, r, t):
            return scores[r, h, t]

    train, valid, test = (
        torch.tensor(split[:, [HEAD, RELATION, TAIL]]) for split in (data.train, data.valid, data.test)
    )
    model = LookupModel(triples_factory=CoreTriplesFactory.create(train, 20, NUM_RELATIONS))
    expected = RankBasedEvaluator().evaluate(model, test, 64, use_tqdm=False, additional_filter_triples=[train, valid])
    for name, value in gnnkg.Evaluator(data).evaluate(make_scorer(scores)).items():
        assert value == pytest.approx(expected.get_metric(f"both.realistic.{name.replace('queries', 'count')}"))


def test_constant_scores_give_middle_rank():
    metrics = gnnkg.Evaluator(make_random_dataset(200, 300)).evaluate(make_scorer(torch.full((3, 200, 200), 30.0)))
    assert metrics["mr"] == pytest.approx(100.5, abs=0.5)


@pytest.mark.parametrize("model", ["compgcn+conve", "transe"])
def test_model_trained_on_random_graph_ranks_at_chance(model):
    rows = [(head, f"r{relation}", tail) for relation, head, tail in make_random_dataset(100, 2000).concat_splits()]
    metrics = gnnkg.train(rows, model, epochs=10, hidden_channels=32, progress=False, columns=[1, 2, 3]).result["test"]
    assert metrics["mr"] == pytest.approx(48, abs=6)
    assert metrics["mrr"] < 0.09


@pytest.mark.parametrize("score", [torch.nan, torch.inf, -torch.inf])
def test_non_finite_score_raises(score):
    with pytest.raises(gnnkg.InputError, match="NaN or infinite"):
        compute_ranks(torch.tensor([[1.0, score, 0]]), torch.tensor([0]), (torch.tensor([0]), torch.tensor([1])))
