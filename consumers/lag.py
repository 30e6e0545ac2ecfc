"""Measuring how far behind the granulators and a store are, and finding what stands in their way."""

from collections.abc import Iterator
from dataclasses import dataclass

from fifg_stream.broker.provisioning import topic_notes, topic_problems
from fifg_stream.broker.settings import GRANULE_PARTITION, KafkaSettings
from fifg_stream.broker.topics import Topic, TopicAdmin, open_topic_admin
from fifg_stream.errors import FifgError
from fifg_stream.model.source import NOT_COVERED, Gap, GapError, Source, check_readable, offset_and_index
from fifg_stream.store.sqlite.summary import StorePosition


@dataclass(frozen=True)
class PartitionLag:
    """Offsets of one partition of a transaction topic. If it has no leader, its bounds and lags are None."""

    topic: str
    partition: int
    first_offset: int | None
    end_offset: int | None
    granulated: int | None  # None until the group has a position
    granulator_lag: int | None
    stored: int | None  # None until the store has a granule of it
    worker_lag: int | None  # granulated but not stored; None with no store


@dataclass(frozen=True)
class LagReport:
    """The lag of the whole pipeline. The fields are the keys of `lag` in the JSON of `fifg status`."""

    topic: str  # the first of `topics`
    topics: list[str]
    group: str
    granulators: int
    granulator_lag: int
    worker_lag: int | None  # offsets of the granule topic; None with no store, or no leader
    partitions: list[PartitionLag]
    problems: list[str]
    notes: list[str]  # what is a problem or not, depending on the granulators' options


def measure_lag(kafka: KafkaSettings, store: StorePosition | None) -> LagReport:
    """Return the lag of the granulators and, if its position is given, of a store. Nothing is created or changed."""
    with open_topic_admin(kafka) as topics:
        inputs = [_existing(kafka, topics, name) for name in kafka.topics]
        positions = [topics.group_positions(topic.name) for topic in inputs]
        ranges = [topics.offset_ranges(topic) for topic in inputs]
        worker_lag, problems = _worker_lag(kafka, topics, store) if store else (None, [])
        granulators = topics.count_group_members()
        unsafe, notes = topic_problems(kafka, topics), topic_notes(kafka, topics)
    partitions = []
    for topic, committed, offsets in zip(inputs, positions, ranges, strict=True):
        for number in topic.partitions:
            granulated = committed.get(number)
            stored = store.marks.get(topic.source(number).id) if store else None
            partitions.append(_partition_lag(topic, number, offsets.get(number), granulated, stored, store is not None))
            if granulated is not None and number in offsets:
                counted = stored if worker_lag == 0 and kafka.group_is_known else None
                problems += _partition_problems(
                    topic.source(number), offsets[number], granulated, counted, granulators > 0
                )
    total = sum(partition.granulator_lag or 0 for partition in partitions)
    names = list(kafka.topics)
    return LagReport(names[0], names, kafka.group, granulators, total, worker_lag, partitions, problems + unsafe, notes)


def _existing(kafka: KafkaSettings, topics: TopicAdmin, name: str) -> Topic:
    topic = topics.find(name)
    if topic is None:
        raise FifgError(f"there is no topic {name} at {','.join(kafka.servers)}")
    return topic


def _partition_lag(
    topic: Topic, number: int, offsets: range | None, granulated: int | None, stored: int | None, has_store: bool
) -> PartitionLag:
    granulated, stored = (None if place is None else offset_and_index(place)[0] for place in (granulated, stored))
    if offsets is None:
        return PartitionLag(topic.name, number, None, None, granulated, None, stored, None)
    first, end = offsets.start, offsets.stop
    granulated_to = first if granulated is None else granulated
    stored_to = first if stored is None else stored
    unstored = max(granulated_to - stored_to, 0) if has_store else None
    return PartitionLag(topic.name, number, first, end, granulated, max(end - granulated_to, 0), stored, unstored)


def _worker_lag(kafka: KafkaSettings, topics: TopicAdmin, store: StorePosition) -> tuple[int | None, list[str]]:
    """Return how many offsets of the granule topic the store has not read, and any problem that this shows."""
    topic = topics.find(kafka.granule_topic)
    cursor = next((known.next_offset for known in store.cursors if topic and known.topic_id == topic.id), None)
    problems = []
    if store.cursors and cursor is None:
        followed = store.cursors[0].topic
        problems.append(f"the store last followed a topic {followed} that is not this cluster's {kafka.granule_topic}")
    if topic is None:
        return 0, problems
    offsets = topics.offset_ranges(topic).get(GRANULE_PARTITION)
    if offsets is None:
        return None, problems
    return max(offsets.stop - (offsets.start if cursor is None else cursor), 0), problems


def _partition_problems(
    source: Source, offsets: range, granulated: int, stored: int | None, has_granulator: bool
) -> Iterator[str]:
    """Yield a message for each gap that a partition's offsets show.

    `stored` is the store's position. It is given only if the store should have reached `granulated` by now.
    """
    try:
        check_readable(source, granulated, offsets.start, offsets.stop)
    except FifgError as error:
        if not has_granulator:  # a running granulator may have the records in its open granule, and will stop if not
            yield str(error)
    if stored is not None and stored < granulated:
        yield str(GapError(Gap(source, stored, granulated, NOT_COVERED)))
