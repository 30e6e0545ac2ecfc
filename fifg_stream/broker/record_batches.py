"""Parsing the record batches that a consumer has fetched, in place of kafka-python's own code.

That code fails on a header whose name is not UTF-8, and on the empty transaction marker that compaction can leave. It
also silently skips offsets whose records were removed.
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
    value: None = None  # so that a poll's bytes can be added up without checking each entry's type


class FetchedRecords(Fetcher.PartitionRecords):  # type: ignore[misc]
    """The records that one fetch brought from one partition. The consumer's position follows `next_fetch_offset`."""

    next_fetch_offset: int

    def _unpack_records(self, partition: Any, batches: Any, *deserializers: None) -> Iterator[Record | CompactedRange]:
        """Yield the fetch's committed records and compacted ranges. This is the method that kafka-python calls."""
        try:
            for batch in batches:
                if not batch.validate_crc():
                    raise errors.CorruptRecordError("a batch does not match its checksum")
                if batch.magic < 2:
                    yield from self._from_position(_parse_legacy_batch(batch))
                    continue
                self.leader_epoch = batch.leader_epoch
                if self._is_marker_or_aborted(batch):
                    yield from self._compacted_before(batch.base_offset)
                    self.next_fetch_offset = batch.next_offset
                else:
                    yield from self._from_position(_parse_batch(batch))
                    yield from self._compacted_before(batch.next_offset)
        except errors.KafkaError:
            raise
        except Exception as error:  # each compression library has errors of its own
            raise errors.CorruptRecordError(repr(error)) from error
        self.drain()

    def _from_position(self, records: list[Record]) -> Iterator[Record | CompactedRange]:
        """Yield the records from the consumer's position on, and the compacted ranges between them."""
        for record in records:
            offset = record.offset
            if offset < self.next_fetch_offset:
                continue
            if offset > self.next_fetch_offset:  # checked here too, to save a call for each record
                yield from self._compacted_before(offset)
            self.next_fetch_offset = offset + 1
            yield record

    def _compacted_before(self, offset: int) -> Iterator[CompactedRange]:
        """Move the position up to `offset`, and yield the range that this skips, if there is one."""
        if self.next_fetch_offset < offset:
            compacted = CompactedRange(self.next_fetch_offset, offset)
            self.next_fetch_offset = offset
            yield compacted

    def _is_marker_or_aborted(self, batch: Any) -> bool:
        """Return whether a batch is a transaction marker or part of an aborted transaction, and track the aborts."""
        self._consume_aborted_transactions_up_to(batch.last_offset)
        if not batch.is_control_batch:
            return bool(self._is_batch_aborted(batch))
        if batch.records_count and self._contains_abort_marker(batch):
            self.aborted_producer_ids.discard(batch.producer_id)
        return True


def _parse_batch(batch: Any) -> list[Record]:
    """Parse a batch of Kafka's format 2. A record with no timestamp gets the time at which it is read."""
    batch._maybe_uncompress()
    data, at = bytes(batch._buffer), batch._pos
    base_offset, base_ms = batch.base_offset, batch.first_timestamp
    appended_ms = batch.max_timestamp if batch.timestamp_type == batch.LOG_APPEND_TIME else None
    records = []
    for _ in range(batch.records_count):
        size, start = decode_varint(data, at)
        delta_ms, at = decode_varint(data, start + 1)  # past one unused byte
        offset_delta, at = decode_varint(data, at)
        key, at = _read_sized_bytes(data, at)
        value, at = _read_sized_bytes(data, at)
        at = start + size  # past the headers
        time_ms = appended_ms or base_ms + delta_ms
        records.append(Record(base_offset + offset_delta, time_ms if time_ms > 0 else now_ms(), value, key))
    if at != len(data):
        raise errors.CorruptRecordError("a batch's records do not fill it")
    return records


def _read_sized_bytes(data: bytes, at: int) -> tuple[bytes | None, int]:
    """Return the bytes that follow a length at `at`, or None for a negative length, and the place after them."""
    size, at = decode_varint(data, at)
    return (None, at) if size < 0 else (data[at : at + size], at + size)


def _parse_legacy_batch(batch: Any) -> list[Record]:
    """Parse a batch from before Kafka 0.11, which has no headers or transactions, and may have no timestamps."""
    return [
        Record(record.offset, max(record.timestamp or 0, 0) or now_ms(), record.value, record.key) for record in batch
    ]
