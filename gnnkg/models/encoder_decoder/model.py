import torch
from torch import Tensor, nn

from gnnkg.errors import InputError
from gnnkg.graph.graph import Graph
from gnnkg.nn.decoders.base import Decoder
from gnnkg.nn.encoders.base import Encoder
from gnnkg.nn.encoders.lookup import Lookup
from gnnkg.nn.scorer import EmbeddingScorer
from gnnkg.nn.utils import Embeddings


class LinkPredictor(nn.Module):
    """A link-prediction model made of any encoder and any decoder.

    Example:
        model = LinkPredictor(CompGCN(num_nodes, num_relations), ConvE(200))
        logits = model(edge_index, edge_type, head, relation)

    Args:
        encoder: Computes the entity and relation embeddings.
        decoder: Scores triples from the embeddings. Its `channels` must be the encoder's `hidden_channels`.
    """

    def __init__(self, encoder: Encoder, decoder: Decoder) -> None:
        super().__init__()
        if not isinstance(encoder, Encoder):
            raise InputError(f"encoder must be an instance of gnnkg.Encoder, got {type(encoder).__name__}.")
        if encoder.hidden_channels != decoder.channels:
            raise InputError(
                f"decoder.channels must equal hidden_channels={encoder.hidden_channels}, got {decoder.channels}."
            )
        self.encoder = encoder
        self.decoder = decoder
        decoder.bind(encoder.num_nodes, encoder.num_relations)
        decoder.to(encoder.entity)
        self._init_embeddings()

    def reset_parameters(self) -> None:
        self.encoder.reset_parameters()
        self.decoder.reset_parameters()
        self._init_embeddings()

    @torch.no_grad()
    def _init_embeddings(self) -> None:
        if isinstance(self.encoder, Lookup):
            self.decoder.init_embeddings(self.encoder.entity, self.encoder.relation)

    def encode(self, edge_index: Tensor | Graph, edge_type: Tensor | None = None) -> Embeddings:
        """Encode once, then call `decoder(embeddings, head, relation)` for any number of queries."""
        return self.encoder.embed(edge_index, edge_type)

    def scorer(self, graph: Graph, entities: Tensor | None = None, fan_out: int | None = None) -> EmbeddingScorer:
        """Encode once, and return `score(head, relation, candidates)`.

        Args:
            entities: Encode only these entity ids, which must include all heads and candidates. The entity
                embeddings then get a sparse gradient.
            fan_out: With `entities`, sample at most this many incoming edges per node.
        """
        if entities is None:
            return EmbeddingScorer(self.decoder, self.encode(graph))
        entities = entities.unique()
        return EmbeddingScorer(self.decoder, self.encoder.embed_only(graph, entities, fan_out), entities)

    def forward(
        self, edge_index: Tensor, edge_type: Tensor, head: Tensor, relation: Tensor, candidates: Tensor | None = None
    ) -> Tensor:
        """Compute `[batch_size, num_candidates]` tail logits. `relation + num_relations` predicts heads instead."""
        return self.decoder(self.encode(edge_index, edge_type), head, relation, candidates)
