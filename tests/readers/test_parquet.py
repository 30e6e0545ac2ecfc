"""Parquet as warehouses write it, the limits on what it may unpack to, and the values that a frame may hold."""

import io
import os
import random
import shutil
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from itertools import pairwise
from pathlib import Path
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet

import fifg_stream
from fifg_stream.errors import InputError
from fifg_stream.model.columns import SEGMENT, TIME
from fifg_stream.options.loading import read_settings_of
from fifg_stream.readers.files import find_inputs
from fifg_stream.readers.inputs import open_input, read_baskets
from fifg_stream.readers.objects import read_objects
from fifg_stream.readers.read_report import ReadReport
from fifg_stream.readers.tables.parquet_sizes import measure

COLUMNS = {"basket_column": "no", "item_column": "sku"}
ID = UUID("0a1b2c3d-0000-4000-8000-00000000ffff")
LONG = "x" * 200_000
DELTA = {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}


def write(name, columns, **options):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    parquet.write_table(pa.table(columns), name, **options)
    return name


def batches(data, **options):
    settings = read_settings_of(options)
    if isinstance(data, str):
        return list(read_baskets(find_inputs([Path(data)])[0], settings, ReadReport(data)))
    return list(read_objects(data, settings, ReadReport("the frame")))


def baskets(data, **options):
    return [sorted(basket) for batch in batches(data, **options) for basket in batch.as_lists()]


def refusal(data, **options):
    with pytest.raises(InputError) as raised:
        batches(data, **options)
    return str(raised.value)


def head(name):
    return open_input(find_inputs([Path(name)])[0], read_settings_of({}), ReadReport(name)).head


def repeated(text, count):
    return pa.DictionaryArray.from_arrays(np.zeros(count, np.int32), [text])


def one_list(values):
    return pa.ListArray.from_arrays([0, len(values)], values)


@pytest.fixture
def peak():
    """Return a function that gives the most bytes that Arrow has held since the function was last called."""
    usual = pa.default_memory_pool()

    def restart():
        POOLS.append(pa.proxy_memory_pool(usual))
        pa.set_memory_pool(POOLS[-1])
        return POOLS[-2].max_memory() if len(POOLS) > 1 else 0

    yield restart
    pa.set_memory_pool(usual)


POOLS = []  # a pool must outlive everything that was allocated from it


def test_a_folder_is_one_table_whatever_the_names_and_columns_of_its_parts():
    write("sales/part-9", {"no": [1, 2], "sku": [7, 8]})
    write("sales/part-10.parquet", {"sku": ["tea", "7"], "note": ["", ""], "no": [1.0, 3.0]})
    write("sales/empty.parquet", {"other": pa.nulls(0)})
    write("sales/_temporary/0/part-9", {"no": [4], "sku": [7]})
    for name in ("_SUCCESS", ".part-9.crc", "_metadata", "manifest", "a_$folder$"):
        Path("sales", name).write_text("no rows")
    assert baskets("sales", **COLUMNS) == [["7", "tea"], ["8"], ["7"]]


def test_partitions_are_columns_of_text():
    for no, shop in enumerate(["007", "a%2Fb%20c+", "__HIVE_DEFAULT_PARTITION__"]):
        write(f"sales/shop={shop}/_day=2026-03-01/0.parquet", {"no": [no], "sku": ["tea"]})
    (batch,) = batches("sales", **COLUMNS, segment_column="shop", time_column="_day")
    assert sorted(batch.labels(SEGMENT)) == ["", "007", "a/b c+"]
    assert set(batch.numbers(TIME)) == {datetime(2026, 3, 1, tzinfo=UTC).timestamp() * 1000}


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"no": [3], "qty": [1]}, "b.parquet: the column 'sku' is missing"),
        ({"no": [3, 3], "sku": [1, 2], "qty": ["1", "few"]}, "b.parquet, row 2: 'few' is not a quantity"),
        ({"no": [[3]], "sku": [1], "qty": [1]}, "b.parquet: the column 'no' holds lists"),
    ],
)
def test_an_error_names_the_part(columns, message):
    for name in "ac":
        write(f"sales/{name}.parquet", {"no": [1, 2], "sku": [1, 2], "qty": [1, 1]})
    write("sales/b.parquet", columns)
    assert message in refusal("sales", **COLUMNS, quantity_column="qty")


def test_parts_must_agree_on_whether_the_items_are_lists():
    write("sales/a", {"items": [["tea"]]})
    write("sales/b", {"items": ["tea,jam"]})
    assert "b: the column 'items' holds both lists and single values" in refusal("sales")


def test_a_date_that_no_option_names_may_be_missing_from_a_part():
    write("sales/a", {"no": [1], "sku": ["tea"], "date": [date(2026, 3, 1)]})
    write("sales/b", {"no": [2], "sku": ["jam"]})
    assert baskets("sales", **COLUMNS) == [["tea"], ["jam"]]


@pytest.mark.parametrize(
    ("other", "given", "message"),
    [
        ("_delta_log/0.json", "sales", "a Delta Lake table"),
        ("_delta_log/0.json", "sales/data/day=1", "a Delta Lake table"),
        ("metadata/v1.metadata.json", "sales/data", "an Iceberg table"),
        (".hoodie/hoodie.properties", ".", "a Hudi table"),
        ("more.csv", "sales", "more.csv is not one"),
        ("logs/_SUCCESS", "sales/logs", "the folder has no Parquet files"),
        ("cut.parquet", "sales", "cut.parquet: it cannot be read as Parquet: its end is missing"),
    ],
)
def test_a_folder_that_is_not_a_plain_table_is_refused(other, given, message):
    write("sales/data/day=1/0.parquet", {"items": [["tea"]]})
    Path("sales", other).parent.mkdir(exist_ok=True)
    Path("sales", other).write_text("PAR1" if other == "cut.parquet" else "{}")
    assert message in refusal(given)


def test_a_link_does_not_count_a_partition_twice():
    write("sales/day=1/0.parquet", {"items": [["tea"]]})
    Path("sales/latest").symlink_to("day=1")
    assert "would count twice" in refusal("sales")


def add_partitions(*places):
    for shop, day in places:
        name = write(f"sales/shop={shop}/day={day}/0", {"no": [shop * 100 + day], "sku": [[f"{shop}-{day:02}"]]})
        os.utime(name, (0, 0))  # as in a copy, the times do not say which parts are new


def test_a_folder_counts_once_under_any_name_and_can_be_removed(fifg):
    add_partitions((1, 1), (2, 1))
    shutil.copytree("sales", "copy")
    Path("copy/shop=1/day=1/0").rename("copy/shop=1/day=1/other")
    fifg.ok("run", "sales", "--store", "s.db")
    assert "counted already" in fifg.ok("run", "copy", "--store", "s.db").err
    fifg.ok("remove", "sales/", "--store", "s.db")
    assert "counted already" not in fifg.ok("run", "copy", "--store", "s.db").err


@pytest.mark.parametrize("added", [[(1, 10), (2, 10), (1, 11)], [(1, 1), (2, 1)], [(0, 2), (0, 9)], [(1, 3)]])
def test_a_folder_that_has_grown_counts_each_receipt_once_or_is_refused(added):
    add_partitions((1, 2), (1, 9), (2, 2), (2, 9))
    with fifg_stream.load("sales", **COLUMNS) as with_ids, fifg_stream.load("sales") as without_ids:
        add_partitions(*added)
        assert sum(file.baskets for file in with_ids.add("sales", **COLUMNS).files()) == 4 + len(added)
        with pytest.raises(InputError, match="counted already"):
            without_ids.add("sales")


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        (pa.array(map(Decimal, ["7", "1.5", "0", "700", "1e-9"]), pa.decimal128(38, 10)), "7|1.5|0|700|0.000000001"),
        (pa.array([Decimal(700)], pa.decimal256(50, 0)), "700"),
        (pa.array([ID.bytes], pa.uuid()), str(ID)),
        ([b"tea", b"\xff\x01", b"\0\7"], "tea|0xff01|0x0007"),
        (pa.array([b"0123456789abcdef"], pa.binary(16)), "0123456789abcdef"),
        ([date(2026, 3, 1)], "2026-03-01"),
        ([time(9, 30), time(9, 30, 0, 500_000)], "09:30:00|09:30:00.5"),
        (pa.array([timedelta(minutes=90)], pa.duration("ns")), "1:30:00"),
        (pa.array(["tea"], pa.large_string()), "tea"),
    ],
)
def test_values_of_every_type_have_plain_labels(values, labels):
    values, labels = pa.array(values), labels.split("|")
    with_blank = pa.concat_arrays([values, pa.nulls(1, values.type)])
    name = write("a.parquet", {"no": range(len(with_blank)), "sku": with_blank}, row_group_size=2)
    assert baskets(name, **COLUMNS) == [[label] for label in labels]
    assert baskets(write("b.parquet", {"items": one_list(with_blank)})) == [sorted(labels)]


def test_decimals_are_quantities():
    amounts = pa.array(map(Decimal, ["1.5", "-1.5", "1", "0"]), pa.decimal128(18, 3))
    name = write("a.parquet", {"no": [1] * 4, "sku": ["tea", "tea", "jam", "oil"], "qty": amounts})
    assert [
        row[0] for row in fifg_stream.load(name, **COLUMNS, quantity_column="qty").itemsets(min_count=1).to_list()
    ] == [("jam",)]


def test_int96_times_are_in_utc():
    at = datetime(2026, 7, 1, 9, 30)
    columns = {"no": [1], "sku": ["tea"], "at": [at]}
    for is_int96, zone in ((True, UTC), (False, ZoneInfo("Asia/Tokyo"))):
        write("a.parquet", columns, use_deprecated_int96_timestamps=is_int96, store_schema=False)
        (batch,) = batches("a.parquet", **COLUMNS, time_column="at", timezone="Asia/Tokyo")
        assert batch.numbers(TIME)[0] == at.replace(tzinfo=zone).timestamp() * 1000


def test_the_head_has_lists_as_json_and_spans_row_groups():
    lists = [["tea", "thé"], None, [], [LONG], ["a"] * 500] * 1200
    rows = head(write("a.parquet", {"items": lists}, row_group_size=700)).rows
    assert rows[1:4] == [['["tea", "thé"]'], [""], ["[]"]]
    assert len(rows) == 5001
    assert max(len(cell) for (cell,) in rows) < 3000


def test_small_row_groups_may_each_have_their_own_categories():
    with parquet.ParquetWriter(
        "a.parquet", pa.schema({"no": pa.int64(), "sku": pa.dictionary(pa.int8(), pa.string())})
    ) as out:
        for no in range(3):
            skus = pa.DictionaryArray.from_arrays(pa.array(range(100), pa.int8()), [f"{no}-{n}" for n in range(100)])
            out.write_table(pa.table({"no": [no] * 100, "sku": skus}))
    assert len({item for basket in baskets("a.parquet", **COLUMNS) for item in basket}) == 300


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "has a value of 200,000 characters"),
        ({"use_dictionary": False}, "unpacks to 80,00"),
        ({"use_dictionary": False, "column_encoding": {"big": "DELTA_LENGTH_BYTE_ARRAY"}}, "unpacks to 80,00"),
        ({"use_dictionary": False, "column_encoding": {"big": "DELTA_BYTE_ARRAY"}}, "unpacks to 80,00"),
    ],
)
def test_a_long_value_is_never_unpacked_for_each_row(options, cause, peak):
    columns = {"no": range(400), "sku": ["tea"] * 400, "big": pa.array([LONG] * 400)}
    name = write("a.parquet", columns, compression="zstd", **options)
    peak()
    assert f"the column 'big' {cause}" in refusal(name, basket_column="no", item_column="big")
    assert len(baskets(name, **COLUMNS)) == 400
    assert peak() < 10 << 20


@pytest.mark.parametrize(
    ("values", "options", "cause"),
    [
        (lambda: repeated("tea", 10_000_001), {}, "unpacks to 10,000,001 items"),
        (lambda: repeated(LONG, 400), {}, "has a value of 200,000 characters"),
        (lambda: pa.array([LONG] * 400), DELTA, "unpacks to 80,00"),
        (lambda: pa.array([LONG.encode()] * 400, pa.binary(len(LONG))), {}, "unpacks to 80,00"),
    ],
)
def test_a_list_is_measured_before_it_is_unpacked(values, options, cause, peak):
    name = write("a.parquet", {"items": one_list(values())}, compression="zstd", store_schema=False, **options)
    peak()
    assert f"the column 'items' {cause}" in refusal(name)
    assert peak() < 10 << 20


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("compression", ["none", "snappy", "gzip", "brotli", "lz4", "zstd"])
def test_the_text_that_delta_encoding_repeats_is_counted_exactly(version, compression):
    choose = random.Random(1).randrange
    texts = ["x" * choose(300) + "y" for _ in range(70_000 if compression == "none" else 999)]
    shared = sum(min(len(one), len(other)) - (one != other) for one, other in pairwise(texts))
    options = DELTA | {"data_page_version": version, "compression": compression, "data_page_size": 1 << 30}
    for array in (one_list(pa.array([*texts, None])), pa.array([None, *texts[:999]])):
        parquet.write_table(pa.table({"a": array}), file := io.BytesIO(), **options)
        metadata = parquet.read_metadata(file)
        chunk, column = metadata.row_group(0).column(0), metadata.schema.column(0)
        whole, packed = (measure(file, chunk, column, keeps_dictionary=keeps).unpacked for keeps in (False, True))
        assert whole - packed == shared or len(texts) > 999 < len(array)


def test_damage_anywhere_is_reported_in_our_own_words():
    columns = {"no": [1, 2], "sku": ["tea", "jam"], "tags": [["a"], []]}
    options = {"use_dictionary": ["no"], "column_encoding": {"sku": "DELTA_BYTE_ARRAY"}, "store_schema": False}
    content = Path(write("a.parquet", columns, compression="none", **options)).read_bytes()
    messages = []
    for place in range(5, len(content), 3):
        Path("a.parquet").write_bytes(content[:place] + b"\xff" + content[place + 1 :])
        try:
            batches("a.parquet", **COLUMNS)
        except InputError as error:
            messages.append(str(error).lower())
    assert messages
    assert not [text for text in messages for word in ("thrift", "arrow", "codec", "invalid") if word in text]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ([[{"id": 1, "qty": 2}]], "holds lists of records, which are neither text nor numbers"),
        ([{"id": 1, "qty": 2}], "holds records"),
        ([[[1]]], "holds lists of lists"),
        (pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int8())), "holds records"),
        (pa.array([b"\xff"]).view(pa.string()), "holds text that is not UTF-8"),
    ],
)
def test_a_column_with_no_text_is_refused_only_if_it_is_wanted(values, cause):
    name = write("a.parquet", {"odd": values, "no": [1], "sku": ["tea"]})
    assert f"a.parquet: the column 'odd' {cause}" in refusal(name, basket_column="no", item_column="odd")
    assert baskets(name, **COLUMNS) == [["tea"]]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (["tea", object()], "holds objects of the type object, which are neither text nor numbers"),
        (["tea", {"id": 1}], "holds objects of the type dict"),
        ([{"id": 1}, {"id": 2}], "holds records"),
        ([["tea"], [object()]], "holds lists of objects of the type object"),
        ([["tea"], "jam"], "holds both lists and single values"),
        (["tea", "\ud800"], "holds text that is not valid Unicode"),
        ([1j, 2j], "holds objects of the type complex"),
    ],
)
def test_a_frame_is_refused_for_an_object_only_if_it_is_wanted(values, cause):
    frame = pd.DataFrame({"no": [1, 2], "sku": ["tea", "jam"], "odd": pd.Series(values, dtype=object)})
    assert f"the column 'odd' {cause}" in refusal(frame, basket_column="no", item_column="odd")
    assert baskets(frame, **COLUMNS) == [["tea"], ["jam"]]


def test_a_frame_may_hold_decimals_uuids_dates_and_times():
    values = [Decimal("7.00"), ID, date(2026, 3, 1), time(9, 30), timedelta(minutes=90), 2**70, 1.0, b"tea"]
    labels = ["7", str(ID), "2026-03-01", "09:30:00", "1:30:00", str(2**70), "1", "tea"]
    for chosen in [slice(None), *(slice(place, place + 1) for place in range(len(values)))]:
        cells = [*values[chosen], None]
        for frame in (
            pd.DataFrame({"no": 1, "sku": pd.Series(cells, dtype=object)}),
            pd.DataFrame({"no": 1, "sku": pd.Series(cells, dtype=object).astype("category")}),
            pl.DataFrame({"no": [1] * len(cells), "sku": pl.Series(cells, dtype=pl.Object)}),
        ):
            assert baskets(frame, **COLUMNS) == [sorted(labels[chosen])]


def test_polars_columns_that_arrow_has_no_type_for():
    odd = pl.Series([object()], dtype=pl.Object)
    frame = pl.DataFrame({"no": [1], "sku": pl.Series([2**70], dtype=pl.Int128), "odd": odd})
    assert baskets(frame, **COLUMNS) == [[str(2**70)]]
    assert "objects of the type object" in refusal(frame, basket_column="no", item_column="odd")


@pytest.mark.parametrize("library", [pd, pl])
def test_a_long_category_is_not_copied_for_each_row(library, peak):
    codes = np.zeros(400, int)
    big = (
        pd.Categorical.from_codes(codes, [LONG, 7]) if library is pd else pl.Series([LONG], dtype=pl.Categorical)[codes]
    )
    frame = library.DataFrame({"no": range(400), "sku": ["tea"] * 400, "big": big})
    peak()
    assert "has a value of 200,000 characters" in refusal(frame, basket_column="no", item_column="big")
    assert len(baskets(frame, **COLUMNS)) == 400
    assert peak() < 10 << 20
