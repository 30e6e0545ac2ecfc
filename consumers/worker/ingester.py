"""The granule topic into a store, with no silent gap."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from fifg_stream.broker.partition_reader import (
    CorruptBatchError,
    PartitionReader,
    first_readable_offset,
    open_partition_reader,
)
from fifg_stream.broker.provisioning import ensure_topic
from fifg_stream.broker.settings import GRANULE_PARTITION, KafkaSettings, PartitionName
from fifg_stream.broker.topics import TopicAdmin
from fifg_stream.consumers.worker.gap_checker import GapChecker, GapHandler
from fifg_stream.errors import GranuleError, NewerGranule, TransientError
from fifg_stream.granulation.codec import decode
from fifg_stream.granulation.granule import ClosedBy
from fifg_stream.model.source import DAMAGED, Gap, GapError
from fifg_stream.records.reader import Record
from fifg_stream.runtime.progress import Progress
from fifg_stream.store.sqlite.database import Database
from fifg_stream.store.sqlite.worker_state import Cursor, set_cursor, set_stop
from fifg_stream.store.sqlite.writer import StoreWriter


def refuse(gap: Gap) -> None:
    raise GapError(gap)


class GranuleIngester:
    def __init__(
        self, kafka: KafkaSettings, db: Database, topics: TopicAdmin, reader: PartitionReader, on_gap: GapHandler
    ) -> None:
        self._kafka = kafka
        self._db = db
        self._store = StoreWriter(db)
        self._topics = topics
        self._reader = reader
        self._topic = ensure_topic(kafka, topics, kafka.granule_topic)
        self._gaps = GapChecker(kafka, db, topics, self._topic, on_gap)
        self._waiting_since_s: float | None = None
        first = topics.first_offset(self._topic, GRANULE_PARTITION)
        self._end = topics.end_offsets(self._topic)[GRANULE_PARTITION]
        with self._store.transaction():
            start = self._gaps.start(first, self._end)
            self._set_cursor(start)
        reader.seek(start)

    @property
    def is_held_up(self) -> bool:
        """Whether there are records to read, and the last poll got none."""
        return self._waiting_since_s is not None

    def catch_up(self, progress: Progress) -> None:
        """Store all that the granulators have committed by now."""
        granulated = self._gaps.granulated()  # before the end offset, which then lies past all their granules
        end = self._reader.next_offset + self.lag()
        while self._reader.next_offset < end:
            self.store_next()
            progress("Storing granules", min(self._reader.next_offset, end), end)
        with self._store.transaction():  # or a gap would stay unseen until its source's next granule
            for source, place in granulated.items():
                self._gaps.reach(source, place)
            set_stop(self._db, None)

    def store_next(self) -> None:
        """Granules and the offset after them go in one transaction, so a crash neither loses nor repeats any."""
        before, failure = self._reader.next_offset, None
        records = self._poll()
        if (next_offset := self._reader.next_offset) == before:
            self._wait()
            return
        self._waiting_since_s = None
        with self._store.transaction():
            for record in records:
                try:
                    self._store_record(record)
                except (GapError, NewerGranule) as error:  # keep those before it, and stop there
                    next_offset, failure = record.offset, error
                    break
            self._set_cursor(next_offset)
        if failure:
            raise failure

    def lag(self) -> int:
        """Offsets not yet read. Asking also shows that the broker is there, and the topic still the same."""
        (topic,) = self._topics.unchanged([self._topic])
        self._end = self._topics.end_offsets(topic)[GRANULE_PARTITION]
        return max(self._end - self._reader.next_offset, 0)

    def _poll(self) -> list[Record]:
        try:
            return self._reader.poll()
        except CorruptBatchError:
            start = self._reader.next_offset
            if (
                end := first_readable_offset(self._kafka, PartitionName(self._topic.name, GRANULE_PARTITION), start)
            ) == start:
                raise
        with self._store.transaction():
            self._gaps.handle_lost_records(start, end, DAMAGED)
        self._reader.seek(end)
        return []

    def _wait(self) -> None:
        if (offset := self._reader.next_offset) < self._end:
            self._waiting_since_s = self._waiting_since_s or time.monotonic()
            if time.monotonic() - self._waiting_since_s > self._kafka.timeouts.hanging_s:
                raise TransientError(
                    f"waiting for open transactions on {self._topic.name}, at offset {offset}. If this goes on, stop "
                    "the granulators and run `fifg repair`"
                )

    def _store_record(self, record: Record) -> None:
        try:
            granule = decode(record.value or b"")
        except GranuleError as error:
            self._gaps.handle_lost_records(record.offset, record.offset + 1, str(error))
            return
        self._gaps.reach(granule.source, granule.start)
        if granule.closed_by is ClosedBy.GAP:
            self._store.ledger.pass_over(granule, record.timestamp)
            return
        try:
            self._store.add([granule])
        except GapError as error:  # it is fuzzy-only, and cannot be cut at the mark
            self._gaps.handle_gap(error.gap)

    def _set_cursor(self, next_offset: int) -> None:
        set_cursor(self._db, Cursor(self._topic.id, self._topic.name, next_offset))


@contextmanager
def open_ingester(
    kafka: KafkaSettings, db: Database, topics: TopicAdmin, on_gap: GapHandler = refuse
) -> Iterator[GranuleIngester]:
    with open_partition_reader(kafka, kafka.granule_topic, GRANULE_PARTITION) as reader:
        yield GranuleIngester(kafka, db, topics, reader, on_gap)
