"""Extracts and validates the triples of a table whose schema is known."""

import dataclasses
import re
from collections.abc import Iterable

import numpy as np

from gnnkg.data.dataset import HEAD, RELATION, TAIL
from gnnkg.data.io.column_content import format_sample_values
from gnnkg.data.io.column_mapping import Order, get_column_name
from gnnkg.data.io.header import find_column, normalize_column_name
from gnnkg.data.io.layouts import find_layout
from gnnkg.data.io.row_filter import ANY_VALUE, Condition, find_required_condition
from gnnkg.data.io.table import EMPTY, StringTable
from gnnkg.errors import InputError

MAX_ARITY = 32
PAIR_RELATION = "linked to"
SPLIT_NAMES = {
    **dict.fromkeys(["train", "training", "trainset"], "train"),
    **dict.fromkeys(["valid", "val", "validation", "dev", "validset", "valset", "devset"], "valid"),
    **dict.fromkeys(["test", "testing", "testset"], "test"),
}
_ID_SPACE = re.compile(r"(?i).*:(?:START_|END_)?ID\((.+)\)|(user|item)_id:token")  # Neo4j's and RecBole's


@dataclasses.dataclass
class Schema:
    """A table's data rows, and the index of each column that has a role.

    Attributes:
        filters: The conditions whose column the table has.
    """

    table: StringTable
    header: list[str]
    order: Order
    filters: dict[Condition, int]
    direction_column: int | None = None
    split_column: int | None = None


@dataclasses.dataclass
class TripleTable:
    """Triples as codes in the dictionary of `table`, which has one row per triple.

    Attributes:
        codes: `[num_triples, 1 + max_arity]`: the relation, then the entities.
        splits: `[num_triples]` split names, if a column gives them.
        type_codes, label_codes: `[num_triples, 2]` for the head and the tail, if the table gives them.
        has_id_spaces: Whether the format defines ids as unique only within their type.
        unused: The names of the columns that were ignored.
    """

    table: StringTable
    codes: np.ndarray
    splits: np.ndarray | None = None
    type_codes: np.ndarray | None = None
    label_codes: np.ndarray | None = None
    has_id_spaces: bool = False
    unused: list[str] = dataclasses.field(default_factory=list)


def get_id_space(column_name: str) -> str | None:
    match = _ID_SPACE.fullmatch(column_name)
    return match[1] or match[2] if match else None


def extract_triples(schema: Schema) -> TripleTable:
    """Select the rows that meet the schema's conditions, and reverse a copy of the undirected ones."""
    header = schema.header
    entity_columns = schema.order[-2:] if len(schema.order) <= 3 else []
    type_columns = _find_entity_columns(header, (_get_type_column_name(header, index) for index in entity_columns))
    type_columns = type_columns or _find_entity_columns(header, ["head_type", "tail_type"] if entity_columns else [])
    layout, layout_columns = find_layout(header)
    has_layout_entities = entity_columns == [layout_columns.get("head"), layout_columns.get("tail")]
    label_columns = _find_entity_columns(header, layout.labels if has_layout_entities else ())
    used = {*schema.order, *schema.filters.values(), *type_columns, *label_columns}
    used |= {index for index in (schema.direction_column, schema.split_column) if index is not None}
    unused = [index for index in schema.table.get_filled_columns() if index not in used]
    _require_no_flag_columns(
        schema, [index for index in unused if not re.fullmatch(layout.metadata, get_column_name(header, index))]
    )

    table = schema.table
    for condition, index in schema.filters.items():
        table = table.select(condition.evaluate(table, index, is_identifier=index in schema.order))
    _require_valid_cells(table, schema)
    is_reversed = np.zeros(len(table), bool)
    if schema.direction_column is not None and schema.direction_column not in schema.order:
        undirected_rows = np.flatnonzero(
            table.match_dictionary("(?i)^undirected$")[table.get_column_codes(schema.direction_column)]
        )
        table = table.select(np.append(np.arange(len(table)), undirected_rows))
        is_reversed = np.arange(len(table)) >= len(is_reversed)

    def gather_entities(indices: list[int]) -> np.ndarray:
        codes = np.stack([table.get_column_codes(index) for index in indices], 1)
        codes[is_reversed, :2] = codes[is_reversed, 1::-1]
        return codes

    if len(schema.order) == 2:
        relation_codes = np.full(len(table), len(table.dictionary), np.int32)
        table = table.extend_dictionary([PAIR_RELATION])
    else:
        relation_codes = table.get_column_codes(schema.order[RELATION])
    triples = TripleTable(table, np.column_stack([relation_codes, gather_entities(entity_columns or schema.order[1:])]))
    triples.unused = [get_column_name(header, index) for index in unused]
    if schema.split_column is not None and schema.split_column not in schema.order:
        triples.splits = _parse_splits(table, schema.split_column)
    if label_columns:
        triples.label_codes = gather_entities(label_columns)
    id_spaces = [space for index in entity_columns if (space := get_id_space(get_column_name(header, index)))]
    if len(id_spaces) == 2:
        triples.type_codes = len(table.dictionary) + np.column_stack([is_reversed, ~is_reversed])
        triples.table = table.extend_dictionary(id_spaces)
        triples.has_id_spaces = True
    elif type_columns:
        triples.type_codes = gather_entities(type_columns)
    return triples


def _get_type_column_name(header: list[str], index: int) -> str:
    """Return the name of the column that has the types of an entity column, such as `head_type` for `head_id`."""
    name = normalize_column_name(header[index]) if index < len(header) else ""
    stem = re.sub(r"(?<=.)(entity|node)?(id|index|name)?$", "", name)
    type_name = "(entity|node)?(type|kind|category|class)"
    pattern = f"{re.escape(stem)}{type_name}|{type_name}{re.escape(name[-1:] if name[-1:].isdigit() else stem)}"
    return next((cell for cell in header if stem and re.fullmatch(pattern, normalize_column_name(cell))), "")


def _find_entity_columns(header: list[str], names: Iterable[str]) -> list[int]:
    """Return the indices of a column for the head and one for the tail, or an empty list unless both exist."""
    indices = [index for name in names if name and (index := find_column(header, name)) is not None]
    return indices if len(set(indices)) == 2 else []


def _format_where_options(conditions: Iterable[Condition]) -> str:
    return " ".join(f"--where {condition}" for condition in conditions)


def _require_no_flag_columns(schema: Schema, indices: list[int]) -> None:
    matches = {
        index: find_required_condition(schema.table, index, get_column_name(schema.header, index)) for index in indices
    }
    required = {index: condition for index, condition in matches.items() if condition}
    if required:
        index = min(required)
        wildcards = (Condition(condition.column, "=", ANY_VALUE) for condition in required.values())
        raise InputError(
            f"{schema.table.source}: column {required[index].column!r} may mark some rows as false, or change their "
            f"meaning ({format_sample_values(schema.table, index, 4)}).\nTo keep the unmarked rows, add: "
            f"{_format_where_options(required.values())} ; to keep all, add: {_format_where_options(wildcards)}"
        )


def _require_valid_cells(table: StringTable, schema: Schema) -> None:
    order = schema.order
    if nested := table.nested_columns.intersection(order):
        name = get_column_name(schema.header, min(nested))
        raise InputError(f"{table.source}: column {name!r} has lists or objects. Expand it to one name per row.")
    checked = {*order, *(index for condition, index in schema.filters.items() if condition.value != ANY_VALUE)}
    for index in sorted(checked):
        if table.error_values and (errors := sorted(table.error_values.intersection(table.get_distinct_values(index)))):
            row = table.decode_column(index).index(errors[0])
            condition = Condition(get_column_name(schema.header, index), "!=", "|".join(errors))
            raise InputError(
                f"{table.format_location(row)}: column {condition.column!r} has the spreadsheet error {errors[0]}.\n"
                f"To drop such rows, add: --where {condition}"
            )

    codes = np.stack([table.get_column_codes(index) for index in order], 1)
    is_filled = codes != EMPTY
    is_required = (np.arange(len(order)) <= TAIL) | np.logical_or.accumulate(is_filled[:, ::-1], 1)[:, ::-1]
    if (is_missing := is_required & ~is_filled).any():
        raise _make_missing_cell_error(table, schema, is_missing)
    if len(order) > MAX_ARITY + 1 and is_filled[:, -1].any():
        raise InputError(
            f"{table.format_location(int(is_filled[:, -1].argmax()))}: a fact may have at most {MAX_ARITY} entities."
        )
    if (is_multiline := table.match_dictionary("\n")[codes].any(1)).any():
        raise InputError(
            f"{table.format_location(int(is_multiline.argmax()))}: a name spans several lines. Is a quote unclosed?"
        )


def _make_missing_cell_error(table: StringTable, schema: Schema, is_missing: np.ndarray) -> InputError:
    """Describe the first row of the `[num_rows, len(schema.order)]` mask `is_missing` that lacks a cell."""
    width = len(schema.order)
    roles = ["relation", "head", "tail"][-width:]
    if width > 3:
        roles[HEAD:] = [f"entity at position {position}" for position in range(1, width)]
    rows = np.flatnonzero(is_missing.any(1))
    missing_roles = [roles[position] for position in np.flatnonzero(is_missing[rows[0]])]
    verb = "are" if len(missing_roles) > 1 else "is"
    message = f"{table.format_location(rows[0])}: the {' and the '.join(missing_roles)} {verb} missing."
    if width <= 3 and len(rows) < len(table):
        names = [
            get_column_name(schema.header, schema.order[position]) for position in np.flatnonzero(is_missing.any(0))
        ]
        options = _format_where_options(Condition(name, "!=", "") for name in names)
        message += f"\nTo drop the incomplete rows ({len(rows):,} of {len(table):,}), add: {options}"
    return InputError(message)


def _parse_splits(table: StringTable, index: int) -> np.ndarray:
    codes, value_index = np.unique(table.get_column_codes(index), return_inverse=True)
    values = table.decode(codes)
    splits = np.array([SPLIT_NAMES.get(value.casefold(), "") for value in values], str)[value_index]
    if (splits == "").any():
        row = int((splits == "").argmax())
        raise InputError(
            f"{table.format_location(row)}: the split must be train, valid or test, got {values[value_index[row]]!r}."
        )
    return splits
