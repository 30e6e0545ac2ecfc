"""Accepting the gaps that have stopped a granulator or a worker."""

import sqlite3

from fifg_stream.broker.committer import Closed, new_transactional_id, open_committer
from fifg_stream.broker.settings import KafkaSettings
from fifg_stream.broker.topics import Topics
from fifg_stream.consumers.intake import OnGap, open_intake
from fifg_stream.granulation.baskets import Baskets
from fifg_stream.granulation.codec import encode
from fifg_stream.granulation.granule import ClosedBy, Granule
from fifg_stream.granulation.position import position
from fifg_stream.granulation.source import GapError, check_readable
from fifg_stream.progress import Progress


def skip_deleted_records(kafka: KafkaSettings, topics: Topics, accepted: OnGap) -> None:
    """Move the group past records that are gone.

    A granule of no baskets takes their place, so every store that follows the topic, now or later, shows the gap.
    """
    if (topic := topics.find(kafka.topic)) is None:
        return
    positions = topics.group.positions(topic.name)
    first, ends = topics.first_offsets(topic), topics.end_offsets(topic)
    gaps, closed = [], []
    for number, start in sorted(positions.items()):
        try:
            check_readable(topic.source(number), start, first[number], ends[number])
        except GapError as error:
            granule = Granule.of(Baskets.none(), topic.source(number), start, position(first[number]), ClosedBy.GAP)
            closed.append(Closed(number, granule.end, 0, granule.closed_by, encode(granule), []))
            gaps.append(error.gap)
    if closed:
        topics.ensure(kafka.granule_topic)
        with open_committer(kafka, new_transactional_id(kafka)) as committer:
            committer.commit(closed, kafka.group)
    for gap in gaps:
        accepted(gap)


def skip_in_store(
    kafka: KafkaSettings, db: sqlite3.Connection, topics: Topics, accepted: OnGap, progress: Progress
) -> None:
    """Catch the store up as a worker would, but accepting every gap on the way."""
    with open_intake(kafka, db, topics, accepted) as intake:
        intake.catch_up(progress)
