"""Unpacks the record batches that a consumer has fetched, in place of kafka-python's own code.

That code fails on a header whose name is not UTF-8, and on the empty transaction marker that compaction can leave. It
also passes in silence over offsets whose records were removed.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from kafka import errors
from kafka.consumer.fetcher import Fetcher
from kafka.record.util import decode_varint

from fifg_stream.records.reader import Record
from fifg_stream.runtime.clock import now_ms


class CompactedRange(NamedTuple):
    """Offsets from `offset` up to but not including `end`, whose records compaction has removed."""

    offset: int
    end: int
    value: None = None


class FetchedRecords(Fetcher.PartitionRecords):  # type: ignore[misc]
    """What one fetch brought from one partition. The consumer's position follows `next_fetch_offset`."""

    next_fetch_offset: int

    def _unpack_records(self, partition: Any, batches: Any, *deserializers: None) -> Iterator[Record | CompactedRange]:
        try:
            yield from self._unpack_batches(batches)
        except errors.KafkaError:
            raise
        except Exception as error:  # each compression library has errors of its own
            raise errors.CorruptRecordError(repr(error)) from error
        self.drain()

    def _unpack_batches(self, batches: Any) -> Iterator[Record | CompactedRange]:
        for batch in batches:
            if not batch.validate_crc():
                raise errors.CorruptRecordError("a batch does not match its checksum")
            if batch.magic < 2:
                yield from self._in_order(_old_records(batch))
                continue
            self.leader_epoch = batch.leader_epoch
            if self._is_marker_or_aborted(batch):
                yield from self._hole_before(batch.base_offset)
                self.next_fetch_offset = batch.next_offset
            else:
                yield from self._in_order(_records(batch))
                yield from self._hole_before(batch.next_offset)

    def _in_order(self, records: list[Record]) -> Iterator[Record | CompactedRange]:
        """Yield those from the consumer's position on, and the holes between them."""
        for record in records:
            offset = record.offset
            if offset < self.next_fetch_offset:
                continue
            if offset > self.next_fetch_offset:
                yield from self._hole_before(offset)
            self.next_fetch_offset = offset + 1
            yield record

    def _hole_before(self, offset: int) -> Iterator[CompactedRange]:
        if self.next_fetch_offset < offset:
            hole = CompactedRange(self.next_fetch_offset, offset)
            self.next_fetch_offset = offset
            yield hole

    def _is_marker_or_aborted(self, batch: Any) -> bool:
        self._consume_aborted_transactions_up_to(batch.last_offset)
        if not batch.is_control_batch:
            return bool(self._is_batch_aborted(batch))
        if batch.records_count and self._contains_abort_marker(batch):
            self.aborted_producer_ids.discard(batch.producer_id)
        return True


def _records(batch: Any) -> list[Record]:
    """Parse a batch of Kafka's format 2. A record with no timestamp gets the time at which it is read."""
    batch._maybe_uncompress()
    data, at = bytes(batch._buffer), batch._pos
    base_offset, base_ms = batch.base_offset, batch.first_timestamp
    appended_ms = batch.max_timestamp if batch.timestamp_type == batch.LOG_APPEND_TIME else None
    records = []
    for _ in range(batch.records_count):
        size, start = decode_varint(data, at)
        later_ms, at = decode_varint(data, start + 1)  # past one unused byte
        index, at = decode_varint(data, at)
        key, at = _sized_bytes(data, at)
        value, at = _sized_bytes(data, at)
        at = start + size  # past the headers
        time_ms = appended_ms or base_ms + later_ms
        records.append(Record(base_offset + index, time_ms if time_ms > 0 else now_ms(), value, key))
    if at != len(data):
        raise errors.CorruptRecordError("a batch's records do not fill it")
    return records


def _sized_bytes(data: bytes, at: int) -> tuple[bytes | None, int]:
    size, at = decode_varint(data, at)
    return (None, at) if size < 0 else (data[at : at + size], at + size)


def _old_records(batch: Any) -> list[Record]:
    """Parse a batch from before Kafka 0.11, which has no headers or transactions, and may have no timestamps."""
    return [Record(one.offset, max(one.timestamp or 0, 0) or now_ms(), one.value, one.key) for one in batch]
