"""Attribute a prediction to training triples by integrated gradients over edge masks, through PyG's Explainer."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from gnnkg.errors import InputError
from gnnkg.graph.graph import Graph
from gnnkg.models.encoder_decoder.model import LinkPredictor
from gnnkg.nn.attribution import integrate_gradients
from gnnkg.nn.encoders.gcn import GCN
from gnnkg.nn.pyg import Explainer, ExplainerAlgorithm, Explanation, clear_masks, k_hop_subgraph, set_masks
from gnnkg.nn.utils import Embeddings
from gnnkg.training.context import ModelContext


class EdgeIntegratedGradients(ExplainerAlgorithm):
    def forward(self, model: Any, x: Any, edge_index: Any, *, target: Any, index: Any = None, **inputs: Any) -> Any:
        def compute_masked_output(mask: Tensor) -> Tensor:
            set_masks(model, mask, edge_index, apply_sigmoid=False)
            try:
                return model(x, edge_index, **inputs).sum()
            finally:
                clear_masks(model)

        return Explanation(edge_mask=integrate_gradients(compute_masked_output, x.new_ones(edge_index.shape[1])))

    def supports(self) -> bool:
        return True


class _ScoreModule(nn.Module):
    """A scalar function of an encoder's output, with the signature that PyG's Explainer calls."""

    def __init__(self, encoder: GCN, graph: Graph, score: Callable[[Tensor, Tensor], Tensor]) -> None:
        super().__init__()
        self.encoder = encoder
        self.graph = graph
        self.score = score

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        return self.score(*self.encoder.apply_layers(x, [self.graph] * len(self.encoder.convs)))


def compute_triple_attributions(
    context: ModelContext, model: LinkPredictor, baseline_tails: Tensor, triple: list[int]
) -> Tensor:
    """Compute the `[num_triples]` contribution of each training triple's two edges to the logit margin of `triple`.

    Args:
        baseline_tails: The `[num_entities, channels]` tail embeddings, whose mean logit is subtracted.
        triple: The relation, head and tail to explain.
    """
    encoder = model.encoder
    if not isinstance(encoder, GCN) or "wni" in encoder.ablation:
        raise InputError(f"Cannot explain {context.model_name}: it passes no messages along edges.")
    if encoder.rewired_end:
        raise InputError("Cannot explain a run with a RAT ablation: its edges are randomly rewired.")
    relation, head, tail = context.to_tensor(triple)[:, None]
    decoder = model.decoder

    def compute_margin(entity: Tensor, relations: Tensor) -> Tensor:
        logit = decoder(Embeddings(entity, relations, entity), head, relation, tail)[0]
        return logit - decoder(Embeddings(entity, relations, baseline_tails), head, relation).mean()

    graph = encoder.get_message_graph(context.graph)
    *_, edge_mask = k_hop_subgraph(
        torch.cat([head, tail]), len(encoder.convs), graph.edge_index, num_nodes=graph.num_nodes, directed=True
    )
    edges = graph.edge_index[:, edge_mask], graph.edge_type[edge_mask]
    subgraph = Graph.from_edges(*edges, graph.num_nodes, graph.num_types, graph.edge_weight[edge_mask])
    explainer = Explainer(
        _ScoreModule(encoder, subgraph, compute_margin).eval(),
        EdgeIntegratedGradients(),
        explanation_type="model",
        edge_mask_type="object",
        model_config={"mode": "regression", "task_level": "graph", "return_type": "raw"},
    )
    attributions = torch.zeros_like(graph.edge_weight)
    attributions[edge_mask] = explainer(encoder.entity.detach(), subgraph.edge_index).edge_mask
    return attributions.view(2, -1).sum(0).cpu()
