"""Finds the columns of identifiers, labels and entity types in a label file or a node table."""

import re
from collections.abc import Collection
from typing import NamedTuple

from gnnkg.data.io.column_content import SENTENCES, describe_content
from gnnkg.data.io.header import drop_optional_header, normalize_column_name
from gnnkg.data.io.table import StringTable

# In order of precedence.
LABEL_COLUMN_NAMES = ("name", "preferredname", "displayname", "preflabel", "title", "label", "text")
_TYPE_COLUMN = re.compile(r"(?i)((node|entity)[ _]?)?(type|kind|category|class|metanode)(:.*)?|[:~]label|_?labels")


class NodeSchema(NamedTuple):
    """A table's data rows, and the indices of its columns of identifiers, labels and entity types."""

    table: StringTable
    header: list[str]
    id_column: int
    label_column: int | None
    type_column: int | None


def infer_node_schema(
    table: StringTable, known_names: Collection[str], expects_types: bool, use_unnamed: bool = True
) -> NodeSchema:
    """Infer the column roles. The identifiers are the column with the most `known_names`.

    Args:
        expects_types: The table is a node table, not a label file.
        use_unnamed: A column may be the labels although its name does not say so.
    """
    table, header = drop_optional_header(table, known_names.__contains__)
    indices = range(max(1, len(header), table.widths.max(initial=0)))
    values = [set(table.get_distinct_values(index)) - {""} for index in indices]
    id_column = max(indices, key=lambda index: sum(value in known_names for value in values[index]))
    names = [normalize_column_name(name) for name in header] + [""] * (len(indices) - len(header))
    others = [index for index in indices if index != id_column and values[index] and values[index] != values[id_column]]
    contents = {index: describe_content(table, index) for index in others}
    distinct_fractions = {
        index: len(values[index]) / table.get_column_codes(index).astype(bool).sum() for index in others
    }

    type_columns = [index for index in others if names[index] and _TYPE_COLUMN.fullmatch(header[index])]
    type_columns.sort(key=lambda index: names[index] in ("type", "class"))  # which may be a subtype
    others = [index for index in others if index not in type_columns]
    if not type_columns:
        # Types repeat, and graph databases call them labels.
        max_fraction = 0.9 if expects_types else 0.5
        has_name_column = any(name in LABEL_COLUMN_NAMES for name in names if name != "label")
        type_columns = [
            index
            for index in sorted(others, key=distinct_fractions.__getitem__)
            if (not header or names[index] == "label")
            and (distinct_fractions[index] <= max_fraction or has_name_column)
        ]
    candidates = [index for index in others if index not in type_columns[:1] and contents[index] in (None, SENTENCES)]
    label_columns = [index for name in LABEL_COLUMN_NAMES for index in candidates if names[index] == name]
    if use_unnamed and not label_columns and names[id_column] not in LABEL_COLUMN_NAMES:
        label_columns = [
            index for index in candidates if distinct_fractions[index] > 0.5 and not (expects_types and contents[index])
        ]
    return NodeSchema(table, header, id_column, next(iter(label_columns), None), next(iter(type_columns), None))
