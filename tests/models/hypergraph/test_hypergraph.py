import itertools
import json

import numpy as np
import pytest
import torch
from helpers import QUICK_SETTINGS, write_file
from torch.testing import assert_close

import gnnkg
from gnnkg import InputError
from gnnkg.data.reader import read_tuples
from gnnkg.pipeline.build import build_trainer
from gnnkg.pipeline.run_spec import RunSpec
from gnnkg.storage.datasets import compute_fingerprint

ARITIES = [2, 4, 3]
MODULUS = 9


def score_typer_reference(model, relation, entities):
    u = [model.entity[e] + model.roles * model.role[model.role_start[relation] + p] for p, e in enumerate(entities)]
    pairs = sorted(itertools.combinations(range(len(u)), 2), key=lambda pair: pair[::-1])
    z = sum(
        model.pair[model.pair_start[relation] + index * model.sub_relations] * u[p] * u[q]
        for index, (p, q) in enumerate(pairs)
    )
    return (z + model.relation[relation]).view(model.window, -1).sum(0).sigmoid().sum()


def score_product_reference(model, relation, entities):
    def embed(position, entity):
        if isinstance(model, gnnkg.HypE):
            convolved = torch.conv1d(model.entity[entity][None], model.filters[position][:, None, None], stride=2)
            return model.projection(convolved.flatten())
        if isinstance(model, gnnkg.HSimplE):
            return model.entity[entity].roll(-(position * 12 // 6))
        return model.entity[entity, position] if isinstance(model, gnnkg.MCP) else model.entity[entity]

    embeddings = torch.stack([embed(position, entity) for position, entity in enumerate(entities)])
    return (model.relation[relation] * embeddings.prod(0)).sum()


@pytest.mark.parametrize(
    "model_class, options, score_reference",
    [
        (gnnkg.Typer, {}, score_typer_reference),
        (gnnkg.Typer, {"window": 3, "roles": False}, score_typer_reference),
        (gnnkg.Typer, {"window": 1, "sub_relations": False}, score_typer_reference),
        (gnnkg.MDistMult, {}, score_product_reference),
        (gnnkg.MCP, {}, score_product_reference),
        (gnnkg.HSimplE, {}, score_product_reference),
        (gnnkg.HypE, {}, score_product_reference),
    ],
)
def test_scores_match_reference_formula(model_class, options, score_reference):
    model = model_class(6, ARITIES, hidden_channels=12, **options)
    for weight in model.parameters():
        torch.nn.init.normal_(weight, std=0.7)
    queries = [(r, torch.randint(6, (arity,)).tolist(), p) for r, arity in enumerate(ARITIES) for p in range(arity)]
    facts = torch.tensor([[r, *entities, *[-1] * (4 - len(entities))] for r, entities, _ in queries])
    expected = torch.stack(
        [torch.stack([score_reference(model, r, [*e[:p], c, *e[p + 1 :]]) for c in range(6)]) for r, e, p in queries]
    )
    position = torch.tensor([p for *_, p in queries])
    candidates = torch.randint(6, (len(queries), 3))
    assert_close(model(facts, position), expected, atol=1e-4, rtol=1e-4)
    assert_close(model(facts, position, candidates), expected.gather(1, candidates), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_typer_is_fully_expressive(seed):
    """Construct one window per true fact. Unlike the paper's proof, this allows repeated entities."""
    arities = [2, 3]
    num_entities = 4
    gain = 60.0
    all_facts = [
        (relation, *entities)
        for relation, arity in enumerate(arities)
        for entities in itertools.product(range(num_entities), repeat=arity)
    ]
    true_facts = [all_facts[index] for index in np.random.default_rng(seed).choice(len(all_facts), 12, replace=False)]
    model = gnnkg.Typer(num_entities, arities, hidden_channels=3 * len(true_facts), window=3)
    model.double().requires_grad_(False)
    entity, role, pair, bias = (
        table.zero_().view(len(table), 3, -1) for table in (model.entity, model.role, model.pair, model.relation)
    )
    bias[:, 0] = -gain
    for window, (r, *entities) in enumerate(true_facts):
        arity = len(entities)
        bias[r, 0, window] = -gain * (arity * arity * (arity - 1) - 0.5)
        for p, e in enumerate(entities):
            entity[e, p, window] = 1
            role[model.role_start[r] + p, [q for q in range(arity) if q != p], window] = arity
            for q in range(p):
                pair[model.pair_start[r] + p * (p - 1) // 2 + q, [p, q], window] = gain
    scores = model.score(torch.tensor([(*fact, -1)[:4] for fact in all_facts]))
    assert_close(scores, torch.tensor([fact in true_facts for fact in all_facts]).double())


def make_modular_arithmetic_tsv():
    rows = [("next", a, (a + 1) % MODULUS) for a in range(MODULUS)]
    rows += [("sum", a, b, (a + b) % MODULUS) for a in range(MODULUS) for b in range(MODULUS)]
    return "".join("\t".join(map(str, row)) + "\n" for row in rows)


@pytest.mark.parametrize("recipe", ["fast", "paper"])
def test_ranks_match_brute_force_at_every_position(cli, recipe):
    run = gnnkg.train(write_file("facts.tsv", make_modular_arithmetic_tsv()), "typer", recipe=recipe, **QUICK_SETTINGS)
    known_facts = set(map(tuple, run.data.concat_splits()))
    ranks = run.inference_model.rank("test")
    for fact, position, rank in zip(*ranks):
        corruptions = {(*fact[:position], entity, *fact[position + 1 :]) for entity in range(MODULUS)}
        scores = run.model.score(torch.tensor([tuple(fact), *corruptions - known_facts]))
        assert rank == 1 + (scores[1:] > scores[0]).sum()
    assert len(ranks.rank) == (run.data.test[:, 1:] >= 0).sum()
    assert len(ranks.rank) == sum(row["queries"] for row in run.breakdown("arity").values())
    answers = json.loads(cli("predict", run.path, "sum", "2", "?", "5", "--json"))
    assert {answer["name"] for answer in answers} == set("012345678") - {"3"}
    assert [answer["name"] for answer in run.predict(fact=[None, "1", "1", "1"])] == ["sum"]
    assert "'sum' takes 3 entities, not 2" in cli("predict", run.path, "sum", "2", "?", fails=True)


def test_log_q_correction_of_typed_negatives_is_unbiased():
    rng = np.random.default_rng(0)
    facts = [("of", f"p{rng.integers(300)}", f"t{rng.zipf(2) % 9}", f"y{index % 4}") for index in range(600)]
    run_spec = RunSpec.create("typer", overrides={"negatives": 4000, "typed_share": 0.5, "train_on_all": True})
    data = run_spec.read_data(facts)
    task = build_trainer(data, run_spec.resolve(data), torch.device("cpu")).task
    slots = torch.arange(1, 30, 3)
    candidates = task.sample_candidates(slots, task.facts[:10, 2:3])
    is_typed = torch.tensor([name.startswith("t") for name in data.entities])
    assert is_typed[candidates].float().mean() > 0.5
    # With zero scores, the negatives' part of the partition function is the number of wrong answers.
    logits = task.apply_log_q_correction(torch.zeros(candidates.shape), slots, candidates)
    answer_counts = (task.facts[:10, None, [1, 3]] == task.facts[:, [1, 3]]).all(2).sum(1)
    assert_close(logits[:, 1:].exp().sum(1), (data.num_entities - answer_counts).float(), rtol=0.02, atol=0)


@pytest.mark.parametrize(
    "row, message",
    [
        ("next\t1\t2\t3\n", r"line 91: 'next' has 3 entities, but 2 in facts.tsv, line 1\."),
        ("sum\t1\t\t3\n", "line 91: the entity at position 2 is missing"),
    ],
)
def test_malformed_fact_raises(row, message):
    with pytest.raises(InputError, match=message):
        read_tuples(write_file("facts.tsv", make_modular_arithmetic_tsv() + row))


def test_instance_id_column_is_ignored():
    text = make_modular_arithmetic_tsv()
    numbered = "".join(f"instance{index}\t{line}\t\t\r\n" for index, line in enumerate(text.splitlines()))
    expected = compute_fingerprint(read_tuples(write_file("plain.tsv", text)))
    assert compute_fingerprint(read_tuples(write_file("numbered.tsv", numbered))) == expected
