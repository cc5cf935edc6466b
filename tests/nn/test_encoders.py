"""Layers, encoders and decoders."""

import copy
import itertools

import pytest
import torch
from torch.testing import assert_close

import gnnkg
from gnnkg import Graph, InputError
from gnnkg.config.schema import resolve
from gnnkg.nn.component import takes_graph
from gnnkg.nn.conv.base import RelationalConv
from gnnkg.nn.embedding import get_table_weights
from gnnkg.nn.pyg import MessagePassing, set_masks
from gnnkg.registry import DECODERS, ENCODERS

NUM_NODES = 13
NUM_RELATIONS = 3
GCNS = [
    *(
        (gnnkg.CompGCN, {"composition": name, "in_channels": width})
        for name in ("mult", "sub", "corr")
        for width in (7, 8)
    ),
    (gnnkg.CompGCN, {"num_bases": 2, "init_maps": "identity"}),
    (gnnkg.RGCN, {"num_blocks": 3}),
    (gnnkg.RGCN, {"num_bases": 2, "normalize": "relation"}),
    (gnnkg.RGCN, {"num_bases": 9}),
    (gnnkg.WGCN, {"in_channels": 5}),
    (gnnkg.WGCN, {"normalize": "degree", "ablation": "rat,wsi", "pool": 4}),
]


@pytest.fixture
def graph():
    return torch.randint(NUM_NODES - 1, (2, 50)), torch.randint(NUM_RELATIONS, (50,))


@pytest.mark.parametrize("encoder_class, options", GCNS)
@pytest.mark.parametrize("num_edges", [50, 0])
def test_fused_path_equals_message_path(graph, encoder_class, options, num_edges):
    results = []
    for fused in True, False:
        torch.manual_seed(1)
        encoder = encoder_class(NUM_NODES, NUM_RELATIONS, 6, num_layers=3, fused=fused, **options).double().eval()
        entity, relation = encoder(graph[0][:, :num_edges], graph[1][:num_edges])
        (entity.sin().sum() + relation.sum()).backward()
        gradients = [torch.zeros_like(p) if p.grad is None else p.grad for p in encoder.parameters()]
        results.append((entity, relation, gradients))
    assert_close(*results)


@pytest.mark.parametrize("decomposition", [{"num_blocks": 2}, {"num_bases": 3}, {"num_bases": 10}])
def test_rgcn_equals_pyg(graph, decomposition):
    from torch_geometric.nn import RGCNConv  # with torch >= 2.16, importable only after gnnkg.nn.pyg

    reference = RGCNConv(8, 6, NUM_RELATIONS, **decomposition)
    conv = gnnkg.RGCNConv(8, 6, NUM_RELATIONS, **decomposition)
    torch.nn.init.normal_(reference.bias)
    mixture = {"mixture": reference.comp} if "num_bases" in decomposition else {}
    conv.load_state_dict(
        {"weight": reference.weight.view_as(conv.weight), "loop_weight": reference.root, "bias": reference.bias}
        | mixture
    )
    x = torch.randn(NUM_NODES, 8)
    assert_close(
        conv(x, *graph, Graph.from_edges(*graph, NUM_NODES, NUM_RELATIONS).normalize("relation").edge_weight),
        reference(x, *graph),
    )


@pytest.mark.parametrize("encoder, decoder", itertools.product(ENCODERS, DECODERS))
def test_any_encoder_takes_any_decoder(graph, encoder, decoder):
    model = gnnkg.LinkPredictor(
        resolve(ENCODERS[encoder])(NUM_NODES, NUM_RELATIONS, hidden_channels=10), resolve(DECODERS[decoder])(10)
    )
    head = torch.arange(6)
    relation = torch.arange(6)
    model(*graph, head, relation).square().mean().backward()
    assert model.encoder.entity.grad.isfinite().all() and model.encoder.entity.grad.any()
    logits = model.eval()(*graph, head, relation)
    shared = torch.tensor([4, 0, 4])
    per_query = torch.randint(NUM_NODES, (6, 5))
    assert_close(model(*graph, head, relation, shared), logits[:, shared])
    assert_close(model(*graph, head, relation, per_query), logits.gather(1, per_query))
    assert_close(model(*graph, head, relation, per_query[:2]), logits.gather(1, per_query[:2].repeat_interleave(3, 0)))
    with torch.no_grad():
        assert_close(model(*graph, head[:1], relation[:1]), logits[:1], atol=1e-4, rtol=1e-4)


def build_lookup_model(decoder):
    model = gnnkg.LinkPredictor(gnnkg.Lookup(NUM_NODES, NUM_RELATIONS, hidden_channels=8), decoder)
    return model, model.encoder.entity, model.encoder.relation


def test_complex_and_rotate_match_complex_numbers():
    def as_complex(rows):
        return torch.complex(*rows.chunk(2, -1))

    head = torch.tensor([1, 5])
    relation = torch.tensor([2, 0])
    model, x, z = build_lookup_model(gnnkg.ComplEx(8))
    expected = (as_complex(x[head]) * as_complex(z[relation]) @ as_complex(x).conj().T).real
    assert_close(model(None, None, head, relation), expected)
    assert_close(
        model.decoder.compute_relation_query(x[head], x[[3, 3]]) @ z.T,
        torch.stack([model(None, None, h.repeat(6), torch.arange(6))[:, 3] for h in head]),
    )
    assert_close(model.decoder.compute_n3(x), as_complex(x).abs().pow(3).sum(1))
    model, x, z = build_lookup_model(gnnkg.RotatE(8, margin=6))
    rotation = torch.exp(1j * z[relation, None, :4] * torch.pi / 2)
    assert_close(
        model(None, None, head, relation), 6 - (as_complex(x[head, None]) * rotation - as_complex(x)).abs().sum(2)
    )
    assert_close(
        model(None, None, head, relation + NUM_RELATIONS),
        6 - (as_complex(x) * rotation - as_complex(x[head, None])).abs().sum(2),
    )


def test_hake_score_is_sum_of_phase_and_modulus_scores():
    model, _, _ = build_lookup_model(gnnkg.HAKE(8, margin=0))
    queries = None, None, torch.arange(6), torch.arange(6)
    parts = [copy.deepcopy(model) for _ in range(2)]
    parts[0].decoder.phase = parts[1].decoder.modulus = False
    assert_close(parts[0](*queries) + parts[1](*queries), model(*queries))
    assert not build_lookup_model(gnnkg.HAKE(8, mixture_bias=False))[0].decoder.relation_bias.requires_grad


def test_lte_transforms_tails_separately():
    encoder = gnnkg.LTE(NUM_NODES, NUM_RELATIONS, 4, after=["tanh"], tail_after=["relu"])
    head, _, tail = encoder.embed(None, None)
    assert_close((head, tail), (encoder.head_map[0](encoder.entity).tanh(), encoder.tail_map[0](encoder.entity).relu()))
    assert not torch.equal(encoder.head_map[0].weight, encoder.tail_map[0].weight)


@pytest.mark.parametrize("ablation, rewired_row", [("rat", 0), ("rat-receivers", 1)])
def test_rat_rewires_one_endpoint_reproducibly(graph, ablation, rewired_row):
    encoder = gnnkg.CompGCN(NUM_NODES, NUM_RELATIONS, 4, ablation=ablation, pool=3)
    original = Graph.from_triples(*graph, NUM_NODES, NUM_RELATIONS)
    original_index, original_type, _ = original.to_pyg_tensors()
    index, edge_type, weight = encoder.get_message_graph(original).to_pyg_tensors()
    assert torch.equal(index[1 - rewired_row], original_index[1 - rewired_row]) and torch.equal(
        edge_type, original_type
    )
    assert len(index[rewired_row].unique()) == 3
    degree = index[1].bincount(minlength=NUM_NODES).float()
    assert_close(weight, (degree[index[0]] * degree[index[1]]).pow(-0.5).nan_to_num(posinf=0))
    other = gnnkg.CompGCN(NUM_NODES, NUM_RELATIONS, 4, ablation=ablation, pool=3)
    assert not torch.equal(other.get_message_graph(original).edge_index, index)
    other.load_state_dict(encoder.state_dict())
    assert torch.equal(other.get_message_graph(original).edge_index, index)


def test_ablations_have_equal_initial_weights():
    def init_weights(ablation):
        torch.manual_seed(3)
        return gnnkg.LinkPredictor(
            gnnkg.CompGCN(NUM_NODES, NUM_RELATIONS, 8, ablation=ablation), gnnkg.ConvE(8)
        ).state_dict()

    for ablation in "rat", "wni", "wsi,ltr":
        assert_close(init_weights(ablation), init_weights(""), rtol=0, atol=0)


@pytest.mark.parametrize(
    "encoder_class, options, message",
    [
        (gnnkg.CompGCN, {"ablation": "wni,wsi"}, "would have no input"),
        (gnnkg.CompGCN, {"ablation": ["rat", "wni"]}, "passes no messages"),
        (gnnkg.CompGCN, {"ablation": "rat,rat-receivers"}, "two definitions"),
        (gnnkg.CompGCN, {"ablation": "ltr", "in_channels": 4}, "in_channels must equal out_channels"),
        (gnnkg.CompGCN, {"pool": 3}, "pool=3 requires the ablation"),
        (gnnkg.CompGCN, {"ablation": "rat", "pool": 99}, "entities, 13, got 99"),
        (gnnkg.CompGCN, {"ablation": "wsii"}, "Did you mean 'wsi'"),
        (gnnkg.RGCN, {"ablation": "ltr"}, "RGCN has none"),
        (gnnkg.RGCN, {"num_blocks": 7}, "must divide"),
    ],
)
def test_invalid_argument_combinations_raise(encoder_class, options, message):
    with pytest.raises(InputError, match=message):
        encoder_class(NUM_NODES, NUM_RELATIONS, **options)


def test_plan_is_cached_until_graph_changes(graph, monkeypatch):
    plans = []
    plan = gnnkg.CompGCNConv.plan
    monkeypatch.setattr(gnnkg.CompGCNConv, "plan", takes_graph(lambda *args: plans.append(1) or plan(*args)))
    encoder = gnnkg.CompGCN(NUM_NODES, NUM_RELATIONS, 4, num_layers=2).eval()
    with torch.inference_mode():
        before = encoder(*graph)[0]
    encoder(graph[0].clone(), graph[1].clone())[0].sum().backward()
    encoder(*graph)
    assert len(plans) == 1
    graph[0][0, :20] = 0
    assert_close(encoder(*graph), copy.deepcopy(encoder)(*graph))
    assert not torch.equal(encoder(*graph)[0], before)
    with pytest.raises(InputError, match="adds their inverses"):
        encoder(*Graph.from_triples(*graph, NUM_NODES, NUM_RELATIONS).to_pyg_tensors()[:2])


def test_overridden_message_is_used_and_masked(graph):
    class Doubled(gnnkg.WGCNConv):
        def message(self, x_j, relation, edge_type, edge_weight):
            return 2 * super().message(x_j, relation, edge_type, edge_weight)

    parent = gnnkg.WGCNConv(4, 4, 4, self_loop=False)
    child = Doubled(4, 4, 4, self_loop=False)
    x = torch.randn(NUM_NODES, 4)
    child.load_state_dict(parent.state_dict())
    assert parent.fused and isinstance(parent, RelationalConv) and isinstance(parent, MessagePassing)
    assert_close(child(x, *graph) - child.bias, 2 * (parent(x, *graph) - parent.bias))
    set_masks(child, torch.full((50,), 0.5), graph[0], apply_sigmoid=False)
    assert_close(child(x, *graph), parent(x, *graph))


def test_fused_path_compiles_with_fullgraph(graph):
    model = gnnkg.LinkPredictor(
        gnnkg.CompGCN(NUM_NODES, NUM_RELATIONS, 4, dropout=0, message_dropout=0), gnnkg.TransE(4)
    )
    inputs = *graph, torch.arange(3), torch.arange(3)
    results = []
    for function in model, torch.compile(model, fullgraph=True, backend="aot_eager"):
        logits = function(*inputs)
        results.append((logits, torch.autograd.grad(logits.square().sum(), model.encoder.entity)))
    assert_close(*results)


@pytest.mark.parametrize("encoder_class", [gnnkg.CompGCN, gnnkg.RGCN, gnnkg.WGCN])
def test_zero_message_init_is_identity_and_trainable(graph, encoder_class):
    encoder = encoder_class(NUM_NODES, NUM_RELATIONS, 4, init_maps="silent", after=[]).eval()
    assert_close(encoder(*graph), (encoder.entity, encoder.relation))
    encoder(*graph)[0].square().sum().backward()
    torch.optim.SGD(encoder.parameters(), 0.1).step()
    assert not torch.allclose(encoder(*graph)[0], encoder(graph[0][:, :0], graph[1][:0])[0])


def test_wgcn_zero_initialized_alpha_uses_dense_lr():
    encoder = gnnkg.WGCN(NUM_NODES, NUM_RELATIONS, 4, init_maps="silent")
    assert get_table_weights(encoder) == {encoder.entity, encoder.relation}
