"""Whether what Kafka holds carries on from what a store has counted. Where it does not, there is a gap."""

from collections.abc import Callable
from contextlib import suppress

from fifg_stream.broker.settings import KafkaSettings
from fifg_stream.broker.topics import Topic, TopicAdmin
from fifg_stream.errors import NotAllowed
from fifg_stream.model.position import position
from fifg_stream.model.source import DELETED_UNREAD, Gap, GapError, Source
from fifg_stream.runtime.clock import now_ms
from fifg_stream.store.sqlite.database import Database
from fifg_stream.store.sqlite.ledger import Ledger
from fifg_stream.store.sqlite.worker_state import Cursor, cursors

# Is shown each gap that is met. It raises to stop there, or returns to accept it.
GapHandler = Callable[[Gap], None]

_OR_A_COPY = "where copies of the same baskets would count again"


class GapChecker:
    """Methods that can meet a gap belong inside a transaction."""

    def __init__(
        self, kafka: KafkaSettings, db: Database, topics: TopicAdmin, granules: Topic, on_gap: GapHandler
    ) -> None:
        self._kafka = kafka
        self._db = db
        self._ledger = Ledger(db)
        self._topics = topics
        self._topic = granules
        self._itself = Source.of_granule_topic(granules.id, granules.name)
        self._on_gap = on_gap
        self._checked: set[Source] = set()

    def start(self, first: int, end: int) -> int:
        """Where to read the granule topic from, given the offsets that it holds."""
        followed = cursors(self._db)
        cursor = next((known.next_offset for known in followed if known.topic_id == self._topic.id), None)
        if cursor is None:
            if followed:
                self._check_same_cluster(followed[0])
            self._ledger.note_late_start(self._itself, position(first))
        elif cursor < first:
            self.handle_lost_records(cursor, first, DELETED_UNREAD)
        elif cursor > end:
            self.handle_lost_records(
                end, None, "the broker has lost records that the store had read, and any after them"
            )
        else:
            return cursor
        return first

    def granulated(self) -> dict[Source, int]:
        """The group's position in each partition, where the worker can know it."""
        found: dict[Source, int] = {}
        for name in self._kafka.topics if self._kafka.group_is_known else ():
            with suppress(NotAllowed):
                if topic := self._topics.find(name):
                    positions = self._topics.group.positions(name)
                    found |= {topic.source(number): positions.get(number, 0) for number in topic.partitions}
        return found

    def reach(self, source: Source, place: int) -> None:
        """Check that the store has counted a source up to a position."""
        if source not in self._checked:
            self._check_same_topic(source)
            self._checked.add(source)
        if not place:
            return
        if self._ledger.mark(source) is None:
            self._ledger.reach(source, self._beginning(source, place))
        try:
            self._ledger.reach(source, place)
        except GapError as error:
            self.handle_gap(error.gap)

    def handle_lost_records(self, start: int, end: int | None, cause: str) -> None:
        """Offsets of the granule topic itself. Which baskets they held shows when their sources go on."""
        self.handle_gap(Gap(self._itself, position(start), None if end is None else position(end), cause))

    def handle_gap(self, gap: Gap) -> None:
        if not self._ledger.has_accepted(gap):
            self._on_gap(gap)
            self._ledger.accept(gap, now_ms())

    def _beginning(self, source: Source, place: int) -> int:
        """A new source may begin late if what came before is gone, but not if it was only passed over."""
        if (partition := source.partition) and not self._ledger.has_gaps(self._itself):
            with suppress(NotAllowed):
                if (topic := self._topics.find(partition.topic)) and topic.id == partition.topic_id:
                    return min(position(self._topics.first_offset(topic, partition.number)), place)
        return place

    def _check_same_cluster(self, last: Cursor) -> None:
        """Topic ids differ between clusters, so a mirror of baskets already counted would pass for new ones."""
        if (found := self._topics.find(last.topic)) is None or found.id != last.topic_id:
            cause = f"the topic that the store followed was deleted, or this is another cluster, {_OR_A_COPY}"
            self.handle_gap(
                Gap(Source.of_granule_topic(last.topic_id, last.topic), position(last.next_offset), None, cause)
            )

    def _check_same_topic(self, source: Source) -> None:
        """Nobody can know what a deleted topic held past the store's marks."""
        if new := source.partition:
            cause = f"the topic was deleted, with any records not yet read, and there is a new one, {_OR_A_COPY}"
            for earlier, mark in self._ledger.marks_before(source):
                if (old := earlier.partition) and old.topic == new.topic and old.topic_id != new.topic_id:
                    self.handle_gap(Gap(earlier, mark, None, cause))
