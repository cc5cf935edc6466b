from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gnnkg.config.schema import Fraction, PositiveFloat, PositiveInt, validate_arguments
from gnnkg.data.dataset import ENTITIES, HEAD
from gnnkg.errors import InputError
from gnnkg.models.cotsae.views.base import GraphPair, View
from gnnkg.models.cotsae.views.ngrams import NgramView
from gnnkg.models.cotsae.views.propagation import PropagationView
from gnnkg.models.cotsae.views.siamese import SiameseView
from gnnkg.models.cotsae.views.translation import TranslationView

UNMATCHED = -1
# They keep a view that barely separates positives from negatives from being rescaled to confident scores.
MIN_SCORE_MARGIN = 0.05
MAX_FALLBACK_SLOPE = 1.5


class COTSAE(nn.Module):
    """Yang et al., "COTSAE: CO-Training of Structure and Attribute Embeddings for Entity Alignment".

    Holds the views and the state of co-training. A view without data in both graphs is omitted.

    Args:
        graphs: The two graphs' triples and attributes.
        structure: The structure view: `gcn`, the paper's `transe`, or none.
        attributes: The attribute view: character `ngrams`, the paper's `gru`, or none.
        hidden_channels: The embedding dimension of the structure view.
        value_channels: The dimension of the hashed n-gram features.
        num_layers: The number of layers of the `gcn` view.
        dropout: The dropout probability of the `gcn` view.
        temperature: The softmax temperature of the `gcn` view.
        attention: False gives every attribute type the same weight.
    """

    proposals: Tensor  # [num_views, left_size]: the right entity that each view proposes, or `UNMATCHED`
    aligned_entity: Tensor  # [num_entities]: the counterpart among the seeds and accepted proposals, or itself
    has_edges: Tensor  # [num_entities]
    idle_turns: Tensor  # the number of consecutive proposal rounds that added no pair
    attribute_share: Tensor  # the weight of the attribute view in the joint score

    @validate_arguments
    def __init__(
        self,
        graphs: GraphPair,
        structure: Literal["gcn", "transe"] | None = "gcn",
        attributes: Literal["ngrams", "gru"] | None = "ngrams",
        hidden_channels: PositiveInt = 75,
        value_channels: PositiveInt = 512,
        num_layers: PositiveInt = 2,
        dropout: Fraction = 0.3,
        temperature: PositiveFloat = 0.05,
        attention: bool = True,
    ) -> None:
        super().__init__()

        def is_in_both_graphs(entities: Tensor) -> bool:
            return len(entities) > 0 and bool(entities.min() < graphs.left_size <= entities.max())

        views: dict[str, View] = {}
        if attributes and is_in_both_graphs(graphs.attributes[:, 0]):
            if attributes == "gru":
                views["attributes"] = SiameseView(graphs, attention)
            else:
                views["attributes"] = NgramView(graphs, value_channels, attention)
        if structure and is_in_both_graphs(graphs.triples[:, HEAD]):
            if structure == "transe":
                views["structure"] = TranslationView(graphs, hidden_channels)
            else:
                views["structure"] = PropagationView(graphs, hidden_channels, num_layers, dropout, temperature)
        if not views:
            raise InputError(
                f"No view has data, with structure={structure} and attributes={attributes}: "
                "both graphs must have triples, or both must have attributes."
            )
        self.views = nn.ModuleDict(views)
        self.register_buffer("proposals", torch.full((len(views), graphs.left_size), UNMATCHED))
        self.register_buffer("aligned_entity", torch.arange(graphs.num_entities))
        degree = graphs.triples[:, ENTITIES].flatten().bincount(minlength=graphs.num_entities)
        self.register_buffer("has_edges", degree > 0, persistent=False)
        self.register_buffer("idle_turns", torch.tensor(0))
        self.register_buffer("attribute_share", torch.tensor(0.5))

    def forward(self) -> list[Tensor]:
        """Return each view's `[num_entities, num_channels]` unit vectors, with zeros where it has no data."""
        embeddings = {name: F.normalize(view()) for name, view in self.views.items()}
        if "structure" in embeddings:
            embeddings["structure"] = embeddings["structure"] * self.has_edges[:, None]
        return list(embeddings.values())

    def combine_views(self, embeddings: list[Tensor], links: Tensor) -> Tensor:
        """Return vectors whose dot product, of a left with a right entity, is the weighted mean of the views' cosines.

        A pair with an isolated entity falls back to its own attributes, and a pair with an entity that the attribute
        view has no data for falls back to the structure view.

        Args:
            embeddings: The output of `forward`.
            links: `[num_links, 2]` true pairs, which calibrate the fallback scores to the joint ones.
        """
        if "attributes" not in self.views:
            return embeddings[0]
        joint = embeddings[0]
        has_structure = "structure" in self.views
        if has_structure:
            weight = self.attribute_share
            joint = torch.cat([embeddings[0] * weight.sqrt(), embeddings[1] * (1 - weight).sqrt()], 1)
        if not self.has_edges.any():
            return joint

        has_values = embeddings[0].any(1)
        is_complete = has_values & self.has_edges
        joint = joint * is_complete[:, None]
        links = links[is_complete[links].all(1)]
        blocks = [joint]
        if (needs_fallback := has_values & ~is_complete).any():
            attribute_view: Any = self.views["attributes"]
            fallback = F.normalize(attribute_view.encode_without_edges())
            blocks += self._make_fallback_blocks(fallback, joint, links, needs_fallback, is_complete)
        if has_structure and (needs_fallback := self.has_edges & ~is_complete).any():
            blocks += self._make_fallback_blocks(embeddings[1], joint, links, needs_fallback, is_complete)
        return torch.cat(blocks, 1)

    def _make_fallback_blocks(
        self, fallback: Tensor, joint: Tensor, links: Tensor, needs_fallback: Tensor, is_complete: Tensor
    ) -> list[Tensor]:
        """Return columns whose dot product is one view's score if either entity `needs_fallback`, and 0 otherwise.

        An affine map matches the mean scores of `links`, and of their hardest negatives, to those under `joint`.
        """
        left_size = self.proposals.shape[1]
        slope = 1.0
        intercept = 0.0
        if len(links):
            positive, negative = _compute_mean_scores(fallback, links, left_size)
            joint_positive, joint_negative = _compute_mean_scores(joint, links, left_size)
            joint_margin = max(joint_positive - joint_negative, MIN_SCORE_MARGIN)
            slope = min(joint_margin / max(positive - negative, MIN_SCORE_MARGIN), MAX_FALLBACK_SLOPE)
            intercept = joint_negative - slope * negative
        is_left = torch.arange(len(fallback), device=fallback.device) < left_size
        left_columns = F.pad(slope * fallback, (0, 1), value=intercept)
        columns = torch.where(is_left[:, None], left_columns, F.pad(fallback, (0, 1), value=1))
        only_right_mask = torch.where(is_left, is_complete, needs_fallback)
        left_mask = torch.where(is_left, needs_fallback, needs_fallback | is_complete)
        return [columns * only_right_mask[:, None], columns * left_mask[:, None]]


def _compute_mean_scores(embeddings: Tensor, links: Tensor, left_size: int) -> tuple[float, float]:
    """Return the mean score of `[num_links, 2]` links, and that of their left entities' hardest negatives."""
    scores = embeddings[links[:, 0]] @ embeddings[left_size:].T
    answer = links[:, 1:] - left_size
    return float(scores.gather(1, answer).mean()), float(scores.scatter(1, answer, 0).amax(1).mean())
