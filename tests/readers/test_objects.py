"""A Python program's own lists and dicts."""

import pytest

from fifg_stream.readers.objects import are_plain_lists, read_objects
from fifg_stream.readers.read_report import ReadReport
from fifg_stream.readers.settings import ReadSettings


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
