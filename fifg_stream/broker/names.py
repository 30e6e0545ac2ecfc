"""The name topic: a product's label is the key, and its name the value, both as UTF-8."""

import time
from collections.abc import Mapping
from typing import Any

from fifg_stream.broker.follower import open_follower
from fifg_stream.broker.publisher import open_publisher
from fifg_stream.broker.settings import KafkaSettings
from fifg_stream.broker.topics import Topics, open_topics
from fifg_stream.errors import NotAllowed

_LONGEST_WAIT_S = 2  # for someone's open transaction; the next look goes on from there


def publish_names(kafka: KafkaSettings, names: Mapping[str, str]) -> None:
    if not names:
        return
    with open_topics(kafka) as topics:
        topics.ensure(kafka.name_topic)
    with open_publisher(kafka, kafka.name_topic) as publisher:
        for label, name in names.items():
            publisher.send(name.encode(), None, key=label.encode())
        publisher.flush()


class NameFeed:
    def __init__(self, kafka: KafkaSettings, topics: Topics) -> None:
        self._kafka = kafka
        self._topics = topics
        self._read_up_to: dict[tuple[str, int], int] = {}

    def news(self) -> dict[str, str]:
        """The names published since the last call. A name that was taken back is blank."""
        try:
            topic = self._topics.find(self._kafka.name_topic)
        except NotAllowed:  # Kafka says so whether or not it exists, and most feeds have none
            return {}
        names: dict[str, str] = {}
        for partition, end in self._topics.end_offsets(topic).items() if topic else ():
            assert topic
            if (start := self._read_up_to.get((topic.id, partition), 0)) < end:
                start = max(start, self._topics.first_offsets(topic)[partition])
                self._read_up_to[topic.id, partition] = self._read(partition, start, end, names)
        return names

    def _read(self, partition: int, start: int, end: int, names: dict[str, str]) -> int:
        with open_follower(self._kafka, self._kafka.name_topic, partition) as follower:
            follower.seek(start)
            heard_s = time.monotonic()
            while follower.next_offset < end and time.monotonic() - heard_s < _LONGEST_WAIT_S:
                if records := follower.poll():
                    names.update(map(_label_and_name, records))
                    heard_s = time.monotonic()
            return follower.next_offset


def _label_and_name(record: Any) -> tuple[str, str]:
    label, name = ((text or b"").decode(errors="replace").strip() for text in (record.key, record.value))
    return label, name
