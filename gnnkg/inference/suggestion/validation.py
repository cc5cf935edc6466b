"""The held-out triples that support a list of suggestions."""

import dataclasses
from typing import cast

import numpy as np
import torch

from gnnkg.data.dataset import RELATION, Dataset
from gnnkg.data.leakage import group_inverse_triples
from gnnkg.data.splitting import MAX_HELD_OUT, get_held_out_size, select_held_out_rows
from gnnkg.evaluation.baselines import make_frequency_baseline
from gnnkg.evaluation.evaluator import Evaluator
from gnnkg.evaluation.metrics import compute_metrics
from gnnkg.inference.suggestion.candidates import get_query_budget
from gnnkg.models.inference import InferenceModel, SupportsNewEntities, SupportsTripleScoring

HELD_OUT_FRACTION = 0.1
MIN_SHARED_FRACTION = 0.9  # of an inference graph's triples, for it to be a version of the training graph


def make_calibration_model(model: InferenceModel, original_model: InferenceModel) -> InferenceModel:
    """Return the model on a dataset whose validation split, if it has one, describes the graph of `model`.

    Args:
        original_model: The same model on its training graph.
    """
    data = model.data
    if len(data.valid) or model is original_model:
        return model
    if original_model.data.count_shared_triples(data) >= MIN_SHARED_FRACTION * len(data.train):
        return original_model  # triples that it was trained on cannot be held out
    context = dataclasses.replace(model.context, data=_hold_out_validation_split(data, model.context.seed))
    return cast(SupportsNewEntities, original_model).transfer(context, replaces_graph=True)


def compare_with_popularity(model: InferenceModel) -> tuple[float, float]:
    """Return the validation metric of the model and of the frequency baseline, within one search's query budget."""
    context = model.context
    data = model.data
    query_budget = get_query_budget(data.num_entities, cast(SupportsTripleScoring, model).relative_score_cost)
    sample = data.valid[:: int(2 * len(data.valid) // query_budget) + 1]
    # All held-out triples stay in the filter.
    sampled_data = dataclasses.replace(data, valid=sample, test=np.vstack([data.valid, data.test]))
    evaluator = Evaluator(sampled_data, model.device, context.positions)
    with torch.no_grad():
        scores = model.make_ranking_scores("valid"), make_frequency_baseline(data, model.device)
    model_metric, baseline_metric = (
        compute_metrics(evaluator.rank(score, "valid").rank)[context.metric] for score in scores
    )
    return model_metric, baseline_metric


def _hold_out_validation_split(data: Dataset, seed: int) -> Dataset:
    is_target = np.isin(data.train[:, RELATION], data.get_target_relations())
    size = get_held_out_size(int(is_target.sum()), HELD_OUT_FRACTION, MAX_HELD_OUT)
    (rows,) = select_held_out_rows(data.train, [size], seed, is_target, group_inverse_triples(data.train))
    return dataclasses.replace(data, train=np.delete(data.train, rows, 0), valid=data.train[rows[is_target[rows]]])
