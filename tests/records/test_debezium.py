"""Change events. Their shapes and values are those that Debezium 3.0's connector for PostgreSQL writes."""

import base64
import json
import random
from collections import Counter

import pytest

from tests.support.entries import NOW, Seen, outcomes, reader_of, records_of

KEY = b'{"id":1}'
ORDER = {"id": 1, "shop": "leeds", "status": "paid", "at": NOW * 1000, "items": '[{"qty": 2, "sku": "tea"}]'}
ORDER_KEY_ONLY = {"id": 1, "shop": "", "status": "", "at": 0, "items": None}  # a delete's `before`, by default
LINE = {"id": 3, "order_id": 1, "sku": "tea", "qty": 2}
ORDERS = {"envelope": "debezium", "items_field": "items.sku", "segment_field": "shop", "time_field": "at"}
LINES = {"envelope": "debezium", "lines": True, "id_field": "order_id", "items_field": "sku", "quantity_field": "qty"}
SOLD = Seen("WHOLE", "1", {"tea": 1}, "leeds")
PASS = Seen("PASS")


def event(op, before=None, after=None):
    return {"before": before, "after": after, "source": {"db": "york", "ts_ms": NOW - 5}, "op": op, "ts_ms": NOW}


def wrapped(payload, *columns):
    rows = [{"type": "struct", "fields": columns, "field": side} for side in ("before", "after")]
    return payload and {"schema": {"type": "struct", "fields": rows}, "payload": payload}


def changes(events, **options):
    return outcomes(events, [KEY] * len(events), **options)


@pytest.mark.parametrize("prefix", ["", "after.", "payload.after."])
@pytest.mark.parametrize("wrap", [wrapped, lambda payload: payload], ids=["wrapped", "plain"])
def test_a_table_of_orders(wrap, prefix):
    options = ORDERS | {name: prefix + path for name, path in ORDERS.items() if name.endswith("_field")}
    events = [event("r", None, ORDER), event("c", None, ORDER), event("u", None, ORDER), event("u", ORDER, ORDER)]
    events += [event("d", ORDER), event("d", ORDER_KEY_ONLY), event("d"), None]
    expected = [SOLD] * 4 + [Seen("VOID", "1", {}, "leeds")] + [Seen("VOID", "1")] * 3
    assert changes(list(map(wrap, events)), **options) == expected


def test_what_is_no_change_to_a_row_is_passed_over():
    others = [
        event("t"),
        {"op": "m", "message": {}},
        {"ts_ms": NOW},
        {"ddl": "DROP"},
        {"status": "END", "event_count": 1},
    ]
    assert outcomes([*others, *map(wrapped, others)], **ORDERS) == [PASS] * 10
    assert changes([None, b"null", {"schema": None, "payload": None}], id_field="id", **ORDERS) == [PASS] * 3
    assert ["leave out --envelope" in reason for reason in changes([ORDER, {}, [], {"op": []}], **ORDERS)] == [True] * 4


def test_a_delete_does_not_take_a_filler_for_a_value():
    deleted = [event("d", ORDER_KEY_ONLY | {"shop": 0, "at": "1970-01-01T00:00:00Z", "no": 0})]
    assert changes(deleted, id_field="id", only="status=paid", **ORDERS) == [Seen("VOID", "1")]
    assert changes(deleted, id_field="no", **ORDERS)[0].startswith("its 'before' lacks 'no'")
    assert changes([event("d", ORDER_KEY_ONLY | {"shop": "the column's default"})], **ORDERS) == [Seen("VOID", "1")]


def test_paths_reach_the_event_if_the_row_has_no_such_column():
    options = ORDERS | {"segment_field": "source.db", "time_field": "source.ts_ms", "timezone": "Asia/Tokyo"}
    entries, _ = reader_of(**options).read(records_of([event("c", None, ORDER), event("d")], [KEY] * 2))
    assert (list(entries.labels("segment")), entries.times_ms.tolist()) == (["york"] * 2, [NOW - 5] * 2)


def test_times_with_no_zone_are_told_by_their_size_and_read_in_the_given_zone():
    times = [
        NOW,
        NOW * 1000 + 456,
        NOW * 10**6,
        "2026-03-01T00:30:00.000456Z",
        NOW // 86_400_000,
        NOW // 1000,
        20260301,
    ]
    records = records_of([event("c", None, ORDER | {"at": time}) for time in times], [KEY] * len(times))
    entries, rejects = reader_of(timezone="Asia/Tokyo", **ORDERS).read(records)
    assert [(NOW - time) / 3_600_000 for time in entries.times_ms.tolist()] == [9, 9, 9, 9, 18.5]
    assert [reject.offset for reject in rejects] == [5, 6]


@pytest.mark.parametrize("path", ["items", "items.sku"])
@pytest.mark.parametrize(
    "placeholder",
    [
        "__debezium_unavailable_value",
        ["__debezium_unavailable_value"],
        list(b"__debezium_unavailable_value"),
        base64.b64encode(b"__debezium_unavailable_value").decode(),
        ["b68a35a7-17ad-35b3-af2a-ae46edb4545a"],
    ],
)
def test_a_value_that_debezium_left_out_is_no_item(placeholder, path):
    events = [event("u", None, ORDER | {"items": placeholder, "status": status}) for status in ("paid", "void")]
    rejected, void = changes(events, delete_when="status=void", **ORDERS | {"items_field": path})
    assert ("large and unchanged" in rejected, void.action) == (True, "VOID")


def test_decimals_are_decoded_where_their_scale_is_known():
    column = {"name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "3"}, "field": "qty"}
    fixed, free = (event("c", None, LINE | {"qty": qty}) for qty in ("Bdw=", {"scale": 2, "value": "/x8="}))
    *decoded, rejected = changes([wrapped(fixed, column), free, fixed], **LINES)
    assert ([one.items["tea"] for one in decoded], "decimal.handling.mode" in rejected) == ([1.5, -2.25], True)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (event("u", None, LINE), "lacks 'sku'"),
        (event("d", {"id": 3, "order_id": 0, "sku": "", "qty": 0}), "lacks 'sku'"),
        (event("d", LINE | {"qty": 0}), "has 0 for 'qty'"),
        (event("u", LINE, LINE | {"order_id": 2}), "another receipt"),
        (event("c"), "no row"),
    ],
)
def test_a_change_to_a_line_that_cannot_be_followed_is_rejected(change, reason):
    assert reason in changes([change], **LINES)[0]


def test_an_order_that_moves_to_another_shop_is_rejected():
    assert "another segment" in changes([event("u", ORDER, ORDER | {"shop": "york"})], **ORDERS)[0]


@pytest.mark.parametrize("seed", range(3))
def test_the_lines_of_any_changes_add_up_to_the_table(seed):
    rng, table, events = random.Random(seed), {}, []
    for _ in range(500):
        number = rng.randrange(40)
        before = table.pop(number, None)
        if before and rng.random() < 0.3:
            events += [event("d", before), None]
            continue
        sku, qty, is_live = rng.choice(["tea", "jam", 7]), rng.choice([-1, 1, 2, 0.5]), rng.random() < 0.7
        table[number] = {"order_id": number % 8, "sku": sku, "qty": qty, "live": is_live}
        events.append(event("u" if before else "c", before, table[number]))
    found, expected = Counter(), Counter()
    for entry in changes(events, only="live=true", **LINES):
        found.update({(entry.id, item): quantity for item, quantity in entry.items.items()})
    for row in table.values():
        expected[str(row["order_id"]), str(row["sku"])] += row["qty"] if row["live"] else 0
    assert found == expected


@pytest.mark.parametrize(
    "options", [ORDERS, ORDERS | {"id_field": "id"}, LINES, LINES | {"envelope": None}, {"id_field": "@key"}]
)
def test_a_damaged_record_is_an_entry_or_a_reject(options):
    rng = random.Random(5)
    junk = [
        None,
        True,
        0,
        -1,
        1.5,
        10**30,
        "",
        "[",
        "[[1]]",
        '{"a": 1}',
        [],
        [[]],
        [{}, 1],
        {},
        {"scale": [], "value": "?"},
    ]

    def damaged(value):
        if rng.random() < 0.1:
            return rng.choice(junk)
        if isinstance(value, dict):
            return {key: damaged(part) for key, part in value.items() if rng.random() < 0.95}
        return list(map(damaged, value)) if isinstance(value, list | tuple) else value

    row, column = (
        ORDER | LINE,
        {"name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "3"}, "field": "qty"},
    )
    sound = [row, *(event(op, row, row) for op in "cud")]
    values = [damaged(rng.choice([one, wrapped(one, column)])) for one in sound * 500]
    keys = [json.dumps(damaged({"schema": {}, "payload": {"id": 1}})).encode() for _ in values]
    assert len(outcomes(values, keys, only="status=paid", delete_when="qty=0", **options)) == len(values)
