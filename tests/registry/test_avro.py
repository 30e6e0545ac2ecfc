import json
import random
import subprocess
import sys
import time
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Decimal
from io import BytesIO
from uuid import UUID

import fastavro
import pytest

from fifg_stream.records.rejects import NotABasket
from fifg_stream.registry.avro import AvroReader
from fifg_stream.registry.client import RegisteredSchema, UnusableSchema


def record(name, **fields):
    return {"type": "record", "name": name, "fields": [{"name": key, "type": kind} for key, kind in fields.items()]}


def reader(schema, *references):
    texts = {reference["name"]: json.dumps(reference) for reference in references}
    return AvroReader(RegisteredSchema("AVRO", json.dumps(schema), texts))


def written(schema, value):
    stream = BytesIO()
    fastavro.schemaless_writer(stream, schema, value)
    return stream.getvalue()


def logical(kind, name, /, **more):
    return {"type": kind, "logicalType": name, **more}


WHEN = datetime(2026, 3, 1, 12, 30, 5, 123000, UTC)
LINE = record("shop.Line", sku=["string", "long"], state={"type": "enum", "name": "State", "symbols": ["A", "B"]})
RECEIPT = record(
    "shop.Receipt",
    lines={"type": "array", "items": LINE},
    gifts={"type": "map", "values": ["null", "Line"]},
    at=logical("long", "timestamp-millis"),
    before=["null", "Receipt"],
)


def random_receipt(rng):
    def line():
        return {"sku": rng.choice(["tea", "thé", rng.getrandbits(62)]), "state": rng.choice("AB")}

    gifts = {str(number): rng.choice([None, line()]) for number in range(rng.randrange(3))}
    before = random_receipt(rng) if rng.random() < 0.3 else None
    return {"lines": [line() for _ in range(rng.randrange(4))], "gifts": gifts, "at": WHEN, "before": before}


def test_a_record_comes_back_whole_and_any_other_length_of_it_is_rejected():
    rng, read = random.Random(1), reader(RECEIPT)
    for _ in range(200):
        receipt = random_receipt(rng)
        data = written(RECEIPT, receipt)
        assert read(data) == receipt
        with pytest.raises(NotABasket, match="cut short"):
            read(data[: rng.randrange(len(data))])
        with pytest.raises(NotABasket, match="goes on past its end"):
            read(data + b"\0")


def test_damaged_bytes_are_read_or_rejected_and_raise_nothing_else():
    rng, read = random.Random(2), reader(RECEIPT)
    for _ in range(5000):
        data = bytearray(written(RECEIPT, random_receipt(rng)))
        at = rng.randrange(len(data))
        data[at : at + 1] = rng.choice([rng.randbytes(1), b"\xfe" * rng.randrange(12) + b"\1"])
        with suppress(NotABasket):
            read(bytes(data))


@pytest.mark.parametrize(
    ("schema", "stored", "value"),
    [
        (logical("long", "timestamp-millis"), 1772368205123, WHEN),
        (logical("long", "timestamp-micros"), 1772368205123_000, WHEN),
        (logical("long", "timestamp-nanos"), 1772368205123_000_999, WHEN),
        (logical("long", "local-timestamp-millis"), 1772368205123, WHEN.replace(tzinfo=None)),
        (logical("long", "timestamp-millis"), 2**63 - 1, 2**63 - 1),
        (logical("int", "date"), 20513, date(2026, 3, 1)),
        (logical("bytes", "decimal", precision=4, scale=2), b"\xff\x06", Decimal("-2.50")),
        (logical("string", "uuid"), "", ""),
        (logical("fixed", "uuid", name="Id", size=16), b"\1" * 16, UUID(bytes=b"\1" * 16)),
        (logical("long", "unheard-of"), 5, 5),
    ],
)
def test_logical_types(schema, stored, value):
    assert reader(schema)(written(schema | {"logicalType": "none"}, stored)) == value


def test_a_schema_may_be_a_union_of_its_references_or_a_key_of_plain_text():
    sale, void = record("shop.Sale", line="Line"), record("shop.Void", line="Line", why="string")
    read = reader(["shop.Sale", "shop.Void"], LINE, sale, void)
    line = {"sku": "tea", "state": "B"}
    assert read(b"\2" + written(LINE, line) + b"\2?") == {"line": line, "why": "?"}
    with pytest.raises(NotABasket, match="branch"):
        read(b"\4")
    assert reader("string")(b"\4r\xff") == "r\udcff"
    assert reader("bytes")(b"r1") == b"r1"


def test_a_default_of_the_wrong_type_does_not_matter_but_an_unknown_type_does():
    field = {"name": "default", "type": "string", "default": None}
    assert reader({"type": "record", "name": "R", "fields": [field]})(b"\2a") == {"default": "a"}
    with pytest.raises(UnusableSchema, match=r"shop\.Line"):
        reader(record("R", line="shop.Line"))


@pytest.mark.parametrize(
    ("schema", "data"),
    [
        ("string", written("long", 2**60) + b"abc"),
        ({"type": "array", "items": "long"}, written("long", 2**60)),
        ({"type": "array", "items": "null"}, written("long", 2**60)),
        (record("Chain", next=["null", "Chain"]), b"\2" * 900_000 + b"\0"),
        (record("Endless", next="Endless"), b""),
        (logical("bytes", "decimal", precision=4), written("bytes", b"\7" * 900_000)),
    ],
    ids=["text", "array", "nulls", "deep", "endless", "decimal"],
)
def test_bytes_that_claim_too_much_are_rejected_at_once(schema, data):
    started = time.process_time()
    with pytest.raises(NotABasket):
        reader(schema)(data)
    assert time.process_time() - started < 1


def test_a_million_empty_items_are_too_many():
    """The limit is set as fastavro is imported, so this needs a new process."""
    schema = json.dumps({"type": "array", "items": record("Empty")})
    data = written("long", 10**6) + b"\0"
    code = f"from fifg_stream.registry import avro as a; a.AvroReader(a.RegisteredSchema('', {schema!r}, {{}}))({data})"
    assert "NotABasket" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
