"""JSON that is not one record on each line: arrays, pages and indented values."""

import json

import pytest

from fifg_stream.errors import InputError
from fifg_stream.options.loading import read_settings_of
from fifg_stream.readers.jsonl import read_jsonl
from fifg_stream.readers.read_report import ReadReport
from fifg_stream.readers.settings import InputFormat, ReadSettings
from fifg_stream.readers.streams import Content, whole_lines
from fifg_stream.readers.wrapping import likely_records

BASKETS = [["tea", "jam"], ["thé"], ["oil"]]
RECORDS = [{"items": items} for items in BASKETS]
ORDERS = [{"id": n, "items": [{"sku": sku} for sku in items]} for n, items in enumerate(BASKETS)]
LINES = [{"order": n, "sku": sku} for n, items in enumerate(BASKETS) for sku in items]
ALL = ["tea", "jam", "thé", "oil"]
NESTED = {"items_field": "items.sku"}


def fields(**options):
    return read_settings_of(options).fields


def text_of(values, indent=None):
    return "\n".join(json.dumps(value, indent=indent, ensure_ascii=False) for value in values)


@pytest.mark.parametrize(("indent", "step"), [(None, 1 << 21), (None, 7), (2, 1 << 21), (0, 7)])
@pytest.mark.parametrize(
    ("values", "options", "expected"),
    [
        ([BASKETS], {}, BASKETS),
        ([RECORDS], {}, BASKETS),
        (RECORDS, {}, BASKETS),
        ([[], *BASKETS], {}, [[], *BASKETS]),
        ([RECORDS[:2], [], RECORDS[2:]], {}, BASKETS),
        ([{"baskets": BASKETS}], {}, BASKETS),
        ([{"baskets": BASKETS[:2]}, BASKETS[2]], {}, BASKETS),
        ([{"orders": BASKETS}], {}, BASKETS),
        ([{"items": RECORDS, "next": None}], {}, BASKETS),
        ([ORDERS], NESTED, BASKETS),
        ([[]], NESTED, []),
        ([{"tags": ["a"], "kvitton": ORDERS, "paging": {"next": 2}}], NESTED, BASKETS),
        ([{"items": ORDERS}], NESTED, BASKETS),
        ([{"data": {"orders": ORDERS}}], {"items_field": "data.orders.items.sku"}, BASKETS),
        ([{"orders": page} for page in ([], ORDERS[:1], ORDERS[1:])], {"items_field": "orders.items.sku"}, BASKETS),
        ([{"orders": page} for page in ([], ORDERS[:1], ORDERS[1:])], NESTED, BASKETS),
        ([[{"orders": ORDERS[:2]}, {"orders": ORDERS[2:]}]], {"items_field": "orders.items.sku"}, BASKETS),
        ([{"orders": ORDERS, "refunds": ORDERS[:1]}], {"items_field": "orders.items.sku"}, BASKETS),
        ([{"kvitton": ORDERS}], {"items_field": "kvitton.items.sku", "id_field": "kvitton.id"}, BASKETS),
        ([LINES], {"items_field": "sku", "id_field": "order", "lines": True}, [[sku] for sku in ALL]),
        ([{"rows": LINES}], {"items_field": "sku", "id_field": "order", "lines": True}, [[sku] for sku in ALL]),
        # In the rest, each value is one basket.
        ([{"shipments": ORDERS}] * 2, {"items_field": "shipments.items.sku"}, [ALL, ALL]),
        ([{"no": 1, "orders": ORDERS}], {"items_field": "orders.items.sku", "id_field": "no"}, [ALL]),
        ([{"parts": [o, o]} for o in ORDERS], {"items_field": "parts.items.sku", "id_field": "parts.id"}, BASKETS),
        ([{"data": LINES}], {"items_field": "data.sku"}, [ALL]),
        ([LINES, LINES], {"items_field": "sku"}, [ALL, ALL]),
        ([LINES[:2]], {"items_field": "sku", "id_field": "order"}, BASKETS[:1]),
        ([{"kind": "list", "data": []}, {"kind": "paid", **RECORDS[0]}], {"only": "kind=paid"}, BASKETS[:1]),
    ],
)
def test_records_are_found_in_any_layout(read, values, options, expected, indent, step):
    assert read(text_of(values, indent), "f.json", step, fields=fields(**options)).baskets == expected


@pytest.mark.parametrize(
    ("values", "options", "cause"),
    [
        ([LINES], {"items_field": "sku"}, "pass --lines and --id-field"),
        ([{"kvitton": ORDERS}], {"items_field": "kvitton.items.sku"}, "as in --items-field items.sku"),
        ([{"refunds": ORDERS, "orders": ORDERS}], NESTED, "as in --items-field orders.items.sku"),
        ([{"shop": 1, "orders": ORDERS}], {"items_field": "orders.items.sku", "segment_field": "shop"}, "'shop' does"),
        ([{"orders": ORDERS}, {"error": "slow down"}], NESTED, "line 2: it has no list under 'orders'"),
        ([{"orders": ORDERS}, {"orders": [{}]}], NESTED, "record 4: it has no 'items.sku'"),
        ([[["tea"], ["jam"], [1.5]]], {}, "record 3: an item is text or a whole number, not 1.5"),
        ([{"lines": LINES}], {"items_field": "sku"}, "line 1: it has no 'sku'"),
        ([{"lines": [["tea", 2]]}], {}, "line 1: a basket is a list"),
        ([{"columns": ["order", "sku"], "data": [[1, "tea"]]}], {}, "line 1: a basket is a list"),
    ],
)
def test_what_is_unclear_or_wrong_is_refused(read, values, options, cause):
    with pytest.raises(InputError, match=cause):
        read(text_of(values), "f.json", fields=fields(**options))


def test_naming_the_format_makes_a_lone_value_one_basket(read):
    assert read(text_of([LINES]), fields=fields(items_field="sku"), format=InputFormat.JSONL).baskets == [ALL]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            '[\n ["tea"],\n ["é" "jam"]\n]',
            r"line 3: .* is not expected at character 7, in the value that begins on line 1",
        ),
        ('\n{\n"items": []\n}\n{\n"items": [\n', "line 5: not valid JSON: it is cut short"),
        ('{\n"items": []\n}\n{\n"items": 1\n}', "line 4: a basket is a list"),
        ('[["tea"], ["ja', "line 1: not valid JSON: it is cut short"),
        ('[["tea"]]\n[["tea"] x]', "line 2: not valid JSON: 'x]' is not expected at character 10"),
        ("[\n" * 500_000, "line 1: it is nested more than"),
        ('{"a":' * 900 + "1" + "}" * 900, "line 1: it is nested more than"),
    ],
    ids=range(7),
)
def test_a_mistake_is_named_by_its_line(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text, "f.json")


def test_an_array_may_hold_what_a_line_may(read):
    assert read('[{"items": ["tea"], "price": NaN, "note": "\\ud800"}]', "f.json").baskets == [["tea"]]


@pytest.mark.parametrize("indent", [None, 1])
def test_an_array_may_be_longer_than_a_line(read, indent):
    orders = [{"items": [n], "note": "x" * 10_000} for n in range(2000)]
    assert read(text_of([{"orders": orders}], indent), "f.json").baskets == [[str(n)] for n in range(2000)]


def test_a_record_may_not_be_longer_than_a_line(read):
    with pytest.raises(InputError, match=r"line 2: .* limit of 16 MiB"):
        read(text_of([["tea"], {"items": [], "note": "x" * (17 << 20)}]), "f.json")


@pytest.mark.parametrize("piece", [b'["tea"],', b'["tea"],\n'])
def test_an_endless_array_is_refused(monkeypatch, piece):
    for module in ("streams", "json_values"):
        monkeypatch.setattr(f"fifg_stream.readers.{module}.MAX_JSON_BYTES", 1000)
    chunks = whole_lines((piece if n else b"[" for n in range(10**9)), "pipe")
    with pytest.raises(InputError, match="a JSON value is longer than the limit"):
        list(read_jsonl(Content(chunks, None), ReadSettings(), ReadReport("pipe")))


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("value", [RECORDS[0], RECORDS[:1], {"orders": RECORDS[:1]}])
def test_a_value_from_a_pipe_is_read_before_the_next_comes(value, indent):
    def quiet_pipe():
        yield from (b"", f"{text_of([value], indent)}\n".encode(), b"")
        pytest.fail("the reader waited for more")

    batches = read_jsonl(Content(quiet_pipe(), None), ReadSettings(), ReadReport("pipe"))
    assert next(filter(len, batches)).as_lists() == BASKETS[:1]


@pytest.mark.parametrize(
    ("values", "records", "prefix"),
    [
        (BASKETS, BASKETS, ""),
        (ORDERS[:1], ORDERS[:1], ""),
        ([LINES], LINES, ""),
        ([{"kvitton": ORDERS}], ORDERS, ""),
        ([{"shipments": ORDERS}] * 2, [{"shipments": ORDERS}] * 2, ""),
        ([{"orders": ORDERS, "refunds": ORDERS * 2}], ORDERS, "orders."),
    ],
)
def test_the_likely_records_of_an_unknown_shape(values, records, prefix):
    assert likely_records(values, is_whole=len(values) == 1) == (records, prefix)
