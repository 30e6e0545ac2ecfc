"""Turns Protobuf messages into dicts, lists and scalars.

protobuf's own `MessageToDict` writes times and 64-bit numbers as text, and looks each field's type up again for every
message. Here that is done once for each type of message.
"""

from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from operator import attrgetter
from typing import Any

from fifg_stream.registry.decimals import decimal_of

Converter = Callable[[Any], Any]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_WRAPPED = ("Double", "Float", "Int64", "UInt64", "Int32", "UInt32", "Bool", "String", "Bytes")


class Converters:
    """The converters for the messages of one schema."""

    def __init__(self) -> None:
        self._by_name = dict(_WELL_KNOWN)

    def of_message(self, descriptor: Any) -> Converter:
        """Return the converter for a type of message.

        A field that can be unset is left out when it is. Any other field is always there, if only as 0 or as empty.
        """
        if descriptor.full_name in self._by_name:
            return self._by_name[descriptor.full_name]
        scalars: list[str] = []  # the fields that are always there and need no converting, which are most
        others: list[tuple[str, bool, Converter | None]] = []

        def convert(message: Any) -> dict[str, Any]:
            values = {}
            for name in scalars:
                values[name] = getattr(message, name)
            for name, can_be_unset, convert_field in others:
                if not can_be_unset or message.HasField(name):
                    value = getattr(message, name)
                    values[name] = convert_field(value) if convert_field else value
            return values

        self._by_name[descriptor.full_name] = convert  # before its fields, since a message may contain its own type
        for field in descriptor.fields:
            converter = self._of_field(field)
            if converter or field.has_presence:
                others.append((field.name, field.has_presence, converter))
            else:
                scalars.append(field.name)
        return convert

    def _of_field(self, field: Any) -> Converter | None:
        """Return the converter for a field, or None if its value is a scalar already."""
        if field.message_type and field.message_type.GetOptions().map_entry:
            convert_value = self._of_one_value(field.message_type.fields_by_name["value"]) or (lambda value: value)
            return lambda entries: {str(key): convert_value(entries[key]) for key in entries}
        convert = self._of_one_value(field)
        if not field.is_repeated:
            return convert
        # A slice is a list, and is much quicker to make than iterating is.
        return (lambda values: list(map(convert, values[:]))) if convert else (lambda values: values[:])

    def _of_one_value(self, field: Any) -> Converter | None:
        if field.message_type:
            return self.of_message(field.message_type)
        if field.enum_type:
            names = {value.number: value.name for value in reversed(field.enum_type.values)}  # the first of any aliases
            return lambda number: names.get(number, number)
        return None


def _timestamp(message: Any) -> datetime | int:
    """Return a time. One that is out of range stays a number, so that it matters only if it is the basket's time."""
    try:
        return _EPOCH + timedelta(0, message.seconds, message.nanos // 1000)
    except OverflowError:
        return int(message.seconds) * 1000


def _date(message: Any) -> date | str:
    """Return a date. One that lacks a part, as a birthday may lack its year, becomes text."""
    try:
        return date(message.year, message.month, message.day)
    except ValueError:
        return f"{message.year:04}-{message.month:02}-{message.day:02}"


def _struct(message: Any) -> dict[str, Any]:
    return {key: _json_value(value) for key, value in message.fields.items()}


def _list_value(message: Any) -> list[Any]:
    return list(map(_json_value, message.values))


def _json_value(message: Any) -> Any:
    kind = message.WhichOneof("kind")
    if kind == "struct_value":
        return _struct(message.struct_value)
    if kind == "list_value":
        return _list_value(message.list_value)
    if kind == "number_value" and message.number_value.is_integer():  # as JSON would have it
        return int(message.number_value)
    return None if kind in (None, "null_value") else getattr(message, kind)


# The messages that stand for one value.
_WELL_KNOWN: dict[str, Converter] = {
    "google.protobuf.Timestamp": _timestamp,
    "google.protobuf.Struct": _struct,
    "google.protobuf.ListValue": _list_value,
    "google.protobuf.Value": _json_value,
    **{f"google.protobuf.{kind}Value": attrgetter("value") for kind in _WRAPPED},
    "google.type.Date": _date,
    "google.type.Decimal": attrgetter("value"),
    "confluent.type.Decimal": lambda message: decimal_of(message.value, message.scale),
}
