"""Tables with typed cells: Parquet, JSON Lines, DataFrames and lists of rows."""

import dataclasses
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gnnkg.data.io.files import File
from gnnkg.data.io.table import LIST_SEPARATOR, StringTable
from gnnkg.data.io.text import read_lines
from gnnkg.data.rows import normalize_name
from gnnkg.errors import InputError

NESTED_TYPES = (list, set, dict, np.ndarray)  # a tuple is a name, as a networkx node may be
MAX_LIST_ITEMS = 64  # a longer list, such as an embedding, is truncated


def format_cell(value: Any) -> str:
    """Convert a Python value to a string. None and NaN are missing cells."""
    if isinstance(value, str):
        return value
    if isinstance(value, dict):
        return LIST_SEPARATOR.join(f"{key}={text}" for key, item in value.items() if (text := format_cell(item)))
    if isinstance(value, list | set | np.ndarray):
        return LIST_SEPARATOR.join(
            map(format_cell, list(value.flat if isinstance(value, np.ndarray) else value)[:MAX_LIST_ITEMS])
        )
    from pandas import isna

    return "" if isna(value) is True else str(value)


def convert_rows(source: str, rows: Iterable[Iterable[Any]], header: list[str]) -> StringTable:
    return StringTable.from_rows(source, (list(map(format_cell, row)) for row in rows), header)


def convert_records(source: str, records: Sequence[Mapping[str, Any]], first_keys: Sequence[str] = ()) -> StringTable:
    """Convert dicts to a table that has a column for each of their keys."""
    header = list(dict.fromkeys([*first_keys, *(key for record in records for key in record)]))
    table = convert_rows(
        source, ([record.get(key, "") for key in header] for record in records), list(map(str, header))
    )
    nested_keys = {key for record in records for key, value in record.items() if isinstance(value, NESTED_TYPES)}
    return dataclasses.replace(table, nested_columns=frozenset(map(header.index, nested_keys)))


def read_json_lines(file: File, encoding: str) -> StringTable:
    """Read a JSON object or array per line. A nested object gives columns such as `start.id`."""
    records = {}
    for line_number, line in enumerate(read_lines(file, encoding), 1):
        if line.strip():
            try:
                records[line_number] = json.loads(line, parse_int=str, parse_float=str)
            except (ValueError, RecursionError) as error:
                raise InputError(
                    f"{file}, line {line_number}: invalid JSON ({getattr(error, 'msg', error)})."
                ) from None
    record_type = list if isinstance(next(iter(records.values()), None), list) else dict
    for line_number, record in records.items():
        if not isinstance(record, record_type):
            raise InputError(f"{file}, line {line_number}: every line must be a JSON object, or every line an array.")
        if record_type is list and any(isinstance(cell, NESTED_TYPES) for cell in record):
            raise InputError(f"{file}, line {line_number}: expected one row, got a nested array. Write a row per line.")
    if record_type is list:
        table = dataclasses.replace(convert_rows(str(file), records.values(), []), header=None)
    else:
        table = convert_records(str(file), [dict(_flatten_object(record)) for record in records.values()])
    return dataclasses.replace(table, line_numbers=np.array(list(records), int)[table.line_numbers - 1], unit="line")


def _flatten_object(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flatten_object(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def read_parquet(file: File) -> StringTable:
    import pyarrow.parquet

    try:
        return convert_arrow_table(str(file), pyarrow.parquet.read_table(pa.BufferReader(file.read_bytes())))
    except pa.ArrowException as error:
        raise InputError(f"{file} cannot be read as Parquet: {error}") from error


def convert_data_frame(frame: Any) -> StringTable:
    columns = []
    for _, column in frame.items():
        if column.dtype == object and any(isinstance(value, NESTED_TYPES) for value in column):
            columns.append(pa.array([[format_cell(value)] for value in column]))
        else:
            # pandas stores integers as floats once a column has a missing value, so 7.0 is the name 7.
            strings = (column.convert_dtypes() if column.dtype.kind == "f" else column).astype("string")
            columns.append(pa.array(strings, pa.large_string()))
    return convert_arrow_table("the DataFrame", pa.table(columns, list(map(str, frame.columns))))


def convert_arrow_table(source: str, arrow_table: pa.Table) -> StringTable:
    row_count, width = arrow_table.shape
    column_major = pa.chunked_array([_cast_to_strings(column) for column in arrow_table.columns], pa.large_string())
    cells = column_major.take(np.arange(row_count * width).reshape(width, row_count).T.ravel())
    header = [normalize_name(name) for name in arrow_table.column_names]
    nested_columns = frozenset(
        index for index, field in enumerate(arrow_table.schema) if pa.types.is_nested(field.type)
    )
    table = StringTable.from_cells(source, cells, np.full(row_count, width), header)
    return dataclasses.replace(table, nested_columns=nested_columns)


def _cast_to_strings(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_nested(column.type):
        return pa.chunked_array([[format_cell(value.as_py()) for value in column]], pa.large_string())
    strings = column.cast(pa.large_string())
    if pa.types.is_floating(column.type):  # Arrow formats large integers with an exponent
        column = column.cast(pa.float64())
        is_integer = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 2.0**63))
        integers = pc.if_else(is_integer, column, 0.0).cast(pa.int64()).cast(pa.large_string())
        strings = pc.if_else(pc.is_nan(column), None, pc.if_else(is_integer, integers, strings))
    return pc.fill_null(strings, "")
