"""Orders the values of a time column. Every reading that fits all values must give the same order."""

import contextlib
import functools
import itertools
import re
from datetime import UTC, datetime
from typing import Any

import numpy as np

from gnnkg.data.io.row_filter import parse_number
from gnnkg.errors import InputError

NUMBER_FORMAT = "number"  # the `time_format` of plain numbers
MAX_TWO_DIGIT_YEAR_SPAN = 50  # beyond this, the century of a two-digit year is ambiguous
SECONDS_PER_YEAR = 365.25 * 86400
# Formats of a date whose separators are replaced by "-". A column may mix the first group with one of the second.
_UNAMBIGUOUS_FORMATS = [
    *("%Y", "%Y-%m-%d", "%Y-%m", "%m-%Y"),
    *("%d-%b-%Y", "%b-%d-%Y", "%Y-%b-%d", "%b-%Y", "%Y-%b", "%d-%b-%y", "%b-%d-%y"),
]
_AMBIGUOUS_FORMATS = [
    *("%Y%m%d", "%Y%m", "%Y%m%d%H%M", "%Y%m%d%H%M%S"),
    *("%d-%m-%Y", "%m-%d-%Y", "%d-%m-%y", "%m-%d-%y", "%y-%m-%d", "%m-%y", "%y-%m", "%b-%y"),
    *("%d%m%Y", "%m%d%Y", "%m%Y", "%y%m%d", "%d%m%y", "%m%d%y"),
    *("%d%m%Y%H%M", "%m%d%Y%H%M", "%d%m%Y%H%M%S", "%m%d%Y%H%M%S"),
]
_ZONE_HOURS = {"Z": 0, "UTC": 0, "GMT": 0, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9}
_ZONE_HOURS |= {"EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_DATE_AND_TIME = re.compile(
    r"(?P<date>.+?)[T\s,]+(?:at )?(?P<hour>[01]?\d|2[0-4]):(?P<minute>[0-5]\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)?"
    r"\s*(?:(?P<meridiem>[AaPp])\.?[Mm]\.?)?\s*(?P<zone>[A-Z]{1,5})?"
    r"\s*(?:(?P<sign>[+-])(?P<offset_hour>\d\d?)(?::?(?P<offset_minute>\d\d))?)?(?:\s*\(.*\))?(?P<year> \d{4})?"
)
_IGNORED_WORDS = re.compile(r"(mon|tue|wed|thu|fri|sat|sun)[a-z]*|st|nd|rd|th|of|[年月日]")
Reading = list[Any]  # for each text, a number that orders it; None if it is unreadable


def parse_timestamps(texts: list[str], column: str, time_format: str | None = None) -> Reading:
    """Convert distinct `texts` to numbers in temporal order, with None for a text that is not a time."""
    if time_format not in (None, NUMBER_FORMAT):
        return [_parse_with_format(text, time_format) for text in texts]
    numbers = [parse_number(text) for text in texts]
    if time_format == NUMBER_FORMAT:
        return numbers

    # Times in a single zone have the same order whatever its offset.
    is_single_zone = len({text.rpartition(" ")[2] for text in texts}) == 1
    parse_date = functools.cache(_parse_date)
    dates, seconds = zip(*(_split_date_and_time(text, is_single_zone) for text in texts))
    readings: dict[str, Reading] = {}
    for date_format in ["", *_get_candidate_formats(texts)]:
        if None not in seconds and all(parse_date(date, date_format) is not None for date in dates):
            readings[date_format] = [parse_date(date, date_format) + offset for date, offset in zip(dates, seconds)]
            if not date_format:
                break

    if None not in numbers:
        if not readings or any(_is_consistent(readings[key], numbers) for key in readings if key[:2] in ("", "%Y")):
            return numbers
        if not any(re.match(r"0\d", text) for text in texts):  # numbers have no leading zeros
            readings[NUMBER_FORMAT] = numbers
    if readings:
        return _select_reading(readings, texts, column)

    is_time = [
        offset is not None and any(parse_date(date, key) is not None for key in _AMBIGUOUS_FORMATS)
        for date, offset in zip(dates, seconds)
    ]
    if all(is_time):
        raise InputError(f"Column {column!r} mixes date formats. Write every date as 2024-03-31.")
    return max(numbers, [0 if flag else None for flag in is_time], key=lambda reading: -reading.count(None))


def _get_candidate_formats(texts: list[str]) -> list[str]:
    if all(text.isdecimal() and len(text) == 5 for text in texts):
        return ["%m%Y"]  # otherwise a spreadsheet's day numbers
    if not all(text.isdecimal() and len(text) <= 4 for text in texts):
        return _AMBIGUOUS_FORMATS
    if max(map(len, texts)) > 2:
        return ["%m%y", "%y%m"] if any(text.startswith("0") for text in texts if len(text) == 4) else []
    # Years such as 98, 99, 00 are closer across the turn of the century than within it.
    years = sorted(map(int, texts))
    return ["%y"] if np.diff(years).max(initial=0) > years[0] + 100 - years[-1] else []


def _select_reading(readings: dict[str, Reading], texts: list[str], column: str) -> Reading:
    (first_format, first_reading), *_ = readings.items()
    if all(_is_consistent(first_reading, reading) for reading in readings.values()):
        has_two_digit_years = "%y" in first_format or not re.search(r"\d{4}", texts[0])
        if not has_two_digit_years or np.ptp(first_reading) <= MAX_TWO_DIGIT_YEAR_SPAN * SECONDS_PER_YEAR:
            return first_reading
        raise InputError(
            f"Column {column!r} has two-digit years of an ambiguous century, as in {texts[0]!r}.\n"
            "Write four digits, or if the years are from 1969 to 2068, give --time-format with %y."
        )
    example = texts[0]
    separator = match[0] if (match := re.search(r"[-./]", example)) else " "
    options = [f"{key.replace('-', separator)!r}" for key in readings if key]
    if "" in readings:
        options.insert(0, repr(f"%Y{separator}%m" if example[:4].isdecimal() else f"%m{separator}%Y"))
    raise InputError(
        f"Column {column!r} has several possible orders, with values such as {', '.join(map(repr, texts[:3]))}.\n"
        f"Give its format with --time-format, in strptime syntax. The dates fit {' or '.join(options)}."
    )


def _is_consistent(reading: Reading, other: Reading) -> bool:
    """Return whether every pair of texts that `reading` orders strictly has the same strict order in `other`."""
    pairs = itertools.pairwise(sorted(zip(reading, other)))
    return all(earlier[0] == later[0] or earlier[1] < later[1] for earlier, later in pairs)


def _parse_with_format(text: str, time_format: str) -> float | None:
    try:
        parsed = datetime.strptime(text, time_format)
    except ValueError, re.PatternError:
        return None
    return parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()


def _split_date_and_time(text: str, is_single_zone: bool) -> tuple[str, int | None]:
    """Split a text into its date, and its seconds since that date's midnight in UTC (None if the zone is unknown)."""
    if "T" in text or "W" in text:
        with contextlib.suppress(ValueError):  # includes the basic and week formats of ISO 8601
            parsed = datetime.fromisoformat(text)
            return "1970", int(parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp())
    match = _DATE_AND_TIME.fullmatch(text)
    if not match:
        return text, 0
    date = match["date"] + (match["year"] or "")
    hour = int(match["hour"])
    if match["meridiem"]:
        hour = hour % 12 + (12 if match["meridiem"] in "Pp" else 0)
    if match["sign"]:
        offset_minutes = int(match["offset_hour"]) * 60 + int(match["offset_minute"] or 0)
        offset_minutes *= -1 if match["sign"] == "-" else 1
    elif match["zone"] is None or match["zone"] in _ZONE_HOURS or is_single_zone:
        offset_minutes = _ZONE_HOURS.get(match["zone"], 0) * 60
    else:
        return date, None
    return date, (hour * 60 + int(match["minute"]) - offset_minutes) * 60 + int(match["second"] or 0)


def _parse_date(text: str, extra_format: str) -> Any:
    """Return the POSIX time of a date in `extra_format` or an unambiguous format, or None."""
    if text.startswith("-"):
        return None
    text = re.sub(r"^\d\d?\.(19|20)\d$", r"\g<0>0", text)  # a spreadsheet drops the last digit of 3.2020
    text = re.sub(r"(?i)q([1-4])(?!\d)", lambda quarter: f" {3 * int(quarter[1])} ", text)
    tokens = [token for token in re.findall(r"\d+|[^\W\d_]+", text.casefold()) if not _IGNORED_WORDS.fullmatch(token)]
    date = "-".join(token if token.isdecimal() else token[:3] for token in tokens)
    if date.isdecimal() and extra_format and "-" not in extra_format:
        # strptime also accepts unpadded fields, which are ambiguous without separators.
        padded = date.zfill(len(date) + len(date) % 2)
        if (timestamp := _parse_with_format(padded, extra_format)) is not None:
            parsed = datetime.strptime(padded, extra_format)
            if 1800 <= parsed.year < 2200 and parsed.strftime(extra_format) == padded:
                return timestamp
    formats = [extra_format] if "-" in extra_format else []
    timestamps = (_parse_with_format(date, date_format) for date_format in formats + _UNAMBIGUOUS_FORMATS)
    return next((timestamp for timestamp in timestamps if timestamp is not None), None)
