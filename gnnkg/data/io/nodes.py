"""Labels and entity types, from label files, node tables and the columns of a table of triples."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from gnnkg.data.io import rdf
from gnnkg.data.io.column_mapping import get_column_name
from gnnkg.data.io.files import File
from gnnkg.data.io.labels import NodeSchema, infer_node_schema
from gnnkg.data.io.sources import read_file_table
from gnnkg.data.io.table import StringTable
from gnnkg.data.io.text import EncodingError
from gnnkg.data.io.triple_table import TripleTable, get_id_space
from gnnkg.data.io.typed_ids import NUMERIC_ID, decode_entity_values, qualify_id
from gnnkg.datasets.catalog import LABEL_FILES
from gnnkg.errors import InputError


class MetadataReader:
    """Collects labels and entity types.

    A later label replaces an earlier one, and a node table's types replace those beside the triples.

    Attributes:
        unused: Descriptions of the columns that were ignored.
    """

    def __init__(self, entities: Iterable[str], relations: Iterable[str], encoding: str) -> None:
        self.entities = set(entities)
        self.relations = set(relations)
        self.encoding = encoding
        self.labels: dict[str, str] = {}
        self.relation_labels: dict[str, str] = {}
        self.unused: list[str] = []
        self._triple_types: dict[str, set[str]] = defaultdict(set)
        self._node_types: dict[str, set[str]] = defaultdict(set)
        self._first_rows: dict[str, tuple[str, str]] = {}  # the label and types of each numeric id's first node row

    def get_entity_types(self) -> dict[str, list[str]]:
        types_by_name = self._triple_types | {name: types for name, types in self._node_types.items() if types}
        return {name: sorted(types) for name, types in sorted(types_by_name.items())}

    def read_triple_columns(self, triples: TripleTable) -> None:
        """Read the labels and types that a table of triples has beside its entities."""
        self.labels |= {
            name: label for name, label in decode_entity_values(triples, triples.label_codes) if label != name
        }
        for name, cell in decode_entity_values(triples, triples.type_codes):
            self._triple_types[name] |= _parse_types(cell)

    def read_nodes(self, source: File | StringTable, is_explicit: bool = False, is_embedded: bool = False) -> None:
        """Read a node table.

        Args:
            is_explicit: The user named the table, so it must give types to some entities.
            is_embedded: The table is part of a graph's file, so its unnamed columns are arbitrary attributes.
        """
        table = self._read_table(source) if isinstance(source, File) else source
        unqualified_names = {name.partition(":")[2] for name in self.entities} - {""}
        known_names = self.entities | set(filter(NUMERIC_ID.fullmatch, unqualified_names))
        schema = infer_node_schema(table, known_names, expects_types=True, use_unnamed=not is_embedded)
        id_space = get_id_space(get_column_name(schema.header, schema.id_column))
        is_listed = False
        for identifier, label, types in _iterate_rows(schema):
            name = qualify_id(identifier, id_space or types)
            name = name if name in self.entities else identifier
            if name in self.entities:
                is_listed = True
                self._require_one_entity(table, name, label, types)
                self._node_types[name] |= _parse_types(types)
                if label:
                    self.labels[name] = label
        if is_explicit and not is_listed:
            raise InputError(f"{table.source} lists no entity of the data. It needs a column of the triples' ids.")
        if is_explicit and schema.type_column is None:
            raise InputError(
                f"{table.source} has no column of entity types. Name it 'type', or for labels, use --labels."
            )
        self._add_unused_columns(schema, {schema.id_column, schema.label_column, schema.type_column})

    def read_labels(self, file: File, is_explicit: bool = False) -> None:
        """Read a table of identifiers and labels, or the `rdfs:label` statements of an RDF file."""
        known_names = self.entities | self.relations
        if file.suffix in rdf.FORMATS:
            pairs = [(name, text) for name, predicate, text in rdf.read_rdf(file).literals if predicate == rdf.LABEL]
        else:
            schema = infer_node_schema(self._read_table(file), known_names, expects_types=False)
            if file.name in LABEL_FILES and schema.label_column is None:  # these formats have an id, then its label
                schema = schema._replace(id_column=0, label_column=1)
            pairs = [(name, label) for name, label, _ in _iterate_rows(schema)]
            self._add_unused_columns(schema, {schema.id_column, schema.label_column})
        labels = {name: label for name, label in pairs if label and name in known_names}
        if is_explicit and not labels:
            raise InputError(
                f"{file} labels nothing in the data. Each row needs an identifier, then its label, which is not a "
                "number, a UUID or an entity type."
            )
        is_for_entities, is_for_relations = self._classify_label_file(file, labels.keys())
        if is_for_entities:
            self.labels |= {name: label for name, label in labels.items() if name in self.entities}
        if is_for_relations:
            self.relation_labels |= {name: label for name, label in labels.items() if name in self.relations}

    def _read_table(self, file: File) -> StringTable:
        try:
            return read_file_table(file, self.encoding, "\t,;|")
        except EncodingError as error:
            raise EncodingError(error.problem, "--label-encoding") from None

    def _require_one_entity(self, table: StringTable, name: str, label: str, types: str) -> None:
        if label and types and NUMERIC_ID.fullmatch(name):
            first_label, first_types = self._first_rows.setdefault(name, (label, types))
            if first_label != label and first_types != types:
                raise InputError(
                    f"{table.source}: the id {name!r} stands for two entities, {first_label!r} ({first_types}) and "
                    f"{label!r} ({types}).\nMake the ids unique, or give the triples head_type and tail_type columns."
                )

    def _add_unused_columns(self, schema: NodeSchema, used_columns: set[int | None]) -> None:
        table = schema.table
        for index in table.get_filled_columns():
            if (
                index not in used_columns
                and (table.get_column_codes(index) != table.get_column_codes(schema.id_column)).any()
            ):
                self.unused.append(f"column {get_column_name(schema.header, index)} of {table.source}")

    def _classify_label_file(self, file: File, names: Collection[str]) -> tuple[bool, bool]:
        """Return whether a file labels entities, and whether relations. If they share numeric ids, it is only one."""
        if not any(name.isdecimal() for name in self.entities.intersection(self.relations, names)):
            return True, True
        is_for_entities = bool(re.search("entit|node|^ent|concept", file.name))
        is_for_relations = bool(re.search("rel|predicate|edge|propert", file.name))
        if is_for_entities == is_for_relations:
            is_for_entities = not self.relations.issuperset(names)
            is_for_relations = self.relations == set(names) != self.entities
        if is_for_entities == is_for_relations:
            raise InputError(f"{file} could label entities or relations, which share ids. Put either word in its name.")
        return is_for_entities, is_for_relations


def _parse_types(cell: str) -> set[str]:
    """Split a cell such as `Gene`, `Gene|Protein`, `Gene;Protein` or `:Gene:Protein`."""
    return set(filter(None, map(str.strip, re.split(r"[|;:]" if cell.startswith(":") else r"[|;]", cell))))


def _iterate_rows(schema: NodeSchema) -> Iterator[tuple[str, str, str]]:
    """Yield each row's identifier, label and types. A missing column or a spreadsheet error gives an empty string."""
    table = schema.table

    def decode_cells(index: int | None) -> list[str]:
        cells = [""] * len(table) if index is None else table.decode_column(index)
        return ["" if cell in table.error_values else cell for cell in cells]

    return zip(decode_cells(schema.id_column), decode_cells(schema.label_column), decode_cells(schema.type_column))
