"""What the values of a column look like."""

import re
import reprlib
from collections.abc import Sequence

import numpy as np

from gnnkg.data.io.table import StringTable

SAMPLE_SIZE = 100
MAX_LISTED_COLUMNS = 16
SENTENCES = "sentences"
_PATTERNS = {
    "numbers, which may be weights": r"[-+−]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?",
    "dates": r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}([T ].*)?",
    "UUIDs": r"(?i)(urn:uuid:)?\{?[\da-f]{8}(-?[\da-f]{4}){3}-?[\da-f]{12,}\}?",
}
_SENTENCE = re.compile(r"(\S+\s+){3,}\S*[.!?]|(\S+\s+){7,}\S+|.{6,}[。！？]")


def get_sample(table: StringTable, index: int) -> list[str]:
    """Return the first non-empty cells of a column."""
    codes = table.get_column_codes(index)
    return table.decode(codes[codes.nonzero()][:SAMPLE_SIZE])


def describe_content(table: StringTable, index: int) -> str | None:
    """Describe a column whose values are no names: numbers, dates, UUIDs or sentences. Otherwise return None."""
    sample = get_sample(table, index)
    if sum(bool(_SENTENCE.fullmatch(cell)) for cell in set(sample)) > max(2, len(sample) / 2):
        return SENTENCES
    matches = (name for name, pattern in _PATTERNS.items() if all(re.fullmatch(pattern, cell) for cell in sample))
    return next(matches, None) if sample else None


def is_row_index(table: StringTable, index: int) -> bool:
    cells = table.decode(table.get_column_codes(index)[:1000])
    return len(cells) > 2 and any(cells == list(map(str, range(start, start + len(cells)))) for start in (0, 1))


def format_sample_values(table: StringTable, index: int, max_count: int) -> str:
    values = table.decode(np.unique(table.get_column_codes(index))[: max_count + 1])
    return ", ".join([*map(reprlib.repr, values[:max_count]), *(["…"] if len(values) > max_count else [])])


def format_columns(table: StringTable, header: Sequence[str]) -> str:
    """List the number, the name and sample values of each column."""
    column_count = max(len(header), table.widths.max())
    titles = [" ".join([str(index + 1), *header[index : index + 1]]) for index in range(column_count)]
    columns = [
        f"{title} ({format_sample_values(table, index, 2)})" for index, title in enumerate(titles[:MAX_LISTED_COLUMNS])
    ]
    return ", ".join(columns + titles[MAX_LISTED_COLUMNS:])
