"""The frequency (popularity) baseline."""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from gnnkg.data.dataset import ENTITIES, HEAD, PADDING_INDEX, RELATION, Dataset
from gnnkg.evaluation.scoring import ScoreFunction


def make_frequency_baseline(data: Dataset, device: torch.device) -> ScoreFunction:
    """Score an entity by its frequency at the query's relation and position, with ties broken by degree.

    A relation's score is its number of triples.
    """
    observed_triples = data.get_observed_triples()
    count_matrices = []
    for entities in observed_triples[:, ENTITIES].T:
        is_entity = entities != PADDING_INDEX
        coordinates = observed_triples[is_entity, RELATION], entities[is_entity]
        count_matrices.append(sparse.csr_array((np.ones(is_entity.sum(), np.float32), coordinates), data.sizes))
    degrees = np.sum([matrix.sum(0) for matrix in count_matrices], 0)
    tie_break = (degrees / (degrees.max() + 1)).astype(np.float32)

    def score(triples: Tensor, position: int) -> Tensor:
        if position == RELATION:
            return torch.as_tensor(count_matrices[0].sum(1), device=device).repeat(len(triples), 1)
        relations, row = triples[:, RELATION].unique(return_inverse=True)
        counts = count_matrices[position - HEAD][relations.cpu().numpy()].toarray()
        return torch.as_tensor(counts + tie_break, device=device).index_select(0, row)

    return score
