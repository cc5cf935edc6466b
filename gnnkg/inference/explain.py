"""Explain a triple, or the best answer to a query."""

from typing import Any

from gnnkg.config.schema import PositiveInt, convert_value
from gnnkg.errors import InputError
from gnnkg.inference.predictor import Predictor, Query
from gnnkg.models.inference import SupportsExplain


def explain_prediction(predictor: Predictor, query: Query, top: int) -> dict[str, Any]:
    model = predictor.model
    if not isinstance(model, SupportsExplain):
        raise InputError(f"Cannot explain {model.context.model_name}: it passes no messages along edges.")
    answers = predictor.predict([query], include_known=model.explains_known_answers)[0]
    answers = answers or predictor.predict([query], include_known=True)[0]
    if not answers:
        raise InputError("No entity can answer this query. Pass the complete triple to explain.")
    best = answers[0]
    triple, position = predictor.parse(query)
    if position is not None:
        triple[position] = predictor.get_name_index(position).find(best["name"])
    explanation = model.explain([int(entry) for entry in triple], convert_value("top", top, PositiveInt))
    return predictor.data.decode_triple(triple) | {"score": best["score"]} | explanation
