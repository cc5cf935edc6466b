"""Functions and settings that tests share."""

from pathlib import Path

QUICK_SETTINGS = {"epochs": 3, "hidden_channels": 16, "progress": False, "device": "cpu"}


def write_file(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def decode_triples(data, triples=None):
    """Return triples as a set of (head, relation, tail) names."""
    triples = data.concat_splits() if triples is None else triples
    return {(data.entities[h], data.relations[r], data.entities[t]) for r, h, t in triples}
