"""The plot style, and the plots of one run."""

import functools
import io
import textwrap
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import torch
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gnnkg.data.dataset import HEAD, RELATION
from gnnkg.errors import InputError, format_names
from gnnkg.pipeline.run import Run
from gnnkg.storage.directory import write_bytes
from gnnkg.storage.run_directory import LOG_FILE, RunDirectory
from gnnkg.visualization.fonts import add_fallback_fonts

BLUE = "#1f6fb2"
ORANGE = "#d9730d"
GRAY = "#8a8f98"
STYLE: Any = {
    "text.parse_math": False,  # names may contain dollar signs
    "axes.spines.top": False,
    "axes.spines.right": False,
    "figure.constrained_layout.use": True,
    "font.size": 10,
    "svg.hashsalt": "gnnkg",
}
MAX_MARKER_COUNT = 50


def with_plot_style(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def call_with_style(*args: Any, **kwargs: Any) -> Any:
        with matplotlib.rc_context(STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # `render_figure` reports them all at once
            return function(*args, **kwargs)

    return call_with_style


@with_plot_style
def render_figure(figure: Figure, image_format: str) -> bytes:
    missing_characters = add_fallback_fonts(figure)
    if missing_characters and image_format != "svg":
        warnings.warn(
            f"No installed font has the characters {format_names(missing_characters, 3)}, so they are drawn as boxes. "
            "Install a font that has them, such as Noto Sans CJK, or save the plot as .svg.",
            stacklevel=2,
        )
    buffer = io.BytesIO()
    # An SVG file with text instead of outlines is drawn with its viewer's fonts.
    with matplotlib.rc_context({"svg.fonttype": "none"} if missing_characters else {}):
        figure.savefig(buffer, format=image_format, dpi=130)
    return buffer.getvalue()


def save_figure(figure: Figure, path: Path) -> None:
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"The path of a plot must end in .png, .svg or .pdf, got {str(path)!r}.")
    write_bytes(path, render_figure(figure, path.suffix[1:].lower()))


@with_plot_style
def plot_curves(run_directory: Path) -> Figure:
    """Plot the training loss and validation metric of a run, which may still be training."""
    directory = RunDirectory(run_directory)
    figure = Figure((9, 3.4))
    figure.suptitle(directory.load_manifest().settings["model"])
    log = directory.read_lines(LOG_FILE)
    for axes, key, label in zip(figure.subplots(1, 2), ("loss", "valid"), ("training loss", "validation score")):
        points = [(record["epoch"], record[key]) for record in log if record[key] is not None]
        axes.plot(*zip(*points), color=BLUE, marker="." if len(points) < MAX_MARKER_COUNT else None)
        axes.set(xlabel="epoch", ylabel=label)
        if key == "valid" and points:
            best_epoch, best_score = max(reversed(points), key=lambda point: point[1])
            axes.plot(best_epoch, best_score, "o", color=ORANGE, label=f"best: {best_score:.3f} at epoch {best_epoch}")
            axes.legend(frameon=False, loc="lower right")
    return figure


@with_plot_style
@torch.no_grad()
def plot_polar(run: Run, relation: str | None, head: str | None, tail: str | None) -> Figure:
    """Plot the HAKE paper's figures: a relation's histograms, an entity pair's polar scatter plot, or both."""
    if "levels" not in run.inference_model.get_export_tables():
        raise InputError(f"Plots of moduli and phases require a HAKE model, got {run.settings['model']}.")
    if (head is None) != (tail is None):
        raise InputError("The polar plot requires both --head and --tail.")
    scorer = run.inference_model.scorer  # type: ignore[attr-defined]
    decoder = scorer.decoder
    panel_count = (2 if relation else 0) + (1 if head else 0)
    figure = Figure((4.2 * panel_count + 1, 4.2))
    if relation:
        terms = decoder.compute_relation_terms(scorer.embeddings.relation[: decoder.num_relations])
        phase, head_scale, tail_scale = terms[run.predictor.get_name_index(RELATION).find(relation)].cpu()
        modulus_ratio = head_scale / tail_scale.clamp(min=1e-3)
        histograms = [
            (modulus_ratio, "modulus, tail over head", max(2.0, float(modulus_ratio.quantile(0.98)))),
            (phase % (2 * np.pi), "phase", 2 * np.pi),
        ]
        for panel, (values, label, max_value) in enumerate(histograms, 1):
            axes = figure.add_subplot(1, panel_count, panel, xlabel=label, ylabel="dimensions", title=relation)
            axes.hist(values.numpy(), 40, range=(0, max_value), color=BLUE)
    if head and tail:
        axes = figure.add_subplot(1, panel_count, panel_count, projection="polar")
        for name, color in (head, BLUE), (tail, ORANGE):
            phase, modulus = scorer.embeddings.tail[run.predictor.get_name_index(HEAD).find(name)].cpu().chunk(2)
            label = textwrap.shorten(run.data.labels.get(name, name), 40, placeholder="…")
            mean_radius = -float(modulus.abs().mean().log10())
            # Without the clamp, a few moduli near 0 would dominate the radial axis.
            radius = (-modulus.abs().log10()).clamp(max=mean_radius + 1)
            # The space keeps a name that starts with an underscore in the legend.
            axes.scatter(decoder.to_radians(phase), radius, 8, color, alpha=0.6, label=f" {label}")
            axes.plot(np.linspace(0, 2 * np.pi, 200), np.full(200, mean_radius), color=color, lw=1.5)
        axes.yaxis.set_major_locator(MaxNLocator(3))
        figure.legend(
            title="angle: phase; radius: −log₁₀ modulus; ring: the mean", loc="outside lower right", frameon=False
        )
    return figure
