"""Where the cluster is, and what the topics and the group are called."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from fifg_stream.errors import InputError

DEFAULT_SERVERS = "localhost:9092"
DEFAULT_TOPIC = "transactions"
GRANULE_PARTITION = 0

_SERVER = re.compile(r"(?:[\w.-]+|\[[0-9A-Fa-f:.]+\])(?::(\d{1,5}))?", re.ASCII)
_TOPIC = re.compile(r"(?!\.\.?$)[\w.-]{1,249}", re.ASCII)


@dataclass(frozen=True)
class KafkaSettings:
    servers: tuple[str, ...]
    topic: str
    granule_topic: str
    itemset_topic: str
    rejected_topic: str
    name_topic: str
    group: str
    security: Mapping[str, Any] = field(default_factory=dict, repr=False)  # the clients' TLS and SASL arguments
    is_default: bool = False  # no option chose any of this
    connect_timeout_s: float = 4

    def __post_init__(self) -> None:
        for server in self.servers:
            if "@" in server:
                raise InputError("--bootstrap-servers takes no user name or password: put them in --client-config")
            if not (match := _SERVER.fullmatch(server)) or int(match[1] or 0) > 65_535:
                raise InputError(f"--bootstrap-servers takes HOST:PORT, separated by commas, not {server!r}")
        topics = (self.topic, self.granule_topic, self.itemset_topic, self.rejected_topic, self.name_topic)
        for topic in topics:
            if not _TOPIC.fullmatch(topic):
                raise InputError(f"{topic!r} cannot name a topic: use up to 249 letters, digits, '.', '_' and '-'")
        if len(set(topics)) < len(topics):
            raise InputError("the transaction, granule, itemset, rejected and name topics need different names")

    @property
    def group_is_known(self) -> bool:
        """Whether `group` is the one that writes the granule topic. A worker need not be told which that is."""
        return self.granule_topic == f"{self.topic}.granules" or self.group != f"{self.topic}.granulators"
