"""Fields on a receipt's first row only, rows of totals, lists in a cell, and dates apart from their times."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fifg_stream.errors import InputError
from fifg_stream.parsing.settings import TimeFormat
from fifg_stream.readers.settings import ColumnNames, Layout

KEY = ColumnNames(("no",), "item")
WITH_SHOP = ColumnNames(("no",), "item", {"time": "at", "segment": "shop"})
LONDON = ZoneInfo("Europe/London")


def ms(*parts, zone=UTC):
    return int(datetime(*parts, tzinfo=zone).timestamp() * 1000)


@given(
    st.lists(st.tuples(st.sampled_from("ab"), st.lists(st.sampled_from("xyz"), min_size=1, max_size=4)), min_size=1),
    st.sets(st.sampled_from(["no", "at", "shop"])),
    st.integers(20, 200),
)
def test_leaving_fields_off_later_rows_changes_nothing(read, receipts, left_off, step):
    def text(left_off):
        rows = ["no,at,shop,item"]
        for number, (shop, items) in enumerate(receipts):
            fields = {"no": number, "at": f"2026-03-01 10:{number % 60:02}", "shop": shop}
            for place, item in enumerate(items):
                rows.append(",".join(["" if place and k in left_off else str(v) for k, v in fields.items()] + [item]))
        return "\n".join(rows)

    whole, sparse = (read(text(names), step=step, columns=WITH_SHOP) for names in ((), left_off))
    assert len(whole.baskets) == len(receipts)
    assert (sparse.baskets, sparse.ids, sparse.times) == (whole.baskets, whole.ids, whole.times)
    assert sparse.segments == whole.segments


def test_a_receipt_may_have_a_row_of_its_own_and_a_shop_may_head_several(read):
    text = "shop,no,at,item\na,1,2026-03-01,\n,,,tea\n,,,jam\n,2,,\n,,,oil\nb,1,2026-03-02,\n,,,tea\n"
    found = read(text, columns=WITH_SHOP)
    assert (found.baskets, found.segments) == ([["tea", "jam"], ["oil"], ["tea"]], ["a", "a", "b"])


def test_a_shop_on_one_row_holds_for_its_receipt_in_any_order_of_rows(read):
    found = read("no,at,shop,item\n1,,,jam\n2,2026-03-02,,oil\n1,2026-03-01,a,tea\n", columns=WITH_SHOP)
    assert (found.baskets, found.segments) == ([["jam", "tea"], ["oil"]], ["a", ""])


def test_a_ditto_mark_is_the_key_above_it(read):
    assert read('no,item\n1,tea\n"""",jam\n2,oil\n"""",rye\n', columns=KEY).baskets == [["tea", "jam"], ["oil", "rye"]]


def test_a_blank_key_is_missing_where_the_table_repeats_its_keys(read):
    found = read("no,item\n1,tea\n1,jam\n,oil\n,rye\n2,tea\n", columns=KEY)
    assert (found.baskets, "Skipped 2 lines (no no)" in found.said) == ([["tea", "jam"], ["tea"]], True)


def test_rows_with_no_key_and_their_own_date_do_not_join_the_receipt_above(read):
    rows = [f"{n},2026-03-01,tea\n" for n in range(9)]
    assert len(read("no,date,item\n" + "".join(rows) + ",2026-03-02,oil\n", columns=KEY).baskets[-1]) == 1
    with pytest.raises(InputError, match="line 3: it has no no, and has another time or shop"):
        read("no,date,item\n1,2026-03-01,tea\n,2026-03-02,oil\n", columns=KEY)


@pytest.mark.parametrize(
    "totals", ["x,Total,3 lines", "x,Gesamt:,3", "x,Total (2 orders),3", "x,2 Total,1", "Total,,3", "x,,Grand Total"]
)
@pytest.mark.parametrize("again", ["1", ""])
def test_a_row_of_totals_is_no_sale(read, totals, again):
    found = read(f"note,no,item\nx,1,tea\nx,{again},jam\nx,2,tea\n{totals}\n", columns=KEY)
    assert found.baskets == [["tea", "jam"], ["tea"]]


def test_a_product_or_a_shop_may_be_called_total(read):
    text = "no,at,shop,item\n" + "".join(f"{n},2026-03-01,Total,{item}\n" for n, item in enumerate(["a", "Total", "b"]))
    assert read(text, columns=WITH_SHOP).baskets == [["a"], ["Total"], ["b"]]
    assert read("tea,Total\n1,0\n1,1\n").baskets == [["tea"], ["tea", "Total"]]
    assert read("tea,jam\nTotal,tea\nTotal\nTotal,4\n").baskets == [["tea", "jam"], ["Total", "tea"], ["Total"]]


@pytest.mark.parametrize(
    ("text", "options", "baskets"),
    [
        ("size,no,item\nAll,1,a\nTotal,1,b\nM,,c\nM,2,a\nM,2,b\n", {"columns": KEY}, ["ab", "ab"]),
        ("no,item\nAnn,a\nSum,b\nTotal Wine,c\n", {"columns": KEY}, ["a", "b", "c"]),
        ("no,item\n1,a\n,b\n,Total\n2,a\n3,b\n4,c\nSum,4\n", {"columns": KEY}, ["ab", "a", "b", "c"]),
        ("shop,a,b\nTotal,1,1\nBP,1,0\nTotal,0,1\n", {"columns": ColumnNames(ignore=("shop",))}, ["ab", "a", "b"]),
        ("id,a,b,All\n7,1,1,2\n9,1,0,1\nAll,2,1,3\n", {}, ["ab", "a"]),
        ("All,a\n2,1\n0,1\n1,0\n", {"layout": Layout.ONEHOT}, [["All", "a"], "a", ["All"]]),
        ("customer,item\nc1,a\n,b\n,c\nc2,a\n", {"columns": ColumnNames(("customer",), "item")}, ["a", "a"]),
        ("a,b,x\nb,a\na,x,n\n", {"header_line": 0}, ["abx", "ba", "axn"]),
        ("a,NA,NA\nb,a,NA\n" * 40 + "NA,a,NA\n", {"step": 20}, ["a", "ba"] * 40 + [["NA", "a"]]),
    ],
)
def test_only_what_is_plainly_no_sale_is_left_out(read, text, options, baskets):
    assert read(text, **options).baskets == list(map(list, baskets))


def test_a_few_names_whose_words_change_places_are_not_lists(read):
    names = ["Milk Chocolate", "Chocolate Milk", "Chocolate", "Burger + Fries", "Fries + Burger", "Milk"]
    text = "no,item\n" + "".join(f"{n // 3},{name}\n" for n, name in enumerate(names))
    assert read(text, columns=KEY).baskets == [names[:3], names[3:]]


def test_five_digits_are_no_serial_date_under_an_order_of_dates(read):
    with pytest.raises(InputError, match="does not fit --time-format dmy"):
        read(
            "no,item,at\n1,a,50326\n",
            columns=ColumnNames(("no",), "item", {"time": "at"}),
            clock=TimeFormat(format="dmy"),
        )


def cell(read, text, **options):
    quoted = text.replace('"', '""')
    return read(f'no,item\n1,"{quoted}"\n2,"{quoted}"\n', columns=KEY, **options).baskets[0]


@pytest.mark.parametrize(
    ("text", "items"),
    [
        ('["th\\u00e9", "7\\" plate", null, 42.0]', ["thé", '7" plate', "42"]),
        ("""["baker's", 'a\\xa0b', None]""", ["baker's", "a\xa0b"]),
        ("('tea',)", ["tea"]),
        ("[np.str_('a (b)'), np.int64(7)]", ["a (b)", "7"]),
        ("[whole milk, jam (big)]", ["whole milk", "jam (big)"]),
        ('{tea,"nuts, mixed",NULL}', ["tea", "nuts, mixed"]),
        ('c("tea", "jam")', ["tea", "jam"]),
        ("[39 48]", ["39", "48"]),
        ("[]", []),
        ('[{"sku": "a", "qty": 1}, {"sku": "b", "qty": 1}, {"sku": "a", "qty": -1}]', ["b"]),
        ("{6F9619FF-8B86}", ["{6F9619FF-8B86}"]),
        ("[A1] Desk, oak [large]", ["[A1] Desk, oak [large]"]),
        ("('Tis) Mug (red)", ["('Tis) Mug (red)"]),
        (
            '["Tea (20)", "Tea (80)", "Frame 5 x 7", "Frame 5 x 5"]',
            ["Tea (20)", "Tea (80)", "Frame 5 x 7", "Frame 5 x 5"],
        ),
        ('[{"name": "Tea (20)", "qty": 1}]', ["Tea (20)"]),
        ("[A1] tea, green", ["[A1] tea, green"]),
    ],
)
def test_a_list_in_brackets(read, text, items):
    assert cell(read, text) == items


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("['a' 'b' ... 'z']", "shortened"),
        ("[['tea', 2], ['jam', 1]]", "not a plain list"),
        ('[{"colour": "red"}]', "no sku, product or name"),
        ('{"tea": "two"}', "does not have items with their quantities"),
        ('["\\ud800"]', "neither JSON nor a Python list"),
    ],
)
def test_a_list_that_cannot_be_read_is_refused_at_its_line(read, text, cause):
    with pytest.raises(InputError, match=f"line 2: .*{cause}"):
        cell(read, text)


def test_a_list_that_is_cut_short_or_cut_up_is_refused(read):
    with pytest.raises(InputError, match=r"line 3: .*never closed"):
        read("no;item\n1;['tea']\n2;['tea', 'ja\n", columns=KEY)
    with pytest.raises(InputError, match="only the start of a list"):
        read("no,item\n1,['tea', 'jam']\n", columns=ColumnNames(("no",)), layout=Layout.BASKET)


def test_a_blank_cell_is_skipped_and_an_empty_list_is_a_basket(read):
    assert read("no;item\n1;['tea']\n2;\n3;[]\n", columns=KEY).baskets == [["tea"], []]


def test_names_with_commas_are_not_lists(read):
    rows = [f'{n // 2},"{kind}, {size}"' for n, (kind, size) in enumerate(zip("abab", "xxyy", strict=True))]
    assert read("\n".join(["no,item", *rows]), columns=KEY).baskets == [["a, x", "b, x"], ["a, y", "b, y"]]


@pytest.mark.parametrize("order", [("day", "clock"), ("clock", "day")])
@pytest.mark.parametrize(
    ("day", "clock", "time_format"),
    [
        ("2026-03-29", "14:30", None),
        ("29/03/2026", "2:30:00 PM", None),
        ("2026-03-29 00:00:00", "1899-12-30 14:30:00", None),
        ("2026-03-29T00:00:00Z", "14:30:00.000", None),
        ("46110", "0.6041666667", None),
        ("29032026", "14:30", "%d%m%Y %H:%M"),
    ],
)
def test_a_date_and_a_time_in_two_columns_on_the_day_that_the_clocks_change(read, order, day, clock, time_format):
    columns = ColumnNames(("no",), "item", {"time": order[0]}, second_time=order[1])
    found = read(
        f"no,day,clock,item\n1,{day},{clock},tea\n1,{day},,jam\n",
        columns=columns,
        clock=TimeFormat(LONDON, time_format),
    )
    assert (found.times, found.ids) == ([ms(2026, 3, 29, 14, 30, zone=LONDON)], ["1/2026-03-29"])


@pytest.mark.parametrize(
    ("key", "baskets"),
    [(("no", "day"), [["tea", "jam"], ["oil"]]), (("day", "clock"), [["tea"], ["jam"], ["oil"]])],
)
def test_the_date_or_the_whole_time_may_be_in_the_key(read, key, baskets):
    text = "no,day,clock,item\n1,2026-03-01,9:00,tea\n1,2026-03-01,9:01,jam\n1,2026-03-02,9:00,oil\n"
    assert read(text, columns=ColumnNames(key, "item", {"time": "clock"}, second_time="day")).baskets == baskets


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("1,2026-03-01,2026-03-02,tea", "one must have dates and the other times of day"),
        ("1,2026-03-01,9:00,a\n2,2026-03-01,9:01,b\n3,2026-03-01,25:00,c", "line 4: '25:00' is not a time of day"),
    ],
)
def test_two_time_columns_that_do_not_fit_are_refused(read, rows, cause):
    with pytest.raises(InputError, match=cause):
        read(f"no,day,clock,item\n{rows}", columns=ColumnNames(("no",), "item", {"time": "day"}, second_time="clock"))


@pytest.mark.parametrize("serial", ["46083.385", '"46083,385"'])
def test_a_serial_date_is_a_local_time(read, serial):
    zone = ZoneInfo("Asia/Tokyo")
    found = read(
        f"no,item,at\n1,tea,{serial}\n", columns=ColumnNames(("no",), "item", {"time": "at"}), clock=TimeFormat(zone)
    )
    assert found.times == [ms(2026, 3, 2, 9, 14, 24, zone=zone)]
