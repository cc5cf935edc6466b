"""Delimited text, including SIF."""

import csv
import dataclasses
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from gnnkg.data.io.files import File
from gnnkg.data.io.header import drop_comments, find_named_columns
from gnnkg.data.io.table import TRIPLE_HEADER, StringTable
from gnnkg.errors import InputError, format_names

MAX_LINE_LENGTH = 2**20  # characters
SEPARATORS = "\t,;| "
PREVIEW_LINES = 200  # determine the separator and the quoting
_QUOTED = re.compile(r'"([^"]|"")*"')
# The header of a CSV file that gnnkg exported: as written, or as a spreadsheet saves a list of suggestions again.
_EXPORT_HEADER = re.compile(r'"[a-z_]+"(,"[a-z_\d]+")+\n|head([,;\t])relation\2tail\2score\2precision\b')


class EncodingError(InputError):
    """Text that is not in the stated encoding."""

    def __init__(self, problem: str, option: str = "--encoding") -> None:
        super().__init__(f"{problem}. Name its encoding, as in {option} cp1252 or {option} utf-16.")
        self.problem = problem


def read_text(file: File, encoding: str = "utf-8", separators: str = SEPARATORS) -> StringTable:
    """Split a delimited text file into cells."""
    lines = read_lines(file, encoding)
    preview = list(itertools.islice(lines, PREVIEW_LINES))
    separator_hint = re.fullmatch(r"sep=(.)\s*", preview[0]) if preview else None  # Excel's convention
    if separator_hint:
        preview[0] = "\n"
    sample = [line.rstrip("\n") for line in preview if line.strip()]
    uncommented = [line for line in sample if not line.startswith("#")]
    separator = separator_hint[1] if separator_hint else _detect_separator(uncommented or sample, separators)
    lines = itertools.chain(preview, lines)
    if separator is None:
        return StringTable.from_rows(str(file), ([line[:-1]] for line in lines))
    rows = _split_tsv(lines, uncommented) if separator == "\t" else _split_csv(file, lines, separator)
    table = StringTable.from_rows(str(file), rows)
    return unescape_formulas(table) if preview and _EXPORT_HEADER.match(preview[0]) else table


def unescape_formulas(table: StringTable) -> StringTable:
    """Remove the apostrophe with which an export keeps a spreadsheet from evaluating a name."""
    return table.replace_strings(r"^'('*[=+\-@])", r"\1")


def read_sif(file: File, encoding: str) -> StringTable:
    """Read Cytoscape's SIF, whose lines have a source, a relation and any number of targets, or a single node."""
    table = drop_comments(read_text(file, encoding, "\t"))
    if table.widths.max(initial=0) == 1:  # spaces separate names only in a file without tabs
        table = drop_comments(read_text(file, encoding))
    if not len(table) or len(find_named_columns(table.decode_row(0))) == 3:
        return table
    triples = []
    source_rows = []
    isolated_nodes = []
    for row in range(len(table)):
        source, *cells = table.decode_row(row)
        if not cells:
            isolated_nodes.append(source)
            continue
        for target in [cell for cell in cells[1:] if cell] or [""]:
            triples.append((source, cells[0], target))
            source_rows.append(row)
    return dataclasses.replace(
        StringTable.from_rows(str(file), triples, TRIPLE_HEADER),
        line_numbers=table.line_numbers[np.array(source_rows, int)],
        unit="line",
        unused=[f"lines with only a node ({format_names(isolated_nodes, 3)})"] if isolated_nodes else [],
    )


def _split_tsv(lines: Iterator[str], sample: list[str]) -> Iterator[list[str]]:
    """Split at tabs. Quotes belong to a name, unless every cell has them or a spreadsheet must have added them."""
    cells = [cell for line in sample if "\t" in line for cell in line.split("\t") if cell]
    is_always_quoted = all(_QUOTED.fullmatch(cell) or cell.isdigit() for cell in cells)

    def remove_quotes(cell: str) -> str:
        is_quoted = _QUOTED.fullmatch(cell) and (is_always_quoted or '""' in cell[1:-1] or "," in cell)
        return cell[1:-1].replace('""', '"') if is_quoted else cell

    for line in lines:
        row = line[:-1].split("\t")
        yield list(map(remove_quotes, row)) if '"' in line else row


def _split_csv(file: File, lines: Iterator[str], separator: str) -> Iterator[list[str]]:
    space_after_quote = re.compile(f'(?<=[^"]") +(?=[{re.escape(separator)}]|$)')

    def clean_quotes(line: str) -> str:
        return line.replace('"', "'") if line.startswith("# ") else space_after_quote.sub("", line)

    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))
    cleaned_lines = (clean_quotes(line) if '"' in line else line for line in lines)
    reader = csv.reader(cleaned_lines, delimiter=separator, skipinitialspace=True, strict=True)
    line_count = 0
    try:
        for row in reader:
            line_count = reader.line_num
            yield row
    except csv.Error as error:
        raise InputError(f"{file}, line {line_count + 1}: a quote is not closed correctly ({error}).") from None


def _detect_separator(sample: list[str], separators: str) -> str | None:
    """Select the separator that splits the most lines into the same number of cells. A space has lowest precedence."""

    def score_separator(separator: str) -> tuple[bool, bool, float]:
        lines = sample if separator == "\t" else (_QUOTED.sub("x", line) for line in sample)
        histogram = Counter(line.strip(" ").count(separator) for line in lines)
        is_common = histogram.total() - histogram[0] >= len(sample) / 2
        agreement = max((line_count + (count > 1) / 2 for count, line_count in histogram.items() if count), default=0)
        return is_common and separator == "\t", is_common and separator != " ", agreement

    separator = max(separators, key=score_separator)
    return separator if score_separator(separator)[2] else None


def read_lines(file: File, encoding: str) -> Iterator[str]:
    """Read the lines of a text file, each with a final newline."""
    return itertools.chain.from_iterable(_read_line_batches(file, encoding))


def _read_line_batches(file: File, encoding: str) -> Iterator[list[str]]:
    with file.open() as stream:
        try:
            text = io.TextIOWrapper(stream, encoding, "surrogateescape")
        except LookupError:
            raise InputError(f"Unknown encoding {encoding!r}.") from None
        line_count = 0
        while True:
            try:
                block = text.read(MAX_LINE_LENGTH // 2) + text.readline(MAX_LINE_LENGTH + 1)
            except UnicodeError as error:
                raise EncodingError(f"{file} is not {encoding} text ({error})") from None
            if not block:
                return
            if not block.isascii() or "\0" in block:
                if invalid := re.search("[\0\udc80-\udcff]", block):
                    line_number = line_count + block.count("\n", 0, invalid.start()) + 1
                    raise EncodingError(f"{file}, line {line_number}: this is not {encoding} text")
                block = block.replace("\ufeff", "")
            lines = io.StringIO(block if block.endswith("\n") else block + "\n").readlines()
            line_count += len(lines)
            if len(lines[-1]) > MAX_LINE_LENGTH + 1:
                raise InputError(f"{file}, line {line_count}: the line exceeds {MAX_LINE_LENGTH:,} characters.")
            yield lines
