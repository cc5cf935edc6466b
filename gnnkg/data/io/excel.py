"""Excel workbooks."""

import dataclasses
import datetime
import io
import re
import warnings
import zipfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, override

import numpy as np
import openpyxl
from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.utils import get_column_letter
from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

from gnnkg.data.io.files import File
from gnnkg.data.io.layouts import SUGGESTIONS, find_layout
from gnnkg.data.io.table import StringTable
from gnnkg.data.io.text import unescape_formulas
from gnnkg.errors import InputError

MAX_EMPTY_COLUMN = 64  # empty columns beyond this one are removed, so that a distant cell costs no memory
STYLES_MEMBER = "xl/styles.xml"
_FORMAT_TOKEN = re.compile(r'"([^"]*)"|\\(.)|([-:/ ()])|0')
Cells = dict[int, dict[int, Any]]  # values by row number and column number


class _SheetParser(WorkSheetParser):
    """Streams the stored cells. openpyxl's public iterators fill the bounding box, and omit merges or formulas."""

    @override
    def parse_cell(self, element: Any) -> dict[str, Any]:
        cell = super().parse_cell(element)
        if cell["value"] is None and cell["data_type"] != "str" and element.find(FORMULA_TAG) is not None:
            cell["data_type"] = "f"
        return cell


def read_sheets(file: File) -> dict[str, StringTable]:
    """Read the sheets by name, except hidden ones, empty ones, and notes in a single column."""
    content = io.BytesIO(file.read_bytes())
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which are irrelevant
            _prepare_archive(file, content)
            workbook = openpyxl.load_workbook(content, read_only=True, data_only=True)
            sheets = [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]
            sources = [f"{file}, sheet {sheet.title!r}" if len(sheets) > 1 else str(file) for sheet in sheets]
            contents = [_read_cells(source, sheet) for source, sheet in zip(sources, sheets)]
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, LookupError, ValueError, TypeError, SyntaxError, OSError) as error:
        raise InputError(f"{file} cannot be read as an Excel workbook ({error}). Save it as .xlsx or CSV.") from error
    tables = {
        sheet.title: _make_table(source, cells, error_values)
        for sheet, source, (cells, error_values) in zip(sheets, sources, contents)
        if cells
    }
    return {name: table for name, table in tables.items() if table.widths.max() > 1} or tables


def get_only_sheet(file: File, sheets: dict[str, StringTable]) -> StringTable:
    if len(sheets) > 1:
        raise InputError(
            f"{file} has several sheets ({', '.join(sheets)}). Save the one to read as a separate file, or if they "
            "are splits, name them train, valid and test."
        )
    return next(iter(sheets.values()), StringTable.from_rows(str(file), []))


def _prepare_archive(file: File, content: io.BytesIO) -> None:
    """Check the workbook's size, and complete the empty `<fill/>` styles, which Excel accepts and openpyxl does not."""
    with zipfile.ZipFile(content) as archive:
        file.require_size_within_limit(sum(member.file_size for member in archive.infolist()), len(content.getvalue()))
        styles = archive.read(STYLES_MEMBER) if STYLES_MEMBER in archive.namelist() else b""
    styles, count = re.subn(rb"<(\w+:|)fill\s*(/>|>\s*</\1fill>)", rb"<\1fill><\1patternFill/></\1fill>", styles)
    if count:
        with zipfile.ZipFile(content, "a") as archive:
            archive.writestr(STYLES_MEMBER, styles)  # the last member of a name is the one that is read


def _read_cells(source: str, sheet: Any) -> tuple[Cells, frozenset[str]]:
    """Return the values of the non-blank cells, and those of the error cells."""
    workbook = sheet.parent
    cells: Cells = defaultdict(dict)
    error_values = set()
    with sheet._get_source() as stream:
        parser = _SheetParser(
            stream, sheet._shared_strings, True, workbook.epoch, workbook._date_formats, workbook._timedelta_formats
        )
        for cell in (ReadOnlyCell(sheet, **fields) for _, row in parser.parse() for fields in row):
            if cell.data_type == "f":
                raise InputError(
                    f"{source}, cell {get_column_letter(cell.column)}{cell.row}: the formula has no saved value. "
                    "Open the workbook in a spreadsheet program and save it, or replace its formulas by values."
                )
            if cell.value is not None and str(cell.value).strip():
                cells[cell.row][cell.column] = _apply_number_format(cell) if cell.data_type == "n" else cell.value
                if cell.data_type == "e":
                    error_values.add(cell.value)
    if parser.merged_cells:
        _fill_merged_cells(cells, parser.merged_cells.mergeCell)
    return cells, frozenset(error_values)


def _apply_number_format(cell: Any) -> Any:
    """Format an integer as it is displayed, if its format pads it with zeros as `0000000` or `"GO:"0000000` does."""
    if cell.value != int(cell.value):
        return cell.value
    number_format = cell.number_format
    if cell.value < 0 or "00" not in number_format or _FORMAT_TOKEN.sub("", number_format):
        return int(cell.value)
    tokens = list(_FORMAT_TOKEN.finditer(number_format))
    digit_count = sum(token[0] == "0" for token in tokens)
    digits = str(int(cell.value)).zfill(digit_count)
    first_length = len(digits) - digit_count + 1  # the first placeholder takes any extra digits
    parts = iter([digits[:first_length], *digits[first_length:]])
    return "".join(token[token.lastindex] if token.lastindex else next(parts, "") for token in tokens)


def _fill_merged_cells(cells: Cells, ranges: list[Any]) -> None:
    """Copy each merged value to its range, in the rows that have other cells. A merged title stays one cell."""
    columns = {column for row in cells.values() for column in row}
    last_row = max(cells, default=0)
    for merged in ranges:
        value = cells.get(merged.min_row, {}).get(merged.min_col)
        merged_columns = {column for column in columns if merged.min_col <= column <= merged.max_col}
        for row_number in range(merged.min_row, min(merged.max_row, last_row) + 1):
            if value is not None and cells.get(row_number, {}).keys() - merged_columns:
                cells[row_number] |= dict.fromkeys(merged_columns, value)


def _make_table(source: str, cells: Cells, error_values: frozenset[str]) -> StringTable:
    _warn_of_converted_dates(source, cells)
    columns = sorted({*range(1, MAX_EMPTY_COLUMN), *(column for row in cells.values() for column in row)})
    width_by_column = {column: width for width, column in enumerate(columns, 1)}
    row_numbers = sorted(cells)

    def iterate_rows() -> Iterator[list[str]]:
        for row in map(cells.__getitem__, row_numbers):
            yield [_format_value(row.get(column, "")) for column in columns[: width_by_column[max(row)]]]

    table = StringTable.from_rows(source, iterate_rows(), unit="row")
    table = dataclasses.replace(table, line_numbers=np.array(row_numbers), error_values=error_values)
    return unescape_formulas(table) if find_layout(table.decode_row(0))[0] is SUGGESTIONS else table


def _warn_of_converted_dates(source: str, cells: Cells) -> None:
    cell_counts = Counter(column for row in cells.values() for column in row)
    date_rows = defaultdict(list)
    for row_number, row in cells.items():
        for column, value in row.items():
            if isinstance(value, datetime.datetime):
                date_rows[column].append(row_number)
    for column, row_numbers in date_rows.items():
        if 2 * len(row_numbers) < cell_counts[column] - 2:
            date = _format_value(cells[row_numbers[0]][column])
            message = f"{source}, row {row_numbers[0]}: {date} is a date among names."
            warnings.warn(f"{message} Excel converts names such as SEPT2 to dates.", stacklevel=1)


def _format_value(value: Any) -> str:
    return value.isoformat(" ").removesuffix(" 00:00:00") if isinstance(value, datetime.datetime) else str(value)
