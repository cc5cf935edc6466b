"""Entity ids that are unique only within their entity type."""

import dataclasses
import re
from collections.abc import Collection

import numpy as np

from gnnkg.data.dataset import ENTITIES, HEAD, RELATION, TAIL
from gnnkg.data.io.column_content import SAMPLE_SIZE
from gnnkg.data.io.header import get_column_role
from gnnkg.data.io.table import EMPTY
from gnnkg.data.io.triple_table import Schema, TripleTable
from gnnkg.data.rows import encode_rows, get_unique_rows
from gnnkg.errors import InputError

NUMERIC_ID = re.compile(r"(?i)((id|n|e|node|entity)[-_]?)?\d+(\.\d+(e\+?\d+)?)?")


def qualify_id(identifier: str, entity_type: str) -> str:
    return f"{entity_type}:{identifier}" if entity_type else identifier


def decode_entity_values(triples: TripleTable, value_codes: np.ndarray | None) -> list[tuple[str, str]]:
    """Return the distinct pairs of an entity and its non-empty value in the `[num_triples, 2]` `value_codes`."""
    if value_codes is None:
        return []
    pairs = get_unique_rows(np.column_stack([triples.codes[:, ENTITIES].ravel(), value_codes.ravel()]))
    pairs = pairs[pairs[:, 1] != EMPTY]
    return list(zip(triples.table.decode(pairs[:, 0]), triples.table.decode(pairs[:, 1])))


def separate_typed_ids(
    tables: dict[str, TripleTable], parent_entities: Collection[str]
) -> tuple[dict[str, TripleTable], list[str]]:
    """Rename every entity to `type:id` if ids are numbered within each type. Return the tables, and notes.

    Args:
        parent_entities: The entities of the run that is being continued, whose naming is kept.
    """
    pairs = {pair for triples in tables.values() for pair in decode_entity_values(triples, triples.type_codes)}
    types_by_id: dict[str, list[str]] = {}
    for identifier, entity_type in sorted(pairs):
        types_by_id.setdefault(identifier, []).append(entity_type)
    shared_ids = [identifier for identifier, types in types_by_id.items() if len(types) > 1]
    has_id_spaces = any(triples.has_id_spaces for triples in tables.values())
    colliding_ids = [identifier for identifier in shared_ids if has_id_spaces or NUMERIC_ID.fullmatch(identifier)]
    if not colliding_ids and {qualify_id(*pair) for pair in pairs}.isdisjoint(parent_entities):
        if not shared_ids:
            return tables, []
        example = f"{shared_ids[0]!r} ({', '.join(types_by_id[shared_ids[0]])})"
        return tables, [f"{len(shared_ids):,} names have several entity types, such as {example}. Each is one entity."]
    note = f"Ids are numbered within each entity type, so entities have names such as {qualify_id(*min(pairs))!r}."
    return {role: _qualify_entities(triples) for role, triples in tables.items()}, [note]


def describe_shared_ids(schema: Schema, triples: TripleTable) -> list[str]:
    """Return a note if untyped columns such as `user` and `film` share numeric ids, which may be distinct entities."""
    if triples.type_codes is not None or len(schema.order) > 3 or max(schema.order) >= len(schema.header):
        return []
    names = [schema.header[index] for index in schema.order[-2:]]
    shared_ids = triples.table.decode(np.intersect1d(triples.codes[:, HEAD], triples.codes[:, TAIL])[:SAMPLE_SIZE])
    if any(map(get_column_role, names)) or not shared_ids or not all(map(NUMERIC_ID.fullmatch, shared_ids)):
        return []
    return [
        f"Ids such as {shared_ids[0]!r} occur in both {names[0]!r} and {names[1]!r}, and are read as one entity. "
        "If each column has its own numbering, add the columns head_type and tail_type."
    ]


def _qualify_entities(triples: TripleTable) -> TripleTable:
    table = triples.table
    if not len(table):
        return triples
    if triples.type_codes is None:
        raise InputError(f"{table.source} needs columns of entity types, as ids are numbered within each type.")
    if (is_untyped := (triples.type_codes == EMPTY).any(1)).any():
        location = table.format_location(int(is_untyped.argmax()))
        raise InputError(f"{location}: an entity type is missing, but ids are numbered within each type.")
    pairs = np.column_stack([triples.codes[:, ENTITIES].ravel(), triples.type_codes.ravel()])
    _, first_rows, name_index = np.unique(encode_rows(pairs), return_index=True, return_inverse=True)
    names = list(map(qualify_id, table.decode(pairs[first_rows, 0]), table.decode(pairs[first_rows, 1])))
    codes = np.column_stack([triples.codes[:, RELATION], len(table.dictionary) + name_index.reshape(-1, 2)])
    return dataclasses.replace(triples, table=table.extend_dictionary(names), codes=codes)
