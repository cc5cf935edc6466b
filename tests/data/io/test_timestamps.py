"""Temporal splits."""

from datetime import UTC, datetime, timedelta, timezone

import pandas as pd
import pytest
from helpers import decode_triples

from gnnkg import InputError, read_facts

# Ascending, with days and months that sort differently from the dates.
DATES = [datetime(1996 + index, 12 - index, [28, 3, 19, 7, 25][index % 5]) for index in range(10)]
DATE_FORMATS = ["%Y", "%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%Y%m", "%Y-%m", "%m.%Y", "%m/%Y", "%d%m%Y", "%m%d%Y", "%m%Y"]
DATE_FORMATS += ["%y", "%d.%m.%Y", "%m/%d/%Y", "%d %b %Y", "%B %d, %Y", "%b %Y", "%d-%b-%y", "%b-%y", "%m/%d/%y"]
DATE_FORMATS += ["%Y年%m月%d日", "%G-W%V", "%Y%m%dT%H%M%SZ", "%Y-%m-%d %H:%M:%S UTC", "%a %b %d %H:%M:%S +0000 %Y"]


def make_frame(timestamps, extra_rows=()):
    """Make ten triples per timestamp, whose tails b0, b1, ... are in temporal order."""
    rows = [
        (f"a{index % 7}", "knows" if index % 2 else "likes", f"b{index}", str(timestamps[index // 10]))
        for index in range(10 * len(timestamps))
    ]
    return pd.DataFrame([*extra_rows, *reversed(rows)], columns=["head", "relation", "tail", "when"])


def get_tail_indices(data, triples):
    return sorted(int(tail[1:]) for _, _, tail in decode_triples(data, triples) if tail.startswith("b"))


def assert_trains_on_past(timestamps, **options):
    data = read_facts(make_frame(timestamps), split_by="When", **options)
    assert get_tail_indices(data, data.train) == list(range(80))
    assert get_tail_indices(data, data.valid) == list(range(80, 90))
    assert get_tail_indices(data, data.test) == list(range(90, 100))


@pytest.mark.parametrize("date_format", DATE_FORMATS)
def test_unambiguous_dates_are_ordered(date_format):
    assert_trains_on_past([date.strftime(date_format) for date in DATES])


@pytest.mark.parametrize(
    "timestamps",
    [
        range(10),
        range(995, 1005),
        range(-5, 5),
        range(40301, 40311),
        [40130, *range(40201, 40210)],
        range(60, 80, 2),
        [2020 + index / 4 for index in range(10)],
        [201006 + index % 5 + 100 * (index // 5) for index in range(10)],
        [1_700_000_000_000_000_000 + index for index in range(10)],
        [f"Q{index % 4 + 1} {2020 + index // 4}" for index in range(10)],
        [f"2020-{index + 1}-5" for index in range(10)],
        [f"1/31/2020 {(index + 3) % 12 + 1}:00 {'AM' if index < 8 else 'PM'}" for index in range(10)],
        [f"2020-01-01 {index:02}:00 IST" for index in range(10)],
    ],
    ids=lambda timestamps: str(timestamps[1]),
)
def test_numbers_and_times_are_ordered(timestamps):
    assert_trains_on_past(timestamps)


@pytest.mark.parametrize(
    "time_format",
    [
        "%Y-%m-%dT%H:%M:%S%:z",
        "%Y-%m-%d %H:%M:%S %z",
        "%a %b %d %Y %H:%M:%S GMT%z (Local Time)",
        "%d %b %Y %H:%M UTC%:z",
    ],
)
def test_utc_offset_is_subtracted(time_format):
    start = datetime(2024, 3, 31, tzinfo=UTC)
    times = [
        (start + timedelta(hours=index)).astimezone(timezone(timedelta(hours=8 - 2 * index))) for index in range(10)
    ]
    assert_trains_on_past([time.strftime(time_format) for time in times])


@pytest.mark.parametrize(
    "timestamps, time_format",
    [
        ([f"{10 - index}/{index + 1}/2020" for index in range(10)], "%d/%m/%Y"),
        ([f"{28 - index}.03.{15 + index}" for index in range(10)], "%d.%m.%y"),
        ([f"2020.{index + 3}" for index in range(10)], "%Y.%m"),
        ([f"{28 - index}03{2001 + index}" for index in range(10)], "%d%m%Y"),
        ([(95 + index) % 100 for index in range(10)], None),
        ([f"Mar 3 {(65 + 4 * index) % 100:02}" for index in range(10)], None),
        ([20200301, *range(2021, 2030)], None),
        ([1, 2, 3, 4, 5, 95, 96, 97, 98, 99], "number"),
    ],
    ids=lambda value: str(value)[:14],
)
def test_ambiguous_order_requires_time_format(timestamps, time_format):
    with pytest.raises(InputError, match="--time-format") as error:
        read_facts(make_frame(timestamps), split_by="when")
    if time_format:
        assert repr(time_format) in str(error.value)
        assert_trains_on_past(timestamps, time_format=time_format)


@pytest.mark.parametrize(
    "timestamps, options, message",
    [
        ([0, 1], {"split_by": "when"}, "needs 3 distinct timestamps"),
        (range(3), {"split_by": "year"}, "--split-by year names no column"),
        (range(3), {"time_format": "%Y"}, "needs split_by"),
        (["2020", "2021", "x1"], {"split_by": "when", "time_format": "%Y"}, "row 1: .* the format '%Y', got 'x1'"),
        (["13/01/2020", "01/14/2020", "01/15/2020"], {"split_by": "when"}, "mixes date formats"),
        (["2020-01-01 10:00 IST", "2020-01-01 11:00 CST"], {"split_by": "when"}, "needs a number or a date"),
    ],
)
def test_invalid_time_column_raises(timestamps, options, message):
    with pytest.raises(InputError, match=message):
        read_facts(make_frame(timestamps), **options)


def test_undated_rows_can_be_dropped():
    frame = make_frame(["", *range(1, 10)])
    with pytest.raises(InputError, match="(?s)row 91: .*add: --where 'when!='"):
        read_facts(frame, split_by="when")
    assert len(read_facts(frame, split_by="when", where="when!=").concat_splits()) == 90


def test_triple_dates_from_first_occurrence_of_itself_or_its_inverse():
    frame = make_frame(range(10), [("a0", "knows", "b91", "3"), ("b93", "knows", "a2", "2")])
    data = read_facts(frame, split_by="when", targets="knows")
    assert get_tail_indices(data, data.train) == [*range(80), 91, 93]
    assert get_tail_indices(data, data.test) == [95, 97, 99]


def test_parent_run_must_not_have_trained_on_held_out_periods():
    parent = read_facts(make_frame(range(10)), split_by="when", train_on_all=True)
    assert len(parent.train) == 100
    with pytest.raises(InputError, match="trained on triples of the periods"):
        read_facts(make_frame(range(10)), split_by="when", trained_on=parent)
