"""Which columns contain the relation and the entities.

An order lists column indices: the relation's, then the entities'. For a list of pairs, it has only the two entities'.
"""

import re
import shlex
from collections.abc import Collection, Sequence

import numpy as np

from gnnkg.data.io.column_content import describe_content, format_columns, get_sample, is_row_index
from gnnkg.data.io.header import ROLES, find_column, find_named_columns, get_column_role, normalize_column_name
from gnnkg.data.io.layouts import find_layout
from gnnkg.data.io.table import EMPTY, StringTable
from gnnkg.errors import InputError, make_unknown_name_error

Order = list[int]
_METADATA_NAME = re.compile(
    r"(edge|row)?(id|index|key|no|number)?|unnamed\d*|notes?|comments?|evidence|references?|pmids?"
    r"|provenance|split|weight|score|confidence|description|textunitids"
)
_OVERLOADED_NAMES = ("source", "src", "from", "start", "to", "end")  # also name a triple's provenance or period


def make_schema_error(table: StringTable, header: Sequence[str], problem: str, advice: str = "") -> InputError:
    advice = advice or "Name the head, relation and tail columns with --columns, or two columns for a list of pairs."
    return InputError(f"{table.source}: {problem}. Its columns are {format_columns(table, header)}.\n{advice}")


def get_column_name(header: Sequence[str], index: int) -> str:
    """Return the name by which an option can refer to a column."""
    name = header[index] if index < len(header) else ""
    return name if name and not set(name) & set(",=<>!") and find_column(header, name) == index else str(index + 1)


def format_columns_option(header: Sequence[str], indices: Sequence[int]) -> str:
    return "--columns " + shlex.quote(",".join(get_column_name(header, index) for index in indices))


def map_explicit_columns(table: StringTable, header: Sequence[str], columns: Sequence[str]) -> Order:
    known_names = header or table.decode_row(0)
    for name in sorted(columns, key=lambda name: find_column(known_names, name) is not None):
        if find_column(header, name) is None:
            raise make_unknown_name_error(f"column of {table.source}", name, known_names)
    indices = [find_column(header, name) or 0 for name in columns]
    if len(set(indices)) != len(indices) or len(indices) not in (2, 3) or min(indices) < 0:
        raise InputError(
            "--columns takes three different columns (head, relation, tail) or two (a list of pairs), by name or by "
            f"number from 1, got {','.join(columns)!r}."
        )
    return indices if len(indices) == 2 else [indices[1], indices[0], indices[2]]


def map_named_columns(table: StringTable, header: Sequence[str], usable: list[int], filtered: Collection[int]) -> Order:
    """Map the `usable` columns by name. One that a condition `filtered` gets a role only if no other column can."""
    layout, layout_columns = find_layout(header)
    named = _find_roles(header, usable) | layout_columns
    unnamed = [index for index in usable if index not in named.values()]
    candidates = [index for index in unnamed if not _is_metadata(table, header, index, named)]
    if len({*usable} - {*filtered}) == 3:  # `key` is networkx's name for the relation in a multigraph
        candidates = [index for index in unnamed if index in candidates or header[index].lower() == "key"]
    unfiltered = [index for index in candidates if index not in filtered]
    has_label_filter = named.get("relation") in filtered and normalize_column_name(header[named["relation"]]) == "label"
    if has_label_filter and len(usable) > 3 and (unfiltered or describe_content(table, named["relation"])):
        del named["relation"]  # it is a truth label
    missing_roles = [role for role in ROLES if role not in named]
    if len(unfiltered) >= len(missing_roles):
        candidates = unfiltered
    elif len(usable) == 3 and "relation" in named:
        candidates = unnamed
    elif "relation" in named and "id" in header and not describe_content(table, header.index("id")):
        candidates = sorted([header.index("id"), *unfiltered])

    if missing_roles == ["relation"] and all(describe_content(table, index) for index in candidates):
        pair = [named["head"], named["tail"]]
        if layout.is_pair_list:
            return pair
        contents = [
            f"{header[index]!r} has {content}" for index in unnamed if (content := describe_content(table, index))
        ]
        advice = f"To read it as a list of pairs, add: {format_columns_option(header, pair)}"
        raise make_schema_error(table, header, "; ".join(["no column is a relation", *contents[:2]]), advice)
    if missing_roles:
        # Roles follow by elimination only if the head precedes the tail and, with one name, the relation is between.
        head, relation, tail = ((named | dict(zip(missing_roles, candidates))).get(role, -1) for role in ROLES)
        is_ordered = head < tail and (len(missing_roles) == 1 or head < relation < tail)
        if (
            len(candidates) != len(missing_roles)
            or not is_ordered
            or describe_content(table, relation)
            and "relation" in missing_roles
        ):
            raise make_schema_error(table, header, f"no column name identifies the {missing_roles[0]}")
        return [relation, head, tail]

    order = [named["relation"], named["head"], named["tail"]]
    overloaded = [index for index in order[1:] if normalize_column_name(header[index]) in _OVERLOADED_NAMES]
    if overloaded and candidates and not layout_columns:
        are_dates = all(re.search(r"\b[12]\d{3}\b", cell) for index in overloaded for cell in get_sample(table, index))
        if are_dates or min(candidates) < max(order):
            raise make_schema_error(table, header, f"{header[overloaded[0]]!r} may be an entity or metadata")
    return order


def map_unnamed_columns(table: StringTable, header: Sequence[str], usable: list[int]) -> Order:
    """Map three columns as head, relation, tail, unless only two others share values and so are the entities."""
    has_value = np.stack(
        [np.bincount(table.get_column_codes(index), minlength=len(table.dictionary)) > 0 for index in usable]
    )
    has_value[:, EMPTY] = False
    value_counts = has_value.sum(1)
    others_overlap = [bool(np.delete(has_value, position, 0).all(0).any()) for position in range(3)]
    position = others_overlap.index(True) if sum(others_overlap) == 1 else 1
    if value_counts[position] > value_counts[1]:
        position = 1
    relation = usable[position]
    max_ratio = 4 if all(map(str.isdigit, get_sample(table, usable[1]))) else 10
    if (
        position == 1
        and value_counts[1] > max_ratio * value_counts.min()
        and value_counts[1] > 0.2 * value_counts.max() > 20
    ):
        raise make_schema_error(table, header, f"column {relation + 1} has too many values to be the relation")
    has_decimals = position == 2 and any(
        re.fullmatch(r"-?\d+[.,]\d+", cell) for cell in table.get_distinct_values(relation)[:100]
    )
    if has_decimals or re.search("(?i)(weight|score|confidence)$", get_column_name(header, usable[2])):
        raise make_schema_error(table, header, f"the values of column {usable[2] + 1} may be weights")
    return [relation, *(index for index in usable if index != relation)]


def map_nary_columns(table: StringTable, header: Sequence[str], usable: list[int]) -> Order:
    """Map the columns of n-ary facts. The relation is named, or first, or second if the values show that."""
    named = _find_roles(header, usable)
    if "relation" in named:
        order = [named["relation"], named["head"], named["tail"]] if len(named) == 3 else [named["relation"]]
        order += [index for index in usable if index not in order and not _is_metadata(table, header, index, {})]
        if len(order) < 3:
            raise make_schema_error(table, header, "no column name identifies a second entity")
        return order
    first_codes = table.get_column_codes(usable[0])
    first_count = len(np.unique(first_codes))
    may_be_ids = first_count == len(table) > 1 and table.widths.min() > 3
    if may_be_ids and all(re.fullmatch(r"(instance)?\d+", cell) for cell in table.decode(first_codes)):
        usable = usable[1:]
    first, second, *others = (set(np.unique(table.get_column_codes(index))) - {EMPTY} for index in usable)
    entities = set().union(*others)
    # Entities share values with the later columns. In a tie, the relation column has fewer values.
    is_second = (len(first & entities), len(first)) > (len(second & entities), len(second))
    first_determines_arity = np.unique([first_codes, table.widths], axis=1).shape[1] == first_count
    if is_second and (header or not first_determines_arity or table.widths.min() == table.widths.max()):
        return [usable[1], usable[0], *usable[2:]]
    return usable


def _find_roles(header: Sequence[str], usable: Collection[int]) -> dict[str, int]:
    return find_named_columns([name if index in usable else "" for index, name in enumerate(header)])


def _is_metadata(table: StringTable, header: Sequence[str], index: int, named: Collection[str]) -> bool:
    """Return whether a column describes the row, or the column of a `named` role as `head_type` does."""
    name = normalize_column_name(header[index])
    stem = re.sub(r"(label|kind|type|category|stringid)$", "", name)
    role = get_column_role(stem)
    return bool(_METADATA_NAME.fullmatch(name) or (role and role[0] in named)) or is_row_index(table, index)
