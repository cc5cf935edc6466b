"""Each kernel against its reference implementation. Without a GPU, Triton's kernels run in its interpreter."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

from gnnkg.ops import (
    BatchNorm,
    Dropout,
    Incidence,
    aggregate,
    backend,
    compute_cubed_norm,
    compute_logsumexp_and_mean,
    find_nearest,
    largest,
    matmul,
    pairwise,
    reference,
    row_adam,
    split_segments,
)
from gnnkg.ops.binary_cross_entropy import compute_binary_cross_entropy, compute_binary_cross_entropy_reference

gpu_only = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


@pytest.fixture(params=["numba", "triton"])
def device(request, monkeypatch):
    if request.param == "numba":
        return "cpu"
    pytest.importorskip("triton")
    if torch.cuda.is_available():
        return "cuda"
    pytest.importorskip("triton", "3.8")  # older interpreters fail on current NumPy
    monkeypatch.setitem(backend.KERNELS, "cpu", "gpu")
    return "cpu"


def assert_same_with_gradients(actual, expected, inputs):
    inputs = [tensor for tensor in inputs if tensor is not None]
    assert_close(actual, expected, rtol=1e-5, atol=1e-4)
    grad = torch.randn_like(expected)
    assert_close(
        torch.autograd.grad(actual, inputs, grad), torch.autograd.grad(expected, inputs, grad), rtol=1e-5, atol=1e-4
    )


GRAPHS = {
    "random": lambda: torch.randint(7, (3, 40)),
    "empty rows": lambda: torch.randint(2, (3, 9)) * 3 + 1,
    "hub": lambda: torch.randint(7, (3, 150)) * torch.tensor([[0], [1], [0]]),
    "parallel": lambda: torch.tensor([[6, 6, 6], [2, 2, 2], [1, 1, 1]]),
    "no edges": lambda: torch.zeros(3, 0, dtype=torch.long),
}


@pytest.mark.parametrize("graph", GRAPHS)
@pytest.mark.parametrize("num_channels, factors", [(1, 2), (37, 2), (37, 1), (300, 2)])
def test_aggregate_equals_reference(device, graph, num_channels, factors):
    indices = GRAPHS[graph]().to(device)[: factors + 1]
    weight = torch.rand(indices.shape[1], device=device)
    edges = Incidence(list(indices), [8, 7, 9][: factors + 1], weight)
    tables = [torch.randn(rows, num_channels, device=device, requires_grad=True) for rows in (7, 9)[:factors]]
    assert_same_with_gradients(aggregate(edges, *tables), reference.aggregate_reference(edges, *tables), tables)


@pytest.mark.parametrize("graph", ["random", "empty rows", "hub", "no edges"])
@pytest.mark.parametrize("num_channels", [1, 137])
def test_largest_equals_dense_maximum(device, graph, num_channels):
    indices = GRAPHS[graph]().to(device)
    weight = torch.rand(indices.shape[1], device=device).round()
    edges = Incidence(list(indices), [8, 7, 9], weight)
    a, b = tables = [torch.randn(rows, num_channels, device=device, requires_grad=True) for rows in (7, 9)]
    is_edge = torch.zeros(8, 7, 9, 1, device=device).index_put(tuple(indices[:, weight > 0]), weight.new_ones(1)) > 0
    for actual in largest(edges, a, b), reference.compute_largest_reference(edges, a, b):
        dense = (a[:, None] * b).where(is_edge, -torch.inf).amax((1, 2))
        assert_same_with_gradients(actual, dense, tables)


def test_aggregate_reference_equals_dense_contraction():
    indices = torch.randint(5, (3, 30))
    weight = torch.rand(30)
    a, b = torch.randn(2, 5, 3)
    dense = torch.zeros(5, 5, 5).index_put(tuple(indices), weight, accumulate=True)
    assert_close(
        reference.aggregate_reference(Incidence(list(indices), [5] * 3, weight), a, b),
        torch.einsum("rij,ik,jk->rk", dense, a, b),
    )


def test_out_of_range_indices_raise():
    with pytest.raises(IndexError):
        Incidence([torch.tensor([0]), torch.tensor([5])], [1, 5])
    with pytest.raises(IndexError):
        pairwise("abs", torch.ones(2, 3), None, torch.ones(4, 3), torch.tensor([[0], [4]]))
    with pytest.raises(ValueError, match="rows"):
        aggregate(Incidence([torch.tensor([0]), torch.tensor([4])], [1, 5]), torch.ones(3, 2))


PAIRWISE_CASES = [
    ("abs", 1, True, False),
    ("abs", 1, True, True),
    ("abs", 2, False, True),
    ("sum", 1, False, True),
    ("square", 1, True, True),
    ("square", 1, True, False),
    ("norm", 2, True, False),
    ("sigmoid", 2, True, True),
]


@pytest.mark.parametrize("kind, window, has_shift, has_scale", PAIRWISE_CASES)
@pytest.mark.parametrize("has_index", [False, True])
def test_pairwise_equals_reference(device, kind, window, has_shift, has_scale, has_index):
    def make_rows(count):
        return torch.randn(count, window, 37, device=device, requires_grad=True)

    inputs = make_rows(5) if has_shift else None, make_rows(5) if has_scale else None, make_rows(19)
    index = torch.randint(12, (5, 18), device=device) if has_index else None
    assert_same_with_gradients(
        pairwise(kind, *inputs, index), reference.compute_pairwise_reference(kind, *inputs, index), inputs
    )


@pytest.mark.parametrize("p, kind", [(1, "abs"), (2, "square")])
def test_pairwise_equals_cdist_across_tiles_and_on_ties(device, p, kind):
    queries, table = (torch.randint(3, (count, 70), device=device).float().requires_grad_() for count in (66, 131))
    expected = (queries[:, None] - table).abs().pow(p).sum(2)
    assert_close(expected, torch.cdist(queries, table, p) ** p)
    assert_same_with_gradients(pairwise(kind, queries, None, table), expected, (queries, table))


def test_sigmoid_kernel_is_accurate_at_extreme_inputs():
    values = torch.tensor([-1e30, -90, -20, -1, 0, 0.3, 20, 90, 1e30, torch.nan])[:, None, None].expand(-1, 2, 1) / 2
    actual = pairwise("sigmoid", values, torch.zeros(10, 2, 1), torch.zeros(1, 2, 1))
    assert_close(actual, values.sum(1).sigmoid(), rtol=1e-6, atol=1e-15, equal_nan=True)


def test_indexed_pairwise_equals_cdist_across_tiles(monkeypatch):
    monkeypatch.setattr("gnnkg.ops.cpu.pairwise.INDEXED_TILE_BYTES", 1)
    query, table = (torch.randn(rows, 99, dtype=torch.float64, requires_grad=True) for rows in (7, 301))
    index = torch.randint(301, (7, 40))
    actual = pairwise("abs", query, None, table, index)
    expected = torch.cdist(query, table, 1).gather(1, index)
    assert_close(actual, expected)
    assert_close(*(torch.autograd.grad(scores.sin().sum(), (query, table)) for scores in (actual, expected)))


@pytest.mark.slow
def test_triton_kernels_compile_for_hopper():
    pytest.importorskip("triton")
    environment = {key: value for key, value in os.environ.items() if key != "TRITON_INTERPRET"}
    process = subprocess.run(
        [sys.executable, Path(__file__).with_name("compile_kernels.py")],
        env=environment,
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr[-3000:]
    assert int(process.stdout) >= 15


@gpu_only
def test_gpu_kernels_use_64_bit_offsets():
    if torch.cuda.mem_get_info()[0] < 40e9:
        pytest.skip("needs 40 GB")
    table = torch.zeros(2**23 + 8, 256, device="cuda")
    table[-1] = 1
    last = torch.tensor([len(table) - 1], device="cuda")
    assert aggregate(Incidence([last, last], [len(table)] * 2), table)[-1].sum() == 256
    assert pairwise("abs", torch.zeros(2, 256, device="cuda"), None, table)[:, -1].tolist() == [256, 256]


def test_dropout_masks_are_independent_seeded_and_reused_in_backward():
    x = torch.ones(2000, 200, requires_grad=True)
    dropout = Dropout(0.4)
    first = dropout(x)
    second = dropout(x)
    assert_close(torch.autograd.grad(first.sum(), x)[0], first)
    assert first.mean().item() == pytest.approx(1, abs=0.01)
    assert ((first > 0) & (second > 0)).float().mean() == pytest.approx(0.36, abs=0.005)
    assert (torch.corrcoef(first.detach().T) - torch.eye(200)).abs().max() < 0.12
    torch.manual_seed(0)
    assert torch.equal(dropout(x), first)
    assert dropout.eval()(x) is x


def test_logsumexp_and_mean_equal_torch():
    logits = (50 * torch.randn(6, 11)).requires_grad_()
    assert_same_with_gradients(
        torch.stack(compute_logsumexp_and_mean(logits)), torch.stack([logits.logsumexp(1), logits.mean(1)]), [logits]
    )


def test_split_segments_limits_length_and_skips_empty_segments():
    ptr, segment = split_segments(torch.tensor([0, 5, 5, 6]), 2)
    assert (ptr.tolist(), segment.tolist()) == ([0, 2, 4, 5, 6], [0, 0, 0, 2])


def test_find_nearest_equals_argsort_across_tiles(monkeypatch):
    monkeypatch.setattr("gnnkg.ops.nearest.MAX_SCORES_PER_TILE", 50)
    queries = torch.randn(23, 4)
    keys = torch.randn(17, 4)
    assert torch.equal(find_nearest(queries, keys, 3)[1], (queries @ keys.T).argsort(descending=True)[:, :3])


@pytest.mark.parametrize("scale", [0.1, 5, 200])
def test_binary_cross_entropy_equals_reference(scale):
    logits = (scale * torch.randn(7, 131)).requires_grad_()
    grad = torch.randn(7)
    targets = torch.rand(7, 131) < 0.2, 0.01, 0.9, torch.rand(131)
    actual = compute_binary_cross_entropy(logits, *targets)
    expected = compute_binary_cross_entropy_reference(logits.double(), *targets)
    assert_close(actual, expected.float())
    assert_close(*(torch.autograd.grad(losses, logits, grad.to(losses)) for losses in (actual, expected)))
    assert compute_binary_cross_entropy(logits * torch.nan, *targets).isnan().all()


@pytest.mark.parametrize("rows, inner, columns", [(700, 300, 200), (200, 300, 700), (40, 30000, 33)])
@pytest.mark.parametrize("transposed", [False, True])
def test_matmul_equals_float64_product(rows, inner, columns, transposed):
    a, b = (torch.randn(*shape).mul(0.1).requires_grad_() for shape in ((rows, inner), (inner, columns)))
    factors = [factor.T.contiguous().T if transposed else factor for factor in (a, b)]
    assert_same_with_gradients(matmul(*factors), (a.double() @ b.double()).float(), (a, b))


@pytest.mark.parametrize("paired", [False, True])
def test_cubed_norm_equals_autograd(paired):
    rows = torch.randn(5, 8).index_fill(1, torch.tensor([0, 4]), 0).requires_grad_()
    moduli = torch.complex(*rows.chunk(2, 1)).abs() if paired else rows.abs()
    assert_same_with_gradients(compute_cubed_norm(rows, paired), moduli.pow(3).sum(1), [rows])


def test_row_adam_equals_reference():
    initial_state = torch.rand(3, 7, 19)
    rows = torch.tensor([5, 0, 2])
    grad = torch.randn(3, 19)
    results = [initial_state.clone() for _ in range(2)]
    for update, tensors in zip((row_adam.update_adam_rows, row_adam.update_adam_rows_reference), results):
        update(*tensors, rows, grad, row_adam.AdamStep(0.1, 1e-3, 0.9, 0.99, 0.98))
    assert_close(*results)


def test_nonzero_row_adam_equals_update_of_those_rows(device):
    expected = torch.rand(3, 7, 19)
    actual = expected.to(device, copy=True)
    rows = torch.tensor([5, 0, 2])
    grad = torch.zeros(7, 19).index_put((rows,), torch.randn(3, 19).relu())
    step = row_adam.AdamStep(0.1, 1e-3, 0.9, 0.99, 0.98)
    row_adam.update_adam_rows_reference(*expected, rows, grad[rows], step)
    row_adam.update_adam_nonzero_rows(*actual, grad.to(device), torch.tensor(step, device=device))
    assert_close(actual.cpu(), expected)


def test_indexed_pairwise_accumulates_repeated_candidates(device):
    query, table = (torch.randn(rows, 5, device=device, requires_grad=True) for rows in (70, 4))
    index = torch.tensor([2, 0, 2], device=device).repeat(70, 1)
    actual = pairwise("abs", query, None, table, index)
    expected = torch.cdist(query, table, 1).gather(1, index)
    assert_same_with_gradients(actual, expected, (query, table))


@pytest.mark.parametrize("tile", [7, 100])
def test_tiled_references_equal_kernels_and_bound_saved_tensors(monkeypatch, tile):
    shift, table = (torch.randn(rows, 2, 3, requires_grad=True) for rows in (9, 11))
    edges = Incidence(list(torch.randint(9, (3, 40))), [9, 9, 11])
    index = torch.randint(11, (9, 4))

    def compute_outputs():
        scores = [pairwise("norm", shift, None, table, candidates) for candidates in (None, index)]
        return [*scores, aggregate(edges, shift.flatten(1), table.flatten(1))]

    kernel_outputs = compute_outputs()
    saved_sizes = []
    monkeypatch.setattr(backend, "KERNELS", {})
    monkeypatch.setattr(backend, "TILE", tile)
    with torch.autograd.graph.saved_tensors_hooks(lambda t: saved_sizes.append(t.numel()) or t, lambda t: t):
        tiled_outputs = compute_outputs()
    assert max(saved_sizes) <= table.numel()
    monkeypatch.undo()
    for pair in zip(tiled_outputs, kernel_outputs):
        assert_same_with_gradients(*pair, (shift, table))


@pytest.mark.parametrize("shape", [(5, 1, 7), (1, 4, 30)])
def test_batch_norm_with_reductions_equals_torch(shape):
    module = BatchNorm(shape[1])
    torch_module = torch.nn.BatchNorm1d(shape[1])
    for weight in module.parameters():
        weight.data.normal_()
    torch_module.load_state_dict(module.state_dict())
    for training in True, True, False:
        x = (3 * torch.randn(shape) + 1).requires_grad_()
        grad = torch.randn(shape)
        actual = module.train(training).normalize_with_reductions(x)
        expected = torch_module.train(training)(x)
        assert_close(actual, expected)
        assert_close(
            torch.autograd.grad(actual, [x, *module.parameters()], grad),
            torch.autograd.grad(expected, [x, *torch_module.parameters()], grad),
        )
        assert_close(module.state_dict(), torch_module.state_dict())
