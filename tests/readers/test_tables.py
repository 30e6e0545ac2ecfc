"""CSV, TSV and Parquet, as people save them."""

import csv
import gzip
import io
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from fifg_stream.errors import InputError
from fifg_stream.parsing.settings import TimeFormat
from fifg_stream.readers.settings import ColumnNames, Layout

COLUMNS = ColumnNames(("Order No",), "SKU", {"time": "When", "segment": "Shop"}, "Qty", "Name")
KEY_AND_ITEM = ColumnNames(("order",), "item")
HEADER = ["Order No", "Shop", "SKU", "Name", "Qty", "When"]
ROWS = [
    ["7", "leeds", "0042", "nuts, mixed", "2", "2026-03-14 10:00"],
    ["7", "york", "NA", "crème", "1.5", "2026-03-14 09:00"],
    ["8", "leeds", "0042", "damaged", "-1", "2026-03-14 11:00"],
    ["9", "leeds", "42", '7" plate', "1", "2026-03-02 13:05"],
    ["7", "leeds", "NA", "crème", "3", "2026-03-14 10:01"],
    ["7", "leeds", "42", '7" plate', "0", "2026-03-14 10:01"],
]


def ms(*parts, zone=UTC):
    return int(datetime(*parts, tzinfo=zone).timestamp() * 1000)


def saved(rows=ROWS, header=HEADER, **dialect):
    csv.writer(out := io.StringIO(), **{"lineterminator": "\n"} | dialect).writerows([header, *rows])
    return out.getvalue()


def changed(column, change):
    return [[change(cell) if HEADER[c] == column else cell for c, cell in enumerate(row)] for row in ROWS]


def dated(pattern):
    return saved(changed("When", lambda text: datetime.fromisoformat(text).strftime(pattern)))


def as_parquet(columns):
    parquet.write_table(pa.table(columns), out := io.BytesIO(), row_group_size=2)
    return out.getvalue()


TYPED = {name: [row[c] for row in ROWS] for c, name in enumerate(HEADER)} | {
    "Order No": [float(row[0]) for row in ROWS],
    "Shop": pa.array([row[1] for row in ROWS]).dictionary_encode(),
    "Qty": [float(row[4]) for row in ROWS],
    "When": [datetime.fromisoformat(row[5] + "Z").astimezone(ZoneInfo("Asia/Tokyo")) for row in ROWS],
}
SAVED = {
    "clean": saved(),
    "windows": saved(lineterminator="\r\n").encode("utf-8-sig"),
    "no last line end": saved().rstrip(),
    "semicolons and decimal commas": saved(changed("Qty", lambda q: q.replace(".", ",")), delimiter=";"),
    "declared delimiter": "sep=;\n" + saved(delimiter=";"),
    "tabs": saved(delimiter="\t"),
    "bars": saved(delimiter="|"),
    "all quoted": saved(quoting=csv.QUOTE_ALL),
    "title": "Sales, March\nPrinted by the till,,,,,\n\n" + saved(),
    "blank rows": saved([[], *ROWS[:2], [""] * 6, [" "], *ROWS[2:], []]),
    "header case and spaces": saved(header=["order_no", " SHOP", "sku ", "name", "QTY", "when"]),
    "spaces after commas": "".join(", ".join(saved([], [cell]).strip() for cell in r) + "\n" for r in [HEADER, *ROWS]),
    "a comma after each row": saved([[*row, ""] for row in ROWS]),
    "a line break in a cell": saved([[*row, "a\n\nb"] for row in ROWS], [*HEADER, "Note"]),
    "short rows": saved(ROWS, [*HEADER, "Note"]),
    "files joined": saved(ROWS[:3]) + "\ufeff" + saved(ROWS[3:]),
    "totals": saved([*ROWS, ["Total", "", "", "", "6.5", ""]]),
    "minus in brackets": saved(changed("Qty", lambda q: {"-1": "(1)", "0": "0.00", "3": "3,000.0"}.get(q, q))),
    "day first": dated("%d/%m/%Y %H:%M"),
    "month first": dated("%m/%d/%Y %I:%M:%S %p"),
    "dots": dated("%d.%m.%Y %H:%M"),
    "month names": dated("%d-%b-%y %H:%M"),
    "in words": dated("%A, %B %d, %Y %H:%M UTC"),
    "slashes": dated("%Y/%m/%d %H:%M"),
    "gzip": gzip.compress(saved().encode()),
    "parquet": as_parquet(TYPED),
    "parquet in gzip": gzip.compress(as_parquet(TYPED)),
}


@pytest.mark.parametrize("step", [70, 1 << 20])
@pytest.mark.parametrize("form", SAVED)
def test_one_item_a_row_however_it_is_saved(read, form, step):
    found = read(SAVED[form], "export", step, columns=COLUMNS)
    assert (found.baskets, found.segments) == ([["42"], ["NA"], ["0042", "NA"]], ["leeds", "york", "leeds"])
    assert found.times == [ms(2026, 3, 2, 13, 5), ms(2026, 3, 14, 9), ms(2026, 3, 14, 10)]
    assert found.ids == ["9/2026-03-02", "7/2026-03-14", "7/2026-03-14", "8/2026-03-14"]
    assert found.names == {"0042": "nuts, mixed", "NA": "crème", "42": '7" plate'}


def test_another_encoding_must_be_named(read):
    with pytest.raises(InputError, match=r"line 3: not UTF-8.*--encoding"):
        read(saved().encode("cp1252"), columns=COLUMNS)
    assert read(saved().encode("cp1252"), columns=COLUMNS, encoding="cp1252").names["NA"] == "crème"


@pytest.mark.parametrize("step", [30, 1 << 20])
def test_the_summary_has_each_reason_with_the_lines_of_the_file(read, step):
    text = 'Title\norder,item,qty,note\n1,tea,1,"two\nlines"\n\n1,,1,\n,jam,1,\n2,jam,,\n' + "2,jam,-1,\n" * 4
    assert read(text, step=step, columns=ColumnNames(("order",), "item", quantity="qty")).said.splitlines() == [
        "Read 1 basket with 1 item from sales.csv.",
        "Found 4 lines with a return (a quantity of zero or less): 9, 10, 11, ...",
        "Returns cancelled 0 items sold on the same receipt.",
        "Skipped 1 line (above the header): 1",
        "Skipped 1 line (blank): 5",
        "Skipped 1 line (no item): 6",
        "Skipped 1 line (no order): 7",
        "Skipped 1 line (no quantity): 8",
    ]


@pytest.mark.parametrize(
    ("key", "expected"),
    [
        (("order",), [("york", "1"), ("leeds", "3")]),  # only the segment is part of a receipt's key
        ((), [("york", "1"), ("york", "2"), ("leeds", "3")]),
    ],
)
def test_any_label_column_comes_out_by_its_name(read, key, expected):
    labels = {"segment": "shop", "till": "desk"}
    columns = ColumnNames(key, basket_columns=labels, ignore=() if key else ("order",))
    found = read(
        "order,shop,desk,item\n7,york,1,tea\n7,york,2,jam\n7,leeds,3,oil\n", columns=columns, layout=Layout.BASKET
    )
    (batch,) = found.batches
    assert list(zip(batch.columns["segment"], batch.columns["till"], strict=True)) == expected


def test_likely_slips_are_pointed_out(read):
    text = "order,item,Quantity,day\n1,tea,1,2026-01-01\n1,tea,1,2026-01-01\n2,Tea,1,2026-01-08\n"
    said = read(text, columns=ColumnNames(("order",), "item", {"time": "day"})).said
    assert all(part in said for part in ("'tea' and 'Tea'", "--quantity-column Quantity", "just one item"))


BASKETS = [["tea", "jam"], ["tea"], ["oil", "jam", "tea"]]
BY_ROW = {
    "ragged": ("tea,jam\ntea\noil,jam,tea\n", {}),
    "padded": ("tea,jam,\ntea,,\n,,\noil,jam,tea\n", {}),
    "semicolons": ('tea; "jam"\r\n\r\ntea\r\noil;jam ;tea', {}),
    "numbered columns": ("Item 1,Item 2,Item 3\ntea,jam,\ntea,,\noil,jam,tea\n", {}),
    "from pandas": (",0,1,2\n0,tea,jam,\n1,tea,,\n2,oil,jam,tea\n", {}),
    "title": ("Monday\ntea,jam\ntea\noil,jam,tea\n", {"layout": Layout.BASKET, "header_line": 1}),
    "ids under a header": (
        "TID,a,b,c\n7,tea,jam,\n2,tea,,\n3,oil,jam,tea\n",
        {"layout": Layout.BASKET, "header_line": 1},
    ),
    "joined": ("Item 1,Item 2,Item 3\ntea,jam,\n\ufeffItem 1,Item 2,Item 3\ntea,,\noil,jam,tea\n\x1a", {}),
    "ids": ("1,tea,jam\n2,tea\n3,oil,jam,tea\n", {"header_line": 0, "columns": ColumnNames(ignore=("1",))}),
    "keys": (
        "id,items\n1,tea,jam\n2,tea\n3,oil,jam\n3,tea",
        {"layout": Layout.BASKET, "columns": ColumnNames(("id",))},
    ),
    "lists": (as_parquet({"id": [1, 2, 3, 4], "items": [BASKETS[0], None, ["tea", None], BASKETS[2]]}), {}),
    "nan": (as_parquet({"0": ["tea", "tea", "oil"], "1": ["jam", None, "jam"], "2": [None, None, "tea"]}), {}),
}


@pytest.mark.parametrize("form", BY_ROW)
def test_one_basket_a_row(read, form):
    assert read(BY_ROW[form][0], **BY_ROW[form][1]).baskets == BASKETS


ONE_HOT = {
    "words": ("tea,jam,oil\nTRUE,TRUE,FALSE\nFALSE,FALSE,FALSE\n\nTRUE,FALSE,TRUE\n", {}),
    "index": (",tea,jam,oil\n0,1,1,0\n1,0,0,0\n2,1,0,1\n", {}),
    "index last": ("tea,jam,oil,\n1,1,0,0\n0,0,0,1\n1,0,1,2\n", {}),
    "units": ("id,tea,jam,oil\n(unit),,,\n4,1,1,0\n1,0,0,0\n2,1,0,1\n", {}),
    "unstacked": ("InvoiceNo,tea,jam,oil\n9,2.0,6.0,0.0\n4,0,0,0\n5,1,0,3\n", {"layout": Layout.ONEHOT}),
    "quantities, all distinct": ("tea,jam,oil\n2,1,0\n0,0,0\n1,0,1\n", {"layout": Layout.ONEHOT}),
    "pandas index": (
        as_parquet({"tea": [1, 0, 1], "jam": [1, 0, 0], "oil": [0, 0, 1], "__index_level_0__": [5, 9, 7]}),
        {},
    ),
    "named pandas index": (
        pd.DataFrame(
            {"tea": [1, 0, 1], "jam": [1, 0, 0], "oil": [0, 0, 1]}, pd.Index([5, 9, 7], name="order")
        ).to_parquet(),
        {},
    ),
    "ids and ticks": ("Week 9\nreceipt;tea;jam;oil\nA;x;x;\nB;;;\n;;;\nC;x;;x\n", {}),
    "quantities": (
        "id,tea,jam,oil\n1,2,1,0\n2,-1,0,0\n3,1,,9\nTotal,2,1,9",
        {"layout": Layout.ONEHOT, "columns": ColumnNames(("id",))},
    ),
    "parquet": (as_parquet({"tea": [True, False, True], "jam": [1, 0, 0], "oil": [float("nan"), 0.0, 1.0]}), {}),
}


@pytest.mark.parametrize("form", ONE_HOT)
def test_one_hot_rows_count_even_when_all_false(read, form):
    assert read(ONE_HOT[form][0], **ONE_HOT[form][1]).baskets == [["tea", "jam"], [], ["tea", "oil"]]


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (saved(), {}, "'Order No', 'Shop', 'SKU'.*\n.*--basket-column 'Order No' --item-column SKU --time-column When"),
        (SAVED["title"], {}, "what its columns are for.*'Order No', 'Shop'"),
        (SAVED["files joined"], {}, "'Order No', 'Shop'"),
        (SAVED["parquet"], {}, "'Order No', 'Shop'"),
        ("Bon,Artikel\n1,Tee\n2,Brot\n", {}, "'Bon', 'Artikel'"),
        ("order,item\n", {}, "'order', 'item'"),
        ("id,items\n1,tea,jam\n2,tea\n", {}, "--ignore-column id --layout basket --header-line 1$"),
        ("Monday\ntea,jam\ntea\noil,jam,tea\n", {}, "may be a header or a title"),
        ("1,tea\n1,jam\n2,tea\n", {}, "--header-line 0"),
        ("1,39\n1,2\n2,1\n", {}, "seem to be in columns"),
        ("1,tea,jam\n2,tea\n3,jam\n", {}, "seem to be in columns"),
        ("TRUE,FALSE\nFALSE,TRUE\n", {}, "seem to be in columns"),
        ("tea,jam,oil\n2,0,1\n0,3,1\n", {}, "--layout onehot"),
        ("order,tea,jam\n7,1,0\n7,0,1\n8,1,0\n", {}, "--layout onehot"),
        ("order,tea,jam\n7,1,0\n7,0,1\n", {"layout": Layout.ONEHOT}, "order does not seem to hold items"),
        ("Produkt A,Produkt B\ntea,jam\nbeer,\nmilk,nuts\n", {}, "line 1 may be a header"),
        ("caviar\ntea,jam\nmilk,tea\njam,milk\n", {}, "line 1 may be a header"),
        ("order,item\n" + "1,tea\n" * 50_000 + '2,"12" pizza"\n', {"columns": KEY_AND_ITEM}, "line 50002: a quote"),
        ("39 48\n39\n", {}, "--input-format fimi"),
        ("a,b;c\nb;c;a,d,e\n", {}, "--delimiter"),
        ("0,1,2\n1,2,\n2,,\n", {}, "line 1 may be a header"),
        (saved(), {"columns": KEY_AND_ITEM}, "no column is named 'order': it has 'Order No'"),
        (saved(), {"columns": ColumnNames(item="SKU")}, "needs --basket-column"),
        ("order,item,item\n1,a,b\n", {"columns": KEY_AND_ITEM}, "several columns are named 'item'"),
        ("order,item\n1,tea\n1,nuts, mixed\n", {"columns": KEY_AND_ITEM}, "line 3: it has 3 cells"),
        ('order,item\n1,tea\n1,"jam\n', {"columns": KEY_AND_ITEM}, "line 3: a quote is never closed"),
        ('order,item\n1,"tea\n2,jam\n3,"oil"\n', {"columns": KEY_AND_ITEM}, "line 2: a quote is never closed"),
        ("order,item\n1,5.01235E+12\n", {"columns": KEY_AND_ITEM}, "line 2: 5.01235E.12 is an id that a spreadsheet"),
        (saved(changed("Qty", lambda _: "two")), {"columns": COLUMNS}, "line 2: 'two' is not a quantity"),
        (saved(changed("When", lambda _: "")), {"columns": COLUMNS}, "line 2: its basket has no time"),
        (saved(changed("When", lambda _: "01/02/2026")), {"columns": COLUMNS}, "line 2.*--time-format dmy, mdy"),
        (dated("%d/%m/%y"), {"columns": COLUMNS}, "more than one order"),
        (dated("%d/%m/%Y").replace("02/03", "03/22"), {"columns": COLUMNS}, "line 5.*other rows are dmy"),
        (saved(changed("When", lambda _: "1772357400")), {"columns": COLUMNS}, "--time-format seconds"),
        (saved(changed("When", lambda _: "4609.4")), {"columns": COLUMNS}, "'4609.4' is not a date"),
        ("tea,jam\n1,0\n1,maybe\n", {"layout": Layout.ONEHOT}, "line 3: 'maybe' is not true, false"),
        (as_parquet(TYPED)[:-20], {}, "cannot be read as Parquet"),
        (as_parquet({"items": [[{"sku": 1}]]}), {}, "neither text nor numbers"),
        ("order,item\n" + "".join(f"1,{i}\n" for i in range(20_001)), {"columns": KEY_AND_ITEM}, "line 2.*20,001"),
        ('order,item\n1,"' + "tea\n" * 50_000, {"columns": KEY_AND_ITEM}, "line 2: a cell is over the limit"),
        (",".join(f"c{i}" for i in range(100_001)), {"layout": Layout.ONEHOT}, "100,001 columns"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_what_is_unclear_or_wrong_gets_a_message(read, content, options, cause):
    with pytest.raises(InputError, match=cause):
        read(content, **options)


@pytest.mark.parametrize(
    ("text", "clock", "expected"),
    [
        ("01/02/2026", TimeFormat(format="dmy"), ms(2026, 2, 1)),
        ("01/02/26 12:30 am", TimeFormat(format="mdy"), ms(2026, 1, 2, 0, 30)),
        ("26-02-01", TimeFormat(format="ymd"), ms(2026, 2, 1)),
        ("05/05/2026", TimeFormat(), ms(2026, 5, 5)),
        ("20260201", TimeFormat(), ms(2026, 2, 1)),
        ("1772357400000", TimeFormat(), ms(2026, 3, 1, 9, 30)),
        ("1772357400", TimeFormat(format="seconds"), ms(2026, 3, 1, 9, 30)),
        ("202603010930", TimeFormat(format="%Y%m%d%H%M"), ms(2026, 3, 1, 9, 30)),
        ("1st July 2026 9:30", TimeFormat(ZoneInfo("Europe/London")), ms(2026, 7, 1, 8, 30)),
        ("2026-07-01T09:30+02:00", TimeFormat(ZoneInfo("Europe/London")), ms(2026, 7, 1, 7, 30)),
    ],
)
def test_times(read, text, clock, expected):
    assert read(
        f"order,item,at\n1,tea,{text}\n", columns=ColumnNames(("order",), "item", {"time": "at"}), clock=clock
    ).times == [expected]


@pytest.mark.parametrize("text", ["", "\n,,\n", "order,item\n"])
def test_a_table_with_no_rows_has_no_baskets(read, text):
    assert read(text, columns=KEY_AND_ITEM).baskets == []
