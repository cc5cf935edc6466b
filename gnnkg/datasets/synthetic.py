"""Synthetic graphs with a known ground truth."""

import itertools
from collections.abc import Callable

import numpy as np

Triples = list[tuple[str, str, str]]


def generate_context_control(num_items: int = 600, num_groups: int = 12, seed: int = 0) -> dict[str, Triples]:
    """Generate items that are `near` three of their group's markers, which alone identify a held-out item's group."""
    rng = np.random.RandomState(seed)
    splits: dict[str, Triples] = {"train": [], "valid": [], "test": []}
    for item, group in enumerate(rng.randint(num_groups, size=num_items)):
        splits["train"] += [(f"item{item}", "near", f"marker{group}.{marker}") for marker in rng.permutation(5)[:3]]
        split = {0: "test", 1: "valid"}.get(item % 5, "train")
        splits[split].append((f"item{item}", "member", f"group{group}"))
    return splits


def generate_tree(branching_factor: int = 4, depth: int = 4) -> dict[str, Triples]:
    """Generate a tree with `parent` and `sibling` triples, in which `root.2.0` is a child of `root.2`."""
    triples = []
    level = ["root"]
    for _ in range(depth):
        children_by_parent = {parent: [f"{parent}.{index}" for index in range(branching_factor)] for parent in level}
        for parent, children in children_by_parent.items():
            triples += [(child, "parent", parent) for child in children]
            triples += [(head, "sibling", tail) for head, tail in itertools.permutations(children, 2)]
        level = [child for children in children_by_parent.values() for child in children]
    return {"train": triples}


GENERATORS: dict[str, Callable[[], dict[str, Triples]]] = {
    "context-control": generate_context_control,
    "tree": generate_tree,
}
