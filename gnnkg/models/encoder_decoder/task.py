"""Train an encoder with a decoder."""

from functools import cached_property

import torch
from torch import Tensor

from gnnkg.config.schema import PositiveInt
from gnnkg.models.encoder_decoder.model import LinkPredictor
from gnnkg.models.triples import LinkPredictionTask
from gnnkg.nn.scorer import EmbeddingScorer, Scorer
from gnnkg.plugins import is_plugin
from gnnkg.training.context import ModelContext

ACTIVATIONS_PER_LAYER = 8  # `[num_entities, hidden_channels]` tensors that a GCN layer keeps for its gradient
LOGIT_COPIES = 3
# Up to this many edges and nodes, a sparse step on a GPU masks the whole graph, so that it can be replayed.
MAX_MASKED_GRAPH_SIZE = 2**22


class EncoderDecoderTask(LinkPredictionTask):
    """Trains an encoder and a decoder under any loss.

    Args:
        sparse: A step encodes and updates only the entities that its loss uses, and their neighbors.
        fan_out: In a sparse step, the maximum number of incoming edges sampled per entity.
    """

    def __init__(self, context: ModelContext, sparse: bool = False, fan_out: PositiveInt | None = None) -> None:
        super().__init__(context)
        self.sparse = sparse
        self.fan_out = fan_out
        graph_size = 2 * len(self.data.train) + self.data.num_entities
        self.uses_masks = sparse and self.device.type != "cpu" and graph_size <= MAX_MASKED_GRAPH_SIZE
        self.fixed_shapes = self.uses_masks or not sparse

    @cached_property
    def model(self) -> LinkPredictor:
        model = self.context.build_module()
        if is_plugin(type(model.encoder)):
            model.encoder.require_ablated()
        return model

    def make_training_scorer(self, *entities: Tensor) -> Scorer:
        if self.uses_masks and entities:
            return EmbeddingScorer(
                self.model.decoder, self.model.encoder.embed_sampled(self.context.graph, self.fan_out)
            )
        if self.sparse and entities:
            return self.model.scorer(self.context.graph, torch.cat([ids.flatten() for ids in entities]), self.fan_out)
        return self.model.scorer(self.context.graph)

    def get_row_sparse_weights(self) -> list[Tensor]:
        return [self.model.encoder.entity] if self.uses_masks else []

    def estimate_activation_size(self, batch_size: int) -> int:
        encoder = self.context.components["encoder"].settings
        copies = ACTIVATIONS_PER_LAYER * encoder["num_layers"] if "num_layers" in encoder and self.fixed_shapes else 1
        embedding_size = self.data.num_entities * encoder.get("hidden_channels", 0)
        return LOGIT_COPIES * batch_size * self.objective.num_candidates + copies * embedding_size

    def get_extra_tensors(self) -> dict[str, Tensor]:
        head, relation, tail = self.model.eval().encode(self.context.graph)
        return {"encoded.head": head, "encoded.relation": relation} | ({} if tail is head else {"encoded.tail": tail})
