"""Header detection, and the roles that column names indicate."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from gnnkg.data.io.table import StringTable
from gnnkg.data.rows import normalize_name

ROLES = ("head", "relation", "tail")
MAX_PREAMBLE_ROWS = 20
# Groups of column names, in order of precedence.
ROLE_NAMES = {
    "head": ["head subject", "h subj s entity1 e1 node1", "source src from start"],
    "relation": ["predicate relation", "r rel pred p relationship property edge metaedge", "type", "label", "link"],
    "tail": ["tail object", "t obj o entity2 e2 node2", "target dst destination to end"],
}
_ROLE_AND_RANK = {
    name: (role, rank) for role in ROLES for rank, names in enumerate(ROLE_NAMES[role]) for name in names.split()
}
_IGNORED_IN_NAMES = re.compile(r"^#+|(?<=.):(token|string|float|double|int|long|boolean)$|[\s_:?-]")


def find_header(
    table: StringTable, is_header: Callable[[StringTable, int], bool], is_known: Callable[[str], bool] | None = None
) -> tuple[StringTable, list[str]]:
    """Return the rows without titles, comments and the header; and the header, which is empty if there is none.

    Args:
        is_header: Whether a table's row with the given index is its header.
        is_known: Whether a name belongs to the dataset. A row with such a name is neither a title nor a header.
    """
    if table.header is not None:
        return table, table.header
    table = drop_comments(table) if is_known else table
    for row in range(min(MAX_PREAMBLE_ROWS, len(table))):
        if is_known and any(map(is_known, table.decode_row(row))):
            return table.select(slice(row if (table.widths[:row] == 1).all() else 0, None)), []
        if is_header(table, row):
            header = get_header_cells(table, row)
            if (drop_comments(table.select(slice(row))).widths >= max(len(header), 3)).sum() > 1:
                break  # data rows precede it, so it is one too
            return drop_comments(table.select(~_find_equal_rows(table, row) & (np.arange(len(table)) > row))), header
    table = drop_comments(table)
    has_title = len(table) > 1 and table.widths[0] == 1 < np.median(table.widths)
    if has_title and (is_known or table.line_numbers[1] > table.line_numbers[0] + 1):
        return table.select(slice(int(np.argmax(table.widths > 1)) if is_known else 1, None)), []
    return table, []


def drop_optional_header(table: StringTable, is_known: Callable[[str], bool]) -> tuple[StringTable, list[str]]:
    """Find the header of a table whose data rows each have a known name: a first row of several unknown cells."""
    return find_header(table, lambda table, row: table.widths[row] > 1, is_known)


def get_header_cells(table: StringTable, row: int) -> list[str]:
    first_cell, *other_cells = table.decode_row(row)
    return [first_cell.lstrip("# "), *other_cells]


def _find_equal_rows(table: StringTable, row: int) -> np.ndarray:
    return np.all([codes == codes[row] for codes in map(table.get_column_codes, range(table.widths[row]))], 0)


def is_repeated_in_column(table: StringTable, row: int, column: int) -> bool:
    """Return whether a cell's string recurs in its column, other than in a copy of its whole row."""
    codes = table.get_column_codes(column)
    return bool(((codes == codes[row]) & ~_find_equal_rows(table, row)).any())


def drop_comments(table: StringTable) -> StringTable:
    """Drop the rows that start with '# ' or '##', and single cells that start with '#'. '#tag' is a valid name."""
    is_comment = table.match_dictionary(r"^(#+(\s|$)|##)")[table.get_column_codes(0)]
    is_comment |= table.match_dictionary("^#")[table.get_column_codes(0)] & (table.widths == 1)
    return table.select(~is_comment) if is_comment.any() else table


def get_column_role(name: str) -> tuple[str, float] | None:
    """Return the role that a column name indicates, and its rank. A lower rank takes precedence."""
    name = normalize_column_name(name)
    stem = name if name in _ROLE_AND_RANK else re.sub(r"(?<=...)(entity|node|name|id|type)$", "", name)
    role, rank = _ROLE_AND_RANK.get(stem, (None, 0))
    if role is None or (name.endswith("type") and role != "relation"):
        return None
    return role, rank if stem == name else rank + 0.5


def find_named_columns(header: Sequence[str]) -> dict[str, int]:
    """Return the column index of each role that `header` names unambiguously."""
    names = [normalize_column_name(name) for name in header]
    if {"subject", "predicate"} <= set(names):  # in KGX, `relation` is the source's term for the predicate
        names = ["" if name == "relation" else name for name in names]
    matches = sorted((*match, index) for index, name in enumerate(names) if (match := get_column_role(name)))
    columns = {}
    for role in ROLES:
        ranked = [(rank, index) for matched_role, rank, index in matches if matched_role == role]
        if ranked and (len(ranked) == 1 or ranked[0][0] < ranked[1][0]):
            columns[role] = ranked[0][1]
    return columns


def find_column(header: Sequence[str], name: str) -> int | None:
    """Return the index of a column, given by its name or by its number from 1."""
    if name.isdecimal():
        return int(name) - 1
    matches = [index for index, cell in enumerate(header) if normalize_column_name(cell) == normalize_column_name(name)]
    return min(matches, key=lambda index: header[index] != name, default=None)


def normalize_column_name(name: str) -> str:
    """Remove case, separators, a comment marker, and a data type such as RecBole's `:token`."""
    return _IGNORED_IN_NAMES.sub("", normalize_name(name).casefold())
