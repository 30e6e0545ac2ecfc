import json

import pytest

from fifg_stream.records.rejects import NotABasket
from fifg_stream.registry.client import RegisteredSchema
from fifg_stream.registry.json_schema import JsonSchemaReader
from tests.support.registry import Gateway, http_answer

LINE = {"type": "object", "properties": {"sku": {"type": "string"}}, "required": ["sku"]}


def reader(schema, references=None):
    texts = {name: json.dumps(value) for name, value in (references or {}).items()}
    return JsonSchemaReader(RegisteredSchema("JSON", json.dumps(schema), texts))


@pytest.mark.parametrize("own_id", [{}, {"$id": "http://127.0.0.1:1/schemas/receipt.json"}])
@pytest.mark.parametrize("name", ["line.json", "./line.json", "../parts/line.json", "http://127.0.0.1:1/line", "urn:l"])
def test_a_record_is_checked_against_the_schemas_references(own_id, name):
    read = reader(own_id | {"properties": {"lines": {"items": {"$ref": name}}}}, {"e.json": False, name: LINE})
    assert read(b'{"lines": [{"sku": "tea"}]}') == {"lines": [{"sku": "tea"}]}
    with pytest.raises(NotABasket, match=r'at lines\.1\.sku, the value is not of type "string"'):
        read(b'{"lines": [{"sku": "tea"}, {"sku": 5}]}')


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"{}", '"sku" is a required property'),
        (b'{"sku": "a"', "not valid JSON"),
        (b'{"sku": "a"} x', "not valid JSON"),
        (b"", "not valid JSON"),
        (b'{"sku": "\xff"}', "not UTF-8"),
        (b'{"sku": "' + b"a" * 5000 + b'!"}', "does not match"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_does_not_fit_is_rejected(data, reason):
    with pytest.raises(NotABasket, match=reason):
        reader(LINE | {"properties": {"sku": {"pattern": "^(a+)+$"}}})(data)


def test_a_schema_is_of_draft_7_unless_it_says_otherwise_and_formats_are_not_checked():
    read = reader({"items": [{"type": "string", "format": "date-time"}]})
    assert read(b'["2026-03-01 12:00", 5]') == ["2026-03-01 12:00", 5]
    with pytest.raises(NotABasket):
        read(b"[5]")


def test_a_reference_that_is_not_registered_is_never_fetched_and_loses_no_record(caplog):
    with Gateway(answer=http_answer(200, b"false")) as server:
        assert reader({"$ref": server.url})(b'["tea"]') == ["tea"]
        assert reader({"$schema": server.url})(b'["tea"]') == ["tea"]
    assert server.requests == []
    assert "without being checked" in caplog.text
