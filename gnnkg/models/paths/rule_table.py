"""The mined rules as a table for export."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gnnkg.models.paths.rules import PSEUDO_COUNT, Counts
from gnnkg.models.paths.walk import decode_edge_types

MIN_SUPPORT = 2


def make_rule_table(counts: Counts, relations: Sequence[str]) -> dict[str, Any]:
    """Return the columns of each relation's rules, by descending confidence. `^` marks an inverse edge."""
    type_names = [*relations, *(f"^{name}" for name in relations)]
    body_keys, digits = np.divmod(counts.key, len(type_names) + 1)
    relation = digits - 1
    confidence = counts.support / (counts.pca_body_size + PSEUDO_COUNT)
    order = np.lexsort((-confidence, relation))
    order = order[(relation[order] < len(relations)) & (counts.support[order] >= MIN_SUPPORT)]
    bodies = [decode_edge_types(key, len(type_names)) for key in body_keys[order].tolist()]
    return {
        "relation": [type_names[edge_type] for edge_type in relation[order]],
        "path": [" / ".join(type_names[edge_type] for edge_type in body) for body in bodies],
        "held": counts.support[order],
        "cases": counts.pca_body_size[order],
        "linked": counts.body_size[order],
        "confidence": confidence[order],
    }
