"""Records as msgpack of our own shapes, so that one reader serves JSON and a feed's own shapes too."""

import json
from collections.abc import Sequence
from typing import Any

import msgpack

from fifg_stream.records.fields import FieldMap, NoSale, NotABasket, WrongShape
from fifg_stream.records.walker import MAX_NESTING

TOO_DEEP = f"it is nested more than {MAX_NESTING} levels deep"
WHOLE = -1  # the index of a record that is not packed

_MSGPACK_FIRST_BYTES = frozenset([*range(0x80, 0xA0), *range(0xDC, 0xE0)])  # maps and arrays
_EMPTY_BASKET = b"\x90"


class Transcoded:
    """An entry that is no basket becomes an empty one, and is noted by its record's number and its index there."""

    def __init__(self, sent: Sequence[bytes | None], fields: FieldMap | None) -> None:
        self._sent = sent
        self._fields = fields
        self._entries: dict[int, list[Any]] = {}  # of the packed records that were reshaped
        # Text that is not UTF-8 is let through, so that it costs only the basket that it is in.
        self._pack = msgpack.Packer(default=str, unicode_errors="surrogatepass").pack  # `str`: numbers past 64 bits
        self.problems: dict[tuple[int, int], str] = {}
        self.no_sales: list[tuple[int, int]] = []
        self.values = [
            value if not fields and value and value[0] in _MSGPACK_FIRST_BYTES else self._converted(number, value)
            for number, value in enumerate(sent)
        ]

    def as_sent(self, number: int, index: int, entry: bytes) -> bytes:
        """An entry of a packed record, given what it became."""
        try:
            entry = self._pack(self._entries[number][index]) if number in self._entries else entry
            if (self._sent[number] or b" ")[0] in _MSGPACK_FIRST_BYTES:
                return entry
            return json.dumps(msgpack.unpackb(entry, unicode_errors="surrogatepass")).encode()
        except (ValueError, RecursionError):  # nested too deeply to write; the whole record for each would be a flood
            return b""

    def _converted(self, number: int, value: bytes | None) -> Any:
        kind = "JSON"
        try:
            if not value:
                raise NotABasket("the record is a tombstone" if value is None else "the record is empty")
            if value[0] == 0:
                raise NotABasket("it starts with byte 0, probably schema-registry framing: send plain JSON or msgpack")
            if value[0] in _MSGPACK_FIRST_BYTES:
                kind = "msgpack"
                record = msgpack.unpackb(value, strict_map_key=False, unicode_errors="surrogateescape")
            else:
                record = json.loads(value.decode(json.detect_encoding(value), "surrogateescape"))
            return self._pack(self._reshaped(number, record, self._fields) if self._fields else record)
        except NotABasket as bad:
            cause = str(bad)
        except (ValueError, TypeError, RecursionError) as error:
            too_deep = "recursion" in str(error) or isinstance(error, RecursionError | msgpack.StackError)
            cause = TOO_DEEP if too_deep else f"not valid {kind}: {str(error).split(';')[0]}"
            if kind == "JSON" and not too_deep:
                cause = WrongShape(cause)
        self.problems[number, WHOLE] = cause
        return _EMPTY_BASKET

    def _reshaped(self, number: int, record: Any, fields: FieldMap) -> Any:
        def basket(index: int, entry: Any) -> Any:
            try:
                return fields.basket(entry)
            except NotABasket as bad:
                self.problems[number, index] = str(bad)
            except NoSale:
                self.no_sales.append((number, index))
            return []

        if not fields.is_packed(record):
            return basket(WHOLE, record)
        self._entries[number] = record["baskets"]
        return {"baskets": [basket(index, entry) for index, entry in enumerate(record["baskets"])]}
