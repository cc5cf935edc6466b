"""Warm starts keep their splits, exports keep the user's files, and corruption is detected."""

import json
import shutil
from pathlib import Path

import pytest
from helpers import QUICK_SETTINGS, decode_triples, write_file

import gnnkg
from gnnkg import InputError


def test_warm_start_keeps_all_triples_and_holds_out_no_ancestor_training_triple():
    triples = sorted(decode_triples(gnnkg.read_facts("umls")))
    january = triples[::6]
    february = triples[1::6]
    write_file("recipe.yaml", "lr: 0.003\nn3: 0.2\nepochs: 2\nhidden_channels: 8\n")
    labels = write_file("labels.tsv", "virus\tA virus\ncauses\tbrings about\n")
    runs = [gnnkg.train(january, "distmult", recipe="recipe.yaml", labels=[labels], progress=False)]
    for new_triples in february, january + february:
        runs.append(gnnkg.train(new_triples, start_from=runs[-1].path, progress=False))
        data = runs[-1].data
        held_out = decode_triples(data, data.test) | decode_triples(data, data.valid)
        assert decode_triples(data) == {*january, *february}
        assert len(data.test) > 200
        assert not any(held_out & decode_triples(run.data, run.data.train) for run in runs)
        assert data.labels == {"virus": "A virus"}
        assert data.relation_labels == {"causes": "brings about"}
        assert {"training.lr": 0.003, "objective.n3": 0.2}.items() <= runs[-1].settings.items()


def test_warm_start_does_not_hold_out_inverse_of_training_triple():
    triples = [(f"a{n}", "knows", f"a{(7 * n + k) % 60}") for n in range(60) for k in (1, 2, 3)]
    parent = gnnkg.train(triples, "distmult", **QUICK_SETTINGS)
    child = gnnkg.train([(t, r, h) for h, r, t in triples], start_from=parent.path, **QUICK_SETTINGS)
    assert len(child.data.test)
    assert "mirrored_in_test" not in child.result


def test_export_replaces_only_unmodified_exports(nations, cli):
    user_file = write_file("relations.csv", "user content\n")
    assert "relations.csv exists" in cli("export", nations.path, "--out", ".", fails=True)
    assert user_file.read_text() == "user content\n"
    assert not Path("entities.csv").exists()
    other_run = gnnkg.train("nations", "distmult", **QUICK_SETTINGS)
    for run in nations, other_run:
        cli("export", run.path, "--out", "tables")
    assert Path("tables/entities.csv").read_text() == Path(cli("export", other_run.path).split()[0]).read_text()
    write_file("tables/entities.csv", "edited\n")
    assert "entities.csv exists" in cli("export", other_run.path, "--out", "tables", fails=True)


def update_json(name, mutate):
    content = json.loads(Path("run", name).read_text())
    mutate(content)
    write_file(f"run/{name}", json.dumps(content))


def flip_weight_bit():
    content = bytearray(Path("run/weights.safetensors").read_bytes())
    content[-50] ^= 64
    write_file("run/weights.safetensors", bytes(content))


def copy_weights_of_other_run():
    other_run = gnnkg.train("nations", "compgcn+distmult", seed=1, **QUICK_SETTINGS)
    shutil.copy(other_run.path / "weights.safetensors", "run")


CORRUPTIONS = {
    "reordered entities": lambda: update_json("vocabulary.json", lambda content: content["entities"].reverse()),
    "missing entities": lambda: update_json("vocabulary.json", lambda content: content.pop("entities")),
    "edited setting": lambda: update_json(
        "run.json", lambda content: content["settings"].update({"encoder.composition": "sub"})
    ),
    "missing settings": lambda: update_json("run.json", lambda content: content.pop("settings")),
    "missing weights": lambda: Path("run/weights.safetensors").unlink(),
    "flipped bit": flip_weight_bit,
    "truncated triples": lambda: write_file("run/facts.safetensors", b"\0" * 5),
    "invalid result": lambda: write_file("run/result.json", "[]"),
    "foreign weights": copy_weights_of_other_run,
}


@pytest.mark.parametrize("corruption", CORRUPTIONS)
def test_corrupted_run_raises(nations, cli, corruption):
    shutil.copytree(nations.path, "run")
    CORRUPTIONS[corruption]()
    assert "is corrupted" in cli("predict", "run", "--head", "uk", "--relation", "embassy", fails=True)
    with pytest.raises(InputError, match="is corrupted"):
        gnnkg.train("nations", "compgcn+distmult", "run", **QUICK_SETTINGS)
