"""The average precision of `gnnkg suggest` on a run's test triples, beside two baselines.

python benchmarks/suggestions.py RUN [RELATION]

Each list is made with the training and validation triples, and excludes them.
"""

import dataclasses
import sys
from typing import cast

import numpy as np
import torch

import gnnkg
from gnnkg.data.dataset import ENTITIES, HEAD, RELATION, TAIL
from gnnkg.data.rows import isin_rows
from gnnkg.evaluation.baselines import make_frequency_baseline
from gnnkg.evaluation.scoring import ScoreFunction
from gnnkg.inference.suggestion.inverse_rules import find_untestable_triples
from gnnkg.inference.suggestion.suggester import compute_average_precision
from gnnkg.models.inference import SupportsTripleScoring

ANSWERS_PER_QUERY = 64
BATCH_SIZE = 256


def rank_by_raw_score(run: gnnkg.Run, relations: list[int], score: ScoreFunction, all_entities: bool) -> np.ndarray:
    """Return the top tails of each head as `[num_triples, 3]` ids, in descending order of raw score."""
    data = run.data
    triples = []
    scores = []
    for relation in relations:
        is_relation = data.train[:, RELATION] == relation
        heads = np.unique(data.train[:, ENTITIES] if all_entities else data.train[is_relation, HEAD])
        for batch in np.array_split(heads, len(heads) // BATCH_SIZE + 1):
            queries = np.column_stack([np.full_like(batch, relation), batch, batch])
            batch_scores = score(run.inference_model.context.to_tensor(queries), TAIL)
            top = batch_scores.topk(min(ANSWERS_PER_QUERY, data.num_entities))
            rows = queries.repeat(top.indices.shape[1], 0)
            rows[:, TAIL] = top.indices.flatten().cpu()
            triples.append(rows)
            scores.append(top.values.flatten().cpu().numpy())
    return np.concatenate(triples)[np.argsort(-np.concatenate(scores), kind="stable")]


@torch.no_grad()
def main(path: str, relation: str | None = None) -> None:
    run = gnnkg.load(path)
    data = run.data
    known_triples = np.vstack([data.get_observed_triples(), data.valid])
    score_by_frequency = make_frequency_baseline(dataclasses.replace(data, train=known_triples), run.device)
    score_by_model = cast(SupportsTripleScoring, run.inference_model).make_prediction_scores_on(known_triples)
    relations = list(run.predictor.targets) if relation is None else [run.predictor.find_target_relation(relation)]

    def score_by_degree(queries: torch.Tensor, position: int) -> torch.Tensor:
        return score_by_frequency(queries, HEAD).gather(1, queries[:, HEAD, None]) * score_by_frequency(queries, TAIL)

    result = run.check_suggestions(relation)
    print(f"suggest: {result['average_precision']:.4f}")
    deciles = [f"{decile['stated']:.3f}/{decile['observed']:.3f}" for decile in result["tenths"]]
    print("stated/observed precision by decile:", *deciles)
    baselines = [
        ("product of the degrees in the relation", score_by_degree, False),
        ("loop over the relation's heads", score_by_model, False),
    ]
    if len(relations) == 1:
        baselines.append(("loop over all entities", score_by_model, True))
    for name, score, all_entities in baselines:
        triples = rank_by_raw_score(run, relations, score, all_entities)
        triples = triples[~isin_rows(triples, known_triples)]
        triples = triples[~find_untestable_triples(triples, data)]  # as in `check_suggestions`
        print(f"{name}: {compute_average_precision(isin_rows(triples, data.test), result['test_facts']):.4f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
