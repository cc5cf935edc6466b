"""Ablation names, and the combinations that are invalid."""

from collections.abc import Collection, Iterable
from typing import Literal

from gnnkg.errors import InputError, require_known

ENCODER_ABLATIONS = {
    "rat": "random adjacency tensor: each edge's sender is redrawn at random",
    "rat-receivers": "the same as the paper's code runs it: each edge's receiver is redrawn",
    "wni": "without neighbour information: no messages are passed",
    "wsi": "without self-loop information: an entity's own embedding is left out",
    "ltr": "without CompGCN's linear transformation of relations",
}
REWIRED_END: dict[str, Literal["senders", "receivers"]] = {"rat": "senders", "rat-receivers": "receivers"}
_CONFLICTS = {
    ("wni", "wsi"): "the layer would have no input",
    ("rat", "wni"): "wni passes no messages, so rewiring the edges would change nothing",
    ("rat-receivers", "wni"): "wni passes no messages, so rewiring the edges would change nothing",
    ("rat", "rat-receivers"): "they are two definitions of one test; run each on its own",
}


def parse_ablations(
    ablation: str | Iterable[str] | None, known: Collection[str] = ENCODER_ABLATIONS
) -> tuple[str, ...]:
    """Parse a list or comma-separated string of ablations, and return them in the order of `known`."""
    names = ablation.split(",") if isinstance(ablation, str) else ablation or ()
    selected = {str(name).strip().lower() for name in names} - {"", "none"}
    require_known("ablation", selected, known)
    for (first, second), reason in _CONFLICTS.items():
        if {first, second} <= selected:
            raise InputError(f"{first} and {second} do not combine: {reason}.")
    return tuple(name for name in known if name in selected)
