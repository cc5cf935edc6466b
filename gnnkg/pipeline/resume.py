"""Check a repeated command against the run that its directory holds."""

import dataclasses
from collections.abc import Collection
from pathlib import Path
from typing import Any

from gnnkg.config.settings import SOURCE_HASH, Settings, format_diff, get_section
from gnnkg.data.dataset import Dataset
from gnnkg.errors import InputError
from gnnkg.pipeline.run_spec import RunSpec
from gnnkg.storage.datasets import compute_fingerprint
from gnnkg.storage.manifest import RunManifest
from gnnkg.storage.migrations import ADDED_SETTINGS
from gnnkg.storage.run_directory import RunDirectory

SPLIT_SETTINGS = ("valid_share", "test_share", "most_held_out", "split_seed", "train_on_all")


def require_no_conflict(directory: RunDirectory, saved: Settings, requested: Settings) -> None:
    """Raise `InputError` if a requested value differs from the saved one. Keys that are not requested are ignored."""
    saved = ADDED_SETTINGS | saved
    if differences := format_diff({key: saved.get(key) for key in requested}, requested):
        raise InputError(f"{directory.path} holds another run: {differences}. Choose another directory with --out.")


def get_explicit_settings(
    request: RunSpec, saved: Settings, passed_options: Collection[str], has_data: bool
) -> Settings:
    """Return the settings that a request states, leaving out those that a recipe or a default would supply.

    Args:
        passed_options: Which of `recipe`, `seed` and `ablation` the user passed.
        has_data: Whether the user passed data. Reader settings then matter only through the triples that they give.
    """
    settings = request.resolve_explicit(saved["loss"]).settings
    settings |= {
        key: value for key, value in [("recipe", request.recipe), ("seed", request.seed)] if key in passed_options
    }
    if "ablation" in passed_options:
        settings.setdefault(request.model.ablation_key, None)
    if SOURCE_HASH not in saved:
        settings.pop(SOURCE_HASH, None)
    if not has_data:
        return settings
    return {key: value for key, value in settings.items() if not key.startswith("data.") or key[5:] in SPLIT_SETTINGS}


def read_with_saved_splits(
    request: RunSpec, source: Any, directory: RunDirectory, manifest: RunManifest, **kwargs: Any
) -> Dataset:
    """Read `source`, with the saved reader settings as defaults and the saved splits in place of generated ones.

    The result has the run's fingerprint if `source` has the run's triples.
    """
    saved_settings = get_section(manifest.settings, "data")
    # The other settings name columns, which another form of the same triples need not have.
    is_same_source = isinstance(source, str | Path) and str(source) == manifest.data.source
    names = saved_settings.keys() - {"labels", "nodes"} if is_same_source else {*SPLIT_SETTINGS, "targets"}
    inherited = {name: value for name, value in saved_settings.items() if name in names}
    data = request.read_data(source, **inherited | kwargs)
    if compute_fingerprint(data) == manifest.data.fingerprint:
        return data
    return data.replace_splits(directory.load_dataset(manifest)) or data


def merge_labels(saved: Dataset, data: Dataset) -> Dataset:
    """Return `data`, with the saved labels and entity types where it has none."""
    return dataclasses.replace(
        data,
        labels=data.labels or saved.labels,
        relation_labels=data.relation_labels or saved.relation_labels,
        entity_types=data.entity_types or saved.entity_types,
    )


def update_labels(directory: RunDirectory, saved: Dataset, data: Dataset) -> bool:
    """Save the labels and entity types of `data` if it has new ones, and return whether it had."""
    updated = dataclasses.replace(merge_labels(saved, data), audit=saved.audit)
    fields = ("labels", "relation_labels", "entity_types")
    has_changed = any(getattr(updated, field) != getattr(saved, field) for field in fields)
    if has_changed:
        with directory.acquire_lock():
            directory.save_vocabulary(updated)
    return has_changed
