"""Convert the files of earlier formats to the current one, in memory."""

from typing import Any

# Settings that earlier releases lack, each with the value that reproduces them. A run without the setting gets that
# value, and at that value the setting is not part of a run's identity.
ADDED_SETTINGS: dict[str, Any] = {
    "encoder.init_relation_std": None,
    "decoder.init_crossed": 0.0,
    "objective.unlabeled": "ignore",
    "task.sparse": False,
    "task.fan_out": None,
    "task.mask_one_direction": False,
}
FORMAT_2_PLUGIN_HASH = "code"  # a setting; it cannot be recomputed, so such a run's plugin is verified by its scores
FORMAT_1_HASH_SUFFIX = "0.1"  # of a study's hash; it prevents a merge with rows of a later `fast` recipe
_FORMAT_1_TABLES = ("entity", "entity_bias", "relation", "relation_bias", "alpha", "role", "pair")
_FORMAT_2_DATASET_TYPES = {"on2vec": "ontology", "cotsae": "alignment"}
_FORMAT_2_DATASET_TYPES |= dict.fromkeys(("typer", "m-distmult", "m-cp", "hsimple", "hype"), "hypergraph")


def has_settings_hash(manifest: dict[str, Any]) -> bool:
    """Return False for a run that was started in format 1, which stored no hash of its settings."""
    return manifest.get("begun_in", manifest["format"]) > 1


def migrate_manifest(manifest: dict[str, Any]) -> dict[str, Any]:
    """Migrate the content of `run.json`."""
    if manifest["format"] >= 3:
        return manifest
    settings = _migrate_recipe_name(manifest["settings"])
    dataset_type = _FORMAT_2_DATASET_TYPES.get(settings["model"], "triples")
    return manifest | {"settings": settings, "data": manifest["data"] | {"type": dataset_type}}


def migrate_vocabulary(vocabulary: dict[str, Any]) -> dict[str, Any]:
    """Migrate the content of `vocabulary.json`. Format 1 had one mapping of labels for entities and relations."""
    labels = vocabulary["labels"]
    return {"relation_labels": {name: labels[name] for name in vocabulary["relations"] if name in labels}} | vocabulary


def migrate_study_row(row: dict[str, Any]) -> dict[str, Any]:
    """Migrate a row of `results.jsonl`. Format 1 recorded neither overrides nor controls."""
    if "controls" in row:
        return _migrate_recipe_name(row)
    suffix = FORMAT_1_HASH_SUFFIX if row["recipe"] == "fast" else ""
    return row | {"conditions": row["conditions"] + suffix, "departures": None}


def _migrate_recipe_name(record: dict[str, Any]) -> dict[str, Any]:
    return record | {"recipe": record["recipe"].removesuffix("-0.1")}


def migrate_checkpoint(state: dict[str, Any], ndim_by_name: dict[str, int], settings: dict[str, Any]) -> dict[str, Any]:
    """Name the optimizer state that format 1 numbered: by parameter group, and within one in the model's order.

    Args:
        ndim_by_name: The number of dimensions of each parameter, by stored name, in the model's order.
    """
    groups: dict[tuple[float, float], list[str]] = {}
    for name, ndim in ndim_by_name.items():
        is_table = name.rpartition(".")[2] in _FORMAT_1_TABLES
        learning_rate = (None if is_table else settings["training.dense_lr"]) or settings["training.lr"]
        weight_decay = settings["training.weight_decay"] if ndim > 1 else 0
        groups.setdefault((learning_rate, weight_decay), []).append(name)
    names = [name for group in groups.values() for name in group]

    def rename(key: str) -> str:
        prefix, _, state_name = key.partition("/")
        return f"optimizer.{names[int(prefix)]}/{state_name}" if prefix.isdecimal() else key

    return {rename(key): tensor for key, tensor in state.items()}
