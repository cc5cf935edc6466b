"""The answers that prediction rules out, and its warnings about unreliable ones."""

import json
import warnings

import pytest
from helpers import QUICK_SETTINGS, write_file

import gnnkg
from gnnkg import InputError
from gnnkg.cli import main

VALVES = [f"valve{n}" for n in range(12)]
CYCLE = [(VALVES[n], "feeds", VALVES[(n + step) % 12]) for n in range(12) for step in (1, 2)]
SALES = [(f"vendor{n % 3}", "sells", valve) for n, valve in enumerate(VALVES)]
UNTRAINED_SPLITS = {
    "train": CYCLE,
    "valid": [("valve0", "feeds", "valve5")],
    "test": [("valve1", "replaces", "valve2"), ("spare", "feeds", "valve3")],
}
pytestmark = pytest.mark.filterwarnings("ignore:This run does not beat")


def get_names(answers):
    return {answer["name"] for answer in answers}


@pytest.fixture(scope="module")
def typed_run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("typed")
    rows = [f"{name},valve\n" for name in VALVES] + [f"vendor{n},vendor\n" for n in range(3)]
    nodes = write_file(directory / "nodes.csv", "id,type\n" + "".join(rows))
    triples = [*CYCLE, *SALES, ("valve0", "checks", "valve0"), ("valve1", "checks", "valve2")]
    return gnnkg.train(triples, "transe", directory / "run", nodes=[nodes], train_on_all=True, **QUICK_SETTINGS)


@pytest.fixture(scope="module")
def untrained_run(tmp_path_factory):
    return gnnkg.train(UNTRAINED_SPLITS, "compgcn+distmult", tmp_path_factory.mktemp("untrained"), **QUICK_SETTINGS)


@pytest.mark.parametrize("anchor_role", ["head", "tail"])
@pytest.mark.parametrize("candidates", [None, VALVES])
def test_anchor_is_an_answer_only_if_relation_has_loops(typed_run, anchor_role, candidates):
    options = {anchor_role: "valve4", "top": 99, "include_known": True, "candidates": candidates}
    assert get_names(typed_run.predict(relation="feeds", **options)) == set(VALVES) - {"valve4"}
    assert get_names(typed_run.predict(relation="checks", **options)) == set(VALVES)


def test_explicit_self_loop_is_scored(typed_run):
    assert get_names(typed_run.predict("valve4", "feeds", "valve4")) == {"valve4"}


def test_nary_answer_repeats_an_entity_only_at_positions_where_the_data_does():
    facts = [("ships", f"port{n}", f"port{(n + 1) % 6}", f"port{n}") for n in range(6)]
    run = gnnkg.train(facts, "m-distmult", train_on_all=True, **QUICK_SETTINGS)
    answers = run.predict(fact=["ships", "port0", "port3", None], top=99)
    assert get_names(answers) == {"port0", "port1", "port2", "port4", "port5"}


def test_evaluation_ranks_the_anchor_too():
    run = gnnkg.train({"train": CYCLE[1:], "test": CYCLE[:1]}, "transe", **QUICK_SETTINGS)
    head, relation, tail = CYCLE[0]
    other_tails = [name for name in VALVES if (head, relation, name) not in CYCLE]
    true_score, *scores = run.score([(head, relation, name) for name in [tail, *other_tails]])
    assert scores[other_tails.index(head)] > true_score
    ranks = run.tables("ranks")["ranks-test"].set_index("asked")["rank"]
    assert ranks["tail"] == 1 + sum(score > true_score for score in scores)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    "head, tail, expected",
    [("vendor0", "valve1", {"sells"}), ("valve0", "valve7", {"feeds", "checks"}), ("valve7", "valve7", {"checks"})],
)
def test_relation_prediction_applies_types_and_loops(typed_run, head, tail, expected):
    assert get_names(typed_run.predict(head, tail=tail)) == expected


def test_listed_relations_replace_type_constraint(typed_run):
    assert get_names(typed_run.predict("vendor0", tail="valve1", candidates=["feeds"])) == {"feeds"}


def test_pair_that_fits_no_relation_warns_and_ranks_all(typed_run):
    with pytest.warns(match="no relation can link 'valve1' and 'vendor0'"):
        assert get_names(typed_run.predict("valve1", tail="vendor0")) == {"feeds", "checks", "sells"}


def test_explain_raises_if_anchor_is_the_only_candidate():
    nodes = write_file("nodes.csv", "id,type\nhub,hub\n" + "".join(f"{name},valve\n" for name in VALVES))
    triples = [(name, "joins", "hub") for name in VALVES]
    run = gnnkg.train(triples, "compgcn+distmult", nodes=[nodes], train_on_all=True, **QUICK_SETTINGS)
    with pytest.warns(match="entity type"), pytest.raises(InputError, match="No entity can answer"):
        run.explain("hub", "joins")


@pytest.mark.parametrize(
    "method, arguments, name",
    [
        ("predict", ("valve0", "replaces", "valve1"), "replaces"),
        ("predict", ("spare", "feeds"), "spare"),
        ("score", ([("valve0", "feeds", "valve1"), ("valve0", "replaces", "valve1")],), "replaces"),
        ("score", ([("valve0", "feeds", "spare")],), "spare"),
        ("explain", ("valve0", "replaces", "valve1"), "replaces"),
        ("similar", ("spare",), "spare"),
    ],
)
def test_untrained_name_in_query_warns_at_the_call_site(untrained_run, method, arguments, name):
    with pytest.warns(match=f"'{name}' has no training triple, so the scores") as records:
        getattr(untrained_run, method)(*arguments)
    assert {record.filename for record in records if name in str(record.message)} == {__file__}


@pytest.mark.parametrize(
    "method, options, name",
    [
        ("predict", {"head": "valve0", "relation": "feeds"}, "spare"),
        ("predict", {"head": "valve0", "tail": "valve7"}, "replaces"),
        ("similar", {"entity": "valve0"}, "spare"),
    ],
)
def test_untrained_answer_warns(untrained_run, method, options, name):
    with pytest.warns(match=f"'{name}' has no training triple, so the rank"):
        assert name in get_names(getattr(untrained_run, method)(top=99, **options))


def test_trained_names_do_not_warn(untrained_run):
    with warnings.catch_warnings(action="error", category=UserWarning):
        assert untrained_run.score(CYCLE)
        assert untrained_run.predict("valve0", "feeds", candidates=VALVES)


def test_untrained_entity_of_nary_query_warns():
    facts = [("ships", f"port{n}", f"port{n + 1}", "oil") for n in range(6)] + [("near", "port0", "port1")]
    run = gnnkg.train({"train": facts, "test": [("near", "port0", "reef")]}, "typer", **QUICK_SETTINGS)
    with pytest.warns(match="'reef' has no training triple"):
        run.predict(fact=["near", "reef", None])


@pytest.mark.filterwarnings("default::UserWarning")
def test_commands_print_each_note_once(untrained_run, capsys):
    write_file("queries.csv", "valve0,replaces,valve1\nspare,feeds,valve1\nvalve2,replaces,valve1\n")
    for arguments, note in [
        ("predict --queries queries.csv", "'replaces', 'spare' have no training triple"),
        ("predict --head spare --relation feeds", "'spare' has no training triple"),
        ("explain --head spare --relation feeds", "'spare' has no training triple"),
        ("similar --entity spare", "'spare' has no training triple"),
    ]:
        command, *options = arguments.split()
        main([command, str(untrained_run.path), *options, "--json"])
        stdout, stderr = capsys.readouterr()
        assert json.loads(stdout)
        assert stderr.count(f"Note: {note}") == 1
