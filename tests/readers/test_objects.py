"""A Python program's own lists and dicts."""

from decimal import Decimal

import pytest

from fifg_stream.errors import InputError
from fifg_stream.options.loading import read_settings_of
from fifg_stream.readers.objects import are_plain_lists, read_objects
from fifg_stream.readers.read_report import ReadReport
from fifg_stream.readers.settings import ReadSettings
from tests.support.entries import Seen, seen


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        ([["tea"], {"jam"}], True),
        ((), True),
        ([["tea"], {"items": []}], False),
        (iter([["tea"]]), False),
        ("a.csv", False),
    ],
)
def test_plain_lists_are_told_from_other_data(data, expected):
    assert are_plain_lists(data) is expected


def test_dicts_of_which_only_some_have_a_time_are_pointed_out(caplog):
    report = ReadReport("the list")
    list(read_objects([{"items": ["tea"], "time": "2026-03-01"}, {"items": ["jam"]}], ReadSettings(), report))
    with caplog.at_level("INFO", "fifg_stream"):
        report.log()
    assert "will leave out the 1 basket with no time" in caplog.text


def test_dicts_take_the_options_of_records():
    settings = read_settings_of(
        {"items_field": "sku", "quantity_field": "n", "id_field": "no", "lines": True, "only": {"paid": True}}
    )
    lines = [{"no": Decimal(7), "sku": Decimal("1.0"), "n": Decimal("-1.500"), "paid": paid} for paid in (True, False)]
    (batch,) = read_objects(lines, settings, ReadReport("the list"))
    assert seen(batch) == [Seen("LINE", "7", {"1": -1.5})]
    with pytest.raises(InputError, match="basket 0: it has no 'no'"):
        list(read_objects([["tea"]], read_settings_of({"id_field": "no"}), ReadReport("the list")))
