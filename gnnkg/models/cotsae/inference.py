"""Match the entities of two graphs from saved vectors."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gnnkg.data.dataset import ENTITIES, HEAD, RELATION, TAIL, AlignmentDataset
from gnnkg.data.rows import isin_rows
from gnnkg.errors import InputError
from gnnkg.evaluation.evaluator import Ranks
from gnnkg.evaluation.matching import find_matches
from gnnkg.evaluation.scoring import ScoreFunction
from gnnkg.models.cotsae.alignment import find_unaligned_entities, rank_links
from gnnkg.models.inference import InferenceModel, TableFactory
from gnnkg.ops.precision import use_matmul_precision

MAX_EXPLAINED_VALUES = 100


class AlignmentInference(InferenceModel):
    data: AlignmentDataset
    explains_known_answers = True

    @property
    def vectors(self) -> Tensor:
        """`[num_entities, num_channels]`; the dot product of a left and a right row is their score."""
        return self.weights.extra["vectors"]

    def get_candidate_range(self, position: int) -> range:
        return [range(1), range(self.data.left_size), range(self.data.left_size, self.data.num_entities)][position]

    def make_ranking_scores(self, split: str) -> ScoreFunction:
        vectors = self.vectors

        def score(links: Tensor, position: int) -> Tensor:
            if position == RELATION:
                return (vectors[links[:, HEAD]] * vectors[links[:, TAIL]]).sum(1, keepdim=True)
            candidates = self.get_candidate_range(position)
            return vectors[links[:, HEAD + TAIL - position]] @ vectors[candidates.start : candidates.stop].T

        return score

    def rank(self, split: str) -> Ranks:
        with use_matmul_precision("ieee"):
            return rank_links(self.data, self.vectors, split)

    @cached_property
    def matches(self) -> tuple[np.ndarray, np.ndarray]:
        """The matched pairs among the entities that are in no seed link, and their scores, best first."""
        valid_pairs = self.context.to_tensor(self.data.valid[:, ENTITIES])
        return find_matches(self.vectors, *find_unaligned_entities(self.data, self.device), valid_pairs)

    def compute_metrics(self, split: str, ranks: Ranks) -> dict[str, Any]:
        """Add precision and recall. A match counts toward precision if either entity has a link in the split."""
        links = ranks.triples[:, ENTITIES]
        pairs = self.matches[0]
        correct_count = int(isin_rows(pairs, links).sum())
        precision = correct_count / max(1, int(np.isin(pairs, links).any(1).sum()))
        return super().compute_metrics(split, ranks) | {"precision": precision, "recall": correct_count / len(links)}

    def evaluate_frequency_baseline(self, split: str) -> None:
        """Return None: an entity has at most one counterpart."""

    def compute_similarity(self, entity: int) -> Tensor:
        """Compare within the entity's own graph; `predict` covers the other."""
        is_left = torch.arange(self.data.num_entities, device=self.device) < self.data.left_size
        return super().compute_similarity(entity) * (is_left == is_left[entity])

    def get_embeddings(self, raw: bool) -> dict[str, Tensor]:
        return {"entities": self.vectors}

    def get_export_tables(self) -> dict[str, TableFactory]:
        return {"matches": self._make_match_table}

    def _make_match_table(self) -> dict[str, Any]:
        pairs, scores = self.matches
        links = self.data.concat_splits()[:, ENTITIES]
        names = np.array(self.data.entities, object)[pairs]
        status = np.where(np.isin(pairs, links).any(1), "contradicted", "new")
        status = np.where(isin_rows(pairs, links), "known", status)
        # RDF blank nodes have no stable name to export.
        mask = np.array([not (left.startswith("_:") or right.startswith("_:")) for left, right in names], bool)
        return {"left": names[mask, 0], "right": names[mask, 1], "score": scores[mask], "status": status[mask]}

    def explain(self, triple: list[int], top: int) -> dict[str, Any]:
        """Attribute the cosine of the attribute view to the values of both entities and their neighbors."""
        if "attributes" not in self.module.views:
            raise InputError("This run has no attribute view, so it has no attributes to show.")
        data = self.data
        pair = triple[ENTITIES]
        mask = torch.ones(len(data.values), device=self.device, requires_grad=True)
        with torch.backends.cudnn.flags(enabled=False):  # its GRU has no gradient in evaluation mode
            left, right = self.module.views["attributes"].encode_masked(self.context.to_tensor(pair), mask)
        cosine = left @ right / (left.norm() * right.norm()).detach().clamp(min=1e-12)
        weights = torch.autograd.grad(cosine, mask)[0].cpu()
        count = min(top, MAX_EXPLAINED_VALUES, int((weights > 0).sum()))
        edges = []
        for value in weights.argsort(descending=True)[:count].tolist():
            entity, attribute, _ = max(data.attributes[data.attributes[:, 2] == value], key=lambda row: row[0] in pair)
            edges.append(
                {
                    "graph": "left" if entity < data.left_size else "right",
                    "own": bool(entity in pair),
                    "attribute": data.attribute_types[attribute],
                    "value": data.values[value],
                    "weight": float(weights[value]),
                }
            )
        return {"edges": edges}
