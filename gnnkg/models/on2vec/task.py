"""Train On2Vec to predict the relation between two concepts of an ontology."""

from functools import cached_property
from typing import Literal

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from gnnkg.config.schema import NonNegativeFloat, PositiveFloat
from gnnkg.data.dataset import ENTITIES, HEAD, RELATION, TAIL, OntologyDataset
from gnnkg.data.rows import encode_rows, isin_rows
from gnnkg.evaluation.scoring import ScoreFunction
from gnnkg.graph.answer_index import AnswerIndex
from gnnkg.graph.sampling import NegativeSampler
from gnnkg.models.on2vec.inference import make_ontology_scores
from gnnkg.models.on2vec.model import SOURCE, TARGET
from gnnkg.ops import MASKED_LOGIT, take
from gnnkg.training.context import ModelContext
from gnnkg.training.task import TrainingTask

# The norm penalty applies above these.
MAX_CONCEPT_NORM = 1
MAX_RELATION_NORM = 2


class On2VecTask(TrainingTask):
    """On2Vec's losses: the component-specific loss, the hierarchy loss, and a norm penalty.

    Args:
        contrast: The negatives of a triple. `paper`: another relation's embedding, under the true relation's matrices.
            `relation`: another relation with its own matrices. `concept`: another concept. `softmax`: all other
            relations, and another concept.
        margin: The margin of each hinge loss.
        sharpness: Under `softmax`, the inverse temperature that converts a dissimilarity to a logit.
        concept_weight: Under `softmax`, the weight of the hinge loss against a negative concept.
        hierarchy_weight: The weight of the hierarchy loss, α₁ in the paper. 0 disables it.
        norm_weight: The weight of the norm penalty, α₂ in the paper.
    """

    data: OntologyDataset

    def __init__(
        self,
        context: ModelContext,
        contrast: Literal["softmax", "paper", "relation", "concept"] = "softmax",
        margin: PositiveFloat = 1.0,
        sharpness: PositiveFloat = 4.0,
        concept_weight: NonNegativeFloat = 1.0,
        hierarchy_weight: NonNegativeFloat = 1.0,
        norm_weight: NonNegativeFloat = 2.0,
    ) -> None:
        super().__init__(context)
        self.contrast = contrast
        self.margin = margin
        self.inverse_temperature = sharpness
        self.concept_weight = concept_weight
        self.hierarchy_weight = hierarchy_weight
        self.norm_weight = norm_weight

    @cached_property
    def triples(self) -> Tensor:
        return self.context.to_tensor(self.data.get_target_triples())

    @cached_property
    def negative_sampling(self) -> list[tuple[Tensor, NegativeSampler]]:
        """For each position, every triple's query group and a sampler of the ids that do not answer a group's query."""
        triples = np.vstack([self.data.get_target_triples(), self.data.train])
        sampling = []
        for position in RELATION, HEAD, TAIL:
            keys = self.context.to_tensor(encode_rows(np.delete(triples, position, 1)))
            num_candidates = self.data.num_relations if position == RELATION else self.data.num_entities
            answer_index = AnswerIndex(keys, self.context.to_tensor(triples[:, position]), num_candidates)
            sampling.append((answer_index.find(keys[: len(self.triples)]), NegativeSampler(answer_index)))
        return sampling

    @cached_property
    def true_relation_mask(self) -> Tensor:
        """`[num_pairs, num_relations]`: the training relations of each distinct pair of concepts."""
        answer_index = self.negative_sampling[RELATION][1].known
        return answer_index.get_answer_mask(torch.arange(len(answer_index.queries), device=self.device))

    @cached_property
    def is_direct_link(self) -> Tensor:
        """`[num_triples]`: whether a triple is hierarchical and does not follow by transitivity."""
        from scipy import sparse

        triples = self.data.get_target_triples()
        is_hierarchical = self.data.get_property_mask("refinement", "coercion")
        is_direct = is_hierarchical[triples[:, RELATION]] & (triples[:, HEAD] != triples[:, TAIL])
        for relation in np.flatnonzero(is_hierarchical & self.data.get_property_mask("transitive")):
            rows = np.flatnonzero(is_direct & (triples[:, RELATION] == relation))
            pairs = triples[rows, ENTITIES]
            adjacency = sparse.csr_array((np.ones(len(rows)), tuple(pairs.T)), (self.data.num_entities,) * 2)
            is_direct[rows] = ~isin_rows(pairs, np.column_stack((adjacency @ adjacency).nonzero()))
        return self.context.to_tensor(is_direct)

    @cached_property
    def is_coercion(self) -> Tensor:
        """`[num_relations]`: whether a relation's source is the finer concept."""
        return self.context.to_tensor(self.data.get_property_mask("coercion")).bool()

    @property
    def num_examples(self) -> int:
        return len(self.triples)

    def compute_loss(self, batch: Tensor) -> Tensor:
        model = self.model
        relation, source, target = self.triples[batch].T
        negative_relation, negative_source, negative_target = (
            sampler(groups[batch], 1)[:, 0] for groups, sampler in self.negative_sampling
        )
        r = take(model.relation, relation)
        s, negative_s = model.apply_projection(torch.stack([source, negative_source]), SOURCE, relation)
        t, negative_t = model.apply_projection(torch.stack([target, negative_target]), TARGET, relation)

        distance = model.compute_norm(s + r - t)
        corrupts_source = torch.rand_like(r[:, :1]) < 0.5
        negative_distance = model.compute_norm(torch.where(corrupts_source, negative_s + r - t, s + r - negative_t))
        if self.contrast == "paper":
            negative_distance = model.compute_norm(s + take(model.relation, negative_relation) - t)
        elif self.contrast == "relation":
            negative_distance = model(source, target).gather(1, negative_relation[:, None])[:, 0]
        losses = self._compute_hinge_loss(distance, negative_distance)
        if self.contrast == "softmax":
            # A pair's other true relations are masked, as in filtered ranking.
            pair_index = self.negative_sampling[RELATION][0][batch]
            is_excluded = self.true_relation_mask[pair_index].scatter(1, relation[:, None], False)
            logits = (-self.inverse_temperature * model(source, target)).masked_fill(is_excluded, MASKED_LOGIT)
            losses = self.concept_weight * losses + F.cross_entropy(logits, relation, reduction="none")
        if self.hierarchy_weight:
            is_coercion = self.is_coercion[relation, None]
            coarse = torch.where(is_coercion, t - r, s + r)
            fine = torch.where(is_coercion, s, t)
            negative_fine = torch.where(is_coercion, negative_s, negative_t)
            cosine_distances = (1 - F.cosine_similarity(coarse, concept) for concept in (fine, negative_fine))
            hierarchy_losses = self._compute_hinge_loss(*cosine_distances)
            losses = losses + self.hierarchy_weight * self.is_direct_link[batch] * hierarchy_losses
        if self.norm_weight:
            embeddings = take(model.entity, torch.stack([source, target, negative_source, negative_target]))
            concepts = torch.cat([embeddings, torch.stack([s, t, negative_s, negative_t])])
            concept_penalty = (concepts.norm(dim=2) - MAX_CONCEPT_NORM).relu().sum(0)
            losses = losses + self.norm_weight * (concept_penalty + (r.norm(dim=1) - MAX_RELATION_NORM).relu())
        return losses.mean()

    def _compute_hinge_loss(self, positive_distance: Tensor, negative_distance: Tensor) -> Tensor:
        return (self.margin + positive_distance - negative_distance).relu()

    def make_validation_scores(self) -> ScoreFunction:
        return make_ontology_scores(self.model.eval())
