"""The opening of a report: the answer in plain words, a glossary, and the experimental setup."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator

from gnnkg.config.ablations import ENCODER_ABLATIONS
from gnnkg.errors import InputError
from gnnkg.registry import get_model_spec
from gnnkg.storage.study_files import Row
from gnnkg.study.job import PATH_COUNTING_MODEL, ExperimentKey
from gnnkg.study.report.document import Section
from gnnkg.study.results import Results
from gnnkg.study.statistics import (
    MARGIN,
    Cells,
    Effect,
    compute_effects,
    compute_time_ratio,
    find_unconverged,
    get_first_row,
    get_values,
    group_by_cell,
)

METRIC_LABELS = {"mrr": "MRR", "hits@1": "Hits@1", "hits@10": "Hits@10"}
COLUMN_LABELS = METRIC_LABELS | {"separation": "separation", "distinct": "distinct"}
GLOSSARY = {
    "MRR": "mean reciprocal rank: the mean of 1 / the true answer's rank, so 1 is perfect",
    "Hits@k": "the share of queries whose true answer is among the first k",
    "cell": "one model with one set of settings on one graph; it has a run for each seed",
}
GCN_GLOSSARY = {
    "GCN": "graph convolutional network: an encoder that builds each entity's vector from its neighbours' messages",
    "decoder": "the function that scores a fact from those vectors. Alone, it reads them from a table",
    "LTE": "linearly transformed entities: an encoder that passes no messages",
    "pool": "the number of entities that a random graph's new ends are drawn from",
}
CLAIM_ABLATIONS = ("rat", "wni", "wsi", "ltr")  # named in the paper's claims
GRAPH_ABLATIONS = {"rat": "a random graph", "rat-receivers": "a random graph", "wni": "passing no messages"}


def get_metric_label(cells: Cells) -> str:
    return METRIC_LABELS[get_first_row(cells, next(iter(cells)))["metric"]]


def group_by_dataset(results: Results) -> dict[str, Cells]:
    """Return the cells of each dataset that has a finished run."""
    groups = {
        name: group_by_cell(row for row in results.rows.values() if row["data"] == name) for name in results.graphs
    }
    return {name: cells for name, cells in groups.items() if cells}


def summarize_results(results: Results, margin: float = MARGIN) -> str:
    """State the study's answer in plain words, in one paragraph per dataset."""
    paragraphs = [_summarize_dataset(cells, margin) for cells in group_by_dataset(results).values()]
    return "\n\n".join(paragraphs) or "No run has finished."


def _summarize_dataset(cells: Cells, margin: float) -> str:
    """Return at most three sentences. A caveat takes the place of the third."""
    best_key = max(cells, key=lambda key: get_values(cells, key).mean())
    best_score = get_values(cells, best_key).mean()
    sentences = [
        f"On {best_key.data}, the best test {get_metric_label(cells)} is {best_score:.3f}, by {best_key.label}.",
        *_describe_effects(cells),
    ]
    caveats = []
    if best_score <= (popularity_score := get_first_row(cells, best_key).get("popularity", -1)):
        caveats.append(f"ranking by popularity alone gets {popularity_score:.3f}")
    if unconverged := find_unconverged(cells, margin):
        caveats.append(f"{len(unconverged)} of the {len(cells)} models were still improving, so train longer first")
    if caveats:
        return " ".join([*sentences[:2], f"But {', and '.join(caveats)}."])
    return " ".join(sentences[:3])


def _describe_effects(cells: Cells) -> Iterator[str]:
    """Yield a sentence for each type of comparison, the most important first."""
    groups: dict[str, list[Effect]] = defaultdict(list)
    for effect in compute_effects(cells):
        groups[effect.comparison].append(effect)
    if effects := groups["baseline"]:
        yield _describe_gains(effects, "models", f"the baseline, {effects[0].control.model}")
    if effects := [effect for effect in groups["encoder"] if get_first_row(cells, effect.treatment)["num_layers"]]:
        yield _describe_gains(effects, "GCNs", "the same decoder alone")
    if effects := [effect for effect in groups["ablation"] if effect.treatment.ablation in GRAPH_ABLATIONS]:
        subject = " or ".join(dict.fromkeys(GRAPH_ABLATIONS[effect.treatment.ablation] for effect in effects))
        yield f"{subject.capitalize()} changes the {get_metric_label(cells)} by {_format_range(effects)}."
    if effects := groups["counting"]:
        slowdown = 1 / compute_time_ratio(cells, effects[0])
        yield f"NBFNet differs from paths by {_format_range(effects)}, and trains {slowdown:.1f} times as long."
    if effects := [effect for effect in groups["ablation"] if effect.treatment.model == PATH_COUNTING_MODEL]:
        largest = min(effects, key=lambda effect: effect.mean)
        yield f"paths loses most under {largest.treatment.ablation}: {largest.mean:+.3f}."
    if effects := groups["variant"]:
        largest = max(effects, key=lambda effect: abs(effect.mean))
        yield f"The variant that changes most is {largest.treatment.label}, by {largest.mean:+.3f}."


def _describe_gains(effects: list[Effect], treatment_noun: str, control_name: str) -> str:
    replicated = [effect for effect in effects if effect.is_replicated]
    if not replicated:
        return f"Against {control_name}, the difference is {_format_range(effects)}, from one seed and so untested."
    gain_count = sum(effect.is_significant_gain() for effect in replicated)
    if len(replicated) > 1:
        clause = f"{gain_count or 'None'} of the {len(replicated)} {treatment_noun} {'are' if gain_count > 1 else 'is'}"
        details = f"mean differences: {_format_range(replicated)}"
    else:
        clause = f"{replicated[0].treatment.model} {'is' if gain_count else 'is not'}"
        details = f"mean difference: {_format_range(replicated)}"
    if unreplicated := [effect for effect in effects if not effect.is_replicated]:
        details += f"; for {len(unreplicated)} more, from one seed, {_format_range(unreplicated)}"
    return f"{clause} clearly ahead of {control_name} ({details})."


def _format_range(effects: list[Effect]) -> str:
    means = [effect.mean for effect in effects]
    return " to ".join(dict.fromkeys([f"{min(means):+z.3f}", f"{max(means):+z.3f}"]))


def iterate_setup_sections(results: Results) -> Iterator[Section]:
    cells = group_by_cell(results.rows.values())
    finished_rows = [row for rows in cells.values() for row in rows.values()]
    failed_rows = [row for row in results.rows.values() if row["status"] != "done"]
    yield Section(
        "Names", table=[{"name": name, "meaning": meaning} for name, meaning in _build_glossary(cells).items()]
    )

    def join_values(field: str) -> str:
        return "; ".join(map(str, sorted({row[field] for row in finished_rows if field in row}))) or "none"

    text = (
        f"{len(finished_rows)} runs in {len(cells)} cells, with {len(failed_rows)} failed. "
        f"Recipe: {join_values('recipe')}. Seeds: {join_values('seed')}. Hardware: {join_values('hardware')}."
    )
    if any("trials" in row for row in finished_rows):
        text += f" Each cell was first tuned on validation facts, with {join_values('trials')} trials at seed 0."
    graph_table = [
        {"graph": name}
        | {label: f"{value:,}" if isinstance(value, int) else f"{value:.3g}" for label, value in statistics.items()}
        for name, statistics in results.graphs.items()
    ]
    yield Section("What was run", text, graph_table)
    yield _make_overrides_section(cells)
    if failed_rows:
        table = [
            {
                "data": row["data"],
                "run": f"{ExperimentKey.from_row(row).label}, seed {row['seed']}",
                "error": row["error"],
            }
            for row in failed_rows
        ]
        yield Section("Failed runs", "These are in no mean below.", table)


def _build_glossary(cells: Cells) -> dict[str, str]:
    has_gcn = any(get_first_row(cells, key)["num_layers"] for key in cells)
    descriptions = {name: ENCODER_ABLATIONS[name] for name in CLAIM_ABLATIONS} if has_gcn else {}
    for key in cells:
        if key.ablation:
            with contextlib.suppress(InputError):  # the model of a plugin that is not loaded
                ablations = get_model_spec(key.model).ablations
                descriptions |= {name: text for name, text in ablations.items() if name in key.ablation.split(",")}
    glossary = GLOSSARY | (GCN_GLOSSARY if has_gcn else {})
    glossary |= {name.upper(): descriptions[name] for name in ENCODER_ABLATIONS if name in descriptions}
    # An ablation that is declared without a description has its name as one.
    return glossary | {name: text for name, text in descriptions.items() if name not in (*ENCODER_ABLATIONS, text)}


def _make_overrides_section(cells: Cells) -> Section:
    title = "Settings that depart from the recipe"
    if any(get_first_row(cells, key)["overrides"] is None for key in cells):
        return Section(title, "The version that ran this study did not record them; each run's run.json does.", level=3)
    groups: dict[tuple[str, str], list[ExperimentKey]] = defaultdict(list)
    for key in cells:
        row = get_first_row(cells, key)
        groups[row["recipe"], format_overrides(row)].append(key)
    if len(groups) == 1:
        _, overrides = next(iter(groups))
        return Section(title, f"In every cell: {overrides}." if overrides else "None.", level=3)
    has_several_datasets = len({key.data for key in cells}) > 1
    table = [
        {
            "cells": "; ".join(f"{key.data}: {key.label}" if has_several_datasets else key.label for key in keys),
            "recipe": recipe,
            "settings": overrides or "none",
        }
        for (recipe, overrides), keys in groups.items()
    ]
    return Section(title, table=table, level=3)


def format_overrides(row: Row) -> str:
    """Format a row's overrides and tuned settings as `name=value` pairs."""
    settings = (row["overrides"] or {}) | row.get("tuned_settings", {})
    return ", ".join(
        f"{key.rpartition('.')[2]}={format(value, '.3g') if isinstance(value, float) else value}"
        for key, value in settings.items()
    )
