"""Every layer, ablation and decoder against its dense formula."""

import itertools
from functools import partial

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from nn import formulas
from nn.formulas import apply_batch_norm, init_random_parameters
from torch.testing import assert_close

import gnnkg

NUM_NODES = 9
NUM_RELATIONS = 3
CHANNELS = 6
GCNS = {
    **{
        name: (
            gnnkg.CompGCN,
            {"composition": name, "message_dropout": 0},
            partial(formulas.apply_compgcn, composition=name),
        )
        for name in ("mult", "sub", "corr")
    },
    "blocks": (gnnkg.RGCN, {"num_blocks": 2}, formulas.apply_rgcn),
    "few bases": (gnnkg.RGCN, {"num_bases": 2, "normalize": "relation"}, formulas.apply_rgcn),
    "many bases": (gnnkg.RGCN, {"num_bases": 9}, formulas.apply_rgcn),
    "wgcn": (gnnkg.WGCN, {"normalize": "none"}, formulas.apply_wgcn),
}
ABLATIONS = ["", "wni", "wsi", "rat", "rat-receivers", "rat,wsi"]


def rewire_edges(edges, end, pool, seed):
    rng = np.random.RandomState(seed)
    endpoints = rng.choice(rng.permutation(NUM_NODES)[:pool], len(edges))
    return [(node, v, k) if end == "source" else (u, node, k) for (u, v, k), node in zip(edges, endpoints)]


@pytest.mark.parametrize("fused", [True, False])
@pytest.mark.parametrize("name, ablation", [*itertools.product(GCNS, ABLATIONS), ("mult", "ltr"), ("sub", "wsi,ltr")])
def test_gcn_matches_formula(name, ablation, fused):
    encoder_class, options, formula = GCNS[name]
    ablations = ablation.split(",")
    pool = 5 if "rat" in ablation else None
    common_options = {"num_layers": 2, "after": ["norm", "tanh"], "dropout": 0, "fused": fused}
    encoder = init_random_parameters(
        encoder_class(NUM_NODES, NUM_RELATIONS, CHANNELS, ablation=ablation, pool=pool, **common_options, **options)
    )
    edge_index = torch.randint(NUM_NODES - 1, (2, 25))
    edge_type = torch.randint(NUM_RELATIONS, (25,))
    edges = formulas.add_inverse_edges(edge_index, edge_type, NUM_RELATIONS)
    if pool:
        edges = rewire_edges(edges, "source" if "rat" in ablations else "target", pool, int(encoder.rewiring_seed))
    edges = formulas.add_edge_weights(edges, options.get("normalize", "degree"))
    x = encoder.entity
    z = encoder.relation
    for conv, post_layer in zip(encoder.convs, encoder.post_layers):
        x, z = formula(conv, x, z, edges, ablations=ablations)
        x = apply_batch_norm(x, post_layer[0]).tanh()

    def with_gradients(entity, relation):
        total = entity.sin().sum() + relation.cos().sum()
        return entity, relation, torch.autograd.grad(total, list(encoder.parameters()), materialize_grads=True)

    assert_close(with_gradients(*encoder(edge_index, edge_type)), with_gradients(x, z))


def test_compgcn_builds_relations_from_bases():
    encoder = init_random_parameters(gnnkg.CompGCN(NUM_NODES, NUM_RELATIONS, CHANNELS, num_bases=2))
    relation = encoder(torch.zeros(2, 1, dtype=torch.long), torch.zeros(1, dtype=torch.long))[1]
    assert_close(relation, encoder.mixture @ encoder.relation @ encoder.convs[0].relation_weight)


def test_lte_matches_formula():
    encoder = init_random_parameters(
        gnnkg.LTE(NUM_NODES, NUM_RELATIONS, CHANNELS, after=["norm", "tanh"], offset=True, in_channels=4)
    )
    linear, batch_norm, _ = encoder.head_map
    expected = apply_batch_norm((encoder.entity - encoder.offset) @ linear.weight.T, batch_norm).tanh()
    assert_close(encoder(), (expected, encoder.relation))


def score_all_queries(decoder):
    """Return the logits of all queries, broadcastable head, relation and tail embeddings, and the relation ids."""
    model = init_random_parameters(
        gnnkg.LinkPredictor(gnnkg.Lookup(NUM_NODES, NUM_RELATIONS, hidden_channels=decoder.channels), decoder)
    )
    head, relation = torch.cartesian_prod(torch.arange(NUM_NODES), torch.arange(2 * NUM_RELATIONS)).T
    x, z = model.encoder()
    return model(None, None, head, relation), x[head, None], z[relation, None], x[None], relation


@pytest.mark.parametrize("p", [1, 2])
def test_transe_matches_formula(p):
    logits, h, r, t, _ = score_all_queries(gnnkg.TransE(CHANNELS, p=p, margin=4, scale=0.3))
    assert_close(logits, 4 - 0.3 * (h + r - t).abs().pow(p).sum(2) ** (1 / p))


def test_distmult_matches_formula():
    logits, h, r, t, _ = score_all_queries(decoder := gnnkg.DistMult(CHANNELS))
    assert_close(logits, (h * r * t).sum(2) + decoder.entity_bias)


def apply_network(decoder, convolved):
    features = apply_batch_norm(convolved, decoder.features[0]).relu().flatten(2).transpose(1, 2).flatten(1)
    return apply_batch_norm(features @ decoder.projection.weight.T + decoder.projection.bias, decoder.hidden[1]).relu()


@pytest.mark.parametrize("filters", [4, 20])
@pytest.mark.parametrize("layout, width, kernel", [("stacked", 4, 2), ("interleaved", 2, 2), ("interleaved", 3, 3)])
def test_conve_matches_formula(layout, width, kernel, filters):
    options = {"filters": filters, "feature_dropout": 0, "hidden_dropout": 0}
    logits, h, r, t, _ = score_all_queries(decoder := gnnkg.ConvE(CHANNELS, layout, width, kernel, **options))
    signal = torch.cat([h, r], 2) if layout == "stacked" else torch.cat([h, r], 1).transpose(1, 2)
    image = apply_batch_norm(signal.reshape(len(h), 1, -1, width), decoder.input_norm)
    query = apply_network(decoder, F.conv2d(image, decoder.filters.weight.view(filters, 1, kernel, kernel)))
    assert_close(logits, query @ t[0].T + decoder.entity_bias)


@pytest.mark.parametrize("filters", [4, 20])
def test_conv_transe_matches_formula(filters):
    logits, h, r, t, _ = score_all_queries(
        decoder := gnnkg.ConvTransE(CHANNELS, 3, filters=filters, feature_dropout=0, hidden_dropout=0)
    )
    signal = apply_batch_norm(torch.cat([h, r], 1), decoder.input_norm)
    convolved = F.conv1d(signal, decoder.filters.weight.view(filters, 2, 3), decoder.filters.bias, padding="same")
    assert_close(logits, apply_network(decoder, convolved) @ t[0].T)


def as_triples(h, r, t, relation):
    """Swap the head and tail of inverse queries, which a tied decoder scores as the forward triple."""
    is_inverse = (relation >= NUM_RELATIONS)[:, None, None]
    return torch.where(is_inverse, t, h), r[relation % NUM_RELATIONS], torch.where(is_inverse, h, t)


def test_mode_matches_formula():
    logits, *embeddings = score_all_queries(gnnkg.ModE(CHANNELS, margin=5))
    h, r, t = as_triples(*embeddings)
    assert_close(logits, 5 - (h * r - t).abs().sum(2))


def test_hake_matches_formula():
    logits, *embeddings = score_all_queries(decoder := gnnkg.HAKE(CHANNELS, margin=5, radius=0.7))
    (h_phase, h), (r_phase, r), (t_phase, t) = (part.chunk(2, 2) for part in as_triples(*embeddings))
    bias = torch.maximum(decoder.relation_bias[embeddings[-1] % NUM_RELATIONS, None].clamp(max=1), -r.abs())
    phase = ((h_phase + r_phase - t_phase) * torch.pi / 0.7 / 2).sin().abs().sum(2)
    modulus = (h * (r.abs() + bias) - t * (1 - bias)).norm(dim=2)
    assert_close(logits, 5 - decoder.phase_weight * phase - decoder.modulus_weight * modulus)
