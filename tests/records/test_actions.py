"""What a record does to its receipt: --lines, --only, --delete-when, and the netting of quantities."""

import random
from collections import Counter

import pytest

from fifg_stream.errors import InputError
from fifg_stream.options.loading import check_ids_can_be_matched, granule_settings_of, read_settings_of
from tests.support.entries import Seen, outcomes, reader_of, records_of

PASS = Seen("PASS")
ORDERS = {"items_field": "lines.sku", "quantity_field": "lines.qty"}


def naive_entry(order, has_id, as_lines):
    net = Counter()
    for line in order["lines"]:
        if line["sku"] is not None:
            net[str(line["sku"]).strip()] += float(line["qty"])
    sold = {item: 1 for item, quantity in net.items() if quantity > 0}
    receipt = str(order["no"]) if has_id else ""
    if order["type"] == "void":
        return Seen("VOID", receipt) if has_id else PASS
    if order["type"] != "sale":
        return PASS
    if as_lines:
        return Seen("LINE", receipt, dict(net)) if net else PASS
    if sold or not order["lines"]:
        return Seen("WHOLE", receipt, sold)
    return Seen("WHOLE", receipt, dict(net)) if has_id else PASS


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(("has_id", "as_lines"), [(False, False), (True, False), (True, True)])
def test_entries_equal_a_naive_reading(has_id, as_lines, packed):
    rng = random.Random(3)

    def line():
        return {
            "sku": rng.choice([7, "7", " 7", "tea", "jam", None]),
            "qty": rng.choice([1, 2, -1, -2, 0, 0.5, "-0.5"]),
        }

    orders = [
        {
            "no": no,
            "type": rng.choice(["sale"] * 4 + ["void", "cart"]),
            "lines": [line() for _ in range(rng.randrange(4))],
        }
        for no in range(600)
    ]
    expected = [naive_entry(order, has_id, as_lines) for order in orders]
    for place in range(0, 600, 50):  # a bad entry must not shift the quantities of the others
        orders[place] = {"no": 1, "type": "sale", "lines": [{"sku": sku, "qty": -3} for sku in ("\ud800", "a")]}
        expected[place] = "an item is not valid Unicode" if has_id else PASS
    options = ORDERS | {"only": "type=sale", "lines": as_lines}
    if has_id:
        options |= {"id_field": "no", "delete_when": "type=void"}
    assert outcomes([{"baskets": orders}] if packed else orders, **options) == expected


def test_a_line_has_a_signed_quantity_which_is_one_unless_it_is_given():
    lines = [{"no": 1, "sku": "tea", "qty": quantity} for quantity in (1, -2, "0,25", 10**30)]
    options = {"lines": True, "id_field": "no", "items_field": "sku"}
    assert [one.items["tea"] for one in outcomes(lines, quantity_field="qty", **options)] == [1, -2, 0.25, 10**7]
    entries, _ = reader_of(**options).read(records_of(lines))
    assert (entries.as_lists(), entries.line_columns) == ([["tea"]] * 4, {})


@pytest.mark.parametrize(
    ("condition", "matching", "others"),
    [
        ("true", [True, "true"], [1, False, "True"]),
        ("null", [None], [0, "", False]),
        ("1", [1, 1.0, "1", [2, 1]], [True, "1.0", "01", 10]),
        ("1.50", [1.5, "1.50"], ["1.5", 1]),
        ("007", ["007"], [7]),
        ("a=b c", ["a=b c", "a=b c  "], ["A=b c", "a"]),
    ],
)
def test_values_compare_as_json_writes_them(condition, matching, others):
    records = [{"items": [], "receipt": 1, "a": {"b": value}} for value in matching + others]
    for option, yes, no in (("only", "WHOLE", "PASS"), ("delete_when", "VOID", "WHOLE")):
        actions = [one.action for one in outcomes(records, **{option: f"a.b={condition}"})]
        assert actions == [yes] * len(matching) + [no] * len(others)


def test_a_missing_value_is_null_for_only_but_voids_nothing():
    assert outcomes([{"items": [], "receipt": 1}], only="a=null", delete_when="b=null") == [Seen("WHOLE", "1")]


@pytest.mark.parametrize("given", [["a=1", "a=2", "b=true"], {"a": [1, 2], "b": True}])
def test_repeated_conditions(given):
    records = [
        {"items": [], "receipt": 1, "a": a, "b": b} for a, b in ((1, True), (2, True), (3, True), (1, 0), (3, 0))
    ]
    assert [one.action for one in outcomes(records, only=given)] == ["WHOLE"] * 2 + ["PASS"] * 3
    assert [one.action for one in outcomes(records, delete_when=given)] == ["VOID"] * 4 + ["WHOLE"]


def test_a_void_needs_an_id_but_no_items():
    records = [{"type": "void", "receipt": 1, "segment": "york"}, {"type": "void"}]
    void, rejected = outcomes(records, only="type=sale", delete_when="type=void")
    assert (void, "no 'receipt'" in rejected) == (Seen("VOID", "1", {}, "york"), True)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"lines": True}, "--lines needs --id-field"),
        ({"lines": True, "envelope": "debezium"}, "--lines needs --id-field"),
        ({"items_field": "sku", "delete_when": "a=1"}, "--delete-when needs --id-field"),
        ({"only": "paid"}, "--only must be PATH=VALUE"),
        ({"only": "a!=b"}, "--only must be PATH=VALUE"),
        ({"delete_when": "=b"}, "--delete-when must be keys"),
        ({"segment_field": "@key"}, "only --id-field can be @key"),
        ({"envelope": "maxwell"}, "must be one of debezium"),
    ],
)
def test_options_that_cannot_be_right_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        read_settings_of(options)


@pytest.mark.parametrize(
    "options", [{"id_field": "a"}, {"delete_when": "a=1"}, {"envelope": "debezium"}, {"on_conflict": "merge"}]
)
def test_fuzzy_only_granules_cannot_match_receipts(options):
    fuzzy = granule_settings_of({"fuzzy_only": True})
    check_ids_can_be_matched(granule_settings_of({}), read_settings_of(options))
    check_ids_can_be_matched(fuzzy, read_settings_of({"only": "a=1"}))
    with pytest.raises(InputError, match="cannot go with --fuzzy-only"):
        check_ids_can_be_matched(fuzzy, read_settings_of(options))


def test_a_store_remembers_the_options_in_a_fixed_order():
    options = ORDERS | {
        "id_field": "no",
        "lines": True,
        "only": ["b=1", "a=2"],
        "delete_when": "c=3",
        "envelope": "debezium",
    }
    assert read_settings_of(options).meaning == (
        "--items-field lines.sku --quantity-field lines.qty --id-field no --lines --only a=2 --only b=1 "
        "--delete-when c=3 --envelope debezium"
    )
