"""Reading the granule topic into a store, so that no gap goes unnoticed."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from fifg_stream.broker.partition_reader import (
    CorruptBatchError,
    PartitionReader,
    first_readable_offset,
    open_partition_reader,
)
from fifg_stream.broker.provisioning import ensure_topic
from fifg_stream.broker.settings import GRANULE_PARTITION, KafkaSettings, PartitionName
from fifg_stream.broker.topics import TopicAdmin
from fifg_stream.consumers.worker.file_overlaps import FileOverlaps
from fifg_stream.consumers.worker.gap_checker import GapChecker, GapHandler
from fifg_stream.errors import FifgError, GranuleError, NewerGranule, NotAllowed, TransientError
from fifg_stream.granulation.codec import decode
from fifg_stream.granulation.granule import ClosedBy
from fifg_stream.model.source import DAMAGED, Gap, GapError, Source
from fifg_stream.records.reader import Record
from fifg_stream.runtime.progress import Progress
from fifg_stream.store.sqlite.database import Database
from fifg_stream.store.sqlite.worker_state import Cursor, set_cursor, set_stop
from fifg_stream.store.sqlite.writer import StoreWriter

_LONGEST_TRANSACTION_S = 5  # other writers wait for it, and so does a stop


def _stop_at_gap(gap: Gap) -> None:
    raise GapError(gap)


class GranuleIngester:
    """Stores the granule topic's records, from where the store left off."""

    def __init__(
        self, kafka: KafkaSettings, db: Database, topics: TopicAdmin, reader: PartitionReader, on_gap: GapHandler
    ) -> None:
        self._kafka = kafka
        self._db = db
        self._store = StoreWriter(db)
        self._topics = topics
        self._reader = reader
        self._topic = ensure_topic(kafka, topics, kafka.granule_topic)
        self._gaps = GapChecker(db, topics, self._topic, on_gap)
        self._blocked_since_s: float | None = None
        first = topics.first_offset(self._topic, GRANULE_PARTITION)
        self._end = topics.end_offsets(self._topic)[GRANULE_PARTITION]
        with self._store.transaction():
            start = self._gaps.start_offset(first, self._end)
            self._set_cursor(start)
            self._overlaps = FileOverlaps(db)
        reader.seek(start)

    @property
    def is_blocked(self) -> bool:
        """Whether the topic has more records, but the last poll got none. An open transaction is the usual cause."""
        return self._blocked_since_s is not None

    def catch_up(self, progress: Progress) -> None:
        """Store all that the granulators have committed by now."""
        # Ask for the group's positions before the end offset, which then lies past all the granules that they cover.
        granulated = self._group_positions() if self._kafka.group_is_known else {}
        end = self._reader.next_offset + self.lag()
        while self._reader.next_offset < end:
            self.store_next()
            progress("Storing granules", min(self._reader.next_offset, end), end)
        with self._store.transaction():  # without this check, a gap would stay unseen until its source's next granule
            for source, place in granulated.items():
                self._gaps.check_counted_to(source, place)
            set_stop(self._db, None)

    def keep_old_granules(self) -> None:
        """From now on, keep what each revised granule was, so that the next round can subtract it."""
        self._store.keeps_old_granules = True

    def store_next(self) -> None:
        """Store what the next poll brings, or the next few if there is a backlog.

        The granules and the offset after them go in one transaction, so a crash neither loses nor repeats any.
        """
        before = self._reader.next_offset
        records = self._poll()
        if self._reader.next_offset == before:
            self._check_not_hanging()
            return
        self._blocked_since_s = None
        failure = None
        with self._store.transaction():
            for record in self._with_backlog(records):
                try:
                    self._store_record(record)
                except (GapError, NewerGranule) as error:  # keep the earlier granules, and stop at this one
                    self._set_cursor(record.offset)
                    failure = error
                    break
            else:
                self._set_cursor(self._reader.next_offset)
        if failure:
            raise failure

    def lag(self) -> int:
        """Return the number of offsets not yet read. Raise an error if the broker is away or the topic was replaced."""
        (topic,) = self._topics.refresh([self._topic])
        self._end = self._topics.end_offsets(topic)[GRANULE_PARTITION]
        return max(self._end - self._reader.next_offset, 0)

    def _group_positions(self) -> dict[Source, int]:
        """Return the group's position in each partition of the transaction topics that the access rules show."""
        by_source: dict[Source, int] = {}
        for name in self._kafka.topics:
            with suppress(NotAllowed):
                if topic := self._topics.find(name):
                    positions = self._topics.group_positions(name)
                    by_source |= {topic.source(number): positions.get(number, 0) for number in topic.partitions}
        return by_source

    def _with_backlog(self, records: list[Record]) -> Iterator[Record]:
        """Yield a poll's records and, if they have receipts to match, those of a few more seconds of any backlog.

        Each transaction costs one search of the receipts' index, so a backlog is much quicker in long ones.
        """
        deadline_s = time.monotonic() + _LONGEST_TRANSACTION_S
        while records:
            yield from records
            before = self._reader.next_offset
            if not self._store.has_unmatched_receipts or before >= self._end or time.monotonic() > deadline_s:
                return
            try:
                records = self._reader.poll()
            except FifgError:  # keep what has been stored, and meet the error again at the next poll
                self._reader.seek(before)
                return

    def _poll(self) -> list[Record]:
        """Return the next records. A damaged batch is a gap, and is skipped if that gap is accepted."""
        try:
            return self._reader.poll()
        except CorruptBatchError:
            start = self._reader.next_offset
            end = first_readable_offset(self._kafka, PartitionName(self._topic.name, GRANULE_PARTITION), start)
            if end == start:
                raise
        with self._store.transaction():
            self._gaps.handle_lost_records(start, end, DAMAGED)
        self._reader.seek(end)
        return []

    def _check_not_hanging(self) -> None:
        """Raise `TransientError` if polls have got nothing for too long, although the topic has more records."""
        if self._reader.next_offset < self._end:
            self._blocked_since_s = self._blocked_since_s or time.monotonic()
            if time.monotonic() - self._blocked_since_s > self._kafka.timeouts.hanging_s:
                raise TransientError(
                    f"waiting for open transactions on {self._topic.name}, at offset {self._reader.next_offset}. "
                    "If this goes on, stop the granulators and run `fifg repair`"
                )

    def _store_record(self, record: Record) -> None:
        try:
            granule = decode(record.value or b"")
        except GranuleError as error:
            self._gaps.handle_lost_records(record.offset, record.offset + 1, str(error))
            return
        self._gaps.check_counted_to(granule.source, granule.start)
        if granule.closed_by is ClosedBy.GAP:
            self._store.ledger.pass_over(granule, record.timestamp)
            return
        try:
            if self._store.add([granule]):
                self._overlaps.check(granule)
        except GapError as error:  # the granule is partly counted already, and a fuzzy-only one cannot be trimmed
            self._gaps.handle_gap(error.gap)

    def _set_cursor(self, next_offset: int) -> None:
        set_cursor(self._db, Cursor(self._topic.id, self._topic.name, next_offset))


@contextmanager
def open_ingester(
    kafka: KafkaSettings, db: Database, topics: TopicAdmin, on_gap: GapHandler = _stop_at_gap
) -> Iterator[GranuleIngester]:
    """Open an ingester for a store. By default, it raises `GapError` at a gap."""
    with open_partition_reader(kafka, kafka.granule_topic, GRANULE_PARTITION) as reader:
        yield GranuleIngester(kafka, db, topics, reader, on_gap)
