"""A synthetic graph for benchmarks."""

import numpy as np

from gnnkg.data.dataset import Dataset
from gnnkg.data.rows import get_unique_rows
from gnnkg.data.splitting import MAX_HELD_OUT, get_held_out_size, select_held_out_rows

MAX_CLASSES = 64


def generate_skewed_graph(num_entities: int, num_relations: int, num_triples: int, seed: int = 0) -> Dataset:
    """Generate a graph with hubs and rare relations. Each relation maps every class of entities to another class."""
    rng = np.random.default_rng(seed)
    num_classes = min(MAX_CLASSES, num_entities)

    def sample_ids(id_count: int, exponent: float) -> np.ndarray:
        return (id_count * rng.random(num_triples) ** exponent).astype(np.int32)

    relations = sample_ids(num_relations, 3)
    heads = sample_ids(num_entities, 1.5)
    tails = sample_ids(num_entities // num_classes, 3) * num_classes + (heads + relations) % num_classes
    triples = get_unique_rows(np.stack([relations, heads, tails], 1))
    split_size = get_held_out_size(len(triples), 0.05, MAX_HELD_OUT)
    valid_rows, test_rows = select_held_out_rows(
        triples, [split_size, split_size], seed, np.ones(len(triples), bool), np.arange(len(triples))
    )
    return Dataset(
        entities=[f"e{index}" for index in range(num_entities)],
        relations=[f"r{index}" for index in range(num_relations)],
        train=np.delete(triples, np.concatenate([valid_rows, test_rows]), 0),
        valid=triples[valid_rows],
        test=triples[test_rows],
    )
