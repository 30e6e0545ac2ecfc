"""The sources that baskets come from, positions in a source, and the gaps that were never counted.

A position is one integer that sorts in arrival order. It holds a record's offset and an index into that record, because
a granule may end inside a packed record. In a file, every basket is a record of its own.
"""

import re
from dataclasses import dataclass
from typing import NamedTuple

from fifg_stream.errors import FifgError, GranuleError

INDEX_BITS = 16
MAX_RECORD_BASKETS = 1 << INDEX_BITS

# The causes of a gap.
DELETED_UNREAD = "those records were deleted before they were read, and are not on the broker"
DAMAGED = "those records cannot be parsed: their batch is damaged"
NOT_COVERED = "no granule covers it, so the group was moved forward or granules were lost"

GRANULE_TOPIC_ID = "granules:"  # how the id of a source starts if the source is a granule topic
FILE_ID = "file:"  # and if it is a file
PARTITION_ID = "kafka:"  # and if it is a partition of a transaction topic


def position(offset: int, index: int = 0) -> int:
    """Return the position of basket number `index` in the record at `offset`."""
    return offset << INDEX_BITS | index


def offset_and_index(place: int) -> tuple[int, int]:
    """Return the record's offset and the index into the record that make up a position."""
    return divmod(place, MAX_RECORD_BASKETS)


def describe(place: int) -> str:
    """Return a position as text: `12` for the start of record 12, and `12+7` for its eighth basket."""
    offset, index = offset_and_index(place)
    return f"{offset}+{index}" if index else str(offset)


class SourcePartition(NamedTuple):
    """The Kafka partition that a source stands for."""

    topic_id: str
    topic: str
    number: int


@dataclass(frozen=True)
class Source:
    """One ordered stream of baskets: a partition of a topic, or a file."""

    id: str  # stays the same when the source is renamed, and changes when it is replaced
    name: str  # for people

    @staticmethod
    def of_partition(topic_id: str, topic: str, number: int) -> Source:
        """Return the source for a partition of a transaction topic."""
        return Source(f"{PARTITION_ID}{topic_id}:{number}", f"{topic}[{number}]")

    @staticmethod
    def of_granule_topic(topic_id: str, topic: str) -> Source:
        """Return the source for a granule topic, which holds no baskets of its own but can have gaps."""
        return Source(GRANULE_TOPIC_ID + topic_id, topic)

    @property
    def partition(self) -> SourcePartition | None:
        """The Kafka partition that this source stands for, or None if it is not a partition."""
        match = re.fullmatch(r"kafka:(.+):(\d{1,9}) ([\w.-]{1,249})\[\2]", f"{self.id} {self.name}", re.ASCII)
        return SourcePartition(match[1], match[3], int(match[2])) if match else None


@dataclass(frozen=True)
class Gap:
    """Positions of a source, from `start` up to but not including `end`, that are not counted."""

    source: Source
    start: int
    end: int | None  # None where nobody can know
    cause: str

    def __str__(self) -> str:
        extent = "on" if self.end is None else f"to {describe(self.end)}"
        return f"{self.source.name} has a gap from offset {describe(self.start)} {extent}: {self.cause}"


class GapError(GranuleError):
    """A source has a gap. Going on would leave baskets out, and only an operator may decide to do that."""

    def __init__(self, gap: Gap) -> None:
        super().__init__(f"{gap}. To go on all the same, run `fifg skip`")
        self.gap = gap


def check_readable(source: Source, start: int, first_offset: int, end_offset: int) -> None:
    """Raise an error unless position `start` lies in a partition that runs from `first_offset` to `end_offset`."""
    if start < position(first_offset):
        raise GapError(Gap(source, start, position(first_offset), DELETED_UNREAD))
    if start > position(end_offset):
        raise FifgError(
            f"{source.name} ends at offset {end_offset}, and the group is at {describe(start)}. If the group was moved "
            "there, move it back. If the broker lost records it will use their offsets again, so use a new topic"
        )
