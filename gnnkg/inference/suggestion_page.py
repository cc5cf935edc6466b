"""Write suggestions as a table, or as one HTML page on which each row expands to its explanation."""

from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from rich.console import Console
from rich.progress import track

from gnnkg.inference.export import serialize_table, write_files
from gnnkg.inference.predictor import Predictor
from gnnkg.inference.suggest import describe_precision_limits
from gnnkg.models.inference import SupportsPathExplanations
from gnnkg.models.paths.explain import make_untrained_explainer

COLUMNS = ["head", "relation", "tail", "score", "precision"]
MAX_EXPLANATIONS = 5  # per row: this many paths, and this many similar entities


def write_suggestions(predictor: Predictor, rows: list[dict[str, Any]], path: Path) -> None:
    """Write the `rows` of `suggest` in the format that the suffix of `path` names."""
    suffix = path.suffix.lower()
    if suffix == ".html":
        content = _render_page(predictor, rows)
    else:
        content = serialize_table(pd.DataFrame(rows, columns=None if rows else COLUMNS), suffix)
    write_files({path.name: content}, path.parent, False)


def _render_page(predictor: Predictor, rows: list[dict[str, Any]]) -> bytes:
    data = predictor.data
    model = predictor.model
    known_triples = data.get_known_triples()
    graph = model.context.build_graph(known_triples)
    model_explainer = model.make_path_explainer(graph) if isinstance(model, SupportsPathExplanations) else None
    explainer = model_explainer or make_untrained_explainer(data, graph)
    entries = []
    console = Console(stderr=True)
    for row in track(rows, "explaining", console=console, transient=True, disable=not console.is_terminal):
        triple = predictor.parse((row["relation"], row["head"], row["tail"]))[0]
        entries.append(row | explainer.explain(triple, MAX_EXPLANATIONS) | {"labels": data.apply_labels(row)})
    template = Path(__file__).with_name("suggestions.html.jinja").read_text("utf-8")
    page = jinja2.Template(template, autoescape=True, trim_blocks=True, lstrip_blocks=True).render(
        entries=entries,
        model=model.context.model_name,
        has_model_explainer=model_explainer is not None,
        notices=describe_precision_limits(predictor, rows).splitlines(),
        triple_count=len(known_triples),
        mined_triple_count=explainer.triple_count,
    )
    return page.encode()
