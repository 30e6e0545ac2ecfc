"""Rewrites a batch of records as msgpack in our own shapes, so that one walker reads every format and shape."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgpack

from fifg_stream.model.receipts import Action
from fifg_stream.records.decoders import MSGPACK, Decoders
from fifg_stream.records.fields import FieldMap, PassedOver
from fifg_stream.records.rejects import TOO_DEEP, NotABasket
from fifg_stream.records.values import as_plain
from fifg_stream.records.walker import WHOLE_RECORD

Place = tuple[int, int]  # an entry's record's number in the batch, and its index in that record
_TOMBSTONE: Any = object()


class Record(NamedTuple):
    """A Kafka record, or a line of a file that is read as one."""

    offset: int
    timestamp: int  # epoch milliseconds
    value: bytes | None
    key: bytes | None = None


class TranscodedBatch:
    """A batch of records after decoding and field paths. `values` has each record as msgpack.

    What our own shapes cannot say of an entry is kept beside them, by the entry's place. One that is rejected or passed
    over is replaced by an empty basket, so that the others keep their places.
    """

    def __init__(self, records: Sequence[Record], field_map: FieldMap | None, decoders: Decoders) -> None:
        self._decoders = decoders
        self._records = records
        self._original_entries: dict[int, list[Any]] = {}  # of each packed record that field paths have changed
        # Text that is not UTF-8 is let through, so that it costs only its own basket. A huge number becomes text.
        self._packer = msgpack.Packer(default=as_plain, unicode_errors="surrogatepass")
        self.problems: dict[Place, str] = {}
        self.passed: dict[Place, str] = {}  # the reason for passing each over
        self.first_passed = ""  # the details of the first of those
        self.actions: dict[Place, Action] = {}  # those that are not WHOLE
        self.quantities: dict[Place, list[int]] = {}  # of the entries that need them, in the order of their items
        self.values: list[Any] = [record.value for record in records]
        for number, value in enumerate(self.values):
            try:
                if field_map:
                    self.values[number] = self._pack(self._reshaped(number, field_map))
                elif (decoder := self._decoders.for_value(value)) is not MSGPACK:
                    self.values[number] = self._pack(decoder.decode(value))
            except (NotABasket, RecursionError) as error:
                self.problems[number, WHOLE_RECORD] = error.args[0] if isinstance(error, NotABasket) else TOO_DEEP
                self.values[number] = self._pack([])

    def original_entry(self, number: int, index: int, transcoded: bytes) -> bytes:
        """Return an entry of a packed record as it was sent, given the msgpack that it became."""
        try:
            if number in self._original_entries:
                transcoded = self._pack(self._original_entries[number][index])
            return self._decoders.for_value(self._records[number].value).from_msgpack(transcoded)
        except NotABasket, ValueError, RecursionError:
            return b""  # it is nested too deeply to write, and the whole record for each such entry would be a flood

    def _pack(self, record: Any) -> Any:
        try:
            return self._packer.pack(record)
        except ValueError:  # the packer accepts every type and all text, so only its limit on nesting is left
            raise NotABasket(TOO_DEEP) from None

    def _reshaped(self, number: int, field_map: FieldMap) -> Any:
        """Return a record in one of our own shapes."""
        _, _, value, key = self._records[number]
        record = _TOMBSTONE if value is None else self._decoders.for_value(value).decode(value)
        if not field_map.is_packed(record):
            return self._basket((number, WHOLE_RECORD), record, key, field_map)
        rows = self._original_entries[number] = record["baskets"]
        return {"baskets": [self._basket((number, index), row, key, field_map) for index, row in enumerate(rows)]}

    def _basket(self, place: Place, row: Any, key: bytes | None, field_map: FieldMap) -> Any:
        """Return one entry in our own shape, and note what that shape cannot say."""
        try:
            basket, action, quantities = field_map.tombstone(key) if row is _TOMBSTONE else field_map.entry(row, key)
        except NotABasket as error:
            self.problems[place] = error.args[0]
            return []
        except PassedOver as passed:
            self.passed[place], self.actions[place] = passed.reason, Action.PASS
            self.first_passed = self.first_passed or passed.detail
            return []
        if action is not Action.WHOLE:
            self.actions[place] = action
        if quantities:
            self.quantities[place] = quantities
        return basket
