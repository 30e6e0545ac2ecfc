"""A table's rows as receipts: their ids, their net quantities and their times."""

import csv
import io
from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fifg_stream.errors import InputError
from fifg_stream.model.columns import RECEIPT
from fifg_stream.model.conflicts import OnConflict
from fifg_stream.model.limits import MAX_LABEL_BYTES
from fifg_stream.parsing.settings import TimeFormat
from fifg_stream.readers.objects import read_objects
from fifg_stream.readers.read_report import ReadReport
from fifg_stream.readers.settings import ColumnNames, ReadSettings
from fifg_stream.readers.tables.row_times import local_days

KEY = ColumnNames(("no",), "item")
COUNTED = ColumnNames(("no",), "item", quantity="qty")
TIMED = ColumnNames(("no",), "item", {"time": "at"}, "qty")


def saved(header, rows):
    csv.writer(out := io.StringIO(), lineterminator="\n").writerows([header.split(), *rows])
    return out.getvalue()


def ms(text):
    return int(datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp() * 1000)


cells = st.sampled_from(["a", "b", "7", "07", 'x"y', "p,q", "two\nlines", " a ", ""])


@given(
    st.lists(st.tuples(cells.filter(bool), cells.filter(bool), cells, st.integers(-2, 2), st.integers(1, 5))).filter(
        lambda rows: not rows or any(row[2] for row in rows)
    ),
    st.integers(20, 300),
    st.sampled_from([OnConflict.REFUSE, OnConflict.ADD]),
)
def test_gathering_rows_equals_a_plain_grouping(read, rows, step, on_conflict):
    receipts = {}
    for line, (till, number, item, quantity, hour) in enumerate(rows):
        if item:
            receipts.setdefault(f"{number.strip()}/{till.strip()}/2026-01-01", []).append(
                (quantity <= 0, hour, line, item.strip(), quantity)
            )

    def place(lines):
        return min(lines)[1], min((is_return, line) for is_return, _, line, *_ in lines)[1]

    net = {text: {} for text in sorted(receipts, key=lambda text: place(receipts[text]))}
    for text, lines in receipts.items():
        for *_, item, quantity in lines:
            net[text][item] = net[text].get(item, 0) + quantity
    baskets = {text: {item for item in net[text] if net[text][item] > 0} for text in net}
    baskets = {text: items for text, items in baskets.items() if items}
    once_sold = {(text, item) for text, lines in receipts.items() for *_, item, quantity in lines if quantity > 0}

    text = saved("till no item qty at", [[*row[:4], f"2026-01-01 0{row[4]}:00"] for row in rows])
    columns = ColumnNames(("till", "no"), "item", {"time": "at"}, "qty")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("fifg_stream.readers.tables.receipts._BATCH_ROWS", 3)
        found = read(text, step=step, columns=columns, on_conflict=on_conflict, item_separator="none")
    assert list(map(set, found.baskets)) == list(baskets.values())
    assert found.times == [ms(f"2026-01-01 0{place(receipts[text])[0]}:00") for text in baskets]
    n_items = sum(map(len, baskets.values()))
    assert found.said.replace("baskets", "basket").startswith(f"Read {len(baskets)} basket with {n_items} item")
    if any(line[0] for lines in receipts.values() for line in lines):
        assert f"cancelled {len(once_sold) - n_items} item" in found.said
    if on_conflict is OnConflict.ADD:
        assert not any(RECEIPT in batch.columns or batch.line_columns for batch in found.batches)
        assert len(found.ids) == len(baskets)
    else:
        assert list(zip(found.ids, found.quantities, strict=True)) == list(net.items())


@given(st.sets(st.tuples(*[st.text("a/'", min_size=1, max_size=4)] * 2), min_size=1))
def test_different_keys_have_different_ids(read, keys):
    found = read(saved("till no item", [[*key, "tea"] for key in keys]), columns=ColumnNames(("till", "no"), "item"))
    assert len(set(found.ids)) == len(keys)


def test_ids_depend_on_neither_the_order_of_the_options_nor_that_of_the_columns(read):
    one = read("Till,no,item\n3,A/7,tea\n", columns=ColumnNames(("till", "no"), "item"))
    other = read("item,NO,till\ntea,A/7,3\n", columns=ColumnNames(("no", "till", "no"), "item"))
    assert one.ids == other.ids == ["'A/7'/3"]


@pytest.mark.parametrize(
    ("key", "time", "expected"),
    [
        (("no",), None, "7"),
        (("no",), "at", "7/2026-03-01"),
        (("no", "day"), None, "2026-03-01/7"),
        (("no", "day"), "day", "7/2026-03-01"),
        (("no", "at"), None, "2026-03-01T09:30:00/7"),
        (("no", "at"), "at", "7/2026-03-01T09:30:00.000Z"),
        (("no", "zoned"), None, "7/2026-03-01T00:30:00+00:00"),
    ],
)
def test_ids_are_the_same_from_csv_parquet_and_a_frame(read, key, time, expected):
    at = pd.Timestamp("2026-03-01 09:30")
    frame = pd.DataFrame({"no": [7.0], "item": "tea", "day": at.floor("D"), "at": at})
    frame["zoned"] = at.tz_localize("Asia/Tokyo")
    columns = ColumnNames(key, "item", {"time": time} if time else {})
    (batch,) = read_objects(frame, ReadSettings(columns=columns), ReadReport("frame"))
    assert list(batch.labels(RECEIPT)) == [expected]
    for content in (frame.to_csv(), frame.to_parquet(), frame.astype({"no": int}).to_parquet()):
        assert read(content, "export", columns=columns).ids == [expected]


@pytest.mark.parametrize("written", ["1234567.0", "1,234,567", "1.234.567", "1\u00a0234\u00a0567", "1'234'567"])
def test_a_number_that_a_spreadsheet_has_formatted_is_the_same_key(read, written):
    others = ["1.10", "1.1", "01.234", "1,234.567"]
    assert read(saved("no item", [[no, "tea"] for no in (written, *others)]), columns=KEY).ids == ["1234567", *others]


def test_rows_that_give_one_id_are_one_receipt(read):
    text = "no,item,at\n7,tea,2026-03-14\n7.0,jam,14/03/2026\n"
    assert read(text, columns=ColumnNames(("no", "at"), "item", {"time": "at"})).baskets == [["tea", "jam"]]


def test_long_ids_fit_a_record_and_stay_apart(read):
    ids = read(saved("no item", [["茶" * 400 + end, "tea"] for end in "ab"]), columns=KEY).ids
    assert len(set(ids)) == 2
    assert all(text.startswith("茶茶") and len(text.encode()) <= MAX_LABEL_BYTES for text in ids)


def test_the_day_is_that_of_the_earliest_row_in_the_time_zone(read):
    text = "no,item,qty,at\n1,jam,1,2026-03-01T15:01Z\n1,tea,1,2026-03-01T14:59Z\n2,tea,1,2026-03-01T15:00Z\n"
    assert read(text, columns=TIMED, clock=TimeFormat(ZoneInfo("Asia/Tokyo"))).ids == ["1/2026-03-01", "2/2026-03-02"]


@pytest.mark.parametrize("name", ["UTC", "America/Sao_Paulo", "Pacific/Apia", "Asia/Kathmandu", "America/Havana"])
def test_local_days_equal_those_of_datetime(name):
    times = ms("2011-01-01") + np.arange(0, 366 * 24 * 4) * 900_000
    times = np.concatenate([times, times - 1, [ms("9999-12-31")]])
    zone = ZoneInfo(name)
    expected = [(datetime.fromtimestamp(time / 1000, zone).date() - date(1970, 1, 1)).days for time in times.tolist()]
    assert local_days(times, zone)[0].tolist() == expected


def test_quantities_add_up_exactly_and_within_their_limit(read):
    lines = ["1,a,0.1", "1,a,0.2", "1,a,-0.3", "1,b,9e9", "1,b,9e9", "1,c,-9e9", "1,c,-1"]
    assert read("\n".join(["no,item,qty", *lines]), columns=COUNTED).quantities == [{"a": 0, "b": 1e7, "c": -1e7}]


@pytest.mark.parametrize(("columns", "quantity"), [(KEY, -2), (COUNTED, 1)])
def test_there_is_no_quantity_column_where_it_would_say_nothing(read, columns, quantity):
    (batch,) = read(f"no,item,qty\n1,tea,{quantity}\n", columns=columns).batches
    assert (batch.as_lists(), batch.line_columns) == ([["tea"]], {})


@pytest.mark.parametrize("sale", ["", "2,tea,1,2026-03-01\n"])
def test_a_receipt_of_returns_needs_no_time(read, sale):
    assert read(f"no,item,qty,at\n1,tea,-1,\n{sale}", columns=TIMED).ids == (["2/2026-03-01"] if sale else [])


def test_returns_count_toward_the_limit_on_items(read):
    with pytest.raises(InputError, match="20,001 distinct items"):
        read("no,item,qty\n1,tea,1\n" + "".join(f"1,{item},-1\n" for item in range(20_000)), columns=COUNTED)
