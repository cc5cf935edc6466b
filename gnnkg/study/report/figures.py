"""The report's figures. Each function returns None if the study has nothing to show in it."""

import itertools
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from gnnkg.study.job import ExperimentKey
from gnnkg.study.statistics import Cells, Effect, get_first_row, get_values
from gnnkg.visualization.plots import BLUE, GRAY, ORANGE, with_plot_style

Curves = dict[ExperimentKey, list[tuple[int, ExperimentKey]]]  # each point's x coordinate and cell
EFFECT_COLORS = {"higher": BLUE, "lower": ORANGE, "equivalent": "#2e8b57", "unclear": GRAY}
COMPARISON_TITLES = {
    "baseline": "Model, against the baseline",
    "encoder": "Encoder, against none",
    "ablation": "Ablation, against the whole model",
    "variant": "Variant, against the default",
}
REFERENCE_MODELS = ("complex", "paths")
OUTLIER_MARGINS = 12  # a larger effect is printed at the edge, so that it does not compress the others


@with_plot_style
def plot_effects(effects: list[Effect], margin: float, metric: str) -> Figure | None:
    """Draw a forest plot, with a heading for each type of comparison."""
    rows: list[Effect | str] = []
    for comparison, title in COMPARISON_TITLES.items():
        if group := [effect for effect in effects if effect.comparison == comparison]:
            rows += [title, *sorted(group, key=lambda effect: (effect.treatment.ablation, effect.treatment.decoder))]
    if not rows:
        return None
    figure = Figure((8, 1.3 + 0.21 * len(rows)))
    axes = figure.subplots()
    axes.axvspan(-margin, margin, color="#eef1f4", zorder=0)
    axes.axvline(0, color=GRAY, lw=0.8)
    magnitudes = np.abs([row.mean for row in rows if isinstance(row, Effect)])
    threshold = max(OUTLIER_MARGINS * margin, np.quantile(magnitudes, 0.75))
    x_limit = 1.3 * magnitudes[magnitudes <= threshold].max() + 1.5 * margin
    for y, row in enumerate(rows):
        if isinstance(row, Effect):
            _draw_effect(axes, row, y, x_limit, EFFECT_COLORS[row.classify(margin)])
    labels = [row if isinstance(row, str) else row.treatment.label for row in rows]
    axes.set_yticks(range(len(rows)), labels, fontsize=8.5)
    for label, row in zip(axes.get_yticklabels(), rows):
        label.set_fontweight("bold" if isinstance(row, str) else "normal")
    axes.set(xlim=(-x_limit, x_limit), ylim=(len(rows), -1))
    axes.set_xlabel(f"change in test {metric}, with 95% intervals over seeds (band: ±{margin})")
    axes.tick_params(left=False)
    handles = [Line2D([], [], color=color, marker="o", ms=4.5, label=name) for name, color in EFFECT_COLORS.items()]
    if any(effect.block_differences for effect in effects):
        handles.append(Line2D([], [], color="black", lw=0.6, label="over test facts"))
    figure.legend(handles=handles, loc="outside upper right", ncols=5, frameon=False, fontsize=9)
    return figure


def _draw_effect(axes: Axes, effect: Effect, y: int, x_limit: float, color: str) -> None:
    if abs(effect.mean) > x_limit:
        text = f"← {effect.mean:+.3f}" if effect.mean < 0 else f"{effect.mean:+.3f} →"
        alignment = "left" if effect.mean < 0 else "right"
        axes.text(np.sign(effect.mean) * x_limit * 0.99, y, text, color=color, ha=alignment, va="center", fontsize=8)
        return
    if effect.is_replicated:
        _draw_interval(axes, effect.compute_t_interval(), y, x_limit, color=color, lw=1.6)
    if effect.block_differences:
        _draw_interval(axes, effect.compute_bootstrap_interval(), y + 0.28, x_limit, color="black", lw=0.6)
    axes.plot(effect.mean, y, "o", color=color, ms=4.5)


def _draw_interval(axes: Axes, interval: tuple[float, float], y: float, x_limit: float, **style: Any) -> None:
    """Draw a horizontal line, with an arrowhead at each end that is clipped."""
    clipped = np.clip(interval, -0.985 * x_limit, 0.985 * x_limit)
    axes.plot(clipped, (y, y), **style)
    for clipped_end, end, arrowhead in zip(clipped, interval, "<>"):
        if clipped_end != end:
            axes.plot(clipped_end, y, arrowhead, color=style["color"], ms=2 + 2 * style["lw"])


@with_plot_style
def plot_pool_curves(cells: Cells, num_entities: int) -> Figure | None:
    curves = _group_curves(cells, "pool", lambda key: key.pool or num_entities)
    if not curves:
        return None
    figure = Figure((9.5, 3.8))
    labels = {None: "test MRR", "distinct": "share of entities told apart"}
    for axes, (field, label) in zip(figure.subplots(1, 2), labels.items()):
        _draw_curves(axes, cells, curves, field)
        axes.set(xscale="log", xlabel="pool size", ylabel=label)
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.minorticks_off()
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False, fontsize=9)
    return figure


@with_plot_style
def plot_depth_curves(cells: Cells) -> Figure | None:
    curves = _group_curves(cells, "depth", lambda key: get_first_row(cells, key)["num_layers"])
    if not curves:
        return None
    figure = Figure((7, 3.4))
    axes = figure.subplots()
    _draw_curves(axes, cells, curves, None)
    axes.set(xlabel="layers", ylabel="test MRR", xticks=sorted({x for points in curves.values() for x, _ in points}))
    figure.legend(loc="outside right upper", frameon=False, fontsize=9)
    return figure


def _group_curves(cells: Cells, axis: str, get_x: Callable[[ExperimentKey], int]) -> Curves:
    """Group the cells that differ only in `axis`."""
    curves = defaultdict(list)
    for key in cells:
        curves[key._replace(**{axis: 0})].append((get_x(key), key))  # type: ignore[arg-type]
    return {base_key: sorted(points) for base_key, points in curves.items() if len(points) > 1}


def _draw_curves(axes: Axes, cells: Cells, curves: Curves, field: str | None) -> None:
    for base_key, points in curves.items():
        samples = [get_values(cells, key, field) for _, key in points]
        axes.errorbar(
            [x for x, _ in points],
            [sample.mean() for sample in samples],
            [sample.std(ddof=1) if len(sample) > 1 else 0 for sample in samples],
            marker="o",
            ms=4,
            capsize=2,
            ls="--" if "wsi" in base_key.ablation else "-",
            label=base_key.label,
        )


@with_plot_style
def plot_training_cost(cells: Cells, metric: str) -> Figure | None:
    keys = [key for key in cells if key.is_default]
    if len(keys) < 2:
        return None
    figure = Figure((7.5, 4))
    axes = figure.subplots()
    colors = {encoder: f"C{index}" for index, encoder in enumerate(dict.fromkeys(key.encoder for key in keys))}
    markers = dict(zip(dict.fromkeys(key.decoder for key in keys), itertools.cycle("os^Dv<>PX*")))
    for key in keys:
        seconds = get_values(cells, key, "train_seconds").mean()
        score = get_values(cells, key).mean()
        axes.plot(seconds, score, markers[key.decoder], color=colors[key.encoder], ms=7)
        if key.model in REFERENCE_MODELS:
            axes.axhline(score, color=GRAY, lw=0.8, ls=":", zorder=0)
    handles = []
    if len(colors) > 1:
        handles = [Line2D([], [], color=color, lw=5, label=encoder) for encoder, color in colors.items()]
    handles += [Line2D([], [], color=GRAY, marker=marker, ls="", label=decoder) for decoder, marker in markers.items()]
    figure.legend(handles=handles, loc="outside right upper", frameon=False, fontsize=9)
    axes.set(xlabel="training time (s)", ylabel=f"test {metric}", xlim=(0, None))
    return figure
