"""Row conditions (`--where`), and the columns that require one."""

import operator
import re
import shlex
import unicodedata
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from gnnkg.data.io.column_content import is_row_index
from gnnkg.data.io.header import normalize_column_name
from gnnkg.data.io.table import LIST_SEPARATOR, StringTable
from gnnkg.errors import InputError

ANY_VALUE = "*"
MAX_FLAG_VALUES = 8  # a column with more distinct values is no flag
_COMPARISONS: dict[str, Any] = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_TRUE_VALUES = {"1", "1.0", "+1", "true", "t", "yes", "y", "wahr", "vrai", "verdadero"}
_FALSE_VALUES = {"0", "0.0", "false", "f", "no", "n", "falsch", "faux", "falso"}
_NEGATIVE_VALUES = _FALSE_VALUES | {"-1", "-1.0", "-", "not", "neg", "negative", "negated", "absent"}
_NEGATIVE_VALUES |= {"incorrect", "invalid", "wrong", "refuted", "rejected", "retracted", "deprecated"}
_NEGATION_NAME = re.compile(r"negat|^(is)?(not|neg|false|fake)$|modifier|qualifier|deprecat|retract|obsolete|refuted")
_WEIGHT_NAME = re.compile(r"weight|score|confidence|^conf$|prob|strength|value|rating|sign|label|truth|^[wy]$|^\d+$")
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)(e[-+]?\d{1,4})?", re.IGNORECASE)
# Thousands separators are unambiguous if they are spaces, or precede a different decimal separator.
_GROUPED_NUMBER = re.compile(r"[-+]?\d{1,3}(?:([.,])\d{3}(?:\1\d{3})*(?!\1)[.,]\d+|(?: \d{3})+(?:[.,]\d+)?)")
_NUMERIC_IDENTIFIER = re.compile(r"0\d.*|\d+e\d+")  # such as 007 and 2310009E13


class Condition(NamedTuple):
    column: str
    operator: str
    value: str

    @classmethod
    def parse(cls, text: str) -> Condition:
        match = re.fullmatch(r"\s*(.+?)\s*(>=|<=|!=|==?|>|<)\s*(.*?)\s*", text)
        if not match or (match[2] in _COMPARISONS and parse_number(match[3]) is None):
            raise InputError(
                f"--where takes a condition such as 'label=1', 'status!=a|b' or 'weight>0.5', got {text!r}."
            )
        return cls(match[1], match[2].replace("==", "="), match[3])

    def __str__(self) -> str:
        return shlex.quote("".join(self))

    def evaluate(self, table: StringTable, index: int, is_identifier: bool = False) -> np.ndarray:
        """Return a `[num_rows]` mask of the rows whose cell in column `index` meets the condition.

        Args:
            is_identifier: The column contains names, which are never equal as numbers.
        """
        codes, value_index = np.unique(table.get_column_codes(index), return_inverse=True)
        values = table.decode(codes)
        if self.operator not in _COMPARISONS:
            return (self._match_values(values, is_identifier) == (self.operator == "="))[value_index]
        numbers = [parse_number(value) for value in values]
        if None in numbers:
            row = int(np.array([number is None for number in numbers])[value_index].argmax())
            raise InputError(
                f"{table.format_location(row)}: --where {self} needs a number, got {values[value_index[row]]!r}."
            )
        threshold = parse_number(self.value)
        return np.array([_COMPARISONS[self.operator](number, threshold) for number in numbers], bool)[value_index]

    def _match_values(self, values: list[str], is_identifier: bool) -> np.ndarray:
        if self.value == ANY_VALUE:
            return np.ones(len(values), bool)
        values = [value.casefold() for value in values]
        options = {option.strip().casefold() for option in self.value.split("|")}
        # An option that occurs verbatim means only itself, as 1.10 is not version 1.1. Flags mix 1 and 1.0.
        numeric_options = (options - set(values)) | (options & {"0", "1", "-1"})
        numbers = set() if is_identifier else set(map(_parse_quantity, numeric_options)) - {None}
        return np.array(
            [value in options or bool(numbers and _parse_quantity(value) in numbers) for value in values], bool
        )


def parse_number(text: str) -> Decimal | None:
    """Parse a number exactly. A comma is a decimal separator, unless it could be a thousands separator."""
    text = unicodedata.normalize("NFKC", text).replace("\u2212", "-")
    if grouped := _GROUPED_NUMBER.fullmatch(text):
        text = text.replace(grouped[1] or " ", "")
    if not _NUMBER.fullmatch(text) or re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", text):
        return None
    return Decimal(text.replace(",", "."))


def _parse_quantity(text: str) -> Decimal | None:
    return None if _NUMERIC_IDENTIFIER.fullmatch(text) else parse_number(text)


def find_required_condition(table: StringTable, index: int, name: str) -> Condition | None:
    """Return the condition that keeps the true rows, if column `index` may mark some rows as false."""
    normalized_name = normalize_column_name(name)
    if normalized_name in ("id", "index", "key") or is_row_index(table, index):
        return None
    values = table.get_distinct_values(index)
    if _NEGATION_NAME.search(normalized_name):
        unmarked = [value for value in values if value.casefold() in _FALSE_VALUES or not value]
        return None if unmarked == values else Condition(name, "=", "|".join(unmarked))
    is_categorical = len(values) <= MAX_FLAG_VALUES
    if is_categorical:
        true_values = [value for value in values if value.casefold() in _TRUE_VALUES]
        other_values = {value.casefold() for value in values if value not in (*true_values, *table.error_values)}
        if true_values and other_values <= _NEGATIVE_VALUES | {""}:
            return None if true_values == values else Condition(name, "=", "|".join(true_values))
    is_nested = index in table.nested_columns
    is_weight = bool(_WEIGHT_NAME.search(normalized_name))
    if not (is_categorical or is_nested or is_weight):
        return None
    numbers = {number for value in values if (number := parse_number(value)) is not None}
    if is_weight and min(numbers, default=1) <= 0:
        return Condition(name, ">", "0")
    if numbers - {0, 1, -1} and not is_weight and len(numbers) >= len(values) - 1:
        values = [value for value in values if parse_number(value) is None]  # among measurements, 0 is one too
    if is_nested:
        words = _NEGATIVE_VALUES - {"0", "0.0", "-1", "-1.0"}
        negative_values = [value for value in values if words.intersection(value.casefold().split(LIST_SEPARATOR))]
    else:
        negative_values = [value for value in values if is_categorical and value.casefold() in _NEGATIVE_VALUES]
    return Condition(name, "!=", "|".join(negative_values)) if negative_values else None
