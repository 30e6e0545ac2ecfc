"""Accepting the gaps that have stopped a granulator or a worker."""

import logging
import time

from fifg_stream.broker.committer import Closed, Committers
from fifg_stream.broker.provisioning import ensure_topic
from fifg_stream.broker.settings import KafkaSettings, PartitionName
from fifg_stream.broker.topics import Topic, Topics
from fifg_stream.consumers.granulator.partition import check_undamaged
from fifg_stream.consumers.worker.intake import open_intake
from fifg_stream.errors import FifgError
from fifg_stream.granulation.codec import encode
from fifg_stream.granulation.granule import ClosedBy, Granule
from fifg_stream.model.baskets import Baskets
from fifg_stream.model.source import Gap, GapError, check_readable
from fifg_stream.runtime.progress import Progress
from fifg_stream.store.sqlite.database import Database
from fifg_stream.store.sqlite.worker_state import cursors, last_stop

log = logging.getLogger(__name__)


def group_gaps(kafka: KafkaSettings, topics: Topics) -> dict[PartitionName, Gap]:
    """By partition, the records at the group's position that cannot be read."""
    inputs = [topic for topic in map(topics.find, kafka.topics) if topic]
    if not inputs:
        return {}
    deadline_s = time.monotonic() + kafka.timeouts.leaving_s
    while True:
        is_idle = not topics.group.members()
        gaps = {name: gap for topic in inputs for name, gap in _unreadable(kafka, topics, topic).items()}
        if not gaps or is_idle:
            return gaps
        if time.monotonic() > deadline_s:
            raise FifgError(
                f"{next(iter(gaps.values()))}; but a granulator is running, and may have them in an open granule. "
                "Stop it, which commits that granule, and try again"
            )
        time.sleep(0.2)


def _unreadable(kafka: KafkaSettings, topics: Topics, topic: Topic) -> dict[PartitionName, Gap]:
    positions, gaps = topics.group.positions(topic.name), {}
    if not positions:
        log.info("Group %s has no position in %s.", kafka.group, topic.name)
    held = topics.held_offsets(topic)
    for number, start in sorted(positions.items()):
        if number not in held:
            log.warning("%s has no leader, so it was not looked at.", PartitionName(topic.name, number))
            continue
        try:
            check_readable(topic.source(number), start, held[number].start, held[number].stop)
            check_undamaged(kafka, topic, number, start)
        except GapError as error:
            gaps[PartitionName(topic.name, number)] = error.gap
    return gaps


def move_group_past(kafka: KafkaSettings, topics: Topics, gaps: dict[PartitionName, Gap]) -> None:
    """A granule of no baskets takes each gap's place, so every store that follows the topic, now or later, shows it."""
    closed = []
    for name, gap in gaps.items():
        assert gap.end is not None
        granule = Granule.of(Baskets.none(), gap.source, gap.start, gap.end, ClosedBy.GAP)
        closed.append(Closed(name, granule.end, 0, granule.closed_by, encode(granule), []))
    ensure_topic(kafka, topics, kafka.granule_topic)
    with Committers(kafka).open(topics.admin) as committer:
        committer.commit(closed, kafka.group)


def is_fed_by(db: Database, kafka: KafkaSettings) -> bool:
    """Whether a worker has put this granule topic into the store, or has stopped in trying to."""
    stop = last_stop(db)
    return kafka.granule_topic in [*(cursor.topic for cursor in cursors(db)), stop and stop.topic]


def skip_in_store(kafka: KafkaSettings, db: Database, topics: Topics, progress: Progress) -> list[Gap]:
    """Catch the store up as a worker would, but accepting every gap on the way."""
    gaps: list[Gap] = []
    with open_intake(kafka, db, topics, gaps.append) as intake:
        intake.catch_up(progress)
    return gaps
