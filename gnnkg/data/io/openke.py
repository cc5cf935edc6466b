"""OpenKE's layout: files of ids that start with their row count."""

import numpy as np

from gnnkg.data.io.table import TRIPLE_HEADER, StringTable
from gnnkg.errors import InputError

TRAIN_FILE = "train2id.txt"
VOCABULARY_FILES = ("entity2id.txt", "relation2id.txt")


def decode_triples(table: StringTable, vocabulary_tables: list[StringTable]) -> StringTable:
    """Convert rows of a head id, a tail id and a relation id. They get names if both vocabularies are present."""
    table = _drop_row_count(table)
    if (table.widths != 3).any():
        raise InputError(
            f"{table.format_location(int(np.argmax(table.widths != 3)))}: an OpenKE triple must have three ids."
        )
    if len(vocabulary_tables) < len(VOCABULARY_FILES):
        columns = [table.decode_column(index) for index in (0, 2, 1)]
    else:
        entities, relations = map(_parse_vocabulary, vocabulary_tables)
        columns = [_decode_ids(table, 0, entities), _decode_ids(table, 2, relations), _decode_ids(table, 1, entities)]
    return StringTable.from_rows(table.source, zip(*columns), TRIPLE_HEADER)


def _drop_row_count(table: StringTable) -> StringTable:
    if not len(table) or table.widths[0] > 1:
        return table
    if table.decode_row(0) != [str(len(table) - 1)]:
        raise InputError(
            f"{table.format_location(0)}: the row count is {table.decode_row(0)[0]}, but {len(table) - 1} rows follow."
        )
    return table.select(slice(1, None))


def _parse_vocabulary(table: StringTable) -> dict[str, str]:
    table = _drop_row_count(table)
    return dict(zip(table.decode_column(1), table.decode_column(0)))


def _decode_ids(table: StringTable, index: int, name_by_id: dict[str, str]) -> list[str]:
    ids = table.decode_column(index)
    for row, identifier in enumerate(ids):
        if identifier not in name_by_id:
            raise InputError(f"{table.format_location(row)}: the id {identifier} has no name.")
    return [name_by_id[identifier] for identifier in ids]
