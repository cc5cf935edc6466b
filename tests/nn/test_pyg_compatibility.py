"""Layers and encoders follow the conventions of PyG modules."""

import copy
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch import nn
from torch.testing import assert_close

import gnnkg
from gnnkg import Graph, InputError
from gnnkg.config.schema import resolve
from gnnkg.nn.pyg import k_hop_subgraph
from gnnkg.ops import Incidence, aggregate, take
from gnnkg.registry import DECODERS, ENCODERS

NUM_NODES = 40
NUM_RELATIONS = 3
GCNS = [gnnkg.CompGCN, gnnkg.RGCN, gnnkg.WGCN]
parametrize_gcns = pytest.mark.parametrize("encoder_class", GCNS)


def make_triples(count=70):
    return torch.randint(NUM_NODES, (2, count)), torch.randint(NUM_RELATIONS, (count,))


class FusedGate(gnnkg.RelationalConv):
    """A plugin's layer, which takes only PyG's tensors and has no `reset_parameters`."""

    def __init__(self, channels, num_relations, **switches):
        super().__init__(num_relations, **switches)
        self.gate = nn.Parameter(torch.randn(num_relations, channels))

    def forward(self, x, edge_index, edge_type, edge_weight):
        assert edge_index.shape == (2, len(edge_type))
        return self.own(x) + self.sum_messages(x, self.gate, edge_index, edge_type, edge_weight)

    def message(self, x_j, relation, edge_type, edge_weight):
        return x_j * take(relation, edge_type) * edge_weight[:, None]

    def plan(self, edge_index, edge_type, edge_weight, size):
        self.plan_count = getattr(self, "plan_count", 0) + 1
        return Incidence((edge_index[1], edge_index[0], edge_type), (size, size, self.num_relations), edge_weight)

    def fused_sum(self, x, relation, plan):
        return aggregate(plan, x, relation)


class Gated(gnnkg.GCN):
    def __init__(self, num_nodes, num_relations, hidden_channels, **kwargs):
        super().__init__(num_nodes, num_relations, hidden_channels, **kwargs)
        for width, _ in self.widths:
            self.add_layer(FusedGate(width, 2 * num_relations, **self.switches), nn.Tanh())


@parametrize_gcns
def test_graph_cache_detects_overwritten_buffer(encoder_class):
    encoder = encoder_class(NUM_NODES, NUM_RELATIONS, 4).eval()
    buffer = np.zeros((2, 70), np.int64)
    edge_type = make_triples()[1]
    reused = torch.from_numpy(buffer)
    for _ in range(3):
        buffer[:] = make_triples()[0]
        expected = copy.deepcopy(encoder)(torch.tensor(buffer), edge_type)
        assert_close(encoder(torch.from_numpy(buffer), edge_type), expected)
        assert_close(encoder(reused, edge_type), expected)


def test_encoder_is_thread_safe():
    encoder = gnnkg.CompGCN(NUM_NODES, NUM_RELATIONS, 4, num_layers=2).eval()
    graphs = [make_triples() for _ in range(4)]
    expected = [encoder(*graph)[0] for graph in graphs]
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            actual = list(pool.map(lambda graph: [encoder(*graph)[0] for _ in range(40)], graphs))
    finally:
        sys.setswitchinterval(interval)
    assert_close(actual, [[output] * 40 for output in expected])


@pytest.mark.parametrize("fused", [True, False])
@pytest.mark.parametrize("layer", ["RGCNConv", "WGCNConv", "CompGCNConv"])
def test_layers_reject_invalid_edges(layer, fused):
    conv = getattr(gnnkg, layer)(4, 4, 4, fused=fused)
    x = torch.randn(5, 4)
    inputs = (x, torch.randn(4, 4)) if layer == "CompGCNConv" else (x,)
    for edge_index, edge_type, edge_weight, message in [
        ([[8], [0]], [1], None, "entity ids"),
        ([[0], [-1]], [1], None, "entity ids"),
        ([[0], [1]], [4], None, "relation ids"),
        ([[0], [1]], [1, 1], None, "shape"),
        ([[0.5], [1]], [1], None, "integers"),
        ([[0], [1]], [1], torch.ones(2), "edge_weight"),
    ]:
        with pytest.raises(InputError, match=message):
            conv(*inputs, torch.tensor(edge_index), torch.tensor(edge_type), edge_weight)


MODULES = {
    **{
        name: lambda name=name: resolve(ENCODERS[name])(NUM_NODES, NUM_RELATIONS, hidden_channels=6)
        for name in ENCODERS
    },
    **{name: lambda name=name: getattr(gnnkg, name)(4, 6, 2) for name in ("RGCNConv", "WGCNConv", "CompGCNConv")},
    **{
        name: lambda name=name: gnnkg.LinkPredictor(
            gnnkg.Lookup(NUM_NODES, 2, hidden_channels=6), resolve(DECODERS[name])(6)
        )
        for name in DECODERS
    },
    "identity init": lambda: gnnkg.CompGCN(
        NUM_NODES, NUM_RELATIONS, 6, init_maps="identity", init_norm=0.2, num_bases=2
    ),
    "plugin": lambda: Gated(NUM_NODES, NUM_RELATIONS, 6),
}


@pytest.mark.parametrize("name", MODULES)
def test_reset_parameters_reinitializes_in_place(name):
    module = MODULES[name]()
    weights = list(module.parameters())
    for tensor in module.state_dict().values():
        tensor.fill_(7)
    torch.manual_seed(1)
    module.reset_parameters()
    torch.manual_seed(1)
    assert_close(module.state_dict(), MODULES[name]().state_dict())
    assert all(before is after for before, after in zip(weights, module.parameters()))


def test_constructor_can_call_reset_parameters():
    class Layer(gnnkg.WGCNConv):
        def __init__(self):
            super().__init__(2, 2, 2)
            self.extra = nn.Parameter(torch.empty(2))
            self.reset_parameters()

        def reset_parameters(self):
            super().reset_parameters()
            nn.init.ones_(self.extra)

    assert Layer().extra.tolist() == [1, 1]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("fused", [True, False])
@pytest.mark.parametrize(
    "encoder_class, options",
    [*((encoder_class, {}) for encoder_class in GCNS), (gnnkg.CompGCN, {"composition": "corr"})],
)
def test_half_precision_matches_float32(encoder_class, options, fused, dtype):
    encoder = encoder_class(NUM_NODES, NUM_RELATIONS, 6, fused=fused, **options).eval()
    graph = make_triples()
    expected = encoder(*graph)[0]
    entity = encoder.to(dtype)(*graph)[0]
    entity.sum().backward()
    assert entity.dtype == encoder.entity.grad.dtype == dtype
    assert_close(entity.float(), expected, atol=0.1, rtol=0.05)


@parametrize_gcns
def test_node_features_replace_entity_embeddings(encoder_class):
    encoder = encoder_class(NUM_NODES, NUM_RELATIONS, 4, in_channels=8).eval()
    graph = make_triples()
    x = torch.randn(NUM_NODES, 8, requires_grad=True)
    actual = encoder(*graph, x=x)[0]
    actual.sum().backward()
    assert x.grad.any() and encoder.entity.grad is None
    encoder.entity.data.copy_(x)
    assert_close(actual, encoder(*graph)[0])
    with pytest.raises(InputError, match="in_channels=8"):
        encoder(*graph, x=x[:, :3])


@pytest.mark.parametrize("encoder_class", [*GCNS, gnnkg.LTE])
def test_subgraph_output_has_one_row_per_node(encoder_class):
    encoder = encoder_class(NUM_NODES, NUM_RELATIONS, 4).eval()
    edge_index, edge_type = make_triples(25)
    center = edge_index[0, :1]
    nodes = k_hop_subgraph(center, 2, torch.cat([edge_index, edge_index.flip(0)], 1), num_nodes=NUM_NODES)[0]
    n_id = nodes[torch.randperm(len(nodes))]
    edge_mask = torch.isin(edge_index, nodes).all(0)
    local_index = torch.zeros(NUM_NODES, dtype=torch.long).index_put((n_id,), torch.arange(len(n_id)))
    entity = encoder(local_index[edge_index[:, edge_mask]], edge_type[edge_mask], n_id=n_id)[0]
    assert len(entity) == len(n_id) < NUM_NODES
    assert_close(entity[local_index[center]], encoder(edge_index, edge_type)[0][center])
    with pytest.raises(InputError, match="n_id"):
        encoder(local_index[edge_index[:, edge_mask]], edge_type[edge_mask], n_id=n_id + NUM_NODES)


@pytest.mark.parametrize(
    "encoder_class, options",
    [*((encoder_class, {}) for encoder_class in GCNS), (gnnkg.RGCN, {"normalize": "relation"})],
)
def test_integer_edge_weight_equals_repeated_edges(encoder_class, options):
    encoder = encoder_class(NUM_NODES, NUM_RELATIONS, 4, **options).eval()
    edge_index, edge_type = make_triples()
    multiplicity = torch.randint(3, edge_type.shape)
    expected = encoder(edge_index.repeat_interleave(multiplicity, 1), edge_type.repeat_interleave(multiplicity))
    assert_close(encoder(edge_index, edge_type, edge_weight=multiplicity), expected)
    learned = multiplicity.float().requires_grad_()
    for _ in range(2):
        actual = encoder(edge_index, edge_type, edge_weight=learned)
        actual[0].square().sum().backward()
    assert_close(actual, expected)
    assert learned.grad.isfinite().all() and learned.grad.any()
    with pytest.raises(InputError, match="negative"):
        encoder(edge_index, edge_type, edge_weight=multiplicity - 1)


@pytest.mark.parametrize(
    "encoder_class, options",
    [*((encoder_class, {}) for encoder_class in [*GCNS, Gated]), (gnnkg.CompGCN, {"ablation": "rat"})],
)
def test_fullgraph_compiles_without_eager_warmup(encoder_class, options):
    encoder = encoder_class(NUM_NODES, NUM_RELATIONS, 4, **options).eval()
    torch.compiler.reset()
    compiled = torch.compile(encoder, fullgraph=True, backend="aot_eager")
    for graph in make_triples(), make_triples():
        results = []
        for function in compiled, encoder:
            entity = function(*graph)[0]
            results.append((entity, torch.autograd.grad(entity.square().sum(), encoder.entity)))
        assert_close(*results)
    with pytest.raises(IndexError):
        compiled(graph[0] + NUM_NODES, graph[1])


def test_plugin_layer_builds_plan_once_and_applies_edge_masks():
    encoder = Gated(NUM_NODES, NUM_RELATIONS, 4)
    edge_index, edge_type = make_triples()
    encoder.normalize = "none"
    graph = Graph.from_triples(edge_index, edge_type, NUM_NODES, NUM_RELATIONS)
    actual = [encoder(graph.without(torch.arange(count)))[0] for count in (0, 5, 9)]
    assert encoder.convs[0].plan_count == 1
    assert_close(actual, [encoder(edge_index[:, count:], edge_type[count:])[0] for count in (0, 5, 9)])


def test_deepcopy_and_pickle_keep_table_attributes():
    encoder = gnnkg.RGCN(NUM_NODES, NUM_RELATIONS, 4).eval()
    graph = make_triples()
    expected = encoder(*graph)
    for clone in copy.deepcopy(encoder), pickle.loads(pickle.dumps(encoder)):
        assert_close(clone(*graph), expected)
        assert (clone.entity.row_names, clone.convs[0].weight.dense) == ("entities", True)
        assert clone.entity.data_ptr() != encoder.entity.data_ptr()


WORKER_SCRIPT = """
import torch, gnnkg
torch.set_num_threads(2)
encoder = gnnkg.WGCN(9, 2, 4).eval()
graph = (torch.randint(9, (2, 20)), torch.randint(2, (20,)))
expected = encoder(*graph)[0].detach()
options = dict(num_workers=1, multiprocessing_context="fork", collate_fn=lambda _: encoder(*graph)[0].detach())
torch.testing.assert_close(next(iter(torch.utils.data.DataLoader([0], **options))), expected)
"""
READ_ONLY_CACHE_SCRIPT = """
import numba.core.caching
def raise_permission_error(self):
    raise PermissionError
numba.core.caching._CacheLocator.ensure_cache_path = raise_permission_error
"""


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork")
def test_forked_worker_runs_on_read_only_installation():
    process = subprocess.run(
        [sys.executable, "-c", READ_ONLY_CACHE_SCRIPT + WORKER_SCRIPT], capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr[-2000:]
