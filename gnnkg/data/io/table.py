"""A dictionary-encoded table of strings, to which every input format is converted."""

import dataclasses
import itertools
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gnnkg.data.rows import normalize_name

EMPTY = 0  # the code of an empty or missing cell
LIST_SEPARATOR = ";"  # between the items of a cell that is a list in its source
TRIPLE_HEADER = ["head", "relation", "tail"]
BATCH_SIZE = 2048  # rows converted at once: few enough to stay out of the garbage collector's old generations


@dataclasses.dataclass
class StringTable:
    """Ragged rows of strings, with each distinct string stored once.

    Attributes:
        source: The table's name in error messages.
        dictionary: The distinct strings. The first is empty.
        codes: Each cell's index in `dictionary`. Row i is `codes[starts[i]:starts[i] + widths[i]]`.
        line_numbers: Each row's number in the source, counted in `unit`.
        header: The column names, if the source stores them apart from its rows.
        nested_columns: The indices of the columns whose cells are lists or objects in the source.
        error_values: The strings that stand for a spreadsheet's error cells.
        requires_columns: Whether the source leaves the column roles open, so that they must not be inferred.
        nodes: The node table, if the source has one beside these rows.
        unused: Descriptions of the parts of the source that neither table contains.
    """

    source: str
    dictionary: pa.Array
    codes: np.ndarray
    starts: np.ndarray
    widths: np.ndarray
    line_numbers: np.ndarray
    header: list[str] | None = None
    unit: str = "line"
    nested_columns: frozenset[int] = frozenset()
    error_values: frozenset[str] = frozenset()
    requires_columns: bool = False
    nodes: StringTable | None = None
    unused: Sequence[str] = ()

    @classmethod
    def from_rows(
        cls, source: str, rows: Iterable[Sequence[str]], header: list[str] | None = None, unit: str = "line"
    ) -> StringTable:
        row_type = pa.list_(pa.large_string())
        batches = [pa.array(batch, row_type) for batch in itertools.batched(rows, BATCH_SIZE, strict=False)]
        lists = pa.chunked_array(batches, row_type)
        return cls.from_cells(source, pc.list_flatten(lists), pc.list_value_length(lists).to_numpy(), header, unit)

    @classmethod
    def from_cells(
        cls,
        source: str,
        cells: pa.ChunkedArray,
        widths: np.ndarray,
        header: list[str] | None = None,
        unit: str = "line",
    ) -> StringTable:
        """Build a table from its cells in row-major order, and the `[num_rows]` number of cells in each row."""
        encoded = pa.chunked_array([[""], *cells.chunks], pa.large_string()).dictionary_encode()
        raw_strings = encoded.chunks[-1].dictionary
        raw_codes = np.concatenate([chunk.indices.to_numpy() for chunk in encoded.chunks])[1:]
        starts = widths.cumsum() - widths
        line_numbers = np.arange(1, len(widths) + 1)
        unit = unit if header is None else "row"
        newline_counts = pc.count_substring(raw_strings, "\n").to_numpy()
        if unit == "line" and newline_counts.any():  # a quoted cell can span lines
            line_numbers += np.concatenate([[0], newline_counts[raw_codes].cumsum()])[starts]
        normalized = pa.array(map(normalize_name, raw_strings.to_pylist()), pa.large_string()).dictionary_encode()
        codes = np.append(normalized.indices.to_numpy()[raw_codes], np.int32(EMPTY))
        # Drop trailing empty cells, and the rows that have no other.
        cell_stops = np.where(codes != EMPTY, np.arange(1, len(codes) + 1, dtype=np.int32), 0)
        widths = np.where(widths > 0, np.maximum.reduceat(cell_stops, starts) - starts, 0)
        return cls(source, normalized.dictionary, codes, starts, widths, line_numbers, header, unit).select(widths > 0)

    def __len__(self) -> int:
        return len(self.line_numbers)

    def select(self, rows: np.ndarray | slice) -> StringTable:
        return dataclasses.replace(
            self, starts=self.starts[rows], widths=self.widths[rows], line_numbers=self.line_numbers[rows]
        )

    def extend_dictionary(self, strings: Sequence[str]) -> StringTable:
        """Return the same rows, with `strings` at the end of the dictionary."""
        dictionary = pa.concat_arrays([self.dictionary, pa.array(strings, self.dictionary.type)])
        return dataclasses.replace(self, dictionary=dictionary)

    def match_dictionary(self, pattern: str) -> np.ndarray:
        """Return a `[len(dictionary)]` mask of the strings that contain a match of the RE2 `pattern`."""
        return pc.match_substring_regex(self.dictionary, pattern).to_numpy(zero_copy_only=False)

    def replace_strings(self, pattern: str, replacement: str) -> StringTable:
        """Apply an RE2 substitution to every cell."""
        encoded = pc.replace_substring_regex(self.dictionary, pattern, replacement).dictionary_encode()
        return dataclasses.replace(self, dictionary=encoded.dictionary, codes=encoded.indices.to_numpy()[self.codes])

    def get_filled_columns(self) -> list[int]:
        return [index for index in range(self.widths.max(initial=0)) if self.get_column_codes(index).any()]

    def get_column_codes(self, index: int) -> np.ndarray:
        """Return the `[num_rows]` codes of a column."""
        return self.codes[np.where(index < self.widths, self.starts + index, -1)]

    def decode(self, codes: np.ndarray) -> list[str]:
        """Decode `codes`."""
        return self.dictionary.take(codes).to_pylist()

    def decode_column(self, index: int) -> list[str]:
        return self.decode(self.get_column_codes(index))

    def get_distinct_values(self, index: int) -> list[str]:
        """Return the distinct strings of a column."""
        return self.decode(np.flatnonzero(np.bincount(self.get_column_codes(index))))

    def decode_row(self, index: int) -> list[str]:
        """Decode a row."""
        return self.decode(self.codes[self.starts[index] :][: self.widths[index]])

    def format_location(self, row: int) -> str:
        """Format the location of a row, for an error message."""
        return f"{self.source}, {self.unit} {self.line_numbers[row]}"
