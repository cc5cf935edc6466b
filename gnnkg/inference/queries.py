"""Read files of queries and of candidate names."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from gnnkg.data.dataset import HypergraphDataset
from gnnkg.data.io.files import File
from gnnkg.data.io.header import (
    ROLES,
    drop_comments,
    find_header,
    find_named_columns,
    get_header_cells,
    normalize_column_name,
)
from gnnkg.data.io.sources import read_file_table
from gnnkg.data.io.table import StringTable
from gnnkg.errors import InputError
from gnnkg.inference.predictor import Answer, Predictor, Query

MISSING_MARKERS = ("", "?")
NAME_HEADERS = ("name", "names", "id", "entity", "candidate", "candidates", *ROLES)


def read_queries(path: Path, predictor: Predictor, encoding: str = "utf-8") -> list[Query]:
    """Read rows in the layout of the training data, each with at most one cell that is empty or `?`."""

    def is_header(table: StringTable, row_index: int) -> bool:
        cells = get_header_cells(table, row_index)
        return len(find_named_columns(cells)) >= 2 and "?" not in cells and not all(map(predictor.has_name, cells))

    table, header = find_header(read_file_table(File(path), encoding), is_header)
    column_by_role = find_named_columns(header)
    has_named_columns = len(column_by_role) >= 2
    columns = [column_by_role.get(role) for role in ROLES] if has_named_columns else [0, 1, 2]
    queries: list[Query] = []
    for row_index in range(len(table)):
        row = table.decode_row(row_index)
        if has_named_columns or not isinstance(predictor.data, HypergraphDataset):
            if not header and len(row) > 3:
                raise InputError(f"{table.format_location(row_index)}: a query must have three fields, got {len(row)}.")
            head, relation, tail = (row[index] if index is not None and index < len(row) else "" for index in columns)
            row = [relation, head, tail]
        queries.append([None if cell in MISSING_MARKERS else cell for cell in row])
        try:
            predictor.parse(queries[-1])
        except InputError as error:
            raise InputError(f"{table.format_location(row_index)}: {error}") from None
    if not queries:
        raise InputError(f"{path} contains no queries.")
    return queries


def make_answer_table(queries: list[Query], answers_by_query: list[list[Answer]]) -> list[dict[str, Any]]:
    """Return a row for each answer, with its query and rank."""
    rows = []
    for (relation, *entities), answers in zip(queries, answers_by_query):
        if len(entities) > 2:
            names = {"relation": relation} | {f"entity{position}": name for position, name in enumerate(entities, 1)}
        else:
            names = {"head": entities[0], "relation": relation, "tail": entities[1]}
        query_cells = {column: "?" if name is None else name for column, name in names.items()}
        rows += [query_cells | {"rank": rank} | answer for rank, answer in enumerate(answers, 1)]
    return rows


def read_names(path: Path, is_known: Callable[[str], bool], encoding: str = "utf-8") -> list[str]:
    """Read names from the lines of a file, from a single row, or from the columns that mostly contain known names."""
    table = drop_comments(read_file_table(File(path), encoding, "\t"))
    if not any(is_known(name) for name in table.get_distinct_values(0)):
        table = drop_comments(read_file_table(File(path), encoding, "\t,;|"))
    if not len(table):
        raise InputError(f"{path} contains no names.")
    if len(table) == 1:
        return [name for name in table.decode_row(0) if name]
    columns = [table.decode(table.get_column_codes(index)) for index in range(table.widths.max())]
    name_columns = [column for column in columns if 2 * sum(map(is_known, column)) >= sum(map(bool, column)) > 0]
    names = [name for column in name_columns or columns[:1] for name in column if name]
    has_header = normalize_column_name(names[0]) in NAME_HEADERS and not is_known(names[0])
    return names[1:] if has_header else names
