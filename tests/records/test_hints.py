"""The warnings about a feed that is read with the wrong options, and JSON that is held in text."""

import json

import pytest

from tests.support.entries import Seen, outcomes, reader_of, records_of

SALE = {"type": "sale", "items": ["tea", "jam"]}


def said(records, **options):
    """Return the warnings that a granulator gives as the records come one by one, and those at its end."""
    reader, warnings = reader_of(**options), []
    for record in records_of(records):
        reader.read([record])
        warnings += reader.warnings()
    return warnings, reader.warnings(at_end=True)


@pytest.mark.parametrize(
    ("record", "options", "words"),
    [
        (SALE, {"only": "tpye=sale"}, "it has no 'tpye', which is where --only looks"),
        (SALE, {"only": "type=Sale"}, "it has \"sale\" at 'type'"),
        (SALE, {"delete_when": "tpye=void"}, "No record so far has 'tpye': check --delete-when."),
        ({"sku": "tea"}, {"items_field": "sku"}, "pass --lines and --id-field"),
        ({"after": SALE}, {"items_field": "after.items"}, "pass --envelope debezium"),
        ({"items": ['["tea", "jam"]']}, {}, "name it in --items-field"),
    ],
)
def test_each_sign_is_said_once(record, options, words):
    for count in (3, 50):
        live, at_end = said([record] * count, **options)
        assert [words in warning for warning in live + at_end] == [True]
    assert at_end == []


def test_a_sound_feed_gets_no_warning():
    start = [{"type": "cart"}] * 5 + [{"type": "sale", "items": ["tea"]}] * 5
    assert said(start + [SALE] + start * 9, only="type=sale", delete_when="type=void") == ([], [])
    assert said([{"no": 1, "sku": "tea"}] * 50, items_field="sku", id_field="no", lines=True) == ([], [])


@pytest.mark.parametrize(
    ("record", "path"),
    [
        ({"items": '["tea", 7]'}, "items"),
        ({"items": ['["tea", 7]']}, "items"),
        ({"items": '[{"sku": "tea"}, {"sku": 7}]'}, "items.sku"),
        ({"body": json.dumps({"order": {"skus": '["tea", 7]'}})}, "body.order.skus"),
        (json.dumps({"items": ["tea", 7]}), "items"),
    ],
)
def test_a_path_passes_through_json_in_text(record, path):
    assert outcomes([record], items_field=path) == [Seen("WHOLE", "", {"tea": 1, "7": 1})]


@pytest.mark.parametrize(
    ("record", "options", "label"),
    [
        (["[1]"], {}, "[1]"),
        ({"items": ["[1]"]}, {"time_format": "dmy"}, "[1]"),
        ({"lines": [{"sku": "[1]"}]}, {"items_field": "lines.sku"}, "[1]"),
        ({"sku": "[SALE] tea"}, {"items_field": "sku"}, "[SALE] tea"),
        ({"sku": "{}"}, {"items_field": "sku"}, "{}"),
    ],
)
def test_a_label_that_looks_like_json_stays_a_label(record, options, label):
    assert outcomes([record], **options) == [Seen("WHOLE", "", {label: 1})]


@pytest.mark.parametrize("options", [{}, {"time_format": "dmy"}])
def test_our_own_items_in_text_are_rejected_with_the_option_to_pass(options):
    in_text, whole_record = outcomes([{"items": '["tea"]'}, json.dumps(SALE)], **options)
    assert ("pass --items-field items" in in_text, "a basket is a list" in whole_record) == (True, True)
