"""What training and inference share about an alignment: seed links, unaligned entities, and ranking."""

import numpy as np
import torch
from torch import Tensor

from gnnkg.data.dataset import ENTITIES, HEAD, TAIL, AlignmentDataset
from gnnkg.errors import InputError
from gnnkg.evaluation.evaluator import Ranks
from gnnkg.evaluation.ranking import compute_ranks, get_eval_batch_size
from gnnkg.models.cotsae.model import COTSAE
from gnnkg.models.cotsae.views.base import GraphPair
from gnnkg.training.context import ModelContext


def build_cotsae(context: ModelContext) -> COTSAE:
    data = context.data
    assert isinstance(data, AlignmentDataset)
    triples = context.to_tensor(data.graph_triples)
    attributes = context.to_tensor(data.attributes)
    model = context.components["model"](GraphPair(data.left_size, data.num_entities, triples, attributes, data.values))
    model.aligned_entity = context.to_tensor(map_aligned_entities(data, np.empty((0, 2), int)))
    return model


def map_aligned_entities(data: AlignmentDataset, proposed_pairs: np.ndarray) -> np.ndarray:
    """Return each entity's counterpart among the seed links and `proposed_pairs`, or itself if it has none."""
    pairs = np.concatenate([data.train[:, ENTITIES], proposed_pairs])
    aligned_entity = np.arange(data.num_entities)
    aligned_entity[pairs] = pairs[:, ::-1]
    return aligned_entity


def find_unaligned_entities(data: AlignmentDataset, device: torch.device) -> tuple[Tensor, Tensor]:
    """Return the ascending ids of the left, and of the right, entities that are in no seed link."""
    entities = torch.as_tensor(np.setdiff1d(np.arange(data.num_entities), data.train[:, ENTITIES]), device=device)
    return entities[entities < data.left_size], entities[entities >= data.left_size]


def rank_links(data: AlignmentDataset, vectors: Tensor, split: str) -> Ranks:
    """Rank test links among the right test entities, as is standard, and validation links among all but the seeds."""
    links = data.get_split(split)
    if not len(links):
        raise InputError(f"This run has no {split} links.")
    link_ids = torch.as_tensor(links, dtype=torch.long, device=vectors.device)
    candidates = (
        link_ids[:, TAIL].sort().values if split == "test" else find_unaligned_entities(data, vectors.device)[1]
    )
    keys = vectors[candidates]
    ranks = [
        compute_ranks(vectors[batch[:, HEAD]] @ keys.T, torch.searchsorted(candidates, batch[:, TAIL].contiguous()))
        for batch in link_ids.split(get_eval_batch_size(len(candidates), vectors.device))
    ]
    return Ranks(links, np.full(len(links), TAIL), torch.cat(ranks).numpy())
