"""Train an entity alignment by co-training."""

import numpy as np
import torch
from torch import Tensor

from gnnkg.config.schema import PositiveInt
from gnnkg.data.dataset import ENTITIES, AlignmentDataset
from gnnkg.evaluation.evaluator import Ranks
from gnnkg.evaluation.matching import match, propose_pairs
from gnnkg.models.cotsae.alignment import find_unaligned_entities, map_aligned_entities, rank_links
from gnnkg.models.cotsae.model import UNMATCHED
from gnnkg.models.cotsae.views.base import AlignedPairs
from gnnkg.models.cotsae.views.translation import TranslationView
from gnnkg.training.context import ModelContext
from gnnkg.training.task import TrainingTask

MAX_PAIRS_PER_STEP = 1024
MIN_CALIBRATION_LINKS = 10
MAX_CALIBRATION_LINKS = 300
CALIBRATION_TEMPERATURE = 0.05
NUM_WEIGHT_CANDIDATES = 21


class AlignmentTask(TrainingTask):
    """Trains all views at once. Every `round_epochs`, the next view proposes pairs.

    Args:
        co_training: Whether the views propose pairs.
        round_epochs: The number of epochs between proposals.
    """

    data: AlignmentDataset

    def __init__(self, context: ModelContext, co_training: bool = True, round_epochs: PositiveInt = 5) -> None:
        super().__init__(context)
        data = self.data
        self.co_training = co_training
        self.round_epochs = round_epochs
        # The GRU runs on a step's distinct values, whose number varies.
        self.fixed_shapes = context.components["model"].settings["attributes"] != "gru"
        seed_links = context.to_tensor(data.train[:, ENTITIES])
        self.is_seed = seed_links.flatten().bincount(minlength=data.num_entities).bool()
        self.unaligned_left, self.unaligned_right = find_unaligned_entities(data, self.device)
        self.valid_links = context.to_tensor(data.valid[:, ENTITIES])
        # Seeds score higher than other true pairs, so they are used only if there are too few validation links.
        link_count = min(max(len(self.valid_links), MIN_CALIBRATION_LINKS), MAX_CALIBRATION_LINKS)
        self.calibration_links = torch.cat([self.valid_links, seed_links])[:link_count]

    def estimate_activation_size(self, batch_size: int) -> None:
        """Skip the memory check: search and matching are tiled, so memory is linear in the size of the graphs."""

    @property
    def num_examples(self) -> int:
        uses_triples = any(isinstance(view, TranslationView) for view in self.model.views.values())
        return len(self.data.graph_triples if uses_triples else self.data.train)

    def compute_loss(self, batch: Tensor) -> Tensor:
        pairs = AlignedPairs(self.model.aligned_entity, self.is_seed, self.data.left_size)
        seed_count = len(self.data.train)
        pair_count = min(len(batch), seed_count, MAX_PAIRS_PER_STEP)
        seeds_per_step = seed_count * len(batch) / self.num_examples
        views = self.model.views.values()
        active_views = [view for view in views if not view.should_skip_step(seeds_per_step)] or views
        return torch.stack([view.compute_loss(batch, pairs, pair_count) for view in active_views]).sum()

    @torch.no_grad()
    def start_epoch(self, epoch: int) -> bool:
        model = self.model.eval()
        for view in model.views.values():
            view.start_epoch(epoch)
        round_index, epoch_in_round = divmod(epoch - 1, self.round_epochs)
        has_candidates = len(self.unaligned_left) and len(self.unaligned_right)
        if self.co_training and has_candidates and round_index > 0 and epoch_in_round == 0:
            self._update_proposals((round_index - 1) % len(model.views))
        return int(model.idle_turns) < 2 * len(model.views)

    def _update_proposals(self, view_index: int) -> None:
        """Replace one view's proposals, and resolve conflicts between the views by the joint score."""
        model = self.model
        embeddings = model()
        min_cosine = list(model.views.values())[view_index].min_proposal_cosine
        proposed = propose_pairs(
            embeddings[view_index], self.unaligned_left, self.unaligned_right, self.valid_links, min_cosine
        )
        left, right = self.context.to_tensor(proposed).T
        model.proposals[view_index].fill_(UNMATCHED)[left] = right

        joint = model.combine_views(embeddings, self.calibration_links)
        candidates = model.proposals.T.clone()
        candidates[:, 1:][candidates[:, 1:] == candidates[:, :1]] = UNMATCHED
        scores = torch.stack([(joint[: self.data.left_size] * joint[column]).sum(1) for column in candidates.T], 1)
        scores = scores.masked_fill(candidates == UNMATCHED, -torch.inf)
        accepted = np.column_stack(match(scores, candidates, self.data.num_entities, 0.0)[:2])

        aligned_entity = self.context.to_tensor(map_aligned_entities(self.data, accepted))
        is_aligned = aligned_entity != torch.arange(self.data.num_entities, device=self.device)
        has_new_pair = (is_aligned & (aligned_entity != model.aligned_entity)).any()
        model.idle_turns.fill_(0 if has_new_pair or not len(accepted) else int(model.idle_turns) + 1)
        model.aligned_entity.copy_(aligned_entity)

    @torch.no_grad()
    def validate(self) -> float | None:
        if len(self.valid_links) and len(self.model.views) == 2:
            self.model.attribute_share.copy_(self._fit_attribute_weight())
        return super().validate()

    def _fit_attribute_weight(self) -> Tensor:
        """Maximize the mean probability of the validation links, which is less noisy than Hits@1 on a few links."""
        left, right = self.valid_links[:MAX_CALIBRATION_LINKS].T
        attribute_logits, structure_logits = (
            x[left] @ x[self.unaligned_right].T / CALIBRATION_TEMPERATURE for x in self.model.eval()()
        )
        answer = torch.searchsorted(self.unaligned_right, right.contiguous())[:, None]
        weights = torch.linspace(0, 1, NUM_WEIGHT_CANDIDATES)
        probabilities = [
            structure_logits.lerp(attribute_logits, weight).softmax(1).gather(1, answer) for weight in weights.tolist()
        ]
        mean_probability = torch.stack(probabilities).mean((1, 2)).cpu()
        # Among the weights within half a link of the best, prefer the one closest to 0.5.
        near_best = weights[mean_probability >= mean_probability.max() - 0.5 / len(answer)]
        return near_best[(near_best - 0.5).abs().argmin()]

    def rank_validation(self) -> Ranks:
        return rank_links(self.data, self._compute_vectors(), "valid")

    def get_extra_tensors(self) -> dict[str, Tensor]:
        return {"vectors": self._compute_vectors()}

    def _compute_vectors(self) -> Tensor:
        return self.model.combine_views(self.model.eval()(), self.calibration_links)
