"""Look up entities and relations by name or label."""

import functools
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from gnnkg.data.dataset import Dataset
from gnnkg.data.rows import normalize_name
from gnnkg.errors import InputError, format_names, make_unknown_name_error

MAX_LISTED_NAMES = 20


class NameIndex:
    """Maps a name or, failing that, a label to its id.

    Args:
        category: `entity` or `relation`, for error messages.
        ids: The ids of `names` that can be found.
    """

    def __init__(self, category: str, names: list[str], ids: range, labels: dict[str, str]) -> None:
        self.category = category
        self.names = names
        self.labels = labels
        self.id_by_name = dict(zip(names[ids.start : ids.stop], ids))

    @staticmethod
    def from_entities(data: Dataset) -> NameIndex:
        return NameIndex("entity", data.entities, range(data.num_entities), data.labels)

    @staticmethod
    def from_relations(data: Dataset) -> NameIndex:
        return NameIndex("relation", data.relations, range(data.num_relations), data.relation_labels)

    @functools.cached_property
    def names_by_label(self) -> dict[str, list[str]]:
        names_by_label = defaultdict(list)
        for name in self.id_by_name.keys() & self.labels.keys():
            names_by_label[self.labels[name]].append(name)
        return dict(names_by_label)

    def __contains__(self, name: str) -> bool:
        return name in self.id_by_name or name in self.names_by_label

    def find(self, text: Any) -> int:
        name = normalize_name(str(text))
        matches = [name] if name in self.id_by_name else self.names_by_label.get(name)
        if not matches:
            raise make_unknown_name_error(self.category, name, [*self.id_by_name, *self.names_by_label])
        if len(matches) > 1:
            raise InputError(f"{name!r} is the label of {', '.join(sorted(matches)[:8])}. Give one of those names.")
        return self.id_by_name[matches[0]]

    def find_all(self, texts: Iterable[Any]) -> np.ndarray:
        """Return the distinct ids of `texts`, ascending."""
        names = [normalize_name(str(text)) for text in texts]
        unknown_names = [name for name in names if name not in self]
        if len(unknown_names) > 1:
            listed = format_names(unknown_names, MAX_LISTED_NAMES)
            raise InputError(f"{len(unknown_names):,} candidates name no {self.category}: {listed}.")
        return np.unique(np.array([self.find(name) for name in names], int))

    def resolve_labels(self, names: list[str], own_labels: dict[str, str], keep_ambiguous: bool = False) -> list[str]:
        """Replace each of `names` that is a label in this index by the name that it labels.

        Args:
            own_labels: The labels of `names`. A name that has one is an identifier, and stays.
            keep_ambiguous: Keep a label of several names as a new name, instead of raising `InputError`.
        """

        def resolve(name: str) -> str:
            match_count = len(self.names_by_label.get(name, ()))
            if not match_count or own_labels.get(name, name) != name or (match_count > 1 and keep_ambiguous):
                return name
            return self.names[self.find(name)]

        return [resolve(name) for name in names]

    def describe(self, name_id: int) -> dict[str, Any]:
        name = self.names[name_id]
        return {"name": name} | ({"label": self.labels[name]} if name in self.labels else {})
