"""RDF files, through rdflib."""

import hashlib
import json
import logging
import re
from collections import defaultdict
from typing import Any, NamedTuple
from urllib.parse import quote

from gnnkg.data.io.files import File
from gnnkg.data.rows import normalize_name
from gnnkg.errors import InputError, import_extra

FORMATS = {".nt": "nt", ".ttl": "turtle", ".n3": "n3", ".rdf": "xml", ".owl": "xml", ".xml": "xml"}
FORMATS |= {".nq": "nquads", ".trig": "trig", ".jsonld": "json-ld"}
QUAD_FORMATS = ("nquads", "trig", "json-ld")
# Relative IRIs resolve only against a base that has a path, which is then replaced by a shorter one.
PARSER_BASE = "http://base.invalid/"
DISPLAYED_BASE = "urn:base:"
LABEL = "http://www.w3.org/2000/01/rdf-schema#label"
Triples = list[tuple[str, str, str]]


class Statements(NamedTuple):
    """The statements whose object is a resource, and those whose object is a literal."""

    triples: Triples
    literals: Triples


def read_rdf(file: File) -> Statements:
    rdflib = import_extra("rdflib", "rdf")
    logging.getLogger("rdflib.term").setLevel(logging.ERROR)  # ill-typed literals are only strings here
    rdf_format = FORMATS[file.suffix]
    graph = rdflib.Dataset() if rdf_format in QUAD_FORMATS else rdflib.Graph()
    content = file.read_bytes().removeprefix(b"\xef\xbb\xbf")
    try:
        if rdf_format == "json-ld":
            content = json.dumps(json.loads(content, object_hook=_require_inline_context)).encode()
        graph.parse(data=content, format=rdf_format, publicID=DISPLAYED_BASE if rdf_format == "xml" else PARSER_BASE)
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    except Exception as error:  # each of rdflib's parsers has its own exception types
        raise InputError(f"{file} is not valid RDF: {' '.join(str(error).split())[:200]}") from error
    triples = {statement[:3] for statement in graph}  # without the graph of a quad
    blank_node_names = _name_blank_nodes(triples, rdflib.BNode)
    statements = Statements([], [])
    for triple in triples:
        head, relation, tail = (
            blank_node_names.get(term) or normalize_name(str(term).replace(PARSER_BASE, DISPLAYED_BASE))
            for term in triple
        )
        destination = statements.literals if isinstance(triple[2], rdflib.Literal) else statements.triples
        destination.append((head, relation, tail))
    return Statements(sorted(statements.triples), sorted(statements.literals))


def _require_inline_context(json_object: dict[str, Any]) -> dict[str, Any]:
    """Reject a JSON-LD object that refers to an external context, which rdflib would download."""
    values = [json_object.get("@context"), json_object.get("@import")]
    while values:
        value = values.pop()
        if isinstance(value, str):
            raise InputError(f"the JSON-LD context {value!r} is external, and is not fetched. Copy it into the file.")
        if isinstance(value, list):
            values += value
    return json_object


def format_iri(name: str, graph: str) -> str:
    """Format a name as an N-Triples term. A name that is not an IRI becomes `urn:<graph>:<name>`."""
    if re.match(r"[A-Za-z][A-Za-z0-9+.-]*:", name):
        return "<" + re.sub(r'[\x00-\x20<>"{}|^`\\]', lambda match: quote(match[0], safe=""), name) + ">"
    return f"<urn:{graph}:{quote(name, safe='')}>"


def _name_blank_nodes(triples: set[Any], blank_node_type: type) -> dict[Any, str]:
    """Name blank nodes by color refinement, as rdflib's random names would differ between reads."""
    neighbors = defaultdict(list)
    for head, relation, tail in triples:
        for node, direction, neighbor in (head, ">", tail), (tail, "<", head):
            if isinstance(node, blank_node_type):
                neighbors[node].append((direction + str(relation), neighbor))
    names = dict.fromkeys(neighbors, "")
    while True:
        refined_names = {}
        for node, edges in neighbors.items():
            signature = sorted(edge_label + names.get(neighbor, str(neighbor)) for edge_label, neighbor in edges)
            refined_names[node] = "_:" + hashlib.sha1(repr((names[node], signature)).encode()).hexdigest()[:12]
        if len(set(refined_names.values())) == len(set(names.values())):
            return refined_names
        names = refined_names
