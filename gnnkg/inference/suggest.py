"""A run's missing triples by name, and an evaluation of their stated precision."""

import contextlib
from collections.abc import Iterator
from typing import Any, cast

import numpy as np
from rich.console import Console
from rich.progress import Progress

from gnnkg.config.schema import PositiveInt, convert_value
from gnnkg.data.dataset import RELATION
from gnnkg.data.rows import isin_rows
from gnnkg.errors import InputError
from gnnkg.inference.predictor import Predictor
from gnnkg.inference.suggestion.inverse_rules import InverseRules, excludes_inverse_triples, find_untestable_triples
from gnnkg.inference.suggestion.suggester import (
    MIN_CALIBRATION_TRIPLES,
    Suggester,
    compute_average_precision,
    select_top_suggestions,
)
from gnnkg.inference.suggestion.validation import compare_with_popularity, make_calibration_model
from gnnkg.models.inference import InferenceModel, SupportsTripleScoring

NUM_BINS = 10


def suggest(predictor: Predictor, relation: str | None, top: int, progress: bool) -> list[dict[str, Any]]:
    """Return the `top` missing triples of `relation`, or of every target relation."""
    top = convert_value("top", top, PositiveInt)
    data = predictor.data
    model = cast(SupportsTripleScoring, predictor.model)
    relations = _get_relation_ids(predictor, relation)
    calibration_model = make_calibration_model(predictor.model, predictor.original_model)
    with _open_suggester(calibration_model, relations, progress) as suggester:
        generator = suggester.make_generator(model, data.valid, data.test, data.get_future_triples())
        suggestions = suggester.rank_candidates(*suggester.search_graph(generator, 2 * top))
    triples, scores, precision, _ = select_top_suggestions(suggestions, generator, top)
    rows = []
    for index, triple in enumerate(triples):
        row = data.decode_triple(triple) | {"score": float(scores[index])}
        row["precision"] = None if precision is None else float(precision[index])
        if data.labels or data.relation_labels:
            row |= {f"{role}_label": label for role, label in data.apply_labels(row).items()}
        rows.append(row)
    return rows


def check_suggestions(predictor: Predictor, relation: str | None, top: int | None, progress: bool) -> dict[str, Any]:
    """Search for the test triples, and compare the stated and observed precision in each decile of the list."""
    data = predictor.data
    relations = _get_relation_ids(predictor, relation)
    test_count = int(np.isin(data.test[:, RELATION], relations).sum())
    calibration_model = make_calibration_model(predictor.model, predictor.original_model)
    validation_count = len(calibration_model.data.valid)
    if not test_count or not validation_count:
        scope = "" if relation is None else f" of {relation!r}"
        raise InputError(
            f"Checking requires validation and test triples{scope}, got {validation_count:,} and {test_count:,}."
        )
    top = convert_value("top", top or test_count, PositiveInt)
    with _open_suggester(calibration_model, relations, progress) as suggester:
        generator = suggester.make_generator(cast(SupportsTripleScoring, predictor.model), data.valid)
        candidates, shifts = suggester.search_graph(generator, 2 * top)
    suggestions = suggester.rank_candidates(candidates, shifts, len(data.test) / validation_count)
    is_untestable = suggestions.is_rule_based & find_untestable_triples(suggestions.triples, data)
    suggestions = suggestions.select_rows(~is_untestable)
    average_precision = compute_average_precision(isin_rows(suggestions.triples, data.test), test_count)

    listed = select_top_suggestions(suggestions, generator, top)
    assert listed.precision is not None
    is_positive = isin_rows(listed.triples, data.test)
    deciles = [
        {
            "rows": f"{rows[0] + 1:,} to {rows[-1] + 1:,}",
            "stated": float(listed.precision[rows].mean()),
            "observed": float(is_positive[rows].mean()),
        }
        for rows in np.array_split(np.arange(len(is_positive)), NUM_BINS)
        if len(rows)
    ]
    return {"test_facts": test_count, "average_precision": average_precision, "tenths": deciles}


def describe_precision_limits(predictor: Predictor, rows: list[dict[str, Any]]) -> str:
    """Return the notices that apply to the `rows` of `suggest`, one per line."""
    if not rows:
        return "No triple is missing."
    model = make_calibration_model(predictor.model, predictor.original_model)
    valid = model.data.valid
    if not len(valid):
        return "No precision is stated, because there are no validation triples."
    notices = []
    model_metric, baseline_metric = compare_with_popularity(model)
    if model_metric <= baseline_metric:
        notices.append(
            f"This run does not beat ranking by popularity: its validation {model.context.metric} is "
            f"{model_metric:.4f}, against {baseline_metric:.4f}."
        )
    if model is predictor.original_model and model is not predictor.model:
        notices.append("The precision is calibrated on the training graph, which contains most of this graph.")
    elif model is not predictor.model:
        notices.append(f"The precision is calibrated on {len(valid):,} triples that were held out of this graph.")

    triples = np.array([predictor.parse((row["relation"], row["head"], row["tail"]))[0] for row in rows])
    validation_count = np.isin(valid[:, RELATION], triples[:, RELATION]).sum()
    if validation_count < MIN_CALIBRATION_TRIPLES:
        notices.append(f"The precision is approximate: these relations have {validation_count} validation triples.")
    if excludes_inverse_triples(valid, model.data.get_observed_triples()):
        rules = InverseRules(predictor.data.get_known_triples(), predictor.data.sizes)
        if rule_based_count := rules.find_predicted(triples).sum():
            notices.append(
                f"Rows that are the inverse or duplicate of a known triple: {rule_based_count:,}. Their precision is "
                "estimated from counts in the graph, because validation has no such triples."
            )
    return "\n".join(notices)


def _get_relation_ids(predictor: Predictor, relation: str | None) -> list[int]:
    if not isinstance(predictor.model, SupportsTripleScoring):
        raise InputError(f"suggest requires a model for graphs of triples, got {predictor.model.context.model_name}.")
    return list(predictor.targets) if relation is None else [predictor.find_target_relation(relation)]


@contextlib.contextmanager
def _open_suggester(model: InferenceModel, relations: list[int], progress: bool) -> Iterator[Suggester]:
    """Yield a calibrated suggester, with a progress bar over the calibration search and one more search."""
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not (progress and console.is_terminal)) as progress_bar:
        task_id = progress_bar.add_task("scoring", total=2 if len(model.data.valid) else 1)
        yield Suggester(
            cast(SupportsTripleScoring, model), relations, lambda fraction: progress_bar.advance(task_id, fraction)
        )
