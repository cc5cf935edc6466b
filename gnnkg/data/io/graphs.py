"""networkx graphs, and the file formats that networkx reads."""

import dataclasses
import io
from typing import Any
from xml.etree import ElementTree

from gnnkg.data.io.column_content import SENTENCES, describe_content
from gnnkg.data.io.files import File
from gnnkg.data.io.records import convert_records, format_cell
from gnnkg.data.io.table import TRIPLE_HEADER, StringTable
from gnnkg.data.rows import normalize_name
from gnnkg.errors import InputError

FORMATS = {".graphml": "GraphML", ".gexf": "GEXF", ".gml": "GML"}
RELATION_ATTRIBUTES = ("relation", "predicate", "type", "edge_type", "label")
DEFAULT_RELATION = "linked"


def read_graph_file(file: File) -> StringTable:
    import networkx as nx
    from networkx.readwrite.gexf import GEXFReader

    stream = io.BytesIO(file.read_bytes())
    try:
        if file.suffix == ".graphml":
            graph = nx.read_graphml(stream, force_multigraph=True)
        elif file.suffix == ".gexf":
            reader = GEXFReader()
            reader.simple_graph = False  # keeps the edge keys
            graph = reader(stream)
        else:
            graph = nx.parse_gml(stream.read().decode("utf-8-sig"), label=None)
            labels = nx.get_node_attributes(graph, "label")
            if len(set(labels.values())) == len(graph):  # GML's ids are integers, so its labels are the names
                graph = nx.relabel_nodes(graph, labels)
    except (nx.NetworkXError, ElementTree.ParseError, LookupError, ValueError, TypeError) as error:
        raise InputError(f"{file} cannot be read as {FORMATS[file.suffix]}: {error}") from error
    # A file's edge keys are usually unique ids. Only keys that repeat are relations.
    keys = [key for _, _, key in graph.edges(keys=True)] if graph.is_multigraph() else []
    return convert_networkx_graph(graph, str(file), use_keys=len(set(keys)) < len(keys))


def convert_networkx_graph(graph: Any, source: str = "the graph", use_keys: bool = True) -> StringTable:
    """Convert a graph to a table with a column per edge attribute. An undirected edge gives two rows.

    Args:
        use_keys: Whether the string keys of a multigraph may be its relations.
    """
    if len({normalize_name(str(node)) for node in graph}) < len(graph):
        raise InputError(f"Two nodes of {source} have the same name when converted to strings.")
    edges = list(graph.edges(data=True))
    relations = _find_relations(graph, [attributes for _, _, attributes in edges], use_keys)
    records = []
    for index, (head, tail, attributes) in enumerate(edges):
        directions = [(head, tail)] if graph.is_directed() or head == tail else [(head, tail), (tail, head)]
        for first, second in directions:
            if relations is None:  # names without a role, so that the reader asks for the columns
                records.append(attributes | {"u": str(first), "v": str(second)})
            else:
                attribute_name, values = relations
                others = {key: value for key, value in attributes.items() if key != attribute_name}
                records.append(others | {"head": str(first), "relation": values[index], "tail": str(second)})
    table = convert_records(source, records, ["u", "v"] if relations is None else TRIPLE_HEADER)
    node_records = [attributes | {"node id": str(node)} for node, attributes in graph.nodes(data=True) if attributes]
    nodes = convert_records(f"the nodes of {source}", node_records, ["node id"])
    return dataclasses.replace(table, unit="edge", nodes=nodes, requires_columns=relations is None)


def _find_relations(graph: Any, records: list[dict[str, Any]], use_keys: bool) -> tuple[str | None, list[str]] | None:
    """Return the edge attribute that is the relation, if any, and each edge's relation; None if that is ambiguous."""
    table = convert_records("", records)
    header = table.header or []
    contents = {name: describe_content(table, index) for index, name in enumerate(header)}
    for name in RELATION_ATTRIBUTES:
        if name in contents and contents[name] != SENTENCES:
            return name, [format_cell(record.get(name)) for record in records]
    if use_keys and graph.is_multigraph() and any(isinstance(key, str) for _, _, key in graph.edges(keys=True)):
        return None, [str(key) for _, _, key in graph.edges(keys=True)]
    string_attributes = {str(name) for record in records for name, value in record.items() if isinstance(value, str)}
    if any(not contents[name] for name in string_attributes - {"id", "description"}):
        return None
    return None, [DEFAULT_RELATION] * len(records)
