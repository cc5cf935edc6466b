"""Files of known entity matches: a table of pairs, `owl:sameAs` statements, or the Alignment format."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np

from gnnkg.data.io import rdf
from gnnkg.data.io.files import File
from gnnkg.data.io.header import drop_optional_header
from gnnkg.data.io.sources import read_single_table
from gnnkg.data.io.table import StringTable
from gnnkg.data.io.text import read_text
from gnnkg.data.rows import normalize_name
from gnnkg.errors import InputError, make_unknown_name_error


class NamePair(NamedTuple):
    first: str
    second: str
    location: str


class Link(NamedTuple):
    pair: tuple[int, int]  # the ids of the left and the right entity
    location: str


def read_links(source: Any, entity_ids: Sequence[dict[str, int]], encoding: str) -> list[Link]:
    """Read links, with either graph's entities in the first column.

    Args:
        entity_ids: The ids by name of the left graph, and of the right graph.
    """
    left_ids, right_ids = entity_ids
    pairs = _read_name_pairs(source, encoding, lambda name: name in left_ids or name in right_ids)
    if not pairs:
        raise InputError(f"{source if isinstance(source, File) else 'The list of links'} contains no links.")
    forward_count = sum(pair.first in left_ids and pair.second in right_ids for pair in pairs)
    reverse_count = sum(pair.first in right_ids and pair.second in left_ids for pair in pairs)
    if reverse_count > forward_count:
        pairs = [NamePair(second, first, location) for first, second, location in pairs]
    for left, right, location in pairs:
        for name, side, known_names in (left, "left", left_ids), (right, "right", right_ids):
            if name not in known_names:
                error = make_unknown_name_error(f"entity of the {side} graph", name, known_names)
                raise InputError(f"{location}: {error}")
    return [Link((left_ids[left], right_ids[right]), location) for left, right, location in pairs]


def _read_name_pairs(source: Any, encoding: str, is_entity: Callable[[str], bool]) -> list[NamePair]:
    if not isinstance(source, File) or source.suffix not in rdf.FORMATS:
        return _parse_pair_table(read_single_table(source, encoding), is_entity)
    content = source.read_bytes()
    if rdf.FORMATS[source.suffix] == "xml" and b"entity1" in content:
        return _parse_alignment_format(source, content)
    if b"sameAs" in content or b"exactMatch" in content:
        return [
            NamePair(head, tail, str(source))
            for head, relation, tail in rdf.read_rdf(source).triples
            if relation.endswith(("#sameAs", "#exactMatch"))
        ]
    return _parse_prefixed_pairs(read_text(source, encoding, "\t"), content)


def _parse_prefixed_pairs(table: StringTable, content: bytes) -> list[NamePair]:
    """Parse Turtle prefix declarations followed by bare pairs, as some benchmarks provide them."""
    prefixes = dict(re.findall(r"@prefix (\w*:) <(.*)>", content.decode(errors="replace")))

    def expand_prefix(name: str) -> str:
        return re.sub(r"^\w*:", lambda match: prefixes.get(match[0], match[0]), name).strip("<>")

    table = table.select(np.array([not cell.startswith("@prefix") for cell in table.decode_column(0)], bool))
    pairs = _parse_pair_table(table, lambda name: ":" in name)
    return [NamePair(expand_prefix(first), expand_prefix(second), location) for first, second, location in pairs]


def _parse_pair_table(table: StringTable, is_entity: Callable[[str], bool]) -> list[NamePair]:
    table, _ = drop_optional_header(table, is_entity)
    if (table.widths != 2).any():
        row = int((table.widths != 2).argmax())
        raise InputError(
            f"{table.format_location(row)}: a link is two names, and this row has {table.widths[row]} fields."
        )
    locations = [table.format_location(row) for row in range(len(table))]
    return list(map(NamePair, table.decode_column(0), table.decode_column(1), locations))


def _parse_alignment_format(file: File, content: bytes) -> list[NamePair]:
    try:
        cells = ElementTree.fromstring(content).findall(".//{*}Cell")
    except ElementTree.ParseError as error:
        raise InputError(f"{file} is not valid XML: {error}") from error
    pairs = []
    for cell_number, cell in enumerate(cells, 1):
        location = f"{file}, cell {cell_number}"
        elements = cell.findall("{*}entity1") + cell.findall("{*}entity2")
        names = [normalize_name(value) for element in elements for value in element.attrib.values()]
        if len(names) != 2:
            raise InputError(f"{location}: expected one entity1 and one entity2.")
        if cell.findtext("{*}relation", "=").strip() == "=":
            pairs.append(NamePair(names[0], names[1], location))
    return pairs
