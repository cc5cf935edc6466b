"""Predict from an encoder's saved output."""

from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from gnnkg.data.dataset import TAIL
from gnnkg.evaluation.distinguishability import measure_distinguishability
from gnnkg.evaluation.scoring import make_score_function
from gnnkg.models.inference import TableFactory, compute_cosines, load_module_state
from gnnkg.models.triples import TripleInference
from gnnkg.nn.scorer import EmbeddingScorer
from gnnkg.nn.utils import Embeddings


class EncoderDecoderInference(TripleInference):
    @cached_property
    @torch.no_grad()
    def scorer(self) -> EmbeddingScorer:
        """The decoder on the saved embeddings, which needs no encoder, no graph and no PyG."""
        extra = self.weights.extra
        head = extra["encoded.head"]
        with torch.random.fork_rng([]):
            decoder = self.context.components["decoder"](head.shape[1])
            decoder.bind(self.data.num_entities, self.data.num_relations)
        load_module_state(decoder.to(self.device), self.weights.module_state, "decoder.")
        return EmbeddingScorer(decoder, Embeddings(head, extra["encoded.relation"], extra.get("encoded.tail", head)))

    def compute_probe_scores(self, triples: Tensor) -> Tensor:
        return make_score_function(self.make_scorer(self.context.graph), self.data.num_relations)(triples, TAIL)

    def compute_diagnostics(self) -> dict[str, Any]:
        return measure_distinguishability(self.scorer.embeddings.tail)

    def compute_similarity(self, entity: int) -> Tensor:
        return compute_cosines(self.scorer.decoder.get_coordinates(self.scorer.embeddings.head), entity)

    def get_embeddings(self, raw: bool) -> dict[str, Tensor]:
        if raw:
            state = self.weights.module_state
            head = tail = state["encoder.entity"]
            relation = state["encoder.relation"]
            if "encoder.mixture" in state:
                relation = state["encoder.mixture"] @ relation
        else:
            head, relation, tail = self.scorer.embeddings
        tails = {} if tail is head else {"entities-as-tails": tail}
        forward, inverse = relation.chunk(2)
        return {"entities": head, **tails, "relations": forward, "relations-inverse": inverse}

    def explain(self, triple: list[int], top: int) -> dict[str, Any]:
        from gnnkg.models.encoder_decoder.explain import compute_triple_attributions  # imports PyG

        weights = compute_triple_attributions(self.context, self.module, self.scorer.embeddings.tail, triple)
        order = weights.argsort(descending=True, stable=True)
        rows = order[weights[order] > 0][:top]
        edges = [self.data.decode_triple(self.data.train[row]) | {"weight": float(weights[row])} for row in rows]
        return {"all_edges": float(weights.sum()), "edges": edges}

    def get_export_tables(self) -> dict[str, TableFactory]:
        has_levels = hasattr(self.context.components["decoder"].component, "compute_levels")
        return {"levels": self._make_level_table} if has_levels else {}

    def _make_level_table(self) -> dict[str, Any]:
        decoder: Any = self.scorer.decoder
        modulus, order = decoder.compute_levels(self.scorer.embeddings.tail).cpu().sort(stable=True)
        return {"name": [self.data.entities[entity] for entity in order], "modulus": modulus.numpy()}
