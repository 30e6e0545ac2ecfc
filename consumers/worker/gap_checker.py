"""Checking that what Kafka holds continues from what a store has counted. Where it does not, there is a gap."""

from collections.abc import Callable
from contextlib import suppress

from fifg_stream.broker.topics import Topic, TopicAdmin
from fifg_stream.errors import NotAllowed
from fifg_stream.model.source import DELETED_UNREAD, Gap, GapError, Source, position
from fifg_stream.runtime.clock import now_ms
from fifg_stream.store.sqlite.database import Database
from fifg_stream.store.sqlite.ledger import Ledger
from fifg_stream.store.sqlite.worker_state import Cursor, cursors

# A function that is called with each new gap. It raises to stop there, or returns to accept the gap.
GapHandler = Callable[[Gap], None]

_OR_A_COPY = "where copies of the same baskets would count again"


class GapChecker:
    """Finds the gaps between a store and Kafka, and passes each to `on_gap`.

    Its methods may write to the store, so call them inside a transaction.
    """

    def __init__(self, db: Database, topics: TopicAdmin, granules: Topic, on_gap: GapHandler) -> None:
        self._db = db
        self._ledger = Ledger(db)
        self._topics = topics
        self._topic = granules
        self._granule_source = Source.of_granule_topic(granules.id, granules.name)
        self._on_gap = on_gap
        self._checked_sources: set[Source] = set()

    def start_offset(self, first: int, end: int) -> int:
        """Return the offset to read the granule topic from, given its `first` and `end` offsets."""
        followed = cursors(self._db)
        cursor = next((known.next_offset for known in followed if known.topic_id == self._topic.id), None)
        if cursor is None:
            if followed:
                self._check_same_cluster(followed[0])
            self._ledger.note_late_start(self._granule_source, position(first))
        elif cursor < first:
            self.handle_lost_records(cursor, first, DELETED_UNREAD)
        elif cursor > end:
            self.handle_lost_records(
                end, None, "the broker has lost records that the store had read, and any after them"
            )
        else:
            return cursor
        return first

    def check_counted_to(self, source: Source, place: int) -> None:
        """Check that the store has counted a source up to position `place`. Whatever is missing is a gap."""
        if source not in self._checked_sources:
            self._check_same_topic(source)
            self._checked_sources.add(source)
        if not place:
            return
        if self._ledger.mark(source) is None:
            self._ledger.require_counted_to(source, self._first_position(source, place))
        try:
            self._ledger.require_counted_to(source, place)
        except GapError as error:
            self.handle_gap(error.gap)

    def handle_lost_records(self, start: int, end: int | None, cause: str) -> None:
        """Handle a gap in the granule topic's own offsets. The lost baskets show up later, as gaps in their sources."""
        self.handle_gap(Gap(self._granule_source, position(start), None if end is None else position(end), cause))

    def handle_gap(self, gap: Gap) -> None:
        """Pass a gap to `on_gap`, unless the store has accepted it before. If that returns, record it as accepted."""
        if not self._ledger.has_accepted(gap):
            self._on_gap(gap)
            self._ledger.accept(gap, now_ms())

    def _first_position(self, source: Source, place: int) -> int:
        """Return where a source begins that is new to the store, and that is first seen at position `place`.

        It may begin that late if the earlier records are gone, but not if they were only skipped.
        """
        partition = source.partition
        if partition and not self._ledger.has_gaps(self._granule_source):
            with suppress(NotAllowed):
                topic = self._topics.find(partition.topic)
                if topic and topic.id == partition.topic_id:
                    return min(position(self._topics.first_offset(topic, partition.number)), place)
        return place

    def _check_same_cluster(self, last: Cursor) -> None:
        """Handle a gap if the granule topic that the store last followed is not on this cluster.

        Topic ids differ between clusters, so a mirror of baskets that are counted already would pass for new ones.
        """
        topic = self._topics.find(last.topic)
        if topic is None or topic.id != last.topic_id:
            cause = f"the topic that the store followed was deleted, or this is another cluster, {_OR_A_COPY}"
            self.handle_gap(
                Gap(Source.of_granule_topic(last.topic_id, last.topic), position(last.next_offset), None, cause)
            )

    def _check_same_topic(self, source: Source) -> None:
        """Handle a gap if the source's topic replaces a deleted one, which may have held records that were not read."""
        if new := source.partition:
            cause = f"the topic was deleted, with any records not yet read, and there is a new one, {_OR_A_COPY}"
            for earlier, mark in self._ledger.marks_before(source):
                old = earlier.partition
                if old and old.topic == new.topic and old.topic_id != new.topic_id:
                    self.handle_gap(Gap(earlier, mark, None, cause))
