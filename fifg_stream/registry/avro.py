"""Reads Avro with fastavro."""

import json
import os
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from functools import partial
from io import BytesIO
from typing import Any
from uuid import UUID

# A null takes no bytes, so a record of ten bytes can claim an array of millions. fastavro reads this limit on import.
os.environ.setdefault("FASTAVRO_MAX_ZERO_BYTE_ITEMS", "10000")

from fastavro import parse_schema, schemaless_reader
from fastavro.read import LOGICAL_READERS

from fifg_stream.records.rejects import TOO_DEEP, NotABasket
from fifg_stream.registry.client import RegisteredSchema, UnusableSchema
from fifg_stream.registry.decimals import decimal_of

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LOCAL_EPOCH = datetime(1970, 1, 1)
_MISFIT = "it does not fit its Avro schema"


class AvroReader:
    """Reads the data of records that were written with one Avro schema."""

    def __init__(self, schema: RegisteredSchema) -> None:
        named_types: dict[str, Any] = {}
        try:
            for text in schema.references.values():
                parse_schema(_load(text), named_types)
            # fastavro keeps the types that a schema refers to only with a record, and a schema may be a union of them.
            # A record with one field is encoded just as that field is.
            field = {"name": "data", "type": _load(schema.text)}
            record = {"type": "record", "name": "fifg.Framed", "fields": [field]}
            self._schema = _with_types_in_place(parse_schema(record, named_types), named_types, set())
        except Exception as error:  # fastavro lets many kinds through
            raise UnusableSchema(f"it is not valid Avro: {error!r}") from None
        self._is_raw = field["type"] in ("bytes", {"type": "bytes"})  # Confluent's serializers leave its length out

    def __call__(self, data: bytes) -> Any:
        """Return the value that the data holds."""
        if self._is_raw:
            return data
        stream = BytesIO(data)
        try:
            framed: Any = schemaless_reader(stream, self._schema, handle_unicode_errors="surrogateescape")
        except EOFError:
            raise NotABasket(f"{_MISFIT}: it is cut short, or a length in it is wrong") from None
        except IndexError:
            raise NotABasket(f"{_MISFIT}: it chooses a branch or symbol that a union or enum does not have") from None
        except ValueError, OverflowError:
            raise NotABasket(f"{_MISFIT}: a count or length in it is too large") from None
        except RecursionError:
            raise NotABasket(TOO_DEEP) from None
        if stream.tell() < len(data):
            raise NotABasket(f"{_MISFIT}: it goes on past its end")
        return framed["data"]


def _load(text: str) -> Any:
    """Return a schema's JSON with our logical types in place of fastavro's, and with no defaults.

    A default plays no part in reading with the writer's schema, and fastavro refuses some that registries accept.
    """

    def adapt(part: dict[str, Any]) -> dict[str, Any]:
        part.pop("default", None)
        name = part.pop("logicalType", None)
        if f"{part.get('type')}-fifg-{name}" in LOGICAL_READERS:
            part["logicalType"] = f"fifg-{name}"
        return part

    return json.loads(text, object_hook=adapt)


def _with_types_in_place(schema: Any, named_types: dict[str, Any], seen: set[int]) -> Any:
    """Return a parsed schema with each type's definition in place of its name, which saves a third of reading's time.

    The schema is changed, and a type that contains itself becomes a cycle.
    """
    if isinstance(schema, list):
        return [_with_types_in_place(branch, named_types, seen) for branch in schema]
    if isinstance(schema, str):
        schema = named_types.get(schema, schema)
    if isinstance(schema, dict) and id(schema) not in seen:
        seen.add(id(schema))
        if schema["type"] == "record":
            for field in schema["fields"]:
                field["type"] = _with_types_in_place(field["type"], named_types, seen)
        elif key := {"array": "items", "map": "values"}.get(schema["type"]):
            schema[key] = _with_types_in_place(schema[key], named_types, seen)
    return schema


def _read_time(epoch: date, unit: timedelta, per_unit: int, count: int, *schemas: Any) -> date | int:
    """Return a time or date. One out of range stays a number: databases write infinity so, in fields of no concern."""
    try:
        return epoch + unit * (count // per_unit)
    except OverflowError:
        return count


def _read_decimal(unscaled: bytes, schema: Any, *reader_schema: Any) -> Any:
    return decimal_of(unscaled, int(schema.get("scale", 0)))


def _read_uuid(data: bytes, *schemas: Any) -> UUID | bytes:
    return UUID(bytes=data) if len(data) == 16 else data


def _logical_readers() -> dict[str, Callable[..., Any]]:
    """Return our readers of logical types. Any other type is read as the number, text or bytes that it is stored as.

    fastavro's own fail on a time out of range, know no nanoseconds, and take minutes over a very long decimal.
    """
    readers: dict[str, Callable[..., Any]] = {
        "int-fifg-date": partial(_read_time, _EPOCH.date(), timedelta(days=1), 1),
        "bytes-fifg-decimal": _read_decimal,
        "fixed-fifg-decimal": _read_decimal,
        "fixed-fifg-uuid": _read_uuid,
    }
    millisecond, microsecond = timedelta(milliseconds=1), timedelta(microseconds=1)
    for name, unit, per_unit in (("millis", millisecond, 1), ("micros", microsecond, 1), ("nanos", microsecond, 1000)):
        readers[f"long-fifg-timestamp-{name}"] = partial(_read_time, _EPOCH, unit, per_unit)
        readers[f"long-fifg-local-timestamp-{name}"] = partial(_read_time, _LOCAL_EPOCH, unit, per_unit)
    return readers


LOGICAL_READERS.update(_logical_readers())
