"""Warnings that a model's answers are unreliable."""

import os
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from gnnkg.models.inference import InferenceModel

# A warning is attributed to the first caller outside these packages.
LIBRARY_PREFIXES = tuple(f"{Path(__file__).parents[1] / package}{os.sep}" for package in ("inference", "pipeline"))


def warn_caller(messages: Iterable[str]) -> None:
    for message in messages:
        warnings.warn(message, stacklevel=2, skip_file_prefixes=LIBRARY_PREFIXES)


def warn_unless_above_baseline(model: InferenceModel, result: Mapping[str, Any]) -> None:
    """Warn if a run does not beat the popularity baseline on the test split, or else on the validation split."""
    split = "test" if result["test"] else "valid"
    if not result[split]:
        return
    baseline = result.get("popularity") or model.evaluate_frequency_baseline(split)
    metric = model.context.metric
    if baseline and result[split][metric] <= baseline[metric]:
        message = (
            f"This run does not beat ranking by popularity: its {split} {metric} is {result[split][metric]:.4f}, "
            f"against {baseline[metric]:.4f}. Do not rely on its predictions."
        )
        warn_caller([message])
