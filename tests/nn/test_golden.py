"""Logits, loss and gradient against the outputs of the authors' code, on a small graph."""

import pytest
import torch
from torch.testing import assert_close

import gnnkg
from gnnkg.config.schema import resolve
from gnnkg.losses.base import TrainingData
from gnnkg.losses.bce import BinaryCrossEntropy
from gnnkg.registry import DECODERS, ENCODERS

STUDY_CASES = [
    *(f"compgcn-mult-{suffix}" for suffix in ("2layers-distmult", "conve", "distmult", "transe")),
    *(f"compgcn-mult-distmult-{ablation}" for ablation in ("ltr", "wni", "wsi")),
    *("compgcn-corr-distmult", "compgcn-sub-distmult", "lte-conve", "lte-distmult", "lte-transe"),
    *("rgcn-distmult", "rgcn-distmult-wni", "rgcn-distmult-wsi", "wgcn-convtranse", "wgcn-distmult"),
]
PARAMETER_NAMES = {
    "W_loop": "loop_weight",
    "W_relation": "relation_weight",
    "W": "weight",
    "blocks": "weight",
    "scale": "weight",
    "shift": "bias",
    "input_norm": "input_norm",
    "feature_norm": "features.0",
    "output_norm": "hidden.1",
}


def load_weights(case):
    return {name: torch.tensor(value, dtype=torch.float64) for name, value in case["weights"].items()}


def build_model(case, fused):
    settings = case["settings"]
    weights = load_weights(case)
    options = {"in_channels": weights["entity"].shape[1], "dropout": 0}
    options |= {key: settings[key] for key in ("composition", "after") if key in settings}
    if settings["encoder"] == "lte":
        options["offset"] = "lte.offset" in weights
    else:
        options |= {"num_layers": settings["layers"], "ablation": settings.get("ablation"), "fused": fused}
    options |= {"compgcn": {"message_dropout": 0}, "rgcn": {"num_blocks": 2}}.get(settings["encoder"], {})
    convolution = {}
    if "decoder.filters" in weights:
        size = weights["decoder.filters"].shape[-1]
        convolution = {"filters": 3, "kernel_size": size, "feature_dropout": 0, "hidden_dropout": 0}
        convolution |= (
            {"layout": settings["layout"], "image_width": settings["image"][1]} if "image" in settings else {}
        )
    encoder = resolve(ENCODERS[settings["encoder"]])(12, 3, 6, **options)
    model = gnnkg.LinkPredictor(encoder, resolve(DECODERS[settings["decoder"]])(6, **convolution)).double()
    for name, value in weights.items():
        target, value = map_parameter(model.state_dict(), name, value)
        target.copy_(value.reshape(target.shape))
    return model


def map_parameter(state, name, value):
    """Return the `state` entry for the authors' parameter `name`, and `value` in that entry's layout."""
    part, *rest = name.split(".")
    if not rest:
        return state[f"{'decoder' if part == 'entity_bias' else 'encoder'}.{part}"], value
    if part == "decoder":
        if rest[0] == "projection":
            return state["decoder.projection.weight"], value.view(3, -1, 6).permute(2, 1, 0)
        decoder_keys = {
            "filters": "filters.weight",
            "filter_bias": "filters.bias",
            "projection_bias": "projection.bias",
        }
        return state[
            "decoder." + (decoder_keys.get(rest[0]) or ".".join(PARAMETER_NAMES[word] for word in rest))
        ], value
    if part == "lte":
        key = {"offset": "offset", "W": "head_map.0.weight"}.get(rest[0]) or f"head_map.1.{PARAMETER_NAMES[rest[1]]}"
        return state[f"encoder.{key}"], value.t()
    layer = int(part[-1]) - 1
    if rest[0] == "norm":
        return state[f"encoder.post_layers.{layer}.0.{PARAMETER_NAMES[rest[1]]}"], value
    if rest[0] in ("W_forward", "W_inverse"):
        return state[f"encoder.convs.{layer}.edge_weights"][int(rest[0] == "W_inverse")], value
    return state[f"encoder.convs.{layer}.{PARAMETER_NAMES.get(rest[0], rest[0])}"], value


@pytest.mark.parametrize("fused", [True, False])
@pytest.mark.parametrize("name", STUDY_CASES)
def test_study_model_matches_authors_code(golden, name, fused):
    case = golden(name)
    model = build_model(case, fused)
    triples = torch.tensor(case["triples"])
    head, relation = torch.tensor(case["queries"]).T
    edges = (triples[:, [0, 2]].T, triples[:, 1])
    graph = gnnkg.Graph.from_triples(*edges, 12, 3)
    objective = BinaryCrossEntropy(TrainingData(graph, graph, edges[0][:, :0]))
    loss = objective(lambda: model.scorer(graph), objective.answer_index.find(head * 6 + relation))
    actual = {
        "logits": model(*edges, head, relation),
        "loss": loss,
        "entity_grad": torch.autograd.grad(loss, model.encoder.entity)[0],
    }
    assert_close(actual, {key: torch.tensor(case[key], dtype=torch.float64) for key in actual}, rtol=0, atol=2e-9)


@pytest.mark.parametrize("name", ["hake", "mode"])
def test_hierarchy_model_matches_authors_code(golden, name):
    case = golden(name)
    weights = load_weights(case)
    head, relation, tail = torch.tensor(case["triples"]).T
    channels = 8 if name == "hake" else 4
    model = gnnkg.LinkPredictor(
        gnnkg.Lookup(12, 3, hidden_channels=channels), resolve(DECODERS[name])(channels, margin=6)
    ).double()
    state = model.state_dict()
    for table in ("entity", "relation"):
        value = (
            weights.pop(table)
            if name == "mode"
            else torch.cat([weights.pop(f"{table}_{part}") for part in ("phase", "modulus")], 1)
        )
        state[f"encoder.{table}"][: len(value)] = value
    for key, value in weights.items():
        state[f"decoder.{key}"].copy_(value)
    actual = {"tail_logits": model(None, None, head, relation), "head_logits": model(None, None, tail, relation + 3)}
    assert_close(actual, {key: torch.tensor(case[key], dtype=torch.float64) for key in actual}, rtol=0, atol=2e-9)
