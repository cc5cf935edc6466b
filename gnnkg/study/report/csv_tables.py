"""The rows of `results.csv`, `cells.csv` and `effects.csv`."""

import math
from typing import Any

from gnnkg.storage.study_files import Row, encode_row
from gnnkg.study.job import ExperimentKey
from gnnkg.study.report.summary import COLUMN_LABELS, format_overrides
from gnnkg.study.statistics import Cells, Effect, get_first_row, get_values

NESTED_FIELDS = ("block_scores", "controls", "tuned_settings")


def make_run_record(row: Row) -> dict[str, Any]:
    flat_row = {field: value for field, value in row.items() if field not in NESTED_FIELDS}
    return encode_row(flat_row | {"overrides": format_overrides(row)})


def make_cell_record(cells: Cells, key: ExperimentKey) -> dict[str, Any]:
    record = key._asdict() | {"seeds": len(cells[key])}
    for field in *COLUMN_LABELS, "train_seconds":
        if field in get_first_row(cells, key):
            sample = get_values(cells, key, field)
            record[field] = sample.mean()
            record[f"{field}_std"] = sample.std(ddof=1) if len(sample) > 1 else math.nan
    return record


def make_effect_record(effect: Effect, margin: float) -> dict[str, Any]:
    low, high = effect.compute_t_interval()
    bootstrap_low, bootstrap_high = effect.compute_bootstrap_interval()
    return {
        "kind": effect.comparison,
        **effect.treatment._asdict(),
        "against": effect.control.label,
        "seeds": len(effect.differences),
        "difference": effect.mean,
        "low": low,
        "high": high,
        "low_over_facts": bootstrap_low,
        "high_over_facts": bootstrap_high,
        "reading": effect.classify(margin),
    }
