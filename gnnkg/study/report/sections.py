"""Assemble a study's report."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from gnnkg.errors import InputError
from gnnkg.inference.export import to_csv
from gnnkg.storage.directory import write_text
from gnnkg.storage.study_files import StudyDirectory
from gnnkg.study import claims
from gnnkg.study.job import PATH_GNN_MODEL, ExperimentKey
from gnnkg.study.report import csv_tables, figures, summary
from gnnkg.study.report.document import Section, write_document
from gnnkg.study.report.paper_table import render_paper_table
from gnnkg.study.results import Results
from gnnkg.study.statistics import (
    MARGIN,
    Cells,
    Effect,
    compute_effects,
    find_unconverged,
    get_first_row,
    get_values,
    group_by_cell,
)
from gnnkg.visualization.plots import render_figure, save_figure

INTERVALS_TEXT = (
    "In test {metric}, with two 95% intervals. The one over seeds (Student's t) asks whether training again, on this "
    "split, would give the same difference. The one over test facts (a paired bootstrap) asks whether these trained "
    "models would differ as much on other facts of this kind. The reading goes by the first, with a margin of "
    "equivalence of {margin}."
)
SEPARATION_TEXT = (
    " Separation is the mean distance from an encoded entity to its nearest other, as a share of the typical"
    " distance between entities; distinct is the share of entities for which that is above 0.05."
)
UNCONVERGED_TEXT = " † It was still improving when it stopped, so it decides no claim."


def write_report(directories: Sequence[str | Path], out: str | Path | None = None, margin: float = MARGIN) -> Path:
    """Report on one study directory, or merge several into `out` and report on that. Return the HTML page's path."""
    if out is None and len(directories) > 1:
        raise InputError(f"Merging {len(directories)} studies needs an output directory: --out DIR.")
    output_directory = StudyDirectory(out or directories[0])
    if out and output_directory.has_manifest():
        directories = [*directories, output_directory.path]
    results = Results(directories)
    if not results.rows:
        raise InputError(f"{directories[0]} has no results yet.")
    if out:
        with output_directory.acquire_lock():
            results.save(output_directory)
    cells = group_by_cell(results.rows.values())
    tables = {
        "results": [csv_tables.make_run_record(row) for row in results.rows.values()],
        "cells": [csv_tables.make_cell_record(cells, key) for key in cells],
        "effects": [csv_tables.make_effect_record(effect, margin) for effect in compute_effects(cells)],
    }
    for name, table in tables.items():
        write_text(output_directory.path / f"{name}.csv", to_csv(table))
    write_text(output_directory.path / "table.tex", render_paper_table(cells, find_unconverged(cells, margin)))
    sections = list(_iterate_sections(results, margin, output_directory.path))
    return write_document(f"Study: {results.name}", sections, output_directory.path)


def _iterate_sections(results: Results, margin: float, output_directory: Path) -> Iterator[Section]:
    yield Section("The answer", summary.summarize_results(results, margin))
    yield from summary.iterate_setup_sections(results)
    rules: dict[str, str] = {}
    for dataset_number, (name, cells) in enumerate(summary.group_by_dataset(results).items(), 1):
        graph = results.graphs[name]
        effects = compute_effects(cells)
        yield Section(name)
        verdicts = []
        if any(get_first_row(cells, key)["num_layers"] for key in cells):
            verdicts += claims.evaluate_gcn_claims(cells, effects, graph["triples per entity"], margin)
        if any(key.model == PATH_GNN_MODEL for key in cells):
            verdicts += claims.evaluate_path_gnn_claims(cells, effects, margin)
        if verdicts:
            table = [{"claim": entry.claim, "verdict": entry.verdict, "evidence": entry.evidence} for entry in verdicts]
            yield Section("Claims", table=table, level=3)
            rules |= {entry.claim: entry.rule for entry in verdicts}
        yield from _iterate_dataset_sections(
            cells, effects, int(graph["entities"]), margin, output_directory, dataset_number
        )
    if rules:
        table = [{"claim": claim, "rule": rule} for claim, rule in rules.items()]
        yield Section("How claims are judged", claims.RULES.format(margin=margin), table)


def _iterate_dataset_sections(
    cells: Cells, effects: list[Effect], num_entities: int, margin: float, output_directory: Path, dataset_number: int
) -> Iterator[Section]:
    metric = summary.get_metric_label(cells)
    unconverged = find_unconverged(cells, margin)
    footnote = UNCONVERGED_TEXT if unconverged else ""
    marks = {key: " †" if key in unconverged else "" for key in cells}

    default_keys = [key for key in cells if key.is_default]
    empty_columns = {key.decoder: "" for key in default_keys}
    encoder_rows = {key.encoder: {"encoder": key.encoder} | empty_columns for key in default_keys}
    for key in default_keys:
        encoder_rows[key.encoder][key.decoder] = _format_mean_and_std(cells, key) + marks[key]
    if len(encoder_rows) > 1:
        text = f"Test {metric}: mean ± standard deviation over seeds.{footnote}"
        yield Section("Encoders and decoders", text, list(encoder_rows.values()), level=3)

    for name, title, figure in [
        ("forest", "Effects", figures.plot_effects(effects, margin, metric)),
        ("pool", "Pool size", figures.plot_pool_curves(cells, num_entities)),
        ("depth", "Depth", figures.plot_depth_curves(cells)),
        ("cost", "Accuracy against training time", figures.plot_training_cost(cells, metric)),
    ]:
        if figure is not None:
            save_figure(figure, output_directory / f"{name}-{dataset_number}.pdf")
            yield Section(title, image=(f"{name}-{dataset_number}.png", render_figure(figure, "png")), level=3)

    if effects:
        table = [_format_effect(effect, margin) for effect in sorted(effects, key=lambda effect: effect.comparison)]
        yield Section("Paired differences", INTERVALS_TEXT.format(metric=metric, margin=margin), table, level=3)

    columns = {
        field: label
        for field, label in summary.COLUMN_LABELS.items()
        if all(field in get_first_row(cells, key) for key in cells)
    }
    table = [
        {"cell": key.label + marks[key], "seeds": str(len(cells[key]))}
        | {label: _format_mean_and_std(cells, key, field) for field, label in columns.items()}
        | {"seconds": f"{get_values(cells, key, 'train_seconds').mean():.1f}"}
        for key in cells
    ]
    definitions = SEPARATION_TEXT if "separation" in columns else ""
    yield Section("Every cell", f"On the test split.{definitions}{footnote}", table, level=3)


def _format_mean_and_std(cells: Cells, key: ExperimentKey, field: str | None = None) -> str:
    sample = get_values(cells, key, field)
    return f"{sample.mean():.3f}" + (f" ± {sample.std(ddof=1):.3f}" if len(sample) > 1 else "")


def _format_interval(low: float, high: float) -> str:
    return f"{low:+.4f} to {high:+.4f}" if math.isfinite(low) else ""


def _format_effect(effect: Effect, margin: float) -> dict[str, Any]:
    return {
        "arm": effect.treatment.label,
        "against": effect.control.label,
        "seeds": len(effect.differences),
        "difference": f"{effect.mean:+.4f}",
        "over seeds": _format_interval(*effect.compute_t_interval()),
        "over test facts": _format_interval(*effect.compute_bootstrap_interval()),
        "reading": effect.classify(margin),
    }
