"""The sparse step with masks, as a GPU runs it, against the one that gathers a subgraph."""

import pytest
import torch
from torch.testing import assert_close

from gnnkg import Graph
from gnnkg.graph.neighborhood import mask_unsampled_edges, sample_neighborhood
from gnnkg.pipeline.build import build_context
from gnnkg.pipeline.run_spec import RunSpec


def make_trainer(model, uses_masks, device="cpu", **settings):
    settings = {"loss": "typed", "negatives": 4, "batch_size": 4, "hidden_channels": 8, "sparse": True} | settings
    run_spec = RunSpec.create(model, overrides=settings)
    data = run_spec.read_data("tree")
    context = build_context(run_spec.resolve(data), data, torch.device(device))
    task = context.components["task"](context)
    task.uses_masks = task.fixed_shapes = uses_masks
    return context.components["training"](task, 0)


@pytest.mark.parametrize("fan_out", [1, 3, 50])
def test_masks_select_the_edges_that_sampling_gathers(fan_out):
    edge_index = (20 * torch.rand(2, 150) ** 2).long()
    graph = Graph.from_edges(edge_index, torch.arange(150), 21, 150, torch.rand(150))
    torch.manual_seed(1)
    subgraph = sample_neighborhood(graph, torch.arange(21), fan_out)[0]
    torch.manual_seed(1)
    expected = torch.zeros(150).index_put((subgraph.edge_type,), subgraph.edge_weight)
    assert_close(mask_unsampled_edges(graph, fan_out).get_visible_weights(), expected)


@pytest.mark.parametrize("encoder", ["none", "lte", "rgcn", "wgcn", "compgcn"])
def test_masked_step_equals_gathered_step(encoder):
    """With a `fan_out` above every degree, both compute the same update."""
    weights = []
    for uses_masks in False, True:
        trainer = make_trainer(f"{encoder}+distmult", uses_masks, fan_out=100, init_maps="random", weight_decay=0.1)
        initial_entity = trainer.task.model.encoder.entity.detach().clone()
        for seed, batch in enumerate(make_seeded_batches(trainer)):
            torch.manual_seed(seed)
            trainer.step(batch)
        weights.append(trainer.task.model.state_dict())
        is_unchanged = (trainer.task.model.encoder.entity == initial_entity).all(1)
        assert is_unchanged.any() and not is_unchanged.all()
    assert_close(weights[1], weights[0], rtol=1e-3, atol=1e-4)


def make_seeded_batches(trainer):
    torch.manual_seed(0)
    return trainer.make_batches()[:3]


def test_sampled_messages_are_unbiased():
    trainer = make_trainer("compgcn+distmult", True, init_maps="random", after="")
    encoder = trainer.task.model.encoder
    graph = trainer.task.context.graph
    with torch.no_grad():
        samples = torch.stack([encoder.embed_sampled(graph, 2).head for _ in range(200)])
        expected = encoder.embed(graph).head
    assert (samples.mean(0) - expected).norm() < 0.15 * (samples[0] - expected).norm()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
@pytest.mark.parametrize("model", ["distmult", "lte+conve", "rgcn+distmult", "wgcn+transe", "compgcn+conve"])
def test_sparse_step_is_replayed_on_cuda(model):
    trainer = make_trainer(model, True, "cuda", fan_out=3, epochs=5, batch_size=128)
    log = list(trainer.run())
    assert trainer.step.is_fully_captured
    assert log[-1]["loss"] < log[0]["loss"]
