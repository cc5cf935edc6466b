"""Recipe rules, and their effect on plugins."""

import itertools

import pytest
import torch

import gnnkg
from gnnkg import InputError, registry
from gnnkg.config import recipes, schema
from gnnkg.data.skewed_graph import generate_skewed_graph
from gnnkg.losses import LOSSES
from gnnkg.models.encoder_decoder.spec import DECODERS, ENCODERS
from gnnkg.pipeline.run_spec import RunSpec


def resolve_settings(model, data=None):
    settings = RunSpec.create(model).resolve(data or gnnkg.read_facts("umls"))
    return {key: value for key, value in settings.items() if key != "model"}


@pytest.mark.parametrize("recipe", recipes.RECIPE_NAMES)
def test_every_recipe_key_is_a_setting(recipe):
    specs = [registry.get_model_spec("distmult"), *registry.list_whole_models().values()]
    references = [*ENCODERS.values(), *DECODERS.values(), *LOSSES.values()]
    references += [reference for spec in specs for reference in spec.get_sections(None).values()]
    setting_names = {name for reference in references for name in schema.get_parameters(schema.resolve(reference))}
    recipe_keys = {key for spec in specs for rule in spec.get_rules(recipe) for key in rule.settings}
    assert "lr" in recipe_keys
    assert recipe_keys - setting_names <= {"loss", "triples_per_batch_item"}


@pytest.mark.parametrize("when, message", [({"decodr": "conve"}, "'decoder'"), ({"size": ["larg"]}, "'large'")])
def test_misspelled_rule_condition_raises(when, message):
    with pytest.raises(InputError, match=message):
        recipes.Rule.parse({"when": when, "set": {}})


def test_subclass_inherits_parent_recipe_regardless_of_name():
    gnnkg.register("custom")(type("Custom", (gnnkg.ConvE,), {}))
    gnnkg.register("huge")(type("Huge", (gnnkg.DistMult,), {}))
    for name, parent in ("custom", "conve"), ("huge", "distmult"):
        assert resolve_settings(parent).items() <= resolve_settings(name).items()
    assert resolve_settings("custom")["decoder.filters"] == 4


@pytest.mark.parametrize("ablation", ["wni", "wsi", "rat,wsi"])
@pytest.mark.parametrize("applies_ablation", [True, False])
def test_ablation_raises_if_plugin_layers_ignore_it(ablation, applies_ablation):
    @gnnkg.register("layered")
    class Layered(gnnkg.GCN):
        def __init__(self, num_nodes, num_relations, **kwargs):
            super().__init__(num_nodes, num_relations, **kwargs)
            for channels in self.widths:
                conv = gnnkg.RGCNConv(*channels, 2 * num_relations, **self.switches if applies_ablation else {})
                self.add_layer(conv, torch.nn.Tanh())

    settings = {"ablation": ablation, "epochs": 1, "hidden_channels": 8, "num_layers": 2, "progress": False}
    if applies_ablation:
        run = gnnkg.train("nations", "layered+distmult", **settings)
        assert run.model.encoder.ablation == tuple(ablation.split(","))
    else:
        with pytest.raises(InputError, match="has no effect on Layered"):
            gnnkg.train("nations", "layered+distmult", **settings)


def test_recipe_keeps_plugin_defaults_except_hidden_channels():
    @gnnkg.register("custom")
    class Custom(gnnkg.GCN):
        def __init__(self, num_nodes, num_relations, hidden_channels=10, dropout=0.4, **kwargs):
            super().__init__(num_nodes, num_relations, hidden_channels, **kwargs)

    plugin_settings = resolve_settings("custom+distmult")
    builtin_settings = resolve_settings("compgcn+distmult")
    assert plugin_settings["encoder.dropout"] == 0.4
    for key in "encoder.hidden_channels", "encoder.init_maps":
        assert plugin_settings[key] == builtin_settings[key]


@pytest.mark.parametrize("sizes", [(50, 3, 500), (2000, 40, 33_000), (9000, 200, 90_000), (40_000, 11, 90_000)])
def test_shared_settings_are_independent_of_encoder(sizes):
    data = generate_skewed_graph(*sizes)
    for encoder, decoder in itertools.product(["lte", "rgcn", "wgcn", "compgcn"], ["transe", "distmult", "conve"]):
        baseline = resolve_settings(decoder, data)
        with_encoder = resolve_settings(f"{encoder}+{decoder}", data)
        assert {key for key in baseline if baseline[key] != with_encoder[key]} <= {"encoder.init_gain"}
