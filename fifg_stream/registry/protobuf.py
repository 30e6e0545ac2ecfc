"""Reads Protobuf. In Confluent's framing, a list of indexes before the message says which of the schema's it is."""

from typing import Any, NamedTuple

from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from fifg_stream.records.rejects import NotABasket
from fifg_stream.registry.client import RegisteredSchema
from fifg_stream.registry.proto_files import ProtoFiles
from fifg_stream.registry.proto_values import Converter, Converters

_MISFIT = "it does not fit its Protobuf schema"
_BAD_INDEXES = f"{_MISFIT}: its message indexes are cut short, or name no message"
_MAX_INDEXES = 100
_MAX_INDEX_BYTES = 5


class _MessageType(NamedTuple):
    start: int  # where a message of this type starts, after its indexes
    message_class: Any
    convert: Converter


class ProtobufReader:
    """Reads the data of records that were written with one Protobuf schema."""

    def __init__(self, schema: RegisteredSchema) -> None:
        self._files = ProtoFiles(schema)
        self._converters = Converters()
        self._types: dict[bytes, _MessageType] = {}  # by the bytes of its indexes

    def __call__(self, data: bytes) -> Any:
        """Return the message that the data holds, as plain values."""
        usual_size = 1 + data[0] // 2 if data else 0  # right unless an index is over 63, and so needs a second byte
        start, message_class, convert = self._types.get(data[:usual_size]) or self._find_type(data)
        try:
            message = message_class.FromString(data[start:])
        except DecodeError:
            raise NotABasket(f"{_MISFIT}: it is cut short, or holds bytes that are no field") from None
        if not message.IsInitialized():
            raise NotABasket(f"{_MISFIT}: it lacks the required field {message.FindInitializationErrors()[0]}")
        return convert(message)

    def _find_type(self, data: bytes) -> _MessageType:
        indexes, start = _read_indexes(data)
        descriptor = self._files.message_at(indexes)
        if descriptor is None:
            raise NotABasket(_BAD_INDEXES)
        found = _MessageType(start, GetMessageClass(descriptor), self._converters.of_message(descriptor))
        if start == 1 + data[0] // 2:
            self._types[data[:start]] = found
        return found


def _read_indexes(data: bytes) -> tuple[list[int], int]:
    """Return the message indexes, which follow their count, and the place after them."""
    if data[:1] == b"\0":  # the short form for the schema's first message
        return [0], 1
    count, at = _read_number(data, 0)
    if not 0 < count <= _MAX_INDEXES:
        raise NotABasket(_BAD_INDEXES)
    indexes = []
    for _ in range(count):
        index, at = _read_number(data, at)
        indexes.append(index)
    return indexes, at


def _read_number(data: bytes, at: int) -> tuple[int, int]:
    """Return the zigzag varint at `at`, and the place after it."""
    number = 0
    for place, byte in enumerate(data[at : at + _MAX_INDEX_BYTES]):
        number |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return (number >> 1) ^ -(number & 1), at + place + 1
    raise NotABasket(_BAD_INDEXES)
