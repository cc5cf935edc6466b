"""Hits@1 of character TF-IDF on an alignment's test links: the baseline that needs no training.

python benchmarks/alignment_baseline.py DOREMUS-HT
"""

import sys

import numpy as np
import torch
from scipy import sparse

from gnnkg.data.alignment import read_alignment
from gnnkg.data.dataset import HEAD, TAIL
from gnnkg.evaluation.metrics import compute_metrics
from gnnkg.evaluation.ranking import compute_ranks


def main(name: str) -> None:
    data = read_alignment(name)
    trigram_ids: dict[str, int] = {}
    texts = [f" {text} " for text in data.values]
    occurrences = [
        (text_index, trigram_ids.setdefault(text[start : start + 3], len(trigram_ids)))
        for text_index, text in enumerate(texts)
        for start in range(len(text) - 2)
    ]

    def build_count_matrix(pairs: np.ndarray, *shape: int) -> sparse.csr_array:
        return sparse.csr_array((np.ones(len(pairs)), tuple(pairs.T)), shape)

    num_entities = len(data.entities)
    entity_counts = build_count_matrix(data.attributes[:, [0, 2]], num_entities, len(texts)) @ build_count_matrix(
        np.array(occurrences), len(texts), len(trigram_ids)
    )
    adjacency = build_count_matrix(data.graph_triples[:, 1:], num_entities, num_entities)
    idf = np.log(num_entities / (entity_counts > 0).sum(0).clip(min=1)) + 1
    for label, counts in (
        ("own values", entity_counts),
        ("own and neighbours' values", entity_counts + adjacency @ entity_counts),
    ):
        left, right = (
            torch.nn.functional.normalize(torch.from_numpy(counts[data.test[:, column]].toarray() * idf))
            for column in (HEAD, TAIL)
        )
        print(label, compute_metrics(compute_ranks(left @ right.T, torch.arange(len(left))).numpy()))


if __name__ == "__main__":
    main(sys.argv[1])
