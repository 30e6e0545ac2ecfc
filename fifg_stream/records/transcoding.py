"""Rewrites a batch of records as msgpack in our own shapes, so that one walker reads every format and shape."""

from collections.abc import Sequence
from typing import Any

import msgpack

from fifg_stream.records.decoders import MSGPACK, Decoders
from fifg_stream.records.fields import FieldMap, NoSale
from fifg_stream.records.rejects import TOO_DEEP, NotABasket
from fifg_stream.records.walker import WHOLE_RECORD


class TranscodedBatch:
    """A batch of records after decoding and field paths. `values` has each record as msgpack.

    An entry that is not a basket is replaced by an empty basket, so that the others keep their places. It is noted in
    `problems` or `no_sales`, under its record's number in the batch and its index in that record.
    """

    def __init__(self, originals: Sequence[Any], field_map: FieldMap | None, decoders: Decoders) -> None:
        self._decoders = decoders
        self._originals = originals
        self._original_entries: dict[int, list[Any]] = {}  # of each packed record that field paths have changed
        # Text that is not UTF-8 is let through, so that it costs only its own basket. A huge number becomes text.
        self._packer = msgpack.Packer(default=str, unicode_errors="surrogatepass")
        self.problems: dict[tuple[int, int], str] = {}
        self.no_sales: list[tuple[int, int]] = []
        self.values: list[bytes] = list(originals)
        for number, value in enumerate(originals):
            try:
                decoder = self._decoders.for_value(value)
                if field_map:
                    self.values[number] = self._pack(self._reshaped(number, decoder.decode(value), field_map))
                elif decoder is not MSGPACK:
                    self.values[number] = self._pack(decoder.decode(value))
            except (NotABasket, RecursionError) as error:
                self.problems[number, WHOLE_RECORD] = error.args[0] if isinstance(error, NotABasket) else TOO_DEEP
                self.values[number] = self._pack([])

    def original_entry(self, number: int, index: int, transcoded: bytes) -> bytes:
        """Return an entry of a packed record as it was sent, given the msgpack that it became."""
        try:
            if number in self._original_entries:
                transcoded = self._pack(self._original_entries[number][index])
            return self._decoders.for_value(self._originals[number]).from_msgpack(transcoded)
        except (NotABasket, ValueError, RecursionError):
            return b""  # it is nested too deeply to write, and the whole record for each such entry would be a flood

    def _pack(self, record: Any) -> Any:
        try:
            return self._packer.pack(record)
        except ValueError:  # the packer accepts every type and all text, so only its limit on nesting is left
            raise NotABasket(TOO_DEEP) from None

    def _reshaped(self, number: int, record: Any, field_map: FieldMap) -> Any:
        """Return a decoded record in one of our own shapes."""

        def basket(index: int, entry: Any) -> Any:
            try:
                return field_map.basket(entry)
            except NotABasket as error:
                self.problems[number, index] = error.args[0]
            except NoSale:
                self.no_sales.append((number, index))
            return []

        if not field_map.is_packed(record):
            return basket(WHOLE_RECORD, record)
        self._original_entries[number] = record["baskets"]
        return {"baskets": [basket(index, entry) for index, entry in enumerate(record["baskets"])]}
