"""Resolved settings: their sections, hashes and differences."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

Settings = dict[str, Any]  # `model`, `recipe`, `seed` and `loss`, then `section.name` for every constructor argument

SECTIONS = ("data", "encoder", "decoder", "model", "objective", "task", "training")
SOURCE_HASH = "source_hash"  # the setting that identifies the source of a run's plugins
MAX_LISTED_DIFFERENCES = 3


def get_section(settings: Settings, name: str) -> dict[str, Any]:
    return {key.partition(".")[2]: value for key, value in settings.items() if key.startswith(f"{name}.")}


def compute_hash(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:8]


def format_diff(saved: Mapping[str, Any], requested: Mapping[str, Any]) -> str:
    """Describe the first few keys whose values differ. Return an empty string if none does."""
    special = {"data": "the data, its split or its targets differ", SOURCE_HASH: "the plugin's code differs"}
    differences = [
        special.get(key, f"{key} was {saved.get(key)} and is now {requested.get(key)}")
        for key in {**saved, **requested}
        if saved.get(key) != requested.get(key)
    ]
    if len(differences) > MAX_LISTED_DIFFERENCES:
        differences[MAX_LISTED_DIFFERENCES:] = [f"and {len(differences) - MAX_LISTED_DIFFERENCES} more"]
    return "; ".join(differences)
