"""Infers a table's header and column roles. An ambiguous table raises `InputError`, which shows its columns."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from gnnkg.data.io import column_mapping
from gnnkg.data.io.column_content import SENTENCES, describe_content, get_sample, is_row_index
from gnnkg.data.io.column_mapping import Order, format_columns_option, get_column_name, make_schema_error
from gnnkg.data.io.header import (
    ROLES,
    find_column,
    find_header,
    find_named_columns,
    get_header_cells,
    is_repeated_in_column,
    normalize_column_name,
)
from gnnkg.data.io.layouts import APOC, find_layout
from gnnkg.data.io.row_filter import Condition, find_required_condition
from gnnkg.data.io.table import EMPTY, StringTable
from gnnkg.data.io.triple_table import MAX_ARITY, SPLIT_NAMES, Schema
from gnnkg.errors import InputError

_HEADER_ADVICE = "Give --columns the head, relation and tail, or a pair: by name if that is a header, else by number."


def infer_schema(
    table: StringTable,
    columns: Sequence[str] | None = None,
    conditions: Sequence[Condition] = (),
    train_order: Order | None = None,
    any_arity: bool = False,
) -> Schema:
    """Find a table's data rows and the role of each column.

    Args:
        train_order: The column order of the training file, which applies to a split that has no header.
        any_arity: A row may have more than two entities.
    """
    table, header = find_header(table, lambda table, row: _is_header(table, row, columns))
    has_header = bool(header) or table.header is not None
    layout, layout_columns = find_layout(header)
    is_named = bool(layout_columns or find_named_columns(header))
    is_nary = any_arity and not columns
    if (is_nary and not is_named) or "".join(header).isdecimal():
        header = []
    if layout is APOC:  # nodes and edges share one table
        is_node = np.all([table.get_column_codes(index) == EMPTY for index in layout_columns.values()], 0)
        nodes = dataclasses.replace(table.select(is_node), header=header)
        table = dataclasses.replace(table.select(~is_node), nodes=nodes)
    column_count = max(len(header), table.widths.max(initial=0))
    indices = {condition: find_column(header, condition.column) for condition in conditions}
    filters = {condition: index for condition, index in indices.items() if index in range(column_count)}
    schema = Schema(table, header, [1, 0, 2], filters)  # type: ignore[arg-type]
    if not len(table):
        return schema

    width_counts = np.bincount(table.widths)
    width = len(header) or (column_count if is_nary else int(np.flatnonzero(width_counts == width_counts.max())[-1]))
    if is_nary and width > MAX_ARITY + 2:
        raise InputError(
            f"{table.format_location(int(table.widths.argmax()))}: a fact may have at most {MAX_ARITY} entities."
        )
    filled = table.get_filled_columns()
    schema.direction_column = next((index for index in filled if _is_direction_column(schema, index)), None)
    schema.split_column = next((index for index in filled if len(filled) > 3 and _is_split_column(schema, index)), None)
    usable = sorted({*filled, *find_named_columns(header).values()} - {schema.direction_column, schema.split_column})
    usable = [index for index in usable if index < width]

    if columns:
        schema.order = column_mapping.map_explicit_columns(table, header, columns)
    elif table.requires_columns:
        raise make_schema_error(table, header, "no edge attribute is named as the relation")
    elif is_nary and len(usable) >= 3:
        schema.order = _infer_nary_order(schema, usable, train_order)
    elif is_named:
        schema.order = column_mapping.map_named_columns(table, header, usable, schema.filters.values())
    else:
        schema.order = _infer_unnamed_order(schema, usable, train_order, has_header)
    if not columns and len(schema.order) == 3 and describe_content(table, schema.order[0]) == SENTENCES:
        advice = f"To read it as a list of pairs, add: {format_columns_option(header, schema.order[1:])}"
        raise make_schema_error(table, header, f"column {schema.order[0] + 1} has sentences, not relations", advice)
    if not is_nary and (header or not columns):
        _require_max_width(schema, max(width, *(index + 1 for index in (*schema.order, *schema.filters.values()))))
    return schema


def _is_header(table: StringTable, row: int, columns: Sequence[str] | None) -> bool:
    cells = get_header_cells(table, row)
    if names := [name for name in columns or () if not name.isdecimal()]:
        return all(find_column(cells, name) is not None for name in names)
    if find_layout(cells)[1]:
        return True
    numbers = cells if cells[0] else cells[1:]
    if row == 0 and len(numbers) >= 3 and numbers == list(map(str, range(len(numbers)))):  # pandas' default names
        return not cells[0] or not any(map(str.isdecimal, get_sample(table, 1)[1:]))
    if row == 0 and columns and _has_text_above_numbers(table):
        return True
    named = find_named_columns(cells)
    role_names = [normalize_column_name(cells[named[role]]) for role in ROLES if role in named]
    names_relation = len(cells) >= 3 and not {"relation", "predicate", "relationship"}.isdisjoint(role_names)
    names_two_roles = len(named) >= 2 and min(map(len, role_names)) > 1
    if not (names_relation or names_two_roles or "".join(role_names) in ("hrt", "spo")):
        return False
    if len(cells) != 3 or (names_relation and len(named) == 3):
        return True
    is_repeated = is_repeated_in_column(table, row, named.get("relation", 1))
    if not is_repeated and named != {"tail": 0, "head": 2}:
        return True
    if columns or (is_repeated and len(named) < 3):
        return False
    raise make_schema_error(table, [], f"{table.unit} {table.line_numbers[row]} may be a header", _HEADER_ADVICE)


def _has_text_above_numbers(table: StringTable) -> bool:
    cells = table.decode_row(0)
    if len(table) < 5 or len(cells) < table.widths[1] or any(char.isdigit() for cell in cells for char in cell[:1]):
        return False
    indices = range(len(cells))
    has_numbers = any(all(cell[0].isdigit() for cell in get_sample(table, index)[1:] or "-") for index in indices)
    return has_numbers and not any(is_repeated_in_column(table, 0, index) for index in indices)


def _is_direction_column(schema: Schema, index: int) -> bool:
    """Return whether a column is Gephi's `Type`."""
    is_named = normalize_column_name(get_column_name(schema.header, index)) in ("type", "direction")
    return is_named and set(map(str.casefold, schema.table.get_distinct_values(index))) <= {"directed", "undirected"}


def _is_split_column(schema: Schema, index: int) -> bool:
    if normalize_column_name(get_column_name(schema.header, index)) == "split":
        return index not in schema.filters.values()
    return all(
        cell.casefold() in SPLIT_NAMES for cell in schema.table.decode(schema.table.get_column_codes(index)[:100])
    )


def _drop_filtered_columns(schema: Schema, usable: list[int]) -> list[int]:
    named = find_named_columns(schema.header).values()
    unfiltered = [index for index in usable if index not in schema.filters.values() or index in named]
    return unfiltered if len(unfiltered) >= 3 else usable


def _infer_nary_order(schema: Schema, usable: list[int], train_order: Order | None) -> Order:
    table = schema.table

    def is_flag_column(index: int) -> bool:
        # Without a header: entity columns are empty in facts of lower arity, and a flag has few values.
        may_be_flag = schema.header or (
            table.get_column_codes(index).all() and len(table.get_distinct_values(index)) <= 3
        )
        return bool(may_be_flag and find_required_condition(table, index, get_column_name(schema.header, index)))

    usable = _drop_filtered_columns(schema, usable)
    usable = usable[:3] + [index for index in usable[3:] if not is_flag_column(index)]
    if train_order and not schema.header and len(train_order) >= len(usable):
        return train_order
    return column_mapping.map_nary_columns(table, schema.header, usable)


def _infer_unnamed_order(schema: Schema, usable: list[int], train_order: Order | None, has_header: bool) -> Order:
    table = schema.table
    usable = _drop_filtered_columns(schema, usable)
    if len(usable) > 3 and is_row_index(table, usable[0]):
        usable = usable[1:]
    if len(usable) == 2 and len(table) > 1 and table.widths.max() == usable[1] + 1:
        advice = f"To read it as a list of pairs, add: {format_columns_option(schema.header, usable)}"
        if not has_header and not any(is_repeated_in_column(table, 0, index) for index in usable):
            advice += f" ; if the first row is a header, add: {format_columns_option(table.decode_row(0), usable)}"
        raise make_schema_error(table, schema.header, "it has two columns", advice)
    if len(usable) < 3:
        return [1, 0, 2]  # the missing cells are reported with their rows
    if len(usable) > 3:
        raise make_schema_error(table, schema.header, f"no header identifies the roles of its {len(usable)} columns")
    if train_order and len(train_order) == 3:
        return [usable[sorted(train_order).index(index)] for index in train_order]
    order = column_mapping.map_unnamed_columns(table, schema.header, usable)
    if not has_header and not train_order and _is_first_row_outlier(table, order):
        raise make_schema_error(table, [], f"{table.unit} {table.line_numbers[0]} may be a header", _HEADER_ADVICE)
    return order


def _is_first_row_outlier(table: StringTable, order: Order) -> bool:
    """Return whether the first row shares no value with the other rows, although those mostly share values."""
    codes = np.stack([table.get_column_codes(index) for index in order], 1)
    is_unique = np.bincount(codes.ravel())[codes] == 1
    return (
        len(table) >= 5 and is_unique[0].all() and is_unique[1:].all(1).mean() <= 0.2 and is_unique[1:, 0].mean() <= 0.5
    )


def _require_max_width(schema: Schema, width: int) -> None:
    table = schema.table
    if (table.widths > width).any():
        row = int((table.widths > width).argmax())
        advice = "If a name contains the separator, quote it."
        if not schema.header and is_repeated_in_column(table, row, schema.order[0]):
            advice += " To ignore extra fields such as qualifiers, number the columns to read with --columns."
        location = table.format_location(row)
        extra_cells = ", ".join(map(repr, table.decode_row(row)[width:][:4]))
        raise InputError(f"{location}: {table.widths[row]} fields, expected {width} (extra: {extra_cells}).\n{advice}")
