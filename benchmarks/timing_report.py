"""The timing report's tables and plot."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from measure import Record

from gnnkg.study.report.document import Section, write_document
from gnnkg.visualization.plots import BLUE, GRAY, ORANGE, render_figure, with_plot_style

NBFNET_AUTHORS_MS = {("fb237_v1", "sum"): 3_000, ("fb237_v1", "pna"): 14_900, ("FB15k-237", "sum"): 30_300}


def format_number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def format_step(record: Record) -> str:
    return (
        record.get("skipped")
        or f"{format_number(record['ms'])} ({format_number(record['low'])} to {format_number(record['high'])})"
    )


def format_ratio(record: Record, baseline: Record | None, key: str = "ms") -> str:
    if not baseline or key not in baseline or key not in record:
        return (baseline or {}).get("skipped", "")
    return f"{format_number(baseline[key])} ({baseline[key] / record[key]:.1f}×)"


def format_columns(row: Record, *keys: str) -> dict[str, str]:
    titles = {"epoch_s": "epoch, s", "evaluation_s": "validation, s", "startup_s": "start-up, s", "peak_mb": "peak MB"}
    return {"step, ms": format_step(row)} | {titles[key]: format_number(row.get(key)) for key in keys or titles}


def format_baseline_columns(name: str, record: Record, baseline: Record | None) -> dict[str, str]:
    titles = {"ms": "step", "evaluation_s": "validation", "peak_mb": "MB"}
    return {f"{name} {title}": format_ratio(record, baseline, key) for key, title in titles.items()}


def write_report(measurements: dict[str, Any], output_directory: Path) -> None:
    write_document("Timing report", list(iterate_sections(measurements)), output_directory, formats=("md",))


def iterate_sections(measurements: dict[str, Any]) -> Iterator[Section]:
    machine = ", ".join(f"{key} {value}" for key, value in measurements["machine"].items() if value)
    yield Section(
        "Method",
        f"Written by benchmarks/timing.py on: {machine}. A step is forward, backward and optimiser, in float32; it is "
        "given as the median and the range of its samples. An epoch is that median times the number of steps. Start-up "
        "is from loaded data to the end of the first step, with kernels cached. On a CPU, validation is timed once on "
        "part of the split and scaled to all of it, and peak memory is the growth of the resident set. A factor in "
        "brackets is the baseline's figure over gnnkg's. An empty cell was not measured.",
    )
    if rows := measurements.get("pairs"):
        image = "steps.png", render_figure(plot_step_times(rows), "png")
        yield Section("Encoders and decoders", "The paper's recipe at batch 256 and one layer.", image=image)
        for data in dict.fromkeys(row["data"] for row in rows):
            dataset_rows = {row["model"]: row for row in rows if row["data"] == data and "ms" in row}
            table = [
                {"model": model}
                | format_columns(row)
                | {"against plain decoder": f"{row['ms'] / dataset_rows[model.rpartition('+')[2]]['ms']:.2f}×"}
                | {"per-edge step": format_ratio(row, row.get("per_edge"))}
                | format_baseline_columns("PyKEEN", row, row.get("pykeen"))
                for model, row in dataset_rows.items()
            ]
            yield Section(data, table=table, level=3)
    if rows := measurements.get("kernels"):
        table = [
            {
                "kernel": row["kernel"],
                "ms": format_step(row),
                "torch definition": format_ratio(row, {"ms": row["plain_ms"]}),
            }
            | {
                "floor, ms": format_number(row["floor_ms"]),
                "over floor": f"{row['ms'] / row['floor_ms']:.1f}×",
                "floor": row["floor"],
            }
            for row in rows
        ]
        yield Section(
            "Kernels", "Forward and backward, on FB15k-237 at width 200; 256 queries for the distance.", table
        )
    if rows := measurements.get("variations"):
        table = [
            {"model": row["model"], "variation": row["variation"]} | format_columns(row, "peak_mb") for row in rows
        ]
        yield Section(
            "Off the benchmark",
            "As on FB15k-237 above, but for one thing. Other relation counts are generated graphs of its size.",
            table,
        )
    if rows := measurements.get("scale"):
        table = [
            {"entities": f"{row['entities']:,}", "triples": f"{row['triples']:,}"} | format_columns(row) for row in rows
        ]
        text = "compgcn+distmult with the fast recipe at width 128 and batch 8,192, on generated graphs. "
        text += "The whole validation split is timed."
        yield Section("Scale", text, table)
    if rows := measurements.get("large_epoch"):
        table = [
            {key: f"{row[key]:,}" for key in ("entities", "facts", "steps")}
            | {"start-up, s": format_number(row["startup_s"]), "epoch, s": format_number(row["epoch_s"])}
            | {"peak MB": format_number(row["peak_mb"])}
            for row in rows
        ]
        text = "One whole epoch of compgcn+distmult with the defaults, on a generated graph. Nothing is scaled."
        yield Section("A large graph", text, table, level=3)
    if rows := measurements.get("paths"):
        titles = {"facts": "facts", "run_s": "whole run, s", "predict_ms": "warm predict, ms", "peak_mb": "peak MB"}
        table = [
            {"graph": row["graph"]} | {title: format_number(row.get(key)) for key, title in titles.items()}
            for row in rows
        ]
        yield Section("paths", "With the defaults, from loaded data to a saved run, ranking included.", table)
    if rows := measurements.get("nbfnet"):
        table = [
            {"data": row["data"], "batch": row["batch_size"], "aggregation": row["aggregation"]}
            | format_columns(row, "peak_mb")
            | {"per-edge step": format_ratio(row, row.get("per_edge"))}
            | {"per-edge MB": format_ratio(row, row.get("per_edge"), "peak_mb")}
            | {"authors' step": format_ratio(row, {"ms": NBFNET_AUTHORS_MS[row["data"], row["aggregation"]]})}
            for row in rows
        ]
        text = (
            "The paper's recipe on one thread. The authors' figures were not measured in this run: each is one cold "
            "step of their PyG release, with its compiled kernel, in a separate trial on one CPU thread."
        )
        yield Section("NBFNet", text, table)
    if rows := measurements.get("other_models"):
        table = [
            {"model": row["model"], "data": row["data"]}
            | format_columns(row, "evaluation_s", "peak_mb")
            | format_baseline_columns("broadcast", row, row.get("plain"))
            | format_baseline_columns("PyKEEN", row, row.get("pykeen"))
            for row in rows
        ]
        text = (
            "HAKE, ModE and RotatE at the paper's sizes; the rest with the fast recipe. "
            "The broadcast form is the torch definition, which holds queries × candidates × width."
        )
        yield Section("Other models", text, table)
        table = [
            {"model": row["model"]} | format_baseline_columns("per-candidate", row, row["per_candidate"])
            for row in rows
            if "per_candidate" in row
        ]
        text = "The broadcast form above already prepares each query once. This form does not."
        yield Section("Typer against its formula for each candidate", text, table, level=3)
    if rows := measurements.get("end_to_end"):
        table = [
            {"what": row["what"], "time": format_number(row["value"]), "peak MB": format_number(row.get("peak_mb"))}
            for row in rows
        ]
        yield Section("Commands and large inputs", table=table)


@with_plot_style
def plot_step_times(rows: list[Record]) -> Figure:
    names = list(dict.fromkeys(row["data"] for row in rows))
    figure = Figure((5 * len(names), 4.8))
    for axes, data in zip(figure.subplots(1, len(names), sharex=True, sharey=True, squeeze=False)[0], names):
        dataset_rows = [row for row in rows if row["data"] == data]
        for key, label, color in [
            (None, "gnnkg", BLUE),
            ("per_edge", "per-edge PyG path", GRAY),
            ("pykeen", "PyKEEN", ORANGE),
        ]:
            records = [row.get(key, {}) if key else row for row in dataset_rows]
            points = [(record["ms"], y) for y, record in enumerate(records) if "ms" in record]
            axes.plot(*zip(*points), "o", color=color, label=label)
        axes.set_yticks(range(len(dataset_rows)), [row["model"] for row in dataset_rows])
        axes.set(
            xscale="log", xlabel="milliseconds per training step", title=data, ylim=(len(dataset_rows) - 0.5, -0.5)
        )
        axes.xaxis.set_major_formatter("{x:,g}")
        axes.grid(axis="y", color="#e8ebef")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    return figure
