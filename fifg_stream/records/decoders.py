"""The formats that a record can have. To add one, write a `Decoder` and list it in `Decoders`, or pass it to them."""

import json
from codecs import BOM_UTF8
from collections.abc import Iterable
from typing import Any, Protocol

import msgpack

from fifg_stream.records.rejects import NOT_MSGPACK, TOO_DEEP, NotABasket


class Decoder(Protocol):
    """Reads the records of one format. It knows nothing of baskets or of field paths."""

    @property
    def first_bytes(self) -> Iterable[int]:
        """The bytes with which a record of this format can start."""

    def decode(self, value: bytes) -> Any:
        """Return a record as dicts, lists and scalars. Raise `NotABasket` if it is not valid in this format.

        Bytes that are not UTF-8 should become lone surrogates, so that only the basket that holds them is rejected.
        """

    def from_msgpack(self, entry: bytes) -> bytes:
        """Return one entry of a packed record, given as msgpack, in the form in which a reject shows it."""


class JsonDecoder:
    """The decoder for JSON."""

    first_bytes = range(1, 256)

    def decode(self, value: bytes) -> Any:
        """Return the record's JSON value. JSON is UTF-8, and may begin with a byte-order mark."""
        try:
            return json.loads(value.removeprefix(BOM_UTF8).decode(errors="surrogateescape"))
        except json.JSONDecodeError as error:
            is_cut_in_text = error.msg.startswith("Unterminated")  # for which the place is that of the opening quote
            raise NotABasket(not_json_reason(error.doc, len(error.doc) if is_cut_in_text else error.pos)) from None
        except ValueError:
            raise NotABasket("not valid JSON: a number has too many digits") from None

    def from_msgpack(self, entry: bytes) -> bytes:
        """Return the entry as JSON. A value that JSON has no type for, such as a time, becomes text."""
        return json.dumps(msgpack.unpackb(entry, unicode_errors="surrogatepass", timestamp=3), default=str).encode()


class MsgpackDecoder:
    """The decoder for msgpack."""

    first_bytes = (*range(0x80, 0xA0), *range(0xDC, 0xE0))  # those of maps and arrays

    def decode(self, value: bytes) -> Any:
        """Return the record's msgpack value."""
        try:
            return msgpack.unpackb(value, strict_map_key=False, unicode_errors="surrogateescape")
        except msgpack.StackError:
            raise NotABasket(TOO_DEEP) from None
        except TypeError:
            raise NotABasket("not valid msgpack: a map's key is a list or a map") from None
        except ValueError:
            raise NotABasket(NOT_MSGPACK) from None

    def from_msgpack(self, entry: bytes) -> bytes:
        """Return the entry unchanged."""
        return entry


def not_json_reason(text: str, place: int) -> str:
    """Return the reason for rejecting text that stops being JSON at a place."""
    if place == len(text):
        return "not valid JSON: it is cut short, or a bracket or a quote is not closed"
    found = text[place : place + 20].partition("\n")[0]
    what = repr(found) if found else "the line's end"
    return f"not valid JSON: {what} is not expected at character {place + 1:,}"


JSON = JsonDecoder()
MSGPACK = MsgpackDecoder()


class Decoders:
    """The decoders that a reader chooses among: those for JSON and msgpack, and any `more`."""

    def __init__(self, *more: Decoder) -> None:
        decoders: list[Decoder] = [JSON, MSGPACK, *more]
        # Where two claim a first byte, the later one gets it.
        self._by_first_byte = {byte: decoder for decoder in decoders for byte in decoder.first_bytes}

    def for_value(self, value: bytes | None) -> Decoder:
        """Return the decoder for a record's value, chosen by its first byte. Raise `NotABasket` if there is none."""
        if not value:
            raise NotABasket("the record is a tombstone" if value is None else "the record is empty")
        if value[0] not in self._by_first_byte:
            raise NotABasket(
                "it starts with byte 0, as Avro and the like do: `granulate --schema-registry` reads those"
            )
        return self._by_first_byte[value[0]]


PLAIN_DECODERS = Decoders()
