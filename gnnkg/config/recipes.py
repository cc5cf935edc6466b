"""Recipes: the hyperparameters for each model and size of graph.

A recipe is a list of rules, applied in order. A rule's `set` applies if every condition of its `when` matches; a list
gives alternatives. Each model's package has a `recipes.yaml` with its rules for `fast` and for `paper`.
"""

import functools
import math
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from gnnkg.config.ablations import ENCODER_ABLATIONS
from gnnkg.config.yaml_files import read_yaml
from gnnkg.errors import make_unknown_name_error, require_known

RECIPE_NAMES = ("fast", "paper")
COMMON_SETTINGS = {"fast": {"schedule": "linear", "warmup": 0.1, "triples_per_batch_item": 64}}

# Exclusive upper limits.
TRIPLE_COUNTS = {"tiny": 1_000, "small": 15_000, "medium": 60_000, "large": 1_000_000, "huge": math.inf}
ENTITY_COUNTS = {"few": 4_097, "many": 30_000, "vast": math.inf}
RELATION_COUNTS = {"few": 32, "many": 1_000, "vast": math.inf}
TRIPLES_PER_ENTITY = {"sparse": 6, "dense": math.inf}

MIN_BATCH_SIZE = 128
MAX_BATCH_SIZE = 65_536
BENCHMARKS = {(11, 40_943): "wn18rr", (237, 14_541): "fb15k-237", (42, 2_034): "codex-s", (37, 123_182): "yago3-10"}
COMPONENT_CONDITIONS = ("model", "encoder", "decoder", "loss")
CONDITION_VALUES: dict[str, Collection[str]] = {
    "ablation": ENCODER_ABLATIONS,
    "size": TRIPLE_COUNTS,
    "entities": ENTITY_COUNTS,
    "density": TRIPLES_PER_ENTITY,
    "relations": RELATION_COUNTS,
    "targets": ("all", "some"),
    "benchmark": BENCHMARKS.values(),  # only for `paper`; `fast` classifies a graph by its sizes
}
Traits = Mapping[str, Collection[str]]  # a run's values for each condition


class Rule(NamedTuple):
    conditions: dict[str, set[str]]
    settings: dict[str, Any]

    @classmethod
    def parse(cls, entry: Mapping[str, Any]) -> Rule:
        require_known("key of a rule", entry, ("when", "set"))
        when = entry.get("when", {})
        require_known("condition", when, [*COMPONENT_CONDITIONS, *CONDITION_VALUES])
        conditions = {key: {values} if isinstance(values, str) else set(values) for key, values in when.items()}
        for key in conditions.keys() & CONDITION_VALUES.keys():
            require_known(key, conditions[key], CONDITION_VALUES[key])
        return cls(conditions, entry["set"])

    def matches(self, traits: Traits) -> bool:
        return all(values.intersection(traits.get(key, ())) for key, values in self.conditions.items())


@functools.cache
def load_rules(path: Path) -> dict[str, list[Rule]]:
    """Load a model's rules, by recipe name."""
    content = read_yaml(path)
    require_known("recipe", content, RECIPE_NAMES)
    return {name: [Rule.parse(entry) for entry in entries] for name, entries in content.items()}


def get_graph_traits(data: Any) -> Traits:
    """Classify a `Dataset` by its sizes."""

    def classify(value: float, limits: Mapping[str, float]) -> list[str]:
        return [next(name for name, limit in limits.items() if value < limit)]

    has_context = data.targets and len(data.targets) < data.num_relations
    return {
        "size": classify(data.num_training_triples, TRIPLE_COUNTS),
        "entities": classify(data.num_entities, ENTITY_COUNTS),
        "density": classify(len(data.train) / data.num_entities, TRIPLES_PER_ENTITY),
        "relations": classify(data.num_relations, RELATION_COUNTS),
        "targets": ["some" if has_context else "all"],
        "benchmark": [BENCHMARKS.get(data.sizes, "")],
    }


def apply_rules(recipe: str, rules: Iterable[Rule], traits: Traits, num_triples: int) -> dict[str, Any]:
    """Return the settings of the matching rules. `triples_per_batch_item` sets a `batch_size` that no rule sets."""
    settings: dict[str, Any] = dict(COMMON_SETTINGS.get(recipe, {}))
    for rule in rules:
        if rule.matches(traits):
            settings |= rule.settings
    divisor = settings.pop("triples_per_batch_item", None)
    if divisor and "batch_size" not in settings:
        batch_size = 2 ** round(math.log2(max(1, num_triples / int(divisor))))
        settings["batch_size"] = min(max(batch_size, MIN_BATCH_SIZE), MAX_BATCH_SIZE)
    return settings


def read_recipe(recipe: str | Path) -> tuple[str, dict[str, Any]]:
    """Return a built-in recipe's name, and the overrides that a user's recipe file applies to it."""
    if str(recipe) in RECIPE_NAMES:
        return str(recipe), {}
    if not Path(recipe).is_file():
        raise make_unknown_name_error("recipe or file", str(recipe), RECIPE_NAMES)
    overrides = read_yaml(Path(recipe))
    base = overrides.pop("base", "fast")
    if base not in RECIPE_NAMES:
        raise make_unknown_name_error("base recipe", str(base), RECIPE_NAMES)
    return base, overrides
