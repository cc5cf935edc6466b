"""Whole models from plugins, and the binding of a run to its plugin's code."""

import dataclasses
import enum
import importlib
import json
from pathlib import Path
from typing import Literal

import pytest
import torch
from helpers import QUICK_SETTINGS, write_file

import gnnkg
from gnnkg import InputError
from gnnkg.models.encoder_decoder.spec import DECODERS
from gnnkg.plugins import compute_source_hash, load_plugin

WHOLE_MODEL = """
import torch

import gnnkg


class Bilinear(torch.nn.Module):
    ablations = {"no-bias": "without the entity bias"}

    def __init__(self, num_entities, num_relations, hidden_channels: int = 16, ablation=()):
        super().__init__()
        self.entity = gnnkg.Table(0.1 * torch.randn(num_entities, hidden_channels), "entities")
        self.maps = gnnkg.Table(0.1 * torch.randn(2 * num_relations, hidden_channels, hidden_channels), "types")
        self.bias = torch.nn.Parameter(torch.zeros(num_entities), requires_grad=not ablation)

    def scorer(self, graph):
        def score(head, relation):
            query = (self.entity[head, None] @ self.maps[relation])[:, 0]
            return query @ self.entity.T + self.bias

        return score


recipes = {"fast": [{"when": {"size": "small"}, "set": {"lr": 0.03, "epochs": 10, "validate_every": 5}}]}
gnnkg.register_model(gnnkg.ModelSpec("bilinear", Bilinear, recipes=recipes))
"""
DECODER = '''
import gnnkg

GAIN = 1.0


def shift(x):
    return x + 0.1


@gnnkg.register("mine")
class Mine(gnnkg.Decoder):
    def query(self, head, relation):
        """The query."""
        product = shift(head) * relation
        return GAIN * product
'''
DECODER_STUDY = "data: nations\nplugins: mine.py\nset: {epochs: 1, hidden_channels: 4}\nmodels: mine"


def test_whole_model_needs_one_registration(cli):
    plugin = "--plugin", write_file("bilinear.py", WHOLE_MODEL)
    result = json.loads(cli("train", "umls", "--model", "bilinear", "--out", "run", "--json", *plugin))
    assert result["epochs"] == 10
    assert result["test"]["mrr"] > result["popularity"]["mrr"] + 0.05
    assert json.loads(cli("evaluate", "run", "--json", *plugin)) == pytest.approx(result["test"])

    run = gnnkg.load("run", "cpu")
    head = run.data.entities.index("virus")
    expected = run.model.entity[head] @ run.model.maps[run.data.relations.index("causes")] @ run.model.entity.T
    expected = (expected + run.model.bias).log_softmax(0).max(0)
    best = run.predict("virus", "causes", top=1, include_known=True)[0]
    assert best["name"] == run.data.entities[expected.indices]
    assert best["score"] == pytest.approx(expected.values.item(), abs=1e-5)
    assert len(run.suggest("causes", 3, progress=False)) == 3
    assert "has no embeddings" in cli("export", "run", *plugin, fails=True)


def test_whole_model_joins_study_with_its_ablation(cli):
    write_file("bilinear.py", WHOLE_MODEL)
    study = "data: nations\nplugins: bilinear.py\nseeds: [0]\nset: {epochs: 1}\nmodels: [bilinear, distmult]\n"
    assert gnnkg.run_study(write_file("s.yaml", study + "ablations: [none, no-bias]"), "out").done == 3
    assert "bilinear no-bias" in Path(cli("report", "out").strip()).read_text()


def test_custom_task_and_inference_model():
    class Frequency(torch.nn.Module):
        def __init__(self, num_entities, num_relations):
            super().__init__()
            self.logits = torch.nn.Parameter(torch.zeros(3, num_relations, num_entities))

        def score(self, triples, position):
            return self.logits[position, triples[:, 0]]

    class FrequencyTask(gnnkg.TrainingTask):
        @property
        def num_examples(self):
            return len(self.data.train)

        def compute_loss(self, batch):
            triples = self.context.to_tensor(self.data.train)[batch]
            return sum(torch.nn.functional.cross_entropy(self.model.score(triples, p), triples[:, p]) for p in (1, 2))

        def make_validation_scores(self):
            return self.model.score

    class FrequencyInference(gnnkg.InferenceModel):
        def make_ranking_scores(self, split):
            return self.module.score

    gnnkg.register_model(gnnkg.ModelSpec("frequency", Frequency, task=FrequencyTask, inference=FrequencyInference))
    run = gnnkg.train("nations", "frequency", lr=0.1, epochs=20, progress=False, device="cpu")
    assert run.evaluate()["mrr"] == pytest.approx(run.result["popularity"]["mrr"], abs=0.05)


@pytest.mark.parametrize("name", ["paths", "typer", "distmult", "compgcn", "a+b"])
def test_reserved_or_invalid_model_name_is_rejected(name):
    with pytest.raises(InputError, match="not built in"):
        gnnkg.register_model(gnnkg.ModelSpec(name, torch.nn.Linear))


@pytest.mark.parametrize(
    "old, new, has_same_source, has_same_scores",
    [
        ("* relation", "+ relation", False, False),
        ("x + 0.1", "x + 0.2", False, False),
        ("GAIN = 1.0", "GAIN = 2.0", False, False),
        ("product", "query", False, True),
        ("The query.", "Its query.", True, True),
        ("GAIN = 1.0", "SEEDS = 3  # more\nGAIN = 1.0", True, True),
    ],
)
def test_run_is_bound_to_plugin_code(cli, old, new, has_same_source, has_same_scores):
    write_file("s.yaml", DECODER_STUDY)
    write_file("mine.py", DECODER)
    gnnkg.run_study("s.yaml", "out", seeds=[0])
    run_directory = next(Path("out/runs").iterdir())
    write_file("mine.py", DECODER.replace(old, new))

    output = cli("evaluate", run_directory, "--plugin", "mine.py", fails=not has_same_scores)
    assert ("mrr" if has_same_scores else "other plugin code") in output
    if has_same_source:
        assert gnnkg.run_study("s.yaml", "out", seeds=[0, 1]).done == 2
    else:
        with pytest.raises(InputError, match="other plugin code"):
            gnnkg.run_study("s.yaml", "out", seeds=[1])
        (run_directory / "result.json").unlink()
        with pytest.raises(InputError, match="the plugin's code differs"):
            gnnkg.train(out=run_directory)


@pytest.mark.parametrize(
    "definition",
    [
        "from constants_{index} import shift",
        "from constants_{index} import OFFSET\ndef shift(x):\n    return x + OFFSET",
        "import constants_{index} as constants\ndef shift(x):\n    return x + constants.OFFSET",
        "if True:\n    def shift(x):\n        return x + {index}",
        "def make_shift(offset):\n    return lambda x: x + offset\nshift = make_shift({index})",
    ],
)
def test_source_hash_covers_indirect_definitions(monkeypatch, tmp_path, definition):
    monkeypatch.syspath_prepend(tmp_path)
    hashes = set()
    for index in 1, 2, 1:
        write_file(f"constants_{index}.py", f"OFFSET = {index}\ndef shift(x):\n    return x + {index}\n")
        importlib.invalidate_caches()
        source = DECODER.replace("def shift(x):\n    return x + 0.1", definition.format(index=index))
        load_plugin(write_file("mine.py", source))
        hashes.add(compute_source_hash([DECODERS["mine"]]))
    assert len(hashes) == 2


def test_plugin_that_samples_in_evaluation_mode_opens():
    load_plugin(write_file("mine.py", DECODER.replace("x + 0.1", "x + x.clone().normal_()")))
    assert gnnkg.train("nations", "mine", **QUICK_SETTINGS).predict("uk", "embassy", include_known=True)


class Mode(enum.Enum):
    FIRST = "first"
    SECOND = "second"


@dataclasses.dataclass
class Interval:
    low: float = 0


@pytest.mark.parametrize(
    "annotation, value, expected",
    [
        (Mode, "second", Mode.SECOND),
        (set[int], "1,2", {1, 2}),
        (dict[int, float], {1: 2}, {1: 2.0}),
        (Interval, {"low": 1}, Interval(1)),
        (list[Literal[1, 2]], "1,2", [1, 2]),
        (int | str, "auto", "auto"),
    ],
)
def test_plugin_receives_setting_with_its_annotated_type(annotation, value, expected):
    @gnnkg.register("typed-option")
    class TypedOption(gnnkg.DistMult):
        def __init__(self, channels, option: annotation = None):
            super().__init__(channels)
            self.option = option

    run = gnnkg.train("nations", "typed-option", option=value, **QUICK_SETTINGS | {"epochs": 1})
    assert run.model.decoder.option == expected
