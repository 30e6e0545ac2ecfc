"""The granulators' group, seen from outside."""

from typing import Any

from kafka import OffsetAndMetadata, errors

from fifg_stream.broker.admin import RetryingAdmin
from fifg_stream.broker.kafka_errors import Action
from fifg_stream.model.position import MAX_RECORD_BASKETS, offset_and_index, position


def as_offset(place: int) -> Any:
    """A position as the group keeps it: the index into a packed record is the offset's metadata."""
    offset, index = offset_and_index(place)
    return OffsetAndMetadata(offset, str(index), -1)


def as_position(committed: Any) -> int:
    """An operator's tool may have left any metadata, or none."""
    index = committed.metadata or ""
    usable = index.isdecimal() and int(index) < MAX_RECORD_BASKETS
    return position(committed.offset, int(index) if usable else 0)


class GroupAdmin:
    def __init__(self, admin: RetryingAdmin, name: str) -> None:
        self._admin = admin
        self._name = name
        self._asking = Action(f"asking about group {name}", group=name)

    def positions(self, topic: str) -> dict[int, int]:
        """Where each partition's open granule starts."""
        offsets = self._admin.ask(self._asking, lambda client: client.list_group_offsets(self._name))[self._name]
        return {tp.partition: as_position(at) for tp, at in offsets.items() if tp.topic == topic and at.offset >= 0}

    def members(self) -> int:
        return self._admin.ask(self._asking, self._count_members)

    def _count_members(self, client: Any) -> int:
        group = client.describe_groups([self._name])[self._name]
        if group["error"] and errors.GroupIdNotFoundError.__name__ not in group["error"]:
            raise errors.KafkaError(group["error"])  # the client gives it only as text, beside an empty group
        return len(group["members"])
