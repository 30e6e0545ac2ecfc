"""Receipt numbers that are used again on another day."""

import re
import shlex
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fifg_stream.errors import InputError
from fifg_stream.model.conflicts import OnConflict
from fifg_stream.parsing.settings import TimeFormat
from fifg_stream.readers.settings import ColumnNames, Layout

KEY = ColumnNames(("no",), "item")
TIMED = ColumnNames(("no",), "item", {"time": "date"})
BY_DAY = ColumnNames(("no", "@day"), "item", {"time": "date"})
ITEMS = ["tea", "jam", "oil", "rye"]


def table(names, *dates):
    """Four rows that have one receipt number."""
    return f"no,item,{names}\n" + "".join(f"1,{item},{date}\n" for item, date in zip(ITEMS, dates, strict=True))


def with_advice(columns, message):
    """The columns, with the options that a message says to add."""
    words = shlex.split(re.search(r"used again, add (.*?)\.( |$)", message)[1])
    added = dict(zip(words[::2], words[1::2], strict=True))
    time = {"time": added["--time-column"]} if "--time-column" in added else {}
    return ColumnNames((*columns.basket, added["--basket-column"]), columns.item, {**columns.basket_columns, **time})


REUSED = {
    "dates": ("date", "2026-03-01", "2026-03-01", "2026-03-02", "2026-03-02"),
    "a time for each row": ("date", "2026-03-01 20:00", "2026-03-01 20:01", "2026-03-02 07:59", "2026-03-02 08:00"),
    "first rows only": ("date", "2026-03-01", "", "2026-03-02", ""),
    "day first": ("date", "13/03/2026", "13/03/2026", "14/03/2026", "14/03/2026"),
    "two columns": ("date,time", "2026-03-01,9:00", "2026-03-01,9:01", "2026-03-02,9:00", "2026-03-02,9:02"),
    "after a ship date": ("Ship Date,date", *[f"2026-04-0{n},2026-03-0{1 + n // 3}" for n in (1, 2, 3, 4)]),
}


@pytest.mark.parametrize("columns", [KEY, TIMED], ids=["unused", "time column"])
@pytest.mark.parametrize("form", REUSED)
def test_it_is_refused_and_both_ways_on_work(read, form, columns):
    text = table(*REUSED[form])
    with pytest.raises(InputError, match=r"by the column 'date', share 1 key: no '1' \(line 2\).*merge") as caught:
        read(text, columns=columns)
    split = read(text, columns=with_advice(columns, str(caught.value)))
    assert (split.baskets, len(set(split.ids))) == ([ITEMS[:2], ITEMS[2:]], 2)
    merged = read(text, columns=columns, on_conflict=OnConflict.MERGE)
    assert (merged.baskets, "kept as one receipt" in merged.said) == ([ITEMS], True)


@pytest.mark.parametrize("name", ["InvoiceDate", "ORDERDATE", "Created at", "transaction_timestamp", "Belegdatum"])
@pytest.mark.parametrize(
    "dates", [("01/03/2026", "02/03/2026"), ("1772357400", "1772457400"), ("1-Mar-26", "2-Mar-26")]
)
def test_an_unused_date_is_known_by_its_name_and_values(read, name, dates):
    text = table(name, *dates, *dates)
    with pytest.raises(InputError, match=f"--ignore-column '?{name}"):
        read(text, columns=KEY)
    assert read(text, columns=ColumnNames(("no",), "item", ignore=(name,))).baskets == [ITEMS]


ONE_RECEIPT = {
    "midnight": ("date", "2026-03-01 23:58", "2026-03-01 23:59", "2026-03-02 00:01", "2026-03-02 00:02"),
    "midnight in two columns": ("date,time", *["2026-03-01,11:58 PM", "2026-03-02,12:02 AM"] * 2),
    "one long day": ("date", "2026-03-01 06:00", "2026-03-01 07:00", "2026-03-01 22:00", "2026-03-01 23:00"),
    "first row only": ("date", "2026-03-01", "", "", ""),
    "a ship date": ("Shipped on,Ship Date,date", *[f"2026-04-0{n},2026-04-0{n},2026-03-01" for n in (1, 2, 3, 4)]),
}
ONE_RECEIPT_IF_UNUSED = {
    "only a ship date": ("Ship Date", "2026-04-01", "2026-04-02", "2026-04-03", "2026-04-04"),
    "midnight in one order of two": ("date", *["01/03/2026 23:58", "02/03/2026 00:02"] * 2),
    "not dates": ("time", "1", "2", "3", "4"),
    "a bad date": ("date", "2026-03-01", "2026-03-01 10:00", "n/a", "2026-03-01"),
}


@pytest.mark.parametrize(
    ("form", "columns"),
    [(form, KEY) for form in ONE_RECEIPT | ONE_RECEIPT_IF_UNUSED] + [(form, TIMED) for form in ONE_RECEIPT],
)
def test_what_is_one_receipt_is_read_with_no_remark(read, form, columns):
    found = read(table(*(ONE_RECEIPT | ONE_RECEIPT_IF_UNUSED)[form]), columns=columns)
    assert (found.baskets, found.said) == ([ITEMS], "Read 1 basket with 4 items from sales.csv.")


@pytest.mark.parametrize(
    "text",
    [
        table("date", "2026-03-01 20:01", "2026-03-01 20:02", "2026-03-02 07:59", "2026-03-02 08:00"),
        table("DocDate", "2026-03-01", "2026-03-01", "2026-03-02", "2026-03-02"),
    ],
    ids=["under 12 hours", "a name that is not plain"],
)
def test_a_doubtful_case_gets_a_note_whose_advice_works(read, text):
    found = read(text, columns=KEY)
    assert found.baskets == [ITEMS]
    assert read(text, columns=with_advice(KEY, found.said)).baskets == [ITEMS[:2], ITEMS[2:]]


def test_days_are_those_of_the_time_zone(read):
    text = table("date", *["2026-03-01T02:00Z", "2026-03-01T23:00Z"] * 2)
    assert read(text, columns=KEY).baskets == [ITEMS]
    with pytest.raises(InputError, match="different days"):
        read(text, columns=KEY, clock=TimeFormat(ZoneInfo("Asia/Tokyo")))


def test_a_return_on_another_day_cancels_nothing_unless_the_rows_are_merged(read):
    text = "no,item,qty,date\n1,wine,1,2026-03-01\n1,tea,1,2026-03-01\n1,wine,-1,2026-03-08\n"
    columns = ColumnNames(("no",), "item", quantity="qty")
    for on_conflict in set(OnConflict) - {OnConflict.MERGE}:
        with pytest.raises(InputError, match="different days"):
            read(text, columns=columns, on_conflict=on_conflict)
    assert read(text, columns=columns, on_conflict=OnConflict.MERGE).baskets == [["tea"]]
    assert read(text.replace(",1,", ",-1,"), columns=columns).baskets == []


def test_a_date_that_is_ignored_so_as_not_to_be_an_item_is_still_checked(read):
    with pytest.raises(InputError, match=r"add --basket-column date\. .*merge\. This works"):
        read(table(*REUSED["dates"]), columns=ColumnNames(("no",), ignore=("date",)), layout=Layout.BASKET)


def test_a_row_may_end_before_an_unused_date(read):
    assert read("no,item,date\n1,tea,2026-03-01\n1,jam\n", columns=KEY).baskets == [["tea", "jam"]]


@pytest.mark.parametrize(
    "options", [{"basket": ("no", "@day")}, {"basket": ("@day",), "basket_columns": {"time": "t"}}]
)
def test_the_day_needs_a_time_and_another_key(options):
    with pytest.raises(InputError, match="@day needs --time-column, and another"):
        ColumnNames(**options)


@given(st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 2), st.integers(-4, 4)), min_size=1, max_size=12))
def test_a_key_with_the_day_equals_a_plain_walk_through_time(read, rows):
    rows = [(no, datetime(2026, 3, 2 + day) + timedelta(minutes=30 * step)) for no, day, step in rows]
    expected, before = {}, {}
    for item, (no, moment) in sorted(enumerate(rows), key=lambda row: row[1][1]):
        last, day = before.get(no, (datetime.min, None))
        before[no] = moment, (day if moment - last < timedelta(hours=1) else moment.date())
        expected.setdefault(f"{no}/{before[no][1]}", set()).add(str(item))
    text = "no,item,date\n" + "".join(f"{no},{item},{moment}\n" for item, (no, moment) in enumerate(rows))
    found = read(text, columns=BY_DAY)
    assert sorted(zip(found.ids, map(set, found.baskets), strict=True)) == sorted(expected.items())
