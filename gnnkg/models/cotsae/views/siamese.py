import copy
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gnnkg.models.cotsae.views.base import AlignedPairs, GraphPair, View
from gnnkg.nn.embedding import Table
from gnnkg.ops import MASKED_LOGIT, counts_to_ptr, take

CHARACTER_CHANNELS = 32
TYPE_CHANNELS = 64
STATE_CHANNELS = 64
MAX_ATTRIBUTES = 20  # per entity
MAX_CHARACTERS = 40  # per value
VALUE_BATCH_SIZE = 2048
MARGIN = 0.8
SEEDS_PER_STEP = 32
PROPOSALS_PER_STEP = 2  # more would outweigh the seeds
MAX_SQUARED_DISTANCE = 4  # of unit vectors


class SiameseView(View):
    """The paper's attribute view, a pseudo-Siamese network.

    Each graph has its own character-level bidirectional GRU, and its own attention over attribute types and values.
    Only the character embeddings are shared.
    """

    min_proposal_cosine = 0.87

    def __init__(self, graphs: GraphPair, attention: bool) -> None:
        super().__init__(graphs)
        entity, attribute_type, _ = graphs.attributes.T
        texts = [text[:MAX_CHARACTERS] for text in graphs.values]
        token_ids = {character: index for index, character in enumerate(sorted(set().union(*texts)), 1)}
        max_length = max(map(len, texts))

        def tokenize(text: str) -> list[int]:
            return [token_ids[character] for character in text] + [0] * (max_length - len(text))

        tokens = [[tokenize(text), tokenize(text[::-1])] for text in texts]
        self.tokens = torch.tensor(tokens, dtype=torch.int32, device=entity.device)  # [num_values, 2, max_length]

        # Both are [num_entities, num_slots]; the index is into `graphs.attributes`.
        attribute_counts = entity.bincount(minlength=graphs.num_entities)
        slots = torch.arange(min(MAX_ATTRIBUTES, int(attribute_counts.max())), device=entity.device)
        self.attribute_index = (counts_to_ptr(attribute_counts)[:-1, None] + slots).clamp(max=len(entity) - 1)
        self.attribute_mask = slots < attribute_counts[:, None]

        self.letters = nn.Parameter(torch.randn(len(token_ids) + 1, CHARACTER_CHANNELS))
        # The embeddings of the attribute types.
        self.relation = Table(0.1 * (1 + 0.1 * torch.randn(int(attribute_type.max()) + 1, TYPE_CHANNELS)), None)
        # With the same initial weights, equal values match before any training.
        tower = _Tower(attention)
        self.towers = nn.ModuleList([tower, copy.deepcopy(tower)])

    def _encode_side(self, entities: Tensor, side: int, value_mask: Tensor | None = None) -> Tensor:
        """Encode `[batch_size]` entities of the left (0) or right (1) graph; each distinct value is encoded once."""
        tower: Any = self.towers[side]
        mask = self.attribute_mask[entities]
        _, attribute_type, value = self.graphs.attributes[self.attribute_index[entities]].unbind(2)
        unique_values, inverse = value.where(mask, value[:1, :1]).unique(return_inverse=True)
        characters = F.normalize(self.letters)
        batches = unique_values.split(VALUE_BATCH_SIZE)
        x_value = torch.cat([tower.encode_values(characters, self.tokens[batch]) for batch in batches])
        if value_mask is not None:
            x_value = x_value * take(value_mask, unique_values)[:, None]
        return tower(take(F.normalize(self.relation), attribute_type), take(x_value, inverse), mask)

    def encode_masked(self, entities: Tensor, value_mask: Tensor) -> Tensor:
        """Encode `[batch_size]` entities, with each value scaled by its entry in the `[num_values]` mask."""
        left_size = self.graphs.left_size
        return torch.cat([self._encode_side(one, int(one >= left_size), value_mask) for one in entities[:, None]])

    def forward(self) -> Tensor:
        sides = (torch.tensor(ids, device=self.tokens.device) for ids in self.graphs.get_entity_ranges())
        return torch.cat([self._encode_side(entities, side) for side, entities in enumerate(sides)])

    def should_skip_step(self, seeds_per_step: float) -> bool:
        return bool(torch.rand(()) * SEEDS_PER_STEP > seeds_per_step)

    def compute_loss(self, batch: Tensor, pairs: AlignedPairs, pair_count: int) -> Tensor:
        """Return the contrastive loss. Only seeds get a negative, the hardest among the other seeds."""
        seed_count = min(pair_count, SEEDS_PER_STEP)
        seeds = pairs.sample(seed_count, seeds_only=True)[0]
        left = torch.cat([seeds, pairs.sample(min(pair_count, PROPOSALS_PER_STEP))[0]])
        right = pairs.aligned_entity[left]
        x_left = F.normalize(self._encode_side(left, 0))
        x_right = F.normalize(self._encode_side(right, 1))
        squared_distance = (2 - 2 * x_left @ x_right.T).clamp(min=1e-9)
        diagonal_offset = MAX_SQUARED_DISTANCE * torch.eye(seed_count, device=left.device)
        negative_distance = (squared_distance[:seed_count, :seed_count] + diagonal_offset).amin(1).sqrt()
        negative_loss = F.pad((MARGIN - negative_distance).relu().square(), (0, len(left) - seed_count))
        has_attributes = self.attribute_mask[left, 0] & self.attribute_mask[right, 0]
        return (has_attributes * (squared_distance.diagonal() + negative_loss)).mean() / 2


class _Tower(nn.Module):
    def __init__(self, attention: bool) -> None:
        super().__init__()
        self.directions = nn.ModuleList(nn.GRU(CHARACTER_CHANNELS, STATE_CHANNELS, batch_first=True) for _ in range(2))
        self.attention = nn.Parameter(torch.zeros(TYPE_CHANNELS, TYPE_CHANNELS), requires_grad=attention)
        for name, weight in self.directions.named_parameters():
            if "bias" in name:  # a positive update-gate bias lets the last state retain the whole value
                nn.init.zeros_(weight).detach()[STATE_CHANNELS : 2 * STATE_CHANNELS] = 1
            elif "weight_ih" in name:
                nn.init.normal_(weight)

    def encode_values(self, characters: Tensor, tokens: Tensor) -> Tensor:
        """Encode `[num_values, 2, max_length]` forward and reversed tokens as the last states of both GRUs."""
        last_index = (tokens[:, 0] > 0).sum(1) - 1
        value_index = torch.arange(len(tokens), device=tokens.device)
        states = [
            gru(take(characters, tokens[:, direction]))[0][value_index, last_index]
            for direction, gru in enumerate(self.directions)
        ]
        return torch.cat(states, 1)

    def forward(self, x_type: Tensor, x_value: Tensor, mask: Tensor) -> Tensor:
        """Pool `[batch_size, num_slots, ...]` type and value embeddings by attention over the slots in `mask`."""
        context = (x_type * mask[..., None]).sum(1) / mask.sum(1, keepdim=True).clamp(min=1)
        logits = (x_type @ (context @ self.attention)[..., None])[..., 0]
        weights = logits.masked_fill(~mask, MASKED_LOGIT).softmax(1) * mask
        return (weights[..., None] * torch.cat([x_type, x_value], 2)).sum(1)
