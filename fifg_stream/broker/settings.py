"""Where the cluster is, what the topics and the group are called, and how long to wait for Kafka."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fifg_stream.errors import InputError
from fifg_stream.registry.settings import RegistrySettings

DEFAULT_SERVERS = "localhost:9092"
DEFAULT_TOPIC = "transactions"
GRANULE_PARTITION = 0

_SERVER = re.compile(r"(?:[\w.-]+|\[[0-9A-Fa-f:.]+\])(?::(\d{1,5}))?", re.ASCII)
_TOPIC = re.compile(r"(?!\.\.?$)[\w.-]{1,249}", re.ASCII)


class PartitionName(NamedTuple):
    """A topic and one of its partition numbers, printed as `topic[0]`."""

    topic: str
    number: int

    def __str__(self) -> str:
        return f"{self.topic}[{self.number}]"


@dataclass(frozen=True)
class Timeouts:
    """How long to wait for Kafka, in seconds."""

    connect_s: float = 4
    request_s: float = 10
    session_s: float = 10  # how long a granulator that has died keeps its partitions
    transaction_s: float = 10
    check_s: float = 3  # how often a service asks about its topics, since no poll reports that the broker is gone

    def __post_init__(self) -> None:
        for option, seconds, least, most in (
            ("--connect-timeout", self.connect_s, 0.1, 3600),
            ("--request-timeout", self.request_s, 1, 120),  # kafka-python's other timeouts must lie on either side
            ("--session-timeout", self.session_s, 0.1, 3600),
            ("--transaction-timeout", self.transaction_s, 1, 3600),
            ("--check-interval", self.check_s, 0.1, 30),  # a service that makes no check for a minute is unhealthy
        ):
            if not least <= seconds <= most:
                raise InputError(f"{option} must be from {least} to {most} seconds")

    @property
    def failover_s(self) -> float:
        """How long to keep asking while partitions change leader. Kafka takes 9 s to notice that a broker has died."""
        return 1.5 * self.request_s

    @property
    def member_expiry_s(self) -> float:
        """The time within which a granulator that has died is sure to have left its group."""
        return 1.5 * self.session_s

    @property
    def hanging_s(self) -> float:
        """The time after which an open transaction counts as hanging. Kafka looks for expired ones every 10 s."""
        return self.transaction_s + 2 * self.request_s


@dataclass(frozen=True)
class KafkaSettings:
    """The cluster's addresses, the names of the topics and the group, and how to connect."""

    servers: tuple[str, ...]
    topics: tuple[str, ...]  # the transaction topics
    granule_topic: str
    itemset_topic: str
    rejected_topic: str
    name_topics: tuple[str, ...]
    group: str
    security: Mapping[str, Any] = field(default_factory=dict, repr=False)  # the clients' TLS and SASL arguments
    is_default: bool = False  # no option chose the cluster, the topics or the group
    timeouts: Timeouts = field(default_factory=Timeouts)
    registry: RegistrySettings = field(default_factory=RegistrySettings)  # what --client-config says of the registry
    # Each client notes here the brokers that the cluster lists, so that the next one does not depend on `servers`.
    known_servers: list[str] = field(default_factory=list, repr=False, compare=False)

    def __post_init__(self) -> None:
        for server in self.servers:
            if "@" in server:
                raise InputError("--bootstrap-servers takes no user name or password: put them in --client-config")
            match = _SERVER.fullmatch(server)
            if not match or int(match[1] or 0) > 65_535:
                raise InputError(f"--bootstrap-servers takes HOST:PORT, separated by commas, not {server!r}")
        topics = (*self.topics, self.granule_topic, self.itemset_topic, self.rejected_topic, *self.name_topics)
        for topic in topics:
            if not _TOPIC.fullmatch(topic):
                raise InputError(f"{topic!r} cannot name a topic: use up to 249 letters, digits, '.', '_' and '-'")
        if len(set(topics)) < len(topics):
            raise InputError("the transaction, granule, itemset, rejected and name topics need different names")

    @property
    def group_is_known(self) -> bool:
        """Whether `group` can be taken for the group that writes the granule topic.

        A worker need not be given --group. With its own --granule-topic, the default group may be the wrong one.
        """
        first = self.topics[0]
        return self.granule_topic == f"{first}.granules" or self.group != f"{first}.granulators"
