"""Reading the rejected topic, and counting its rejects by reason."""

import logging
import re
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

import msgspec

from fifg_stream.broker.partition_reader import open_partition_reader
from fifg_stream.broker.settings import KafkaSettings, PartitionName
from fifg_stream.broker.topics import open_topic_admin
from fifg_stream.errors import InputError, TransientError
from fifg_stream.runtime.progress import Progress
from fifg_stream.text import counted

# A quoted value, a list's index in a path, or a number. An apostrophe inside a word does not begin a quotation.
_VARYING = re.compile(r"""(?<!\w)b?(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")|0x[0-9a-f]+|-?\d+(?:[,.]\d+)*""", re.DOTALL)

log = logging.getLogger(__name__)


class PublishedReject(msgspec.Struct):
    """A record of the rejected topic, as `records.rejects.reject_record` writes it."""

    topic: str
    partition: int
    offset: int
    index: int | None
    reason: str
    original: bytes = msgspec.field(name="original_base64")


@dataclass
class RejectGroup:
    """The rejects whose reasons differ only in numbers and quoted values."""

    example: PublishedReject  # the first of them
    count: int = 0


def group_by_reason(values: Iterable[bytes | None]) -> list[RejectGroup]:
    """Return the groups of the rejected topic's records, commonest first.

    A granulator whose group was rewound rejects the same entries again, and each counts once. The original is part of
    an entry's identity, because a topic that was deleted and made again has the same offsets for other records.
    """
    decoder = msgspec.json.Decoder(PublishedReject)
    groups: dict[str, RejectGroup] = {}
    seen: set[int] = set()
    foreign = 0
    for value in values:
        try:
            reject = decoder.decode(value or b"")
        except ValueError, RecursionError:
            foreign += 1
            continue
        identity = hash((reject.topic, reject.partition, reject.offset, reject.index, reject.original))
        if identity not in seen:
            seen.add(identity)
            groups.setdefault(_pattern(reject.reason), RejectGroup(reject)).count += 1
    if foreign:
        log.warning("Left out %s that no granulator wrote.", counted(foreign, "record"))
    return sorted(groups.values(), key=lambda group: -group.count)


@lru_cache(1000)
def _pattern(reason: str) -> str:
    return _VARYING.sub("_", reason)


def read_rejected_topic(kafka: KafkaSettings, progress: Progress) -> Iterator[bytes | None]:
    """Yield the value of each committed record that the rejected topic has now. Raise `InputError` if it is missing."""
    with open_topic_admin(kafka) as topics:
        topic = topics.find(kafka.rejected_topic)
        if topic is None:
            raise InputError(
                f"there is no topic {kafka.rejected_topic} at {','.join(kafka.servers)}: a granulator creates it, so "
                "give the --topic that the granulator has"
            )
        ends = topics.stable_offsets(topic)  # no reader can pass an open transaction, so none is waited for
        ranges = topics.offset_ranges(topic)
    if any(offsets.start for offsets in ranges.values()):
        log.info("Kafka has deleted the oldest rejects, so they are not counted.")
    done = 0
    for number in topic.partitions:
        name = PartitionName(topic.name, number)
        if number not in ends or number not in ranges:
            log.warning("%s has no leader, so its rejects are not counted.", name)
            continue
        for values in _read_partition(kafka, name, ranges[number].start, ends[number]):
            yield from values
            done += len(values)
            progress("Rejects read", done, None)


def _read_partition(kafka: KafkaSettings, name: PartitionName, start: int, end: int) -> Iterator[list[bytes | None]]:
    """Yield the values of the committed records from `start` up to `end`, a poll at a time."""
    if start >= end:
        return
    with open_partition_reader(kafka, *name) as reader:
        reader.seek(start)
        moved_s = time.monotonic()
        while (before := reader.next_offset) < end:
            yield [record.value for record in reader.poll() if record.offset < end]
            if reader.next_offset > before:
                moved_s = time.monotonic()
            elif time.monotonic() - moved_s > kafka.timeouts.failover_s:
                raise TransientError(f"reading {name}: no answer from Kafka")
