"""Conversion between names and integer ids."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gnnkg.data.dataset import ENTITIES, FUTURE, PADDING_INDEX, RELATION, SPLITS, Dataset
from gnnkg.data.io.table import EMPTY, StringTable
from gnnkg.data.io.triple_table import TripleTable
from gnnkg.data.rows import normalize_name
from gnnkg.errors import InputError, format_names, require_known

_SPREADSHEET_ARTIFACT = r"^(#(N/A|NAME\?|(REF|VALUE|NUM|NULL|DIV/0)!)|\d{1,2}-(Feb|Mar|Apr|Sep|Oct|Nov|Dec))$"


def index_names(tables: dict[str, TripleTable]) -> tuple[list[str], list[str], dict[str, np.ndarray]]:
    """Assign ids in sorted order over all tables, so that they do not depend on the order of rows.

    Returns:
        The entity names, the relation names, and each table's `[num_triples, 1 + max_arity]` ids.
    """
    width = max(triples.codes.shape[1] for triples in tables.values())
    ids = {key: np.full((len(triples.codes), width), PADDING_INDEX, np.int32) for key, triples in tables.items()}

    def index_columns(columns: int | slice) -> list[str]:
        used_strings = []
        for triples in tables.values():
            is_used = np.zeros(len(triples.table.dictionary), bool)
            is_used[triples.codes[:, columns]] = True
            is_used[EMPTY] = False
            used_strings.append(triples.table.dictionary.filter(is_used))
        names = pc.unique(pa.chunked_array(used_strings)).sort()
        for key, triples in tables.items():
            id_by_code = pc.index_in(triples.table.dictionary, names).fill_null(PADDING_INDEX).to_numpy()
            ids[key][:, : triples.codes.shape[1]][:, columns] = id_by_code[triples.codes[:, columns]]
        return names.to_pylist()

    return index_columns(ENTITIES), index_columns(RELATION), ids


def merge_names(names: list[str], new_names: list[str], ids: dict[str, np.ndarray], columns: int | slice) -> list[str]:
    """Rename `names` to `new_names`, which may repeat, and update `columns` of `ids`. Return the sorted vocabulary."""
    if new_names == names:
        return names
    vocabulary, new_ids = np.unique(np.array(new_names, object), return_inverse=True)
    for triples in ids.values():
        triples[:, columns] = np.append(new_ids, PADDING_INDEX)[triples[:, columns]]
    return vocabulary.tolist()


def to_triple_tables(data: Dataset) -> dict[str, TripleTable]:
    """Convert a dataset's splits and future triples, so that they can be indexed together with other triples."""
    dictionary = pa.array(["", *data.relations, *data.entities], pa.large_string())
    no_rows = np.empty(0, int)
    table = StringTable("the parent run", dictionary, no_rows, no_rows, no_rows, no_rows)
    tables = {}
    for key, triples in (
        {split: data.get_split(split) for split in SPLITS} | {FUTURE: data.get_future_triples()}
    ).items():
        entities = triples[:, ENTITIES]
        entity_codes = np.where(entities == PADDING_INDEX, EMPTY, entities + 1 + data.num_relations)
        tables[key] = TripleTable(table, np.column_stack([triples[:, RELATION] + 1, entity_codes]))
    return tables


def require_one_arity(tables: dict[str, TripleTable], ids: dict[str, np.ndarray], relations: list[str]) -> None:
    first_occurrences: dict[int, tuple[int, str]] = {}
    for key, triples in tables.items():
        facts = ids[key]
        arities = (facts[:, ENTITIES] != PADDING_INDEX).sum(1)
        for row in np.sort(np.unique(facts[:, RELATION] * facts.shape[1] + arities, return_index=True)[1]):
            relation = facts[row, RELATION]
            location = triples.table.format_location(row)
            expected_arity, first_location = first_occurrences.setdefault(relation, (arities[row], location))
            if arities[row] != expected_arity:
                raise InputError(
                    f"{location}: {relations[relation]!r} has {arities[row]} entities, but {expected_arity} in "
                    f"{first_location}. Each relation must have one arity."
                )


def get_relation_ids(names: Sequence[str], relations: list[str], labels: dict[str, str]) -> list[int]:
    """Return the ascending ids of the relations with the given names or labels."""
    id_by_name = {labels[name]: index for index, name in enumerate(relations) if name in labels}
    id_by_name |= {name: index for index, name in enumerate(relations)}
    require_known("relation", map(normalize_name, names), id_by_name)
    return sorted({id_by_name[normalize_name(name)] for name in names})


def find_near_duplicates(names: list[str]) -> list[str]:
    """Return a note if names differ only in case or a final period, which is usually a typing error."""
    keys = pc.utf8_rtrim(pc.utf8_lower(pc.utf8_normalize(pa.array(names), "NFKC")), ".")
    groups = keys.dictionary_encode().indices.to_numpy()
    shared_groups = np.flatnonzero(np.bincount(groups) > 1)
    if not len(shared_groups):
        return []
    example = " and ".join(repr(names[index]) for index in np.flatnonzero(groups == shared_groups[0])[:2])
    return [f"{len(shared_groups):,} names have a near duplicate, such as {example}. They are not merged."]


def find_spreadsheet_artifacts(names: list[str]) -> list[str]:
    """Return a note if names look like spreadsheet errors such as #N/A, or converted genes such as 2-Sep."""
    strings = pa.array(names, pa.large_string())
    artifacts = strings.filter(pc.match_substring_regex(strings, _SPREADSHEET_ARTIFACT)).to_pylist()
    return [f"A spreadsheet may have replaced names with these: {format_names(artifacts, 3)}."] if artifacts else []
