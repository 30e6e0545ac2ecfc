"""Admin requests: which topics exist, how they are set up and what they hold, and how far the group has read them."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from kafka import OffsetAndMetadata, OffsetSpec, TopicPartition, errors
from kafka.admin import ConfigResource

from fifg_stream.broker import clients
from fifg_stream.broker.kafka_errors import KafkaAction, call_with_timeout, raise_for_code
from fifg_stream.broker.settings import KafkaSettings
from fifg_stream.errors import FifgError, NotAllowed, TransientError
from fifg_stream.model.source import MAX_RECORD_BASKETS, Source, offset_and_index, position

_METADATA_DELAY_S = 1  # how long one broker may take to learn what another knows
_NO_TOPIC_IDS = (
    "this cluster gives its topics no ids, so a topic that was deleted and made again could not be told from the old "
    "one. fifg needs Kafka 2.8 or later, with an inter.broker.protocol.version of at least 2.8"
)
_LISTING = KafkaAction("listing the brokers")
_PAUSE_S = 0.1
_TRIES_TO_REACH_A_BROKER = 5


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
    """A wrapper of kafka-python's admin client that retries requests for as long as a failover can take."""

    def __init__(self, client: Any, settings: KafkaSettings) -> None:
        self._client = client
        self._timeouts = settings.timeouts
        self._group = settings.group
        self._group_action = KafkaAction(f"asking about group {settings.group}", group=settings.group)

    def ask[Value](self, action: KafkaAction, call: Callable[[Any], Value]) -> Value:
        """Return `call(client)`, where `client` is kafka-python's admin client. `call` may run more than once."""
        deadline_s = time.monotonic() + self._timeouts.failover_s
        while True:
            try:
                return call_with_timeout(self._timeouts.failover_s, action, lambda: call(self._client))
            except TransientError:
                if time.monotonic() > deadline_s or not self._rediscover_cluster():
                    raise

    def live_brokers(self) -> list[int]:
        """Return the ids of the brokers that were up when the client last asked."""
        return [broker.node_id for broker in self._client._manager.cluster.brokers()]

    def count_brokers(self) -> int:
        """Return the number of brokers, including those that are down.

        Before Kafka 4.0 the client's `describe_cluster` fails, so only live brokers are counted there.
        """
        if self._client._manager.broker_version < (4, 0):
            return len(self.live_brokers())
        return len(self.ask(_LISTING, lambda client: client.describe_cluster()["brokers"]))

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

        return self.ask(KafkaAction(f"preparing topic {name}", topic=name), describe)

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
        return self.ask(KafkaAction(f"reading the settings of {topic.name}", "DescribeConfigs", topic.name), describe)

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

    def group_positions(self, topic: str) -> dict[int, int]:
        """Return the group's position in each partition of a topic, which is where its open granule starts."""
        offsets = self.ask(self._group_action, lambda client: client.list_group_offsets(self._group))[self._group]
        return {tp.partition: as_position(at) for tp, at in offsets.items() if tp.topic == topic and at.offset >= 0}

    def count_group_members(self) -> int:
        """Return the number of the group's members. A group that does not exist has none."""

        def count(client: Any) -> int:
            # The client would turn the error code into text, so take the group straight from the response.
            client._describe_groups_process_response = lambda response: {self._group: response.groups[0]}
            group = client.describe_groups([self._group])[self._group]
            raise_for_code(group.error_code, group.error_message or "", unless=errors.GroupIdNotFoundError)
            return len(group.members)

        return self.ask(self._group_action, count)

    def _rediscover_cluster(self) -> bool:
        """Replace what the client remembers of brokers and their roles. Return False if no broker answers."""
        manager = self._client._manager
        self._client._controller_id = None
        manager.cluster._coordinators.clear()
        for _ in range(_TRIES_TO_REACH_A_BROKER):
            time.sleep(_PAUSE_S)
            with suppress(TransientError):
                call_with_timeout(
                    self._timeouts.connect_s, _LISTING, lambda: manager.run(manager.cluster.refresh_metadata)
                )
                return True
        return False

    def _find_all(self, names: list[str]) -> dict[str, Topic]:
        listed = ", ".join(names)
        return self.ask(KafkaAction(f"checking topic {listed}", topic=listed), lambda client: _describe(client, names))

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

        return self.ask(KafkaAction(f"listing the offsets of {topic.name}", topic=topic.name), list_offsets)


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
def open_topic_admin(settings: KafkaSettings) -> Iterator[TopicAdmin]:
    """Connect to the cluster, for admin requests about its topics and the granulators' group."""
    with clients.admin(settings) as client:
        yield TopicAdmin(client, settings)


def as_offset(place: int) -> Any:
    """Return a position as a committed offset. The index into a packed record goes in the offset's metadata."""
    offset, index = offset_and_index(place)
    return OffsetAndMetadata(offset, str(index), -1)


def as_position(committed: Any) -> int:
    """Return the position that a committed offset stands for.

    An operator's tool may have left any metadata, or none. Metadata that is not an index counts as index 0.
    """
    index = committed.metadata or ""
    usable = index.isdecimal() and int(index) < MAX_RECORD_BASKETS
    return position(committed.offset, int(index) if usable else 0)
