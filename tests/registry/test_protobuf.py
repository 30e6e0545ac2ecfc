import base64
import random
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from google.protobuf.message_factory import GetMessages

from fifg_stream.records.rejects import NotABasket
from fifg_stream.registry.client import RegisteredSchema, UnusableSchema
from fifg_stream.registry.protobuf import ProtobufReader
from tests.support.schemas import LINE_PROTO, compiled

WHEN = datetime(2026, 3, 1, 12, 30, 5, 123456, UTC)
RECEIPT = """
    syntax = "proto3";
    package shop;
    import "google/protobuf/struct.proto";
    import "google/protobuf/timestamp.proto";
    import "google/protobuf/wrappers.proto";
    import "shop/line.proto";
    message Receipt {
        enum Kind { SALE = 0; VOID = 1; }
        repeated Line lines = 1;
        Kind kind = 2;
        google.protobuf.Timestamp soldAt = 3;
        google.protobuf.StringValue shop_id = 4;
        optional int32 till = 5;
        oneof payer { string card = 6; Line voucher = 7; }
        map<int32, Line> gifts = 8;
        google.protobuf.Struct extra = 9;
        Receipt before = 10;
        repeated uint64 codes = 11;
        message Note { string text = 1; }
    }
""" + "".join(f"message M{number} {{ int32 f{number} = 1; }}" for number in range(1, 70))
EMPTY = {"lines": [], "kind": "SALE", "gifts": {}, "codes": []}


def reader(text, references=None):
    return ProtobufReader(RegisteredSchema("PROTOBUF", text, references or {}))


@pytest.fixture(scope="module")
def files():
    return compiled({"shop/line.proto": LINE_PROTO, "receipt.proto": RECEIPT})


@pytest.fixture(scope="module")
def receipt(files):
    return GetMessages(files)["shop.Receipt"]


@pytest.fixture(scope="module", params=["text", "base64", "mixed"])
def read(request, files):
    encoded = {file.name: base64.b64encode(file.SerializeToString()).decode() for file in files}
    line = LINE_PROTO if request.param == "text" else encoded["shop/line.proto"]
    return reader(encoded["receipt.proto"] if request.param == "base64" else RECEIPT, {"shop/line.proto": line})


def test_messages_become_plain_values(read, receipt):
    assert read(b"\0") == EMPTY
    values = {
        "lines": [{"sku": "thé", "qty": 2**62}, {"sku": "", "qty": 0}],
        "kind": "VOID",
        "soldAt": WHEN,
        "till": 0,
        "card": "",
        "extra": {"a": [1, 2.5, None, {"b": True}], "c": "d"},
        "before": EMPTY | {"kind": 9},
        "codes": [2**64 - 1],
    }
    message = receipt(**values, shop_id={"value": ""}, gifts={3: {"sku": "jam"}})
    found = read(b"\0" + message.SerializeToString())
    assert found == values | {"shop_id": "", "gifts": {"3": {"sku": "jam", "qty": 0}}}
    assert (type(found["codes"]), type(found["extra"]["a"][0])) == (list, int)


def test_the_indexes_choose_the_message(read):
    for _ in range(2):  # the second time, the types are cached
        assert read(b"\2\0") == EMPTY
        assert read(b"\4\0\2" + b"\n\1a") == {"text": "a"}  # a map's entry is a nested message too
        assert read(b"\2\2" + b"\x08\5") == {"f1": 5}
        assert read(b"\2\x80\1" + b"\x08\5") == {"f64": 5}
        assert read(b"\2\x80\0") == EMPTY
        assert read(b"\2\x82\1") == {"f65": 0}
    for data in (b"", b"\1", b"\2", b"\2\1", b"\2\x8c\1", b"\4\2\0", b"\xfe\xff\xff\xff\x0f\0", b"\2" + b"\x80" * 9999):
        with pytest.raises(NotABasket, match="message indexes"):
            read(data)


def test_damaged_bytes_are_read_or_rejected_and_raise_nothing_else(read, receipt):
    message = receipt(lines=[{"sku": "tea", "qty": 1}], soldAt=WHEN, extra={"a": [1.5]}, shop_id={"value": "north"})
    data = b"\0" + message.SerializeToString()
    nested = b"\x0b" * 500_000  # groups that never end
    for bad in (data[:-1], data + b"\0", data + b"\n\xff\xff\xff\xff\7", b"\0" + nested):
        with pytest.raises(NotABasket, match="cut short"):
            read(bad)
    rng = random.Random(1)
    for _ in range(5000):
        at = rng.randrange(len(data))
        with suppress(NotABasket):
            read(data[:at] + rng.randbytes(1) + data[at + 1 :])


def test_confluents_and_googles_types_need_no_reference():
    read = reader("""
        syntax = "proto3";
        import "confluent/meta.proto";
        import "confluent/type/decimal.proto";
        import "google/type/date.proto";
        message Line {
            confluent.type.Decimal qty = 1 [(confluent.field_meta) = { params: [{ key: "scale", value: "2" }] }];
            google.type.Date day = 2;
        }
    """)
    quantity, day = b"\n\6" + b"\n\2\xff\x06\x18\2", b"\x12\7" + b"\x08\xea\x0f\x10\3\x18\1"
    assert read(b"\0" + quantity + day) == {"qty": Decimal("-2.50"), "day": date(2026, 3, 1)}
    with pytest.raises(NotABasket, match="decimal"):
        read(b"\0\n\6" + b"\x18\xff\xff\xff\xff\7")


def test_proto2_leaves_out_what_is_unset_and_needs_what_is_required():
    read = reader('syntax = "proto2"; message R { required string sku = 1; optional int32 qty = 2; }')
    assert read(b"\0\n\1a") == {"sku": "a"}
    with pytest.raises(NotABasket, match="required field sku"):
        read(b"\0")


def test_a_schema_that_does_not_compile_says_where():
    with pytest.raises(UnusableSchema, match=r"line 2:\d+: \"Line\" is not defined"):
        reader('syntax = "proto3";\nmessage R { Line line = 1; }')
