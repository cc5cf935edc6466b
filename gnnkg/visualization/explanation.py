"""Plot an explanation as a node-link diagram."""

import textwrap
from typing import Any

import networkx as nx
import numpy as np
from matplotlib.figure import Figure

from gnnkg.errors import InputError
from gnnkg.visualization.plots import BLUE, ORANGE, with_plot_style

Layout = dict[str, tuple[float, float]]  # each entity's x in [-MAX_X, MAX_X] and y in [-1, 1]
MAX_X = 3.0
MAX_LINE_LENGTH = 22
CURVATURE = 0.25  # of an edge that would otherwise overlap another
QUERY_NODE_COLOR = "#fdebd7"
NODE_COLOR = "#e8f0f8"


@with_plot_style
def plot_explanation(
    explanation: dict[str, Any], entity_labels: dict[str, str], relation_labels: dict[str, str]
) -> Figure:
    if any("head" not in edge for edge in explanation["edges"]):
        raise InputError("An explanation by attributes cannot be plotted. Omit --out.")
    query_pair = explanation["head"], explanation["tail"]
    graph = nx.DiGraph()
    graph.add_nodes_from(query_pair)
    for edge in explanation["edges"]:
        pair = edge["head"], edge["tail"]
        if not graph.has_edge(*pair):
            graph.add_edge(*pair, labels=[], weight=0)
        graph.edges[pair]["labels"].append(_format_label(edge["relation"], relation_labels))
        graph.edges[pair]["weight"] += edge["weight"]
    has_paths = "paths" in explanation
    layout = _compute_path_layout(explanation) if has_paths else {query_pair[0]: (-1.0, 0.0), query_pair[1]: (1.0, 0.0)}
    _add_neighbor_columns(layout, graph, query_pair[0])

    figure = Figure((12, 2 + 0.55 * max(4, len(graph))))
    figure.set_layout_engine("none")  # edge labels are positioned in display coordinates, which must not change
    axes = figure.add_axes((0.02, 0.02, 0.96, 0.9))
    title = "Triples that support the prediction (dashed); line width shows the contribution"
    axes.set(xlim=(-1.2 * MAX_X, 1.2 * MAX_X), ylim=(-1, 1), title=title)
    axes.axis("off")
    patches = {}
    for node, (x, y) in layout.items():
        box = {"boxstyle": "round", "fc": QUERY_NODE_COLOR if node in query_pair else NODE_COLOR, "ec": "none"}
        label = _format_label(node, entity_labels)
        patches[node] = axes.text(x, y, label, ha="center", va="center", size=9, zorder=3, bbox=box).get_bbox_patch()

    def draw_edge(head: str, tail: str, label: str, curvature: float, **style: Any) -> None:
        style |= {"patchA": patches[head], "patchB": patches[tail]}
        style |= {"arrowstyle": "-|>", "connectionstyle": f"arc3,rad={curvature}"}
        axes.annotate("", layout[tail], layout[head], zorder=4, arrowprops=style)
        # The arc's midpoint is offset at a right angle to its chord, in display coordinates.
        start, end = axes.transData.transform([layout[head], layout[tail]])
        dx, dy = end - start
        x, y = axes.transData.inverted().transform((start + end + curvature * np.array([dy, -dx])) / 2)
        box = {"fc": "white", "ec": "none", "pad": 1}
        axes.text(x, y, label, ha="center", va="center", size=8, color=style["color"], zorder=5, bbox=box)

    draw_edge(*query_pair, _format_label(explanation["relation"], relation_labels), 0, color=ORANGE, linestyle="--")
    max_weight = max((edge["weight"] for edge in explanation["edges"]), default=1)
    for head, tail, edge in graph.edges(data=True):
        skips_column = not has_paths and abs(layout[head][0] - layout[tail][0]) > 2
        overlaps = skips_column or {head, tail} == set(query_pair) or graph.has_edge(tail, head)
        line_width = 0.5 + 3 * min(1, edge["weight"] / max_weight)
        draw_edge(head, tail, ", ".join(edge["labels"]), CURVATURE if overlaps else 0, color=BLUE, lw=line_width)
    return figure


def _format_label(name: str, labels: dict[str, str]) -> str:
    return textwrap.fill(labels.get(name, name), MAX_LINE_LENGTH, max_lines=2, placeholder="…")


def _compute_path_layout(explanation: dict[str, Any]) -> Layout:
    """Put each path on its own row, between the head on the left and the tail on the right."""
    x_by_entity = {explanation["head"]: -MAX_X, explanation["tail"]: MAX_X}
    rows = []
    for path in explanation["paths"]:
        entities = [explanation["head"]]
        for step in path["steps"]:
            entities.append(step["tail"] if step["head"] == entities[-1] else step["head"])
        xs = np.linspace(-MAX_X, MAX_X, len(entities))
        if row := {name: x for name, x in zip(entities, xs) if name not in x_by_entity}:
            rows.append(row)
            x_by_entity |= row
    layout = {name: (x, 0.0) for name, x in x_by_entity.items()}
    for index, row in enumerate(rows):
        # Rows alternate above and below the query's edge.
        y = 0.9 * (-1) ** index * (index // 2 + 1) / ((len(rows) + 1) // 2)
        layout |= {name: (x, y) for name, x in row.items()}
    return layout


def _add_neighbor_columns(layout: Layout, graph: nx.DiGraph, head: str) -> None:
    """Add the remaining nodes to `layout`: the head's neighbors on the left, and the others on the right."""
    remaining = [node for node in graph if node not in layout]
    neighbors = set(nx.all_neighbors(graph, head))
    left_nodes = [node for node in remaining if node in neighbors]
    right_nodes = [node for node in remaining if node not in neighbors]
    for x, nodes in (-MAX_X, left_nodes), (MAX_X, right_nodes):
        layout |= {node: (x, y) for node, y in zip(nodes, np.linspace(1, -1, len(nodes) + 2)[1:-1] + 0.02)}
