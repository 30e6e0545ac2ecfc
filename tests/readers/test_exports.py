"""Shops' exports give the right answer with no options, or with the first command that the refusal offers."""

import csv
import io
import json
import random
import subprocess
from collections import Counter
from itertools import combinations
from pathlib import Path

import pandas as pd
import pytest

import fifg_stream
from tests.support.process import command
from tests.support.suggested import commands_in

EXPORTS = Path(__file__).parent / "exports"


@pytest.mark.parametrize(
    ("name", "baskets", "counts", "option"),
    [
        ("first_row_only.csv", 2, {"Jam+Tea": 2}, "--segment-column Source"),
        ("key_first_row.csv", 2, {"jam+tea": 2, "oil": 1}, ""),
        ("pivot_totals.csv", 3, {"tea": 3, "jam": 1, "Grand Total": None}, ""),
        ("totals_row.csv", 2, {"tea": 2, "3 lines": None}, "--quantity-column qty"),
        ("hint_line_number.csv", 2, {"jam+tea": 1}, "--item-column product_id"),
        ("hint_row_id.csv", 2, {"ham": 2}, "--basket-column order_id --item-column pizza_id"),
        ("receipt_restarts.csv", 2, {"jam+tea": 1, "oil+tea": None}, ""),
        ("date_and_time.csv", 2, {"tea": 2}, "--time-column date --time-column time"),
        ("serial_dates.csv", 1, {"jam+tea": 1}, "--time-column time"),
        ("python_list_cell.csv", 2, {"jam+tea": 1, "tea": 2}, "--time-column date"),
        ("json_cell.csv", 2, {"jam+tea": 1, "tea": 2}, "--basket-column order"),
        ("space_list_cell.csv", 4, {"jam+tea": 2, "oil": 2}, "--time-format seconds"),
        ("r_writecsv.csv", 6, {"jam+tea": 2, "tea": 4}, "--item-separator ,"),
        ("quoted_rows.csv", 4, {"jam+tea": 3}, "--item-separator ,"),
        ("one_header.csv", 3, {"tea": 3, "Transaction": None}, ""),
        ("title_baskets.csv", 3, {"tea": 3, "Weekly report": None}, ""),
        ("float_ids.csv", 2, {"42": 2, "42.0": None}, ""),
        ("sales.xlsx", 2, {"tea": 2, "jam+tea": 1}, ""),
        ("array.json", 2, {"tea": 2}, ""),
        ("wrapped.json", 3, {"tea": 2, "jam+tea": 1}, "--items-field"),
    ],
)
def test_a_small_export_gives_the_right_answer(follow, name, baskets, counts, option):
    found = follow(EXPORTS / name)
    assert (found.baskets, {items: found.counts.get(items) for items in counts}) == (baskets, counts)
    assert option in found.options


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("blocks.csv", [], "options must say"),
        ("spaces.arff", [], "it is ARFF"),
        ("orange_qty.basket", [], "an item with its quantity"),
        ("attrs.csv", [], "may be a header"),
        ("attrs.csv", ["--layout", "basket", "--header-line", "1"], "'replied' holds true and false"),
        ("attrs.csv", ["--layout", "onehot"], "'north' is not true, false"),
    ],
)
def test_what_is_not_sales_is_refused_with_no_command(fifg, name, options, cause):
    assert fifg("run", EXPORTS / name, *options).failed(2, cause)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "Product,1001,1002\ntea,1,0\njam,1,1\n", "it has a row for each product"),
        ("a.csv", "tea,2,jam,1\ntea,1\njam,1,oil,2,tea,1\n", "every second cell is a number"),
        ("a.txt", "Bill  Item\n----  ----\n1001  green tea\n", "a printed report"),
        ("a.csv", "Name,Email,Paid at,Tags,Source,Lineitem sku,Vendor\n", "No options were found"),
        ("a.dat", "1 0 1\n0 1 1\n", "only 0 and 1"),
        ("a.csv", "Order ID,Date,Customer,Items\n1,2026-03-01,A,3\n2,2026-03-01,A,2\n", "No options were found"),
        ("a.csv", "order,item,qty\n1,tea,1\n1,jam,1\n2,te", "qty, it is refused: line 4: it has 2 cells"),
    ],
)
def test_other_tables_are_refused_with_the_cause(fifg, name, text, cause):
    Path(name).write_text(text)
    assert fifg("run", name).failed(2, cause)


def test_every_format_points_out_labels_that_look_alike(fifg):
    Path("a.dat").write_text("tea jam\nTea jam\n")
    for path in (EXPORTS / "lookalike.jsonl", "a.dat"):
        assert "such as 'tea' and 'Tea'" in fifg.ok("run", path).err
    assert "such as 'Leeds' and 'LEEDS'" in fifg.ok("run", EXPORTS / "lookalike.jsonl").err


def test_a_float_id_is_the_same_item_as_in_another_file(fifg):
    Path("more.csv").write_text("receipt,sku\n9,42\n")
    answer = fifg.json(
        "run", EXPORTS / "float_ids.csv", "more.csv", "--basket-column=receipt", "--item-column=sku", "--min-count=3"
    )
    assert [(itemset["items"], itemset["count"]) for itemset in answer["itemsets"]] == [(["42"], 3)]


PRODUCTS = ["green tea", "jam", "oil", "rye bread", "nuts, mixed", "eggs", "milk", "salt", "figs", "soap", "rice"]


def orders(n=60):
    """Return orders as (number, day, time, shop, items)."""
    rng = random.Random(1)
    return [
        (1001 + i, f"2026-03-{14 + i // 20}", f"{9 + i % 20 // 2:02}:{i % 2 * 30 + 1:02}:00", "ab"[i % 3 == 0], items)
        for i in range(n)
        for items in [rng.sample(PRODUCTS, rng.choice([1, 1, 2, 3, 4]))]
    ]


def lines():
    """Yield each line of each order, with its number in the order and in the file."""
    row = 0
    for order in orders():
        for place, item in enumerate(order[4], 1):
            row += 1
            yield (*order[:4], item, place, row)


def first(value, place):
    return value if place == 1 else ""


def table(header, rows, **dialect):
    csv.writer(out := io.StringIO(), **dialect).writerows([header.split(","), *rows] if header else rows)
    return out.getvalue()


def with_subtotals():
    for number, _, _, _, items in orders():
        yield from ([first(number, place), item, 1] for place, item in enumerate(items, 1))
        yield [f"{number} Total", "", len(items)]
    yield ["Grand Total", "", 99]


def pivot():
    yield ["Sum of qty", "Column Labels", *[""] * len(PRODUCTS)]
    yield ["Row Labels", *PRODUCTS, "Grand Total"]
    for number, *_, items in orders():
        yield [number, *(2 if product in items else "" for product in PRODUCTS), 2 * len(items)]
    yield ["Grand Total", *[20] * len(PRODUCTS), 220]


def listed(write, header="order_id,date,items", **dialect):
    return table(header, ([number, day, write(items)] for number, day, _, _, items in orders()), **dialect)


SHAPES = {
    "Shopify": (
        table(
            "Name,Email,Paid at,Created at,Lineitem quantity,Lineitem name,Lineitem price,Lineitem sku,Id,Tags,Source,"
            "Receipt Number",
            (
                [
                    *(f"#{n}", f"c{n // 2}@example.com", first(f"{d} {t} +0000", p), f"{d} {t} +0000", 1, item, "2.50"),
                    *(item[:3] * (item != "jam"), first(n * 77, p), first("vip, new" if n % 2 else "new, vip", p)),
                    *(first("web" if s == "a" else "pos", p), first(f"1-{n}" * (s == "b"), p)),
                ]
                for n, d, t, s, item, p, _ in lines()
            ),
        ),
        "--basket-column Name --item-column 'Lineitem name' --time-column 'Created at' --segment-column Source",
    ),
    "numbers that start again in each shop and day": (
        table(
            "transaction_id,transaction_date,transaction_time,sales_outlet_id,staff_id,order,line_item_id,product_id",
            ([(n - 1001) % 20 + 1, d, t, s, 7, 1, [1, 5, 7, 12][p - 1], item] for n, d, t, s, item, p, _ in lines()),
        ),
        "--basket-column transaction_id --basket-column @day --item-column product_id --time-column transaction_date",
    ),
    "numbers that each till gives": (
        table("Till,Receipt No,Product", ([n % 2, n // 2, item] for n, *_, item, _, _ in lines())),
        "--basket-column 'Receipt No' --basket-column Till --item-column Product",
    ),
    "a customer and a date under an odd name": (
        table("t_dat,customer_id,article_id", ([d, f"c{n % 20}", item] for n, d, *_, item, _, _ in lines())),
        "--basket-column customer_id --basket-column @day --item-column article_id --time-column t_dat",
    ),
    "a footer": (
        table("order,item,qty", [*([n, item, 1] for n, *_, item, _, _ in lines()), ["Printed on Monday"], ["x", 1]]),
        "--basket-column order --item-column item",
    ),
    "rows that R has padded": (table("V1,V2,V3,V4", ([*items, "NA", "NA", "NA"][:4] for *_, items in orders())), ""),
    "quantities before the items": (
        listed(lambda items: "; ".join(f"{n} x {item}" if n > 1 else item for n, item in enumerate(items, 1))),
        "--basket-column order_id --item-column items",
    ),
    "quantities after the items": (listed(lambda items: "|".join(f"{item} (2)" for item in items)), "--item-separator"),
    "an id for each line, and none for the receipt": (
        table(
            "transaction_id,transaction_date,transaction_time,transaction_qty,store_id,unit_price,product_detail",
            ([row, d, t, 1, s, "2.5", item] for _, d, t, s, item, _, row in lines()),
        ),
        "--basket-column transaction_date --basket-column transaction_time --item-column product_detail",
    ),
    "a line number that is named as an item": (
        table("order_id,order_item_id,thing,price", ([n, p, item, f"{p}.5"] for n, _, _, _, item, p, _ in lines())),
        "--basket-column order_id --item-column thing",
    ),
    "another language": (
        table("Bon,Pos,Artikel,Menge", ([n, 10 * p, i, "1,0"] for n, *_, i, p, _ in lines()), delimiter=";"),
        "--basket-column Bon --item-column Artikel --quantity-column Menge",
    ),
    "no header": (
        table("", ([n, item] for n, *_, item, _, _ in lines())),
        "--basket-column 1 --item-column 2 --header-line 0",
    ),
    "merged cells": (
        table("shop,date,receipt,item", ([*(first(v, p) for v in (s, d, n)), i] for n, d, _, s, i, p, _ in lines())),
        "--basket-column receipt --item-column item --time-column date --segment-column shop",
    ),
    "subtotals": (table("order,item,qty", with_subtotals()), "--basket-column order --item-column item"),
    "a total on each receipt": (
        table("receipt,item", ([n, item] for n, *_, items in orders() for item in [*items, "TOTAL"])),
        "--basket-column receipt --item-column item",
    ),
    "a pivot table of quantities": (table("", pivot()), "--layout onehot --header-line 2"),
    "JSON lists": (listed(json.dumps), "--basket-column order_id --item-column items --time-column date"),
    "Python lists": (listed(repr), "--item-column items"),
    "Python lists with no quotes around them": (listed(repr, delimiter="\t"), "--item-column items"),
    "Python sets": (listed(lambda items: repr(frozenset(items))), "--item-column items"),
    "numpy arrays": (listed(lambda items: f"[{' '.join(map(repr, items))}]"), "--item-column items"),
    "PostgreSQL arrays": (
        listed(lambda items: "{" + ",".join(f'"{item}"' if " " in item else item for item in items) + "}"),
        "--item-column items",
    ),
    "Python objects": (
        listed(lambda items: repr([{"id": n, "name": item, "gift": None} for n, item in enumerate(items)])),
        "--item-column items",
    ),
    "items with their quantities": (
        listed(lambda items: json.dumps(dict.fromkeys(items, 2) | {"bag": 0})),
        "--item-column items",
    ),
    "bars": (listed(" | ".join), "--item-separator '|'"),
    "semicolons, under a name that says nothing": (listed(";".join, "order,day,what"), "--item-separator ';'"),
    "line breaks": (listed("\n".join), "--item-separator newline"),
    "commas, with quotes": (listed(lambda items: table("", [items]).strip()), "--item-separator ,"),
    "one column of lists": (table("Einkauf", ([repr(items)] for *_, items in orders())), "--header-line 1"),
    "lines that are lists": ("".join(f"{items}\n" for *_, items in orders()), ""),
    "ids before baskets": (table("", ([number, *items] for number, *_, items in orders())), "--ignore-column 1"),
}


def expected_counts():
    return Counter(
        "+".join(items) for *_, basket in orders() for size in (1, 2) for items in combinations(sorted(basket), size)
    )


@pytest.mark.parametrize("shape", SHAPES)
def test_the_same_sales_in_any_shape_give_the_same_counts(follow, shape):
    Path("an export.csv").write_text(SHAPES[shape][0])
    found = follow("an export.csv")
    assert SHAPES[shape][1] in found.options
    assert (found.baskets, found.counts) == (len(orders()), expected_counts())


@pytest.mark.parametrize(
    ("records", "options"),
    [
        (
            [
                {"id": n, "created_at": f"{d}T{t}Z", "store": {"id": s}, "tags": ["new"]}
                | {"line_items": [{"id": 7 * n + p, "sku": item, "quantity": 1} for p, item in enumerate(items)]}
                for n, d, t, s, items in orders()
            ],
            "--items-field line_items.sku --time-field created_at --segment-field store.id "
            "--quantity-field line_items.quantity --id-field id",
        ),
        ([{"products": items, "date": "1 March"} for *_, items in orders()], "--items-field products"),
        ([{"order": n, "sku": item} for n, *_, item, _, _ in lines()], "--items-field sku --id-field order --lines"),
    ],
)
def test_json_of_another_shape_gets_its_paths(follow, records, options):
    Path("orders.json").write_text(json.dumps(records, indent=1))
    found = follow("orders.json")
    assert (found.options, found.baskets, found.counts) == (options, len(orders()), expected_counts())


def test_the_first_lines_of_a_file_of_baskets_get_the_command_for_no_header(follow):
    Path("few.csv").write_text(
        "figs,rye bread,oil,soup\nplums,yogurt,coffee\nmilk\npears,yogurt,cheese,ham\nmilk,salt\n"
    )
    found = follow("few.csv")
    assert (found.options, found.baskets) == ("--header-line 0", 5)


def test_a_row_may_have_an_id_and_no_items(follow):
    Path("a.csv").write_text("1,milk,7up\n2\n3,tea,milk\n")
    assert follow("a.csv").counts["milk"] == 2


def test_a_run_that_skips_every_row_fails_and_offers_a_key_that_is_not_empty(fifg):
    outcome = fifg(
        "run", EXPORTS / "first_row_only.csv", "--basket-column=Receipt Number", "--item-column=Lineitem sku"
    )
    assert (outcome.code, outcome.out) == (2, "")
    assert "every line was skipped (no Receipt Number: 2, 3, 4, ...)" in outcome.err
    assert "--basket-column Name --item-column 'Lineitem sku'" in commands_in(outcome)[0]
    Path("a.jsonl").write_text('{"items": ["tea"], "type": "refund"}\n')
    assert fifg("run", "a.jsonl", "--only", "type=sale").failed(2, "every line was skipped (by --only: 1)")


def test_a_column_of_lists_is_not_mined_as_single_items(fifg, follow):
    Path("a.csv").write_text(SHAPES["bars"][0])
    named = ["--basket-column", "order_id", "--item-column", "items"]
    assert "seem to be lists" in fifg("run", "a.csv", *named).err
    assert follow("a.csv", *named).counts == expected_counts()
    assert "Every basket has just one item" in fifg.ok("run", "a.csv", *named, "--item-separator", "none").err


def test_dates_in_doubt_get_a_command_for_each_order_and_the_closest_dates_come_first(fifg):
    Path("a.csv").write_text("order,item,date\n1,tea,03/01/2026\n1,jam,03/01/2026\n2,tea,03/02/2026\n")
    assert [line.split()[-1] for line in commands_in(fifg("run", "a.csv"))] == ["mdy", "dmy"]


def test_a_command_keeps_the_options_of_reading_and_is_safe_in_a_shell(fifg):
    Path("-it's $x.csv").write_bytes("Order $(no),Item;x,é\n1,thé,1\n1,jam,1\n".encode("cp1252"))
    (offered, *_) = commands_in(fifg("run", "./-it's $x.csv", "--encoding", "cp1252"))
    program = " ".join(f"'{word}'" for word in command())
    done = subprocess.run(offered.replace("fifg", program, 1), shell=True, capture_output=True, text=True)
    assert "Read 1 basket with 2 items" in done.stderr


def test_a_piped_table_gets_its_command():
    done = subprocess.run(command("run", "-"), input="order,item\n1,tea\n1,jam\n", capture_output=True, text=True)
    assert done.stderr.splitlines()[1:] == ["fifg run - --basket-column order --item-column item"]


def test_a_frame_gets_keywords_that_work():
    frame = pd.DataFrame({"order": [1, 1, 2], "line": [1, 2, 1], "sku": ["tea", "jam", "tea"]})
    with pytest.raises(fifg_stream.InputError) as refused:
        fifg_stream.mine(frame)
    assert str(refused.value).splitlines()[1:] == ["basket_column='order', item_column='sku'"]
