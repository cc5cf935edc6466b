"""Table layouts that other tools write, recognized by their headers."""

import re
from collections.abc import Sequence
from typing import NamedTuple


class Layout(NamedTuple):
    """A table layout. Each string is a regular expression for a whole column name, in any case.

    Attributes:
        columns: The columns that the header must have, by role. A `marker` only identifies the layout.
        is_pair_list: Whether the format has no relation column.
        metadata: The columns whose values never mark a row as false.
        labels: The columns of the head's and the tail's labels.
    """

    columns: dict[str, str]
    is_pair_list: bool = False
    metadata: str = ""
    labels: tuple[str, ...] = ()


_TRIPLE = {"head": "head", "relation": "relation", "tail": "tail"}
_NEO4J = {"head": r".*:START_ID(\(.*\))?", "tail": r".*:END_ID(\(.*\))?"}
SUGGESTIONS = Layout(_TRIPLE | {"marker": "precision"}, metadata="score|precision", labels=("head_label", "tail_label"))
APOC = Layout({"head": "_start", "relation": "_type", "tail": "_end"})
LAYOUTS = {
    "gnnkg suggestions": SUGGESTIONS,
    "triples": Layout(_TRIPLE),
    "Neo4j import": Layout(_NEO4J | {"relation": ".*:TYPE"}),
    "Neo4j import without types": Layout(_NEO4J),
    "APOC": APOC,
    "Neptune": Layout({"head": "~from", "relation": "~label", "tail": "~to"}),
    "PrimeKG": Layout({"head": "x_index", "relation": "relation", "tail": "y_index"}, labels=("x_name", "y_name")),
    "RecBole interactions": Layout({"head": "user_id:token", "tail": "item_id:token"}, is_pair_list=True),
    "STRING": Layout({"head": "#?[a-z]+1", "tail": "[a-z]+2", "marker": "combined_score"}, True, metadata=".*"),
    "GraphRAG": Layout({"head": "source", "tail": "target", "marker": "text_unit_ids"}, is_pair_list=True),
}


def match_column(header: Sequence[str], pattern: str) -> int | None:
    return next((index for index, name in enumerate(header) if re.fullmatch(pattern, name, re.IGNORECASE)), None)


def find_layout(header: Sequence[str]) -> tuple[Layout, dict[str, int]]:
    """Return the first layout that matches `header`, and its column indices by role. Both are empty if none does."""
    for layout in LAYOUTS.values():
        matches = {role: match_column(header, pattern) for role, pattern in layout.columns.items()}
        if None not in matches.values():
            return layout, {role: index for role, index in matches.items() if role != "marker" and index is not None}
    return Layout({}), {}
