"""Admin requests about the brokers and the granulators' group, retried while brokers come and go."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from kafka import OffsetAndMetadata, errors

from fifg_stream.broker.kafka_errors import Action, call_with_timeout, raise_for_code
from fifg_stream.broker.settings import KafkaSettings
from fifg_stream.errors import TransientError
from fifg_stream.model.source import MAX_RECORD_BASKETS, offset_and_index, position

Value = TypeVar("Value")

_LISTING = Action("listing the brokers")
_PAUSE_S = 0.1
_TRIES_TO_REACH_A_BROKER = 5


class RetryingAdmin:
    """A wrapper of kafka-python's admin client that retries requests for as long as a failover can take."""

    def __init__(self, client: Any, settings: KafkaSettings) -> None:
        self._client = client
        self._timeouts = settings.timeouts

    def ask(self, action: Action, call: Callable[[Any], Value]) -> Value:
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


class GroupAdmin:
    """Admin requests about one consumer group."""

    def __init__(self, admin: RetryingAdmin, name: str) -> None:
        self._admin = admin
        self._name = name
        self._action = Action(f"asking about group {name}", group=name)

    def positions(self, topic: str) -> dict[int, int]:
        """Return the group's position in each partition of a topic, which is where its open granule starts."""
        offsets = self._admin.ask(self._action, lambda client: client.list_group_offsets(self._name))[self._name]
        return {tp.partition: as_position(at) for tp, at in offsets.items() if tp.topic == topic and at.offset >= 0}

    def count_members(self) -> int:
        """Return the number of the group's members. A group that does not exist has none."""
        return self._admin.ask(self._action, self._count_members)

    def _count_members(self, client: Any) -> int:
        # The client's own processing would turn the error code into text, so take the group straight from the response.
        client._describe_groups_process_response = lambda response: {self._name: response.groups[0]}
        group = client.describe_groups([self._name])[self._name]
        raise_for_code(group.error_code, group.error_message or "", unless=errors.GroupIdNotFoundError)
        return len(group.members)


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
