"""Publishing and reading product names. A record's key is a product's label and its value the name, both as UTF-8."""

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
from fifg_stream.broker.topics import Topic, TopicAdmin, open_topic_admin
from fifg_stream.errors import FifgError
from fifg_stream.records.reader import Record
from fifg_stream.text import plain_labels

_LONGEST_WAIT_S = 2  # for another producer's open transaction; the next read continues from there

log = logging.getLogger(__name__)


def publish_names(kafka: KafkaSettings, names: Mapping[str, str]) -> None:
    """Publish product names, given by label, to the first name topic. Create that topic if it is missing."""
    if not names:
        return
    with open_topic_admin(kafka) as topics:
        topic = ensure_topic(kafka, topics, kafka.name_topics[0])
    with open_publisher(kafka, topic.name) as publisher:
        for label, name in names.items():
            publisher.send(name.encode(), None, key=label.encode())
        publisher.flush()


class NameFeed:
    """A reader of the name topics. It runs in a thread of its own, so that trouble with them never delays counting."""

    def __init__(self, kafka: KafkaSettings) -> None:
        self._kafka = kafka
        self._new_names: deque[tuple[str, str]] = deque()  # labels and names, which another thread takes
        self._read_up_to: dict[tuple[str, int], int] = {}  # the next offset, by topic id and partition
        self._topic_ids: dict[str, str] = {}  # the id of each topic that exists, by its name
        self._failing: set[str] = set()  # the topics that have been warned about
        self.first_read_done = threading.Event()  # set once the topics have been read as far as they can be
        self.is_closed = threading.Event()

    def take_new_names(self) -> dict[str, str]:
        """Return the names that have been read since the last call, by label. A name that was deleted is blank."""
        return dict(self._new_names.popleft() for _ in range(len(self._new_names)))

    def follow(self) -> None:
        """Read the name topics at every check interval until `is_closed` is set. Start new clients after an error."""
        while not self.is_closed.is_set():
            try:
                with open_topic_admin(self._kafka) as topics:
                    while self._read_topics(topics):
                        self.first_read_done.set()
                        if self.is_closed.wait(self._kafka.timeouts.check_s):
                            return
            except FifgError as error:
                self._warn(self._kafka.name_topics[0], error)
            finally:
                self.first_read_done.set()
            self.is_closed.wait(self._kafka.timeouts.check_s)

    def _read_topics(self, topics: TopicAdmin) -> bool:
        """Read what is new on each topic. Return False if any of them could not be read."""
        succeeded = True
        for name in self._kafka.name_topics:
            try:
                # The access rules hide a missing topic too, and most feeds have no name topic.
                if topic := topics.find_if_allowed(name):
                    self._read_topic(topics, topic)
                self._failing.discard(name)
            except FifgError as error:
                self._warn(name, error)
                succeeded = False
        return succeeded

    def _read_topic(self, topics: TopicAdmin, topic: Topic) -> None:
        """Read what is new on one topic. Check its settings the first time."""
        if self._topic_ids.get(topic.name) != topic.id:
            ensure_topic(self._kafka, topics, topic.name)  # a producer may have created it, with a week's retention
            self._topic_ids[topic.name] = topic.id
        ranges = topics.offset_ranges(topic)
        for partition, offsets in ranges.items():
            start = max(self._read_up_to.get((topic.id, partition), 0), offsets.start)
            if start < offsets.stop:
                self._read_partition(topic, partition, start, offsets.stop)
        if len(ranges) < len(topic.partitions):
            raise FifgError("a partition has no leader")

    def _read_partition(self, topic: Topic, partition: int, start: int, end: int) -> None:
        with open_partition_reader(self._kafka, topic.name, partition) as reader:
            reader.seek(start)
            last_record_s = time.monotonic()
            while reader.next_offset < end and time.monotonic() - last_record_s < _LONGEST_WAIT_S:
                if records := reader.poll():
                    self._new_names.extend([_label_and_name(record) for record in records])
                    last_record_s = time.monotonic()
                self._read_up_to[topic.id, partition] = reader.next_offset

    def _warn(self, name: str, error: FifgError) -> None:
        """Warn that a topic cannot be read, once for each run of failures.

        After the first read, warn only about a topic that is known to exist. The worker itself reports an outage.
        """
        matters = name in self._topic_ids or not self.first_read_done.is_set()
        if matters and name not in self._failing and not self.is_closed.is_set():
            log.warning("Product names cannot be read from %s, so results may lack some: %s", name, error)
            self._failing.add(name)


@contextmanager
def open_name_feed(kafka: KafkaSettings) -> Iterator[NameFeed]:
    """Start a `NameFeed` in its thread, and stop it when the block ends."""
    feed = NameFeed(kafka)
    threading.Thread(target=feed.follow, daemon=True).start()
    try:
        yield feed
    finally:
        feed.is_closed.set()


def _label_and_name(record: Record) -> tuple[str, str]:
    label, name = ((text or b"").decode(errors="replace").strip() for text in (record.key, record.value))
    return plain_labels([label])[0], name
