"""The name topics: a product's label is the key, and its name the value, both as UTF-8."""

import logging
import threading
import time
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from fifg_stream.broker.partition_reader import open_partition_reader
from fifg_stream.broker.provisioning import ensure_topic
from fifg_stream.broker.publisher import open_publisher
from fifg_stream.broker.settings import KafkaSettings
from fifg_stream.broker.topics import Topic, TopicAdmin, open_topics
from fifg_stream.errors import FifgError, NotAllowed
from fifg_stream.records.reader import Record

_LONGEST_WAIT_S = 2  # for someone's open transaction; the next look goes on from there

log = logging.getLogger(__name__)


def publish_names(kafka: KafkaSettings, names: Mapping[str, str]) -> None:
    if not names:
        return
    with open_topics(kafka) as topics:
        topic = ensure_topic(kafka, topics, kafka.name_topics[0])
    with open_publisher(kafka, topic.name) as publisher:
        for label, name in names.items():
            publisher.send(name.encode(), None, key=label.encode())
        publisher.flush()


class NameFeed:
    """Follows the name topics in a thread of its own, so that trouble with them never holds up counting."""

    def __init__(self, kafka: KafkaSettings) -> None:
        self._kafka = kafka
        self._news: deque[dict[str, str]] = deque()
        self._read_up_to: dict[tuple[str, int], int] = {}
        self._found: dict[str, str] = {}  # the id of each topic that exists, by its name
        self._failing: set[str] = set()
        self.has_looked = threading.Event()  # set once the topics have been read as far as they can be
        self.is_closed = threading.Event()

    def news(self) -> dict[str, str]:
        """Return the names that have been read since the last call. A name that was taken back is blank."""
        names: dict[str, str] = {}
        while self._news:
            names |= self._news.popleft()
        return names

    def follow(self) -> None:
        while not self.is_closed.is_set():
            try:
                with open_topics(self._kafka) as topics:
                    while self._look_at_all(topics):
                        self.has_looked.set()
                        if self.is_closed.wait(self._kafka.timeouts.check_s):
                            return
            except FifgError as error:
                self._warn(self._kafka.name_topics[0], error)
            finally:
                self.has_looked.set()
            self.is_closed.wait(self._kafka.timeouts.check_s)

    def _look_at_all(self, topics: TopicAdmin) -> bool:
        """Read what is new on each topic. Return False after a failure, which new clients may not meet."""
        is_well = True
        for name in self._kafka.name_topics:
            try:
                if topic := self._find(topics, name):
                    self._look_at(topics, topic)
                self._failing.discard(name)
            except FifgError as error:
                self._warn(name, error)
                is_well = False
        return is_well

    def _find(self, topics: TopicAdmin, name: str) -> Topic | None:
        try:
            topic = topics.find(name)
        except NotAllowed:  # Kafka says so whether or not it exists, and most feeds have none
            return None
        if topic and self._found.get(name) != topic.id:
            ensure_topic(self._kafka, topics, name)  # a producer may have made it, with a week's retention
            self._found[name] = topic.id
        return topic

    def _look_at(self, topics: TopicAdmin, topic: Topic) -> None:
        held = topics.offset_ranges(topic)
        for partition, offsets in held.items():
            start = max(self._read_up_to.get((topic.id, partition), 0), offsets.start)
            if start < offsets.stop:
                self._read(topic, partition, start, offsets.stop)
        if len(held) < len(topic.partitions):
            raise FifgError("a partition has no leader")

    def _read(self, topic: Topic, partition: int, start: int, end: int) -> None:
        with open_partition_reader(self._kafka, topic.name, partition) as reader:
            reader.seek(start)
            heard_s = time.monotonic()
            while reader.next_offset < end and time.monotonic() - heard_s < _LONGEST_WAIT_S:
                if records := reader.poll():
                    self._news.append(dict(map(_label_and_name, records)))
                    heard_s = time.monotonic()
                self._read_up_to[topic.id, partition] = reader.next_offset

    def _warn(self, name: str, error: FifgError) -> None:
        """Warn once. The worker itself reports an outage, so later ones matter only for a topic that exists."""
        matters = name in self._found or not self.has_looked.is_set()
        if matters and name not in self._failing and not self.is_closed.is_set():
            log.warning("Product names cannot be read from %s, so results may lack some: %s", name, error)
            self._failing.add(name)


@contextmanager
def open_name_feed(kafka: KafkaSettings) -> Iterator[NameFeed]:
    feed = NameFeed(kafka)
    threading.Thread(target=feed.follow, daemon=True).start()
    try:
        yield feed
    finally:
        feed.is_closed.set()


def _label_and_name(record: Record) -> tuple[str, str]:
    label, name = ((text or b"").decode(errors="replace").strip() for text in (record.key, record.value))
    return label, name
