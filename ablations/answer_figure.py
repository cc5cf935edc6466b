"""Draw the README's figure from the rows of `gnnkg study laptop`."""

from pathlib import Path

from matplotlib.figure import Figure

from gnnkg.study.job import ExperimentKey
from gnnkg.study.results import Results
from gnnkg.study.statistics import get_values, group_by_cell
from gnnkg.visualization.plots import BLUE, GRAY, ORANGE, save_figure, with_plot_style

ROOT = Path(__file__).parents[1]
BARS = [
    ("DistMult alone", "distmult", "", GRAY),
    ("with RGCN", "rgcn+distmult", "", BLUE),
    ("with WGCN", "wgcn+distmult", "", BLUE),
    ("with CompGCN", "compgcn+distmult", "", BLUE),
    ("CompGCN on a random graph", "compgcn+distmult", "rat", BLUE),
    ("CompGCN with no messages", "compgcn+distmult", "wni", BLUE),
    ("counted paths, no GCN", "paths", "", ORANGE),
]


@with_plot_style
def plot_answer(results: Results) -> Figure:
    cells = group_by_cell(results.rows.values())
    labels, models, ablations, colors = zip(*BARS)
    figure = Figure((8.5, 2.4))
    for axes, data in zip(figure.subplots(1, len(results.graphs), sharey=True), results.graphs):
        scores = [get_values(cells, ExperimentKey(data, *fields)).mean() for fields in zip(models, ablations)]
        axes.bar_label(axes.barh(labels, scores, color=colors), fmt="%.3f", padding=3)
        axes.set(xlabel=f"test MRR on {data}", xlim=(0, 1.2 * max(scores)), ylim=(len(BARS) - 0.4, -0.6))
    return figure


if __name__ == "__main__":
    save_figure(plot_answer(Results([ROOT / "ablations/results/laptop"])), ROOT / "docs/answer.png")
