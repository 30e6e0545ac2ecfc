"""Finding out which topics exist, how they are set up, and what they hold."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from kafka import OffsetSpec, TopicPartition, errors
from kafka.admin import ConfigResource

from fifg_stream.broker import clients
from fifg_stream.broker.admin import GroupAdmin, RetryingAdmin
from fifg_stream.broker.kafka_errors import Action, raise_for_code
from fifg_stream.broker.settings import KafkaSettings
from fifg_stream.errors import FifgError, NotAllowed
from fifg_stream.model.source import Source

_METADATA_DELAY_S = 1  # how long one broker may take to learn what another knows
_NO_TOPIC_IDS = (
    "this cluster gives its topics no ids, so a topic that was deleted and made again could not be told from the old "
    "one. fifg needs Kafka 2.8 or later, with an inter.broker.protocol.version of at least 2.8"
)


@dataclass(frozen=True)
class Topic:
    """A topic as the cluster described it at one moment."""

    name: str
    id: str  # a topic that is deleted and made again keeps its name, but gets a new id
    partitions: list[int]
    offline: list[int]  # the partitions that have no leader at the moment
    replicas: int  # the fewest that any partition has
    may_read_configs: bool

    def source(self, partition: int) -> Source:
        """Return one of the topic's partitions as a source of baskets."""
        return Source.of_partition(self.id, self.name, partition)


class TopicConfigs(NamedTuple):
    """A topic's settings, by Kafka's names for them."""

    values: dict[str, str]
    chosen: set[str]  # the names of the settings made on the topic itself; the others are the broker's defaults

    @property
    def is_compacted(self) -> bool:
        """Whether Kafka keeps only the last record of each key."""
        return "compact" in self.values["cleanup.policy"]


class TopicAdmin:
    """Admin requests about topics. Those about the granulators' group are under `group`."""

    def __init__(self, admin: RetryingAdmin, settings: KafkaSettings) -> None:
        self.admin = admin
        self.group = GroupAdmin(admin, settings.group)

    def find(self, name: str) -> Topic | None:
        """Return a topic, or None if it does not exist."""
        return self._find_all([name]).get(name)

    def find_if_allowed(self, name: str) -> Topic | None:
        """Return a topic, or None if it does not exist or the access rules hide it."""
        try:
            return self.find(name)
        except NotAllowed:
            return None

    def wait_for(self, name: str, partitions: int = 1) -> Topic:
        """Return a topic that has just been created or grown, once the brokers list that many partitions."""

        def describe(client: Any) -> Topic:
            topic = _describe(client, [name]).get(name)
            if topic is None or len(topic.partitions) < partitions:
                raise errors.UnknownTopicOrPartitionError(name)
            return topic

        return self.admin.ask(Action(f"preparing topic {name}", topic=name), describe)

    def refresh(self, topics: Sequence[Topic]) -> list[Topic]:
        """Return the topics as they are now. Raise `FifgError` if one was deleted, even if it was then made again.

        Clients know a topic only by its name, so nothing else would notice that it was replaced.
        """
        names = [topic.name for topic in topics]
        current = self._find_all(names)
        if len(current) < len(names):
            time.sleep(_METADATA_DELAY_S)
            current = self._find_all(names)
        for topic in topics:
            if topic.name not in current or current[topic.name].id != topic.id:
                raise FifgError(f"topic {topic.name} was deleted while in use, along with any records not yet read")
        return [current[name] for name in names]

    def configs(self, topic: Topic) -> TopicConfigs | None:
        """Return the topic's settings, or None if the access rules hide them."""

        def describe(client: Any) -> TopicConfigs:
            found = client.describe_configs([ConfigResource("topic", topic.name)], config_filter="all")
            configs = found["topic"][topic.name]
            if not configs:  # the client drops the broker's error
                raise errors.UnknownTopicOrPartitionError(topic.name)
            chosen = {key for key, config in configs.items() if config["config_source"] == "DYNAMIC_TOPIC_CONFIG"}
            return TopicConfigs({key: config["value"] for key, config in configs.items()}, chosen)

        if not topic.may_read_configs:
            return None
        return self.admin.ask(Action(f"reading the settings of {topic.name}", "DescribeConfigs", topic.name), describe)

    def first_offset(self, topic: Topic, number: int) -> int:
        """Return the oldest offset of one partition. The other partitions need not have a leader."""
        return self._offsets(replace(topic, partitions=[number]), OffsetSpec.EARLIEST)[number]

    def end_offsets(self, topic: Topic, *, skip_offline: bool = False) -> dict[int, int]:
        """Return each partition's end offset. With `skip_offline`, leave out the partitions that have no leader.

        Open transactions are included. The end for a reader of committed records would stop short at a transaction
        whose producer has died.
        """
        return self._offsets(topic, OffsetSpec.LATEST, skip_offline=skip_offline)

    def offset_ranges(self, topic: Topic) -> dict[int, range]:
        """Return the range of offsets in each partition that has a leader."""
        first = self._offsets(topic, OffsetSpec.EARLIEST, skip_offline=True)
        ends = self.end_offsets(topic, skip_offline=True)
        return {number: range(first[number], end) for number, end in ends.items() if number in first}

    def stable_offsets(self, topic: Topic) -> dict[int, int]:
        """For each partition with a leader, return where its first open transaction starts, or else its end."""
        return self._offsets(topic, OffsetSpec.LATEST, "read_committed", skip_offline=True)

    def _find_all(self, names: list[str]) -> dict[str, Topic]:
        listed = ", ".join(names)
        return self.admin.ask(Action(f"checking topic {listed}", topic=listed), lambda client: _describe(client, names))

    def _offsets(
        self, topic: Topic, spec: Any, isolation: str = "read_uncommitted", *, skip_offline: bool = False
    ) -> dict[int, int]:
        def list_offsets(client: Any) -> dict[int, int]:
            current = _describe(client, [topic.name]).get(topic.name, topic)
            offline = [number for number in current.offline if number in topic.partitions]
            if offline and not skip_offline:
                raise errors.LeaderNotAvailableError(f"partition {offline[0]} has no leader")
            wanted = {TopicPartition(topic.name, number): spec for number in topic.partitions if number not in offline}
            found = client.list_partition_offsets(wanted, isolation)
            if len(found) < len(wanted):
                raise errors.LeaderNotAvailableError("a partition did not answer")
            return {tp.partition: answer.offset for tp, answer in found.items()}

        return self.admin.ask(Action(f"listing the offsets of {topic.name}", topic=topic.name), list_offsets)


def _describe(client: Any, names: list[str]) -> dict[str, Topic]:
    """Return by name those of the named topics that exist."""
    topics = {}
    for found in client.describe_topics(names):
        name, code, partitions = found["name"], found["error_code"], found["partitions"]
        if "topic_id" not in found or not (code or found["topic_id"]):
            raise FifgError(_NO_TOPIC_IDS)
        if code == errors.UnknownTopicOrPartitionError.errno:
            continue
        raise_for_code(code, {name})
        topics[name] = Topic(
            name,
            str(found["topic_id"]),
            partitions=sorted(part["partition_index"] for part in partitions),
            offline=sorted(part["partition_index"] for part in partitions if part["leader_id"] < 0),
            replicas=min(len(part["replica_nodes"]) for part in partitions),
            may_read_configs="DESCRIBE_CONFIGS" in (found.get("authorized_operations") or ["DESCRIBE_CONFIGS"]),
        )
    return topics


@contextmanager
def open_topics(settings: KafkaSettings) -> Iterator[TopicAdmin]:
    """Connect to the cluster, for admin requests about its topics and the granulators' group."""
    with clients.admin(settings) as client:
        yield TopicAdmin(RetryingAdmin(client, settings), settings)
