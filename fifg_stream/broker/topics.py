"""Creating topics, and finding out what they hold."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from kafka import OffsetSpec, TopicPartition, errors
from kafka.admin import ConfigResource

from fifg_stream.broker import clients
from fifg_stream.broker.faults import within
from fifg_stream.broker.group import Group
from fifg_stream.broker.settings import KafkaSettings
from fifg_stream.errors import FifgError, InputError, PassingFault
from fifg_stream.granulation.source import Source

_DEADLINE_S = 15
_METADATA_DELAY_S = 1
_FOR_EVER = {"retention.ms": "-1", "retention.bytes": "-1"}
_ARCHIVE = {"num_partitions": 1, "configs": {"cleanup.policy": "delete", **_FOR_EVER}}  # one partition keeps the order
_LATEST = {"num_partitions": 1, "configs": {"cleanup.policy": "compact"}}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Topic:
    name: str
    id: str  # a topic that is deleted and made again keeps its name, but not this
    partitions: list[int]
    replicas: int

    def source(self, partition: int) -> Source:
        return Source.of_partition(self.id, self.name, partition)


class Topics:
    def __init__(self, admin: Any, settings: KafkaSettings) -> None:
        self._admin = admin
        self._layouts: dict[str, dict[str, Any]] = {
            settings.topic: {},
            settings.granule_topic: _ARCHIVE,
            settings.rejected_topic: _ARCHIVE,
            settings.itemset_topic: _LATEST,
            settings.name_topic: _LATEST,
        }
        self.group = Group(admin, settings.group)

    def find(self, name: str) -> Topic | None:
        return within(_DEADLINE_S, f"checking topic {name}", lambda: self._describe(name))

    def ensure(self, name: str, *, partitions: int | None = None, replicas: int | None = None) -> Topic:
        """The topic, created first if it is missing, and grown to `partitions`."""
        return within(_DEADLINE_S, f"preparing topic {name}", lambda: self._ensure(name, partitions, replicas))

    def unchanged(self, topic: Topic, *others: Topic) -> Topic:
        """The first as it is now. Clients go by name, so nothing else would notice that one was replaced."""
        names = [one.name for one in (topic, *others)]
        describe = partial(within, _DEADLINE_S, f"checking topic {topic.name}", partial(self._describe_all, names))
        if len(now := describe()) < len(names):
            time.sleep(_METADATA_DELAY_S)  # one broker may not yet know what another does
            now = describe()
        for one in (topic, *others):
            if one.name not in now or now[one.name].id != one.id:
                raise FifgError(f"topic {one.name} was deleted while in use, along with any records not yet read")
        return now[topic.name]

    def configs(self, name: str) -> dict[str, str]:
        found = within(_DEADLINE_S, f"reading the settings of {name}", lambda: self._configs(name))
        return {key: config["value"] for key, config in found.items()}

    def first_offsets(self, topic: Topic) -> dict[int, int]:
        return self._offsets(topic, OffsetSpec.EARLIEST)

    def end_offsets(self, topic: Topic) -> dict[int, int]:
        """Past open transactions too: a committed reader's end would stop short at a dead producer's."""
        return self._offsets(topic, OffsetSpec.LATEST)

    def _ensure(self, name: str, partitions: int | None, replicas: int | None) -> Topic:
        chosen = {"num_partitions": partitions, "replication_factor": replicas}
        layout = self._layouts[name] | {key: value for key, value in chosen.items() if value}
        while (topic := self._describe(name)) is None:
            (created,) = self._admin.create_topics({name: layout}, raise_errors=False)["topics"]
            if created["error_code"] not in (0, errors.TopicAlreadyExistsError.errno):
                raise errors.for_code(created["error_code"])(created["error_message"])
            self._admin.wait_for_topics([name])
        if self._layouts[name] is _ARCHIVE:
            self._keep_for_ever(name)
        return topic if partitions is None else self._grow(topic, partitions)

    def _grow(self, topic: Topic, partitions: int) -> Topic:
        if partitions < len(topic.partitions):
            raise InputError(f"{topic.name} has {len(topic.partitions)} partitions, and Kafka cannot take any away")
        if partitions > len(topic.partitions):
            self._admin.create_partitions({topic.name: partitions})
        while len(topic.partitions) < partitions:
            self._admin.wait_for_topics([topic.name])
            topic = self._describe(topic.name) or topic
        return topic

    def _keep_for_ever(self, name: str) -> None:
        """Unless someone has chosen the topic's retention.

        Any client that asks for a missing topic can make the broker create it, with the default of a week. That
        includes ours: kafka-python takes `allow_auto_create_topics=False`, but does not act on it.
        """
        configs = self._configs(name)
        if not any(configs.get(key, {}).get("config_source") == "DYNAMIC_TOPIC_CONFIG" for key in _FOR_EVER):
            change = [ConfigResource("topic", name, _FOR_EVER)]
            if (outcome := self._admin.alter_configs(change, raise_on_unknown=False)["topic"][name]) != "OK":
                log.warning("Could not set retention.ms=-1 on %s, so it may lose old records: %s", name, outcome)

    def _configs(self, name: str) -> Any:
        return self._admin.describe_configs([ConfigResource("topic", name)], config_filter="all")["topic"][name]

    def _describe(self, name: str) -> Topic | None:
        return self._describe_all([name]).get(name)

    def _describe_all(self, names: list[str]) -> dict[str, Topic]:
        topics = {}
        for found in self._admin.describe_topics(names):
            name, code = found["name"], found["error_code"]
            if not code:
                replicas = {part["partition_index"]: len(part["replica_nodes"]) for part in found["partitions"]}
                topics[name] = Topic(name, str(found["topic_id"]), sorted(replicas), min(replicas.values()))
            elif code != errors.UnknownTopicOrPartitionError.errno:
                raise errors.for_code(code)(name)
        return topics

    def _offsets(self, topic: Topic, spec: Any) -> dict[int, int]:
        wanted = {TopicPartition(topic.name, partition): spec for partition in topic.partitions}
        doing = f"listing the offsets of {topic.name}"
        found = within(_DEADLINE_S, doing, lambda: self._admin.list_partition_offsets(wanted))
        if len(found) < len(wanted):
            raise PassingFault(f"{doing}: a partition did not answer")
        return {tp.partition: answer.offset for tp, answer in found.items()}


@contextmanager
def open_topics(settings: KafkaSettings) -> Iterator[Topics]:
    with clients.admin(settings) as admin:
        yield Topics(admin, settings)
