"""Where the cluster is, and what the topics and the group are called."""

import re
from dataclasses import dataclass

from fifg_stream.errors import InputError

DEFAULT_SERVERS = "localhost:9092"
DEFAULT_TOPIC = "transactions"

_SERVER = re.compile(r"(?:[\w.-]+|\[[0-9A-Fa-f:.]+\])(?::(\d{1,5}))?", re.ASCII)
_TOPIC = re.compile(r"(?!\.\.?$)[\w.-]{1,249}", re.ASCII)


@dataclass(frozen=True)
class KafkaSettings:
    servers: tuple[str, ...]
    topic: str
    granule_topic: str
    itemset_topic: str
    rejected_topic: str
    group: str

    def __post_init__(self) -> None:
        for server in self.servers:
            if not (match := _SERVER.fullmatch(server)) or int(match[1] or 0) > 65_535:
                raise InputError(f"--bootstrap-servers takes HOST:PORT, separated by commas, not {server!r}")
        topics = (self.topic, self.granule_topic, self.itemset_topic, self.rejected_topic)
        for topic in topics:
            if not _TOPIC.fullmatch(topic):
                raise InputError(f"{topic!r} cannot name a topic: use up to 249 letters, digits, '.', '_' and '-'")
        if len(set(topics)) < len(topics):
            raise InputError("the transaction, granule, itemset and rejected topics need four different names")
