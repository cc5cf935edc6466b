"""The input files of an alignment, and the two attributed graphs that they contain."""

import re
from collections.abc import Container, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeGuard

import numpy as np

from gnnkg.data.dataset import HEAD, RELATION, TAIL
from gnnkg.data.io import rdf
from gnnkg.data.io.files import File
from gnnkg.data.io.header import find_header, is_repeated_in_column
from gnnkg.data.io.inputs import find_data_files
from gnnkg.data.io.row_filter import Condition
from gnnkg.data.io.schema_inference import infer_schema
from gnnkg.data.io.sources import read_single_table
from gnnkg.data.io.table import StringTable
from gnnkg.data.io.triple_table import extract_triples
from gnnkg.errors import InputError

SIDES = ("left", "right")
# For each role, patterns of the file name without its extension, in order of precedence.
FILE_PATTERNS = {
    "left": ["left", "source", "rel_triples_1", "triples_1", "[a-z]+1"],
    "right": ["right", "target", "rel_triples_2", "triples_2", "[a-z]+2"],
    "left_attributes": [r"(left|source)[_-]attr\w*|attr_triples_?1"],
    "right_attributes": [r"(right|target)[_-]attr\w*|attr_triples_?2"],
    "left_names": ["ent_ids_1"],
    "right_names": ["ent_ids_2_old", "ent_ids_2"],
    "links": ["links", "ent_links", r"ref\w*", ".*gold", "alignment"],
    "train": ["train_links", "sup_ent_ids"],
    "valid": ["valid_links"],
    "test": ["test_links"],
}
KEY_COLUMN_NAMES = ("id", "entity", "uri", "key", "identifier", "subject", "head")
VALUE_COLUMN_NAMES = ("value", "literal", "object", "tail")


class AttributedGraph(NamedTuple):
    triples: rdf.Triples
    attributes: rdf.Triples
    labels: dict[str, str]
    unused: list[str]


def find_alignment_inputs(data: Any, fold: int) -> dict[str, Any]:
    """Map each role of `FILE_PATTERNS` that `data` provides to its file or object."""
    inputs = {}
    if isinstance(data, dict):
        inputs = {role: File(Path(value)) if isinstance(value, str | Path) else value for role, value in data.items()}
    elif isinstance(data, str | Path):
        inputs = _assign_file_roles(data, fold)
    roles = inputs.keys()
    if roles - FILE_PATTERNS.keys() or not set(SIDES) <= roles or not {"links", "train"} & roles:
        raise InputError(
            "An alignment needs a directory with the files left, right and links (any extension), and optionally "
            "left_attributes and right_attributes; or the OpenEA or SRPRS layout."
        )
    return inputs


def _assign_file_roles(data: str | Path, fold: int) -> dict[str, File]:
    files = find_data_files(data) + [File(path) for path in sorted(Path(data).glob("*fold/*/*"))]
    files = [file for file in files if not re.search(rf"fold[/\\](?!{fold}[/\\])", str(file))]
    files = [file for file in files if not str(file).endswith("SOURCE.txt")]  # a dataset's provenance note
    inputs: dict[str, File] = {}
    for role, patterns in FILE_PATTERNS.items():
        for pattern in patterns:
            matches = [file for file in files if re.fullmatch(pattern, file.stem) and file not in inputs.values()]
            if len(matches) > 1:
                names = ", ".join(file.name for file in matches)
                raise InputError(f"{data} has several files that could be the {role}: {names}.")
            if matches:
                inputs[role] = matches[0]
                break
    return inputs


def read_attributed_graph(
    inputs: dict[str, Any], side: str, columns: Sequence[str] | None, conditions: Sequence[Condition], encoding: str
) -> AttributedGraph:
    attributes: rdf.Triples = []
    unused = []
    if _is_rdf_file(inputs[side]):
        triples, attributes = rdf.read_rdf(inputs[side])
    else:
        if not columns and f"{side}_names" in inputs:
            columns = ("1", "2", "3")
        rows = extract_triples(infer_schema(read_single_table(inputs[side], encoding), columns, conditions))
        triples = list(zip(*(rows.table.decode(rows.codes[:, column]) for column in (HEAD, RELATION, TAIL))))
        unused = [f"column {name} of the {side} graph" for name in rows.unused]

    attribute_source = inputs.get(f"{side}_attributes")
    if _is_rdf_file(attribute_source):
        attributes += rdf.read_rdf(attribute_source).literals
    elif attribute_source is not None:
        entities = {name for head, _, tail in triples for name in (head, tail)}
        attributes += _parse_attributes(read_single_table(attribute_source, encoding), entities)

    labels = {}
    if f"{side}_names" in inputs:
        table = read_single_table(inputs[f"{side}_names"], encoding)
        labels = dict(zip(table.decode_column(0), table.decode_column(1)))
    if not triples and not attributes:
        raise InputError(f"The {side} graph contains no triples.")
    return AttributedGraph(triples, attributes, labels, unused)


def _is_rdf_file(source: Any) -> TypeGuard[File]:
    return isinstance(source, File) and source.suffix in rdf.FORMATS


def _parse_attributes(table: StringTable, entities: Container[str]) -> rdf.Triples:
    """Parse a long table (entity, attribute, value) or a wide table (a row per entity, a column per attribute)."""
    table, header = _find_attribute_header(table, entities)
    if not len(table):
        raise InputError(f"{table.source} contains no attributes.")
    is_too_wide = table.widths > (len(header) or 3)
    if is_too_wide.any() and not table.source.endswith(("_1", "_2")):  # OpenEA's values may contain tabs
        location = table.format_location(int(is_too_wide.argmax()))
        raise InputError(f"{location}: expected entity, attribute and value, or a header with a column `id`.")
    columns = [table.decode_column(index) for index in range(max(3, len(header)))]
    if not header:
        return list(zip(*columns))

    def score_key_column(index: int) -> tuple[bool, int]:
        return header[index].lower() in KEY_COLUMN_NAMES, sum(cell in entities for cell in columns[index])

    key_index = max(range(len(header)), key=score_key_column)
    value_index = next((index for index, name in enumerate(header) if name.lower() in VALUE_COLUMN_NAMES), None)
    other_indices = [index for index in range(len(header)) if index != key_index]
    if len(header) == 3 and value_index in other_indices:
        other_indices.remove(value_index)
        return list(zip(columns[key_index], columns[other_indices[0]], columns[value_index]))
    return [
        (entity, header[index], value)
        for index in other_indices
        for entity, value in zip(columns[key_index], columns[index])
    ]


def _find_attribute_header(table: StringTable, entities: Container[str]) -> tuple[StringTable, list[str]]:
    def is_header(table: StringTable, row: int) -> bool:
        # In a headerless file, `id` could be an attribute, but then its column repeats it.
        return table.widths[row] > 1 and any(
            cell.lower() in (*KEY_COLUMN_NAMES, *VALUE_COLUMN_NAMES) and not is_repeated_in_column(table, row, index)
            for index, cell in enumerate(table.decode_row(row))
        )

    table, header = find_header(table, is_header, entities.__contains__)
    if header:
        return table, header
    attribute_codes = table.get_column_codes(1)
    is_high_cardinality = len(table) > 1 and len(np.unique(attribute_codes)) > len(table) / 2
    if is_high_cardinality and attribute_codes[0] not in attribute_codes[1:] and table.decode_row(0)[0] not in entities:
        raise InputError(
            f"{table.format_location(0)}: this may be a header. If it is, name the column of entities `id`."
        )
    return table, []
