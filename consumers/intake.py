"""The granule topic into a store, with no silent gap."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from fifg_stream.broker.follower import Follower, open_follower
from fifg_stream.broker.settings import GRANULE_PARTITION, KafkaSettings
from fifg_stream.broker.topics import Topics
from fifg_stream.errors import GranuleError, NotAllowed
from fifg_stream.formats.records import Record
from fifg_stream.granulation.codec import decode
from fifg_stream.granulation.granule import ClosedBy
from fifg_stream.granulation.position import position
from fifg_stream.granulation.source import DELETED_UNREAD, Gap, GapError, Source
from fifg_stream.progress import Progress
from fifg_stream.store.following import Cursor, cursors, set_cursor
from fifg_stream.store.writer import StoreWriter
from fifg_stream.times import now_ms

# Is shown each gap that is met. It raises to stop there, or returns to accept it.
OnGap = Callable[[Gap], None]


def refuse(gap: Gap) -> None:
    raise GapError(gap)


class Intake:
    def __init__(
        self, kafka: KafkaSettings, db: sqlite3.Connection, topics: Topics, follower: Follower, on_gap: OnGap
    ) -> None:
        self._kafka = kafka
        self._db = db
        self._store = StoreWriter(db)
        self._topics = topics
        self._follower = follower
        self._on_gap = on_gap
        self._topic = topics.ensure(kafka.granule_topic)
        self._itself = _as_source(self._topic.id, self._topic.name)
        with self._store.transaction():
            start = self._start()
            self._set_cursor(start)
        follower.seek(start)

    def catch_up(self, progress: Progress) -> None:
        """Store all that the granulators have committed by now."""
        granulated = self._granulated()  # before the end offset, which then lies past all their granules
        end = self._end()
        while self._follower.next_offset < end:
            self.store_next()
            progress("Storing granules", min(self._follower.next_offset, end), end)
        with self._store.transaction():  # or a gap would stay unseen until its source's next granule
            for source, place in granulated.items():
                if self._store.ledger.mark(source) is not None:
                    self._across_gaps(self._store.ledger.reach, source, place)

    def store_next(self) -> None:
        """Granules and the offset after them go in one transaction, so a crash neither loses nor repeats any."""
        before, failure = self._follower.next_offset, None
        records = self._follower.poll()
        if (next_offset := self._follower.next_offset) == before:
            return
        with self._store.transaction():
            for record in records:
                try:
                    self._store_record(record)
                except GapError as error:  # keep those before it, and stop there
                    next_offset, failure = record.offset, error
                    break
            self._set_cursor(next_offset)
        if failure:
            raise failure

    def lag(self) -> int:
        """Offsets not yet read. Asking also shows that the broker is there, and the topic still the same."""
        self._topics.unchanged(self._topic)
        return max(self._end() - self._follower.next_offset, 0)

    def _start(self) -> int:
        topic, followed = self._topic, cursors(self._db)
        first, end = self._topics.first_offsets(topic)[GRANULE_PARTITION], self._end()
        cursor = next((known.next_offset for known in followed if known.topic_id == topic.id), None)
        if cursor is None:
            if followed:
                self._check_same_cluster(followed[0])
            self._store.ledger.note_late_start(self._itself, position(first))
        elif cursor < first:
            self._meet(Gap(self._itself, position(cursor), position(first), DELETED_UNREAD))
        elif cursor > end:
            cause = "the broker has lost records that the store had read, and any unread after them"
            self._meet(Gap(self._itself, position(end), None, cause))
        else:
            return cursor
        return first

    def _check_same_cluster(self, last: Cursor) -> None:
        """Topic ids differ between clusters, so a mirror of baskets already counted would pass for new ones."""
        if (found := self._topics.find(last.topic)) is None or found.id != last.topic_id:
            cause = (
                "the topic that the store followed was deleted, or this is another cluster, "
                "where copies of the same baskets would count again"
            )
            self._meet(Gap(_as_source(last.topic_id, last.topic), position(last.next_offset), None, cause))

    def _granulated(self) -> dict[Source, int]:
        """The group's positions, where the worker can know them."""
        try:
            if self._kafka.group_is_known and (topic := self._topics.find(self._kafka.topic)):
                positions = self._topics.group.positions(topic.name)
                return {topic.source(number): place for number, place in positions.items()}
        except NotAllowed:
            pass
        return {}

    def _store_record(self, record: Record) -> None:
        try:
            granule = decode(record.value or b"")
        except GranuleError as error:
            self._meet(Gap(self._itself, position(record.offset), position(record.offset + 1), str(error)))
            return
        if granule.closed_by is not ClosedBy.GAP:
            self._across_gaps(self._store.add, [granule])
        elif (mark := self._across_gaps(self._store.ledger.reach, granule.source, granule.start)) < granule.end:
            self._store.ledger.accept(Gap(granule.source, mark, granule.end, DELETED_UNREAD), record.timestamp)

    def _across_gaps(self, step: Callable[..., int], *arguments: object) -> int:
        try:
            return step(*arguments)
        except GapError as error:
            self._meet(error.gap)
            return step(*arguments)

    def _meet(self, gap: Gap) -> None:
        if not self._store.ledger.has_accepted(gap):  # as `fifg skip` may have done while this worker was starting
            self._on_gap(gap)
            self._store.ledger.accept(gap, now_ms())

    def _end(self) -> int:
        return self._topics.end_offsets(self._topic)[GRANULE_PARTITION]

    def _set_cursor(self, next_offset: int) -> None:
        set_cursor(self._db, Cursor(self._topic.id, self._topic.name, next_offset))


def _as_source(topic_id: str, name: str) -> Source:
    return Source(f"granules:{topic_id}", name)


@contextmanager
def open_intake(
    kafka: KafkaSettings, db: sqlite3.Connection, topics: Topics, on_gap: OnGap = refuse
) -> Iterator[Intake]:
    with open_follower(kafka) as follower:
        yield Intake(kafka, db, topics, follower, on_gap)
