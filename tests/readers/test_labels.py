"""Which values are items, and which are the same item, in FIMI, in records and in a Python program's data."""

import json
from datetime import datetime
from decimal import Decimal
from itertools import count
from uuid import UUID

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fifg_stream as fifg
from fifg_stream.errors import InputError
from fifg_stream.options.loading import read_settings_of
from fifg_stream.readers.objects import read_objects
from fifg_stream.readers.read_report import ReadReport
from fifg_stream.readers.settings import ReadSettings

MATRIX = [[0, 1, 1], [1, 0, 1], [1, 1, 1]]
WAYS_IN = [fifg.mine, fifg.load, lambda data: fifg.Granulator().push(data)]


class Product:
    pass


def lists_of(data):
    return [basket for batch in read_objects(data, ReadSettings(), ReadReport("data")) for basket in batch.as_lists()]


def test_whole_decimals_in_fimi_are_whole_numbers(read):
    found = read("@ITEM=42.0=tea\n42.0 42 1.05\n42 007.0 100.000\n", "f.dat")
    assert (found.baskets, found.names) == ([["42", "1.05"], ["42", "007.0", "100.000"]], {"42": "tea"})


def test_whole_decimals_in_records_are_whole_numbers(read):
    records = [{"items": [42.0, "42.0", 42], "segment": value, "receipt": value} for value in (7.0, "8.0", " 8.0")]
    found = read("\n".join(map(json.dumps, records)), "f.json")
    assert (found.baskets, found.segments, found.ids) == ([["42"]] * 3, ["7", "8", "8"], ["7", "8.0", "8.0"])


def test_the_quantities_of_one_item_add_up_however_it_is_written(read):
    record = {"no": 1.0, "sku": [42.0, "42.0", "42", "tea"], "qty": [1, 2, 4, 3]}
    fields = read_settings_of({"items_field": "sku", "quantity_field": "qty", "id_field": "no", "lines": True}).fields
    assert read(json.dumps(record), "f.json", fields=fields).quantities == [{"42": 7, "tea": 3}]


@pytest.mark.parametrize(
    ("item", "labels"),
    [
        *((item, ["42"]) for item in ("42.0", 42.0, Decimal("42.00"), np.int8(42), np.float32(42), np.str_("42.0"))),
        (10**30, [str(10**30)]),
        (UUID(int=1), [str(UUID(int=1))]),
        (datetime(2026, 3, 1), ["2026-03-01 00:00:00"]),
        (np.datetime64("2026-03-01"), ["2026-03-01"]),
        (pd.NA, []),
        (pd.NaT, []),
    ],
)
def test_an_item_is_the_same_in_a_list_and_in_a_dict(item, labels):
    assert lists_of([[item]]) == lists_of([{"items": [item]}]) == [labels]


@pytest.mark.parametrize("way_in", WAYS_IN)
@pytest.mark.parametrize(
    "make",
    [
        lambda: MATRIX,
        lambda: iter(MATRIX),
        lambda: MATRIX[:1],
        lambda: [[0, 1], [1, 0]],
        lambda: [["0", "1"], ["1", "1"]],
        lambda: [[1, None], [1, 1]],
        lambda: [[True, False]],
        lambda: np.array(MATRIX),
        lambda: np.array(MATRIX, float),
        lambda: np.array(MATRIX, bool),
        lambda: list(np.array(MATRIX, bool)),
        lambda: sparse.csr_matrix(MATRIX),
        lambda: sparse.coo_array(MATRIX),
    ],
)
def test_a_matrix_is_refused_with_advice(way_in, make):
    with pytest.raises(InputError, match="give a frame"):
        way_in(make())


@pytest.mark.parametrize(
    "data", [[[0, 1], [1], [0, 2]], [[0, 1], [1]], [[0, 1]], [[0], [1]], [{0, 1}, {0, 1}], np.array([[0, 1], [1, 2]])]
)
def test_small_ids_are_items(data):
    assert lists_of(data) == [list(map(str, basket)) for basket in data]


@pytest.mark.parametrize("way_in", WAYS_IN)
@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ([[1, 2], [True]], "basket 1: an item is text or a number, not True"),
        ([[0, 2], [np.False_]], "basket 1: an item is text or a number, not False"),
        ([["tea"], [Product()]], "basket 1: an item .* not Product"),
        ([{"items": [Product()]}], "basket 0: an item .* not an object of type Product"),
        ([{"items": [], "segment": Product()}], "basket 0: a segment .* not an object of type Product"),
        ({"orders": [["tea"]]}, "not one dict"),
        ({1: ["tea"]}, "not one dict"),
        (None, "give lists of items"),
    ],
)
def test_what_is_not_an_item_or_a_basket_is_refused(way_in, data, cause):
    with pytest.raises(InputError, match=cause):
        way_in(data)


def test_a_key_that_is_not_read_may_hold_anything():
    order = {"lines": [{"sku": "tea", "product": Product()}], "numbers": count(), (1, 2): Product()}
    order["itself"] = order
    assert fifg.mine([order], items_field="lines.sku", min_count=1).to_list() == [(("tea",), 1)]


def test_pages_are_not_taken_for_baskets():
    with pytest.raises(InputError, match="records under 'orders': give those records, with items_field='items'"):
        fifg.load([{"orders": [{"items": ["tea"]}, {"items": ["jam"]}]}], items_field="orders.items")
