"""Set operations on the rows of integer arrays, and the canonical form of a name."""

import unicodedata

import numpy as np

from gnnkg.indexing import lookup_sorted


def normalize_name(name: str) -> str:
    """Strip surrounding whitespace, replace no-break spaces, and apply Unicode NFC."""
    return unicodedata.normalize("NFC", name.strip().replace("\u00a0", " "))


def encode_rows(rows: np.ndarray) -> np.ndarray:
    """Encode `[num_rows, num_columns]` ids >= -1 as `[num_rows]` keys that keep equality and lexical order."""
    keys = np.zeros(len(rows), np.int64)
    key_range = 1
    for column in rows.T:
        column_range = int(column.max(initial=0)) + 2
        if key_range * column_range >= 2**63:
            keys = np.unique(keys, return_inverse=True)[1]
            key_range = len(rows)
        keys = keys * column_range + (column + 1)
        key_range *= column_range
    return keys


def get_unique_rows(rows: np.ndarray) -> np.ndarray:
    """Return the distinct rows in lexical order."""
    keys = encode_rows(rows)
    order = keys.argsort()
    return rows[order[np.diff(keys[order], prepend=-1) != 0]]


def isin_rows(rows: np.ndarray, other_rows: np.ndarray) -> np.ndarray:
    """Return a `[len(rows)]` mask of the rows that also occur in `other_rows`."""
    keys = encode_rows(np.concatenate([rows, other_rows]))
    return lookup_sorted(np.sort(keys[len(rows) :]), keys[: len(rows)])[1]
