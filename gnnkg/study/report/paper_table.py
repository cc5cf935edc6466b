"""A study's main table, as a LaTeX fragment for a paper."""

from gnnkg.study.job import ExperimentKey
from gnnkg.study.report.document import escape_latex, render_template
from gnnkg.study.report.summary import METRIC_LABELS
from gnnkg.study.statistics import Cells, get_first_row, get_values


def render_paper_table(cells: Cells, unconverged: set[ExperimentKey]) -> str:
    """Render a row per model and ablation with, for each dataset, its metrics and its parameter count."""
    keys = [key for key in cells if not (key.depth or key.pool)]
    data_names = list(dict.fromkeys(key.data for key in keys))
    columns = [*METRIC_LABELS.values(), "Params"]

    def compute_mean(key: ExperimentKey, metric: str) -> float:
        return round(float(get_values(cells, key, metric).mean()), 3)

    def format_entries(key: ExperimentKey) -> list[str]:
        if key not in cells:
            return ["--"] * len(columns)
        entries = []
        for metric in METRIC_LABELS:
            mean = compute_mean(key, metric)
            is_best = mean == max(compute_mean(other, metric) for other in keys if other.data == key.data)
            entries.append(rf"\textbf{{{mean:.3f}}}" if is_best else f"{mean:.3f}")
        if key in unconverged:
            entries[0] += r"$^\dagger$"
        return [*entries, _format_parameter_count(get_first_row(cells, key).get("parameters"))]

    rows = [
        [escape_latex(key.label), *(entry for name in data_names for entry in format_entries(key._replace(data=name)))]
        for key in dict.fromkeys(key._replace(data="") for key in keys)
    ]
    return render_template(
        "table.tex", graphs=data_names, columns=columns, rows=rows, has_unconverged=bool(unconverged)
    )


def _format_parameter_count(parameter_count: int | None) -> str:
    if parameter_count is None:
        return "--"
    return f"{parameter_count / 1e6:.1f}M" if parameter_count >= 1e6 else f"{parameter_count / 1e3:.1f}k"
