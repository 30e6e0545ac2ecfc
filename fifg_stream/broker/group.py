"""The granulators' group, seen from outside."""

import time
from collections.abc import Callable
from typing import Any

from kafka import OffsetAndMetadata, errors

from fifg_stream.broker.faults import within
from fifg_stream.granulation.position import MAX_RECORD_BASKETS, offset_and_index, position

_DEADLINE_S = 15
_NO_COORDINATOR_YET = (
    errors.CoordinatorLoadInProgressError,
    errors.CoordinatorNotAvailableError,
    errors.NotCoordinatorError,
)


def as_offset(place: int) -> Any:
    """A position as the group keeps it: the index into a packed record is the offset's metadata."""
    offset, index = offset_and_index(place)
    return OffsetAndMetadata(offset, str(index), -1)


def as_position(committed: Any) -> int:
    """An operator's tool may have left any metadata, or none."""
    index = committed.metadata or ""
    usable = index.isdecimal() and int(index) < MAX_RECORD_BASKETS
    return position(committed.offset, int(index) if usable else 0)


class Group:
    def __init__(self, admin: Any, name: str) -> None:
        self._admin = admin
        self._name = name

    def positions(self, topic: str) -> dict[int, int]:
        """Where each partition's open granule starts."""
        offsets = self._ask(lambda: self._admin.list_group_offsets(self._name))
        return {tp.partition: as_position(at) for tp, at in offsets.items() if tp.topic == topic and at.offset >= 0}

    def members(self) -> int:
        return len(self._ask(lambda: self._admin.describe_groups([self._name]))["members"])

    def _ask(self, call: Callable[[], dict[str, Any]]) -> Any:
        def patiently() -> Any:
            for _ in range(100):  # a new cluster makes its coordinator when first asked for one
                try:
                    return call()
                except _NO_COORDINATOR_YET:
                    time.sleep(0.1)
            return call()

        return within(_DEADLINE_S, f"asking about group {self._name}", patiently)[self._name]
