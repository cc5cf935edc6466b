"""Each loss against its dense formula, and the samplers."""

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

import gnnkg
from gnnkg.graph.sampling import NegativeSampler, StratifiedSampler
from gnnkg.losses.adversarial import SelfAdversarial
from gnnkg.losses.base import TrainingData
from gnnkg.losses.bce import BinaryCrossEntropy
from gnnkg.losses.softmax import Softmax
from gnnkg.losses.typed import TypedSoftmax

NUM_NODES = 30


@pytest.fixture
def problem():
    triples = torch.stack([torch.randint(size, (150,)) for size in (6, 2, NUM_NODES)], 1).unique(dim=0)
    graph = gnnkg.Graph.from_triples(triples[:, [0, 2]].T, triples[:, 1], NUM_NODES, 2)
    head, tail = graph.edge_index
    relation = graph.edge_type
    model = gnnkg.LinkPredictor(gnnkg.Lookup(NUM_NODES, 2, hidden_channels=6, init_std=0.7), gnnkg.DistMult(6))
    return model, TrainingData(graph, graph, graph.edge_index[:, :0]), head, relation, tail


def compute_full_batch_loss(objective, model):
    return objective(lambda *_: model.scorer(None), torch.arange(len(objective)))


@pytest.mark.parametrize("answers_per_example", [1, 3, 100])
def test_softmax_is_cross_entropy_per_triple(problem, answers_per_example):
    model, data, head, relation, tail = problem
    expected = F.cross_entropy(model(None, None, head, relation), tail, label_smoothing=0.1)
    loss = compute_full_batch_loss(Softmax(data, smoothing=0.1, answers_per_example=answers_per_example), model)
    assert_close(loss, expected)
    assert_close(*(torch.autograd.grad(value, model.encoder.entity) for value in (loss, expected)))


def test_sampled_softmax_estimates_full_softmax(problem):
    model, data, *_ = problem
    sampled = Softmax(data, negatives=20)
    assert sampled.sampler.expected.sum() == pytest.approx(20) and sampled.sampler.expected.max() <= 1
    estimates = torch.stack([compute_full_batch_loss(sampled, model) for _ in range(200)])
    assert estimates.std() > 0
    assert estimates.mean().item() == pytest.approx(compute_full_batch_loss(Softmax(data), model).item(), abs=0.03)


def test_regularization_matches_formula(problem):
    model, data, head, relation, tail = problem
    h = model.encoder.entity[head]
    r = model.encoder.relation[relation]
    t = model.encoder.entity[tail]
    expected = 0.1 * sum(v.abs().pow(3).sum(1).mean() for v in (h, r, t)) + 0.3 * (h * r).square().sum(1).mean()
    expected += 2 * F.cross_entropy((h * t) @ model.encoder.relation.T, relation)
    plain = Softmax(data, answers_per_example=1)
    regularized = Softmax(data, answers_per_example=1, n3=0.1, query_l2=0.3, relation_weight=2)
    assert_close(compute_full_batch_loss(regularized, model) - compute_full_batch_loss(plain, model), expected)


def test_binary_cross_entropy_matches_dense_labels(problem):
    model, data, head, relation, tail = problem
    labels = torch.zeros(NUM_NODES * 4, NUM_NODES).index_put((head * 4 + relation, tail), torch.tensor(1.0))
    query_keys = labels.any(1).nonzero()[:, 0]
    expected = F.binary_cross_entropy_with_logits(
        model(None, None, query_keys // 4, query_keys % 4), 0.9 * labels[query_keys] + 1 / NUM_NODES
    )
    assert_close(compute_full_batch_loss(BinaryCrossEntropy(data), model), expected)


def test_self_adversarial_matches_formula(problem):
    model, data, head, relation, tail = problem
    objective = SelfAdversarial(data, negatives=2, temperature=0.5)
    samples = torch.tensor([3, 8])
    objective.sampler = lambda groups, count: samples.expand(len(groups), -1)
    logits = model(None, None, head, relation)
    same_type = relation[:, None] == relation
    weight = (((head[:, None] == head) & same_type).sum(1) + ((tail[:, None] == tail) & same_type).sum(1) + 6) ** -0.5
    negative_logits = logits[:, samples]
    losses = -F.logsigmoid(logits.gather(1, tail[:, None])[:, 0]) - (
        (0.5 * negative_logits).softmax(1) * F.logsigmoid(-negative_logits)
    ).sum(1)
    assert_close(compute_full_batch_loss(objective, model), (weight * losses).sum() / (2 * weight.sum()))


def test_negatives_are_uniform_over_non_answers(problem):
    answer_index = Softmax(problem[1]).answer_index
    groups = torch.arange(len(answer_index.queries))
    counts = F.one_hot(NegativeSampler(answer_index)(groups, 4000), NUM_NODES).sum(1)
    allowed = ~answer_index.get_answer_mask(groups)
    assert not counts[~allowed].any()
    assert_close(counts / 4000, allowed / allowed.sum(1, keepdim=True), atol=0.025, rtol=0)


def test_stratified_sample_has_expected_counts():
    expected = torch.tensor([0, 2.5, 0.25, 0, 1.25, 0], dtype=torch.float64)
    counts = F.one_hot(StratifiedSampler(expected, 4, torch.device("cpu"))(4000), 6).sum(1)
    assert_close(counts.double().mean(0), expected, atol=0.03, rtol=0)
    assert ((counts - expected).abs() < 1).all()


def test_typed_softmax_matches_formula(problem):
    model, data, head, relation, tail = problem
    objective = TypedSoftmax(data, negatives=8, balance=0, smoothing=0.1)
    batch = objective.make_batches(12)[0]
    samples = torch.randint(NUM_NODES, (3, 4))
    expected_count = objective.sampler.expected
    objective.sampler = lambda count: samples
    objective.sampler.expected = expected_count
    weight = (tail.bincount(minlength=NUM_NODES) + 1) ** 0.75
    losses = []
    for examples, sample in zip(batch, samples):
        answers = tail[relation == objective.relation[examples[2]]]
        expected = 4 * weight / weight.sum() + 3 * answers.bincount(minlength=NUM_NODES) / len(answers)
        candidates = torch.cat([objective.tail[examples], sample])
        for example in examples:
            logits = model(None, None, *objective.get_queries(example[None]))[0]
            answer = objective.tail[example]
            partition = logits[answer].exp() + (logits.exp() / expected)[candidates[candidates != answer]].sum()
            losses.append(partition.log() - logits[answer] + 0.1 * (logits[answer] - logits[sample].mean()))
    assert_close(objective(lambda *_: model.scorer(None), batch), torch.stack(losses).mean())


def test_typed_softmax_estimates_full_softmax(problem):
    model, data, *_ = problem
    objective = TypedSoftmax(data, negatives=32, balance=0)
    estimates = [
        objective(lambda *_: model.scorer(None), batch) for _ in range(30) for batch in objective.make_batches(64)
    ]
    assert torch.stack(estimates).mean().item() == pytest.approx(
        compute_full_batch_loss(Softmax(data), model).item(), abs=0.06
    )


def test_epoch_samples_triples_by_keep_probability_in_single_relation_groups(problem):
    objective = TypedSoftmax(problem[1], negatives=4, balance=0.5)
    epochs = torch.stack([objective.make_batches(2) for _ in range(1500)])
    answers = ((objective.head[:, None] == objective.head) & (objective.relation[:, None] == objective.relation)).sum(1)
    assert_close(epochs.flatten().bincount() / 1500, answers**-0.5, atol=0.07, rtol=0)
    relations = objective.relation[epochs[0]].flatten(0, 1)
    assert (relations[:, 0] != relations[:, 1]).sum() < 4


@pytest.mark.parametrize("held_out_are_linked, probability", [(False, 0.3), (True, 1.0)])
def test_validation_triples_set_keep_probability_of_linked_pairs(held_out_are_linked, probability):
    pairs = torch.arange(400).view(2, -1)
    graph = gnnkg.Graph.from_triples(torch.cat([pairs, pairs[:, :100]], 1), torch.arange(300) // 200, 400, 2)
    valid = pairs if held_out_are_linked else torch.stack([pairs[0], pairs[1].roll(1)])
    objective = TypedSoftmax(TrainingData(graph, graph, valid))
    assert_close(objective.keep_probability, torch.where(objective.head % 200 < 100, probability, 1.0))


@pytest.mark.parametrize("mode", ["ignore", "regularize", "negative"])
def test_unlabeled_entity_is_a_negative_only_in_negative_mode(problem, mode):
    model, data, _, _, tail = problem
    graph = data.graph
    targets = gnnkg.Graph.from_triples(*(part[..., :9] for part in graph.triples()), NUM_NODES, 2)
    unlabeled = ~torch.isin(torch.arange(NUM_NODES), targets.edge_index)
    for objective_class in Softmax, TypedSoftmax, BinaryCrossEntropy, SelfAdversarial:
        objective = objective_class(TrainingData(targets, graph, graph.edge_index[:, :0]), n3=0.1, unlabeled=mode)
        loss = objective(lambda *_: model.scorer(None), objective.make_batches(4)[0])
        gradient = torch.autograd.grad(loss, model.decoder.entity_bias)[0]
        assert gradient.any()
        assert bool(gradient[unlabeled].any()) == (mode == "negative")


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("sample_size", [NUM_NODES, 5])
def test_unlabeled_regularization_matches_formula(problem, monkeypatch, sample_size, sparse):
    monkeypatch.setattr("gnnkg.losses.base.MAX_UNLABELED_PER_STEP", sample_size)
    model, data, *_ = problem
    graph = data.graph
    targets = gnnkg.Graph.from_triples(*(tensor[..., :9] for tensor in graph.triples()), NUM_NODES, 2)
    data = data._replace(targets=targets)
    unlabeled = ~torch.isin(torch.arange(NUM_NODES), targets.edge_index)

    def make_scorer(*entities):
        return model.scorer(graph, torch.cat([ids.flatten() for ids in entities]) if sparse else None)

    def compute_loss(mode):
        objective = Softmax(data, answers_per_example=1, n3=0.1, unlabeled=mode)
        return objective(make_scorer, torch.arange(18)).item()

    expected = 0.1 * model.encoder.entity[unlabeled].abs().pow(3).sum().item() / 18
    is_exact = sample_size == NUM_NODES
    estimates = [compute_loss("regularize") for _ in range(1 if is_exact else 100)]
    actual = sum(estimates) / len(estimates) - compute_loss("ignore")
    assert actual == pytest.approx(expected, rel=1e-4 if is_exact else 0.1)
