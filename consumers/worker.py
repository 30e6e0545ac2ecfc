"""The mining worker: the granule topic into the store, and the store's itemsets onto the itemset topic."""

import logging
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fifg_stream.broker.clients import keep_trying
from fifg_stream.broker.follower import GRANULE_PARTITION, Follower, open_follower
from fifg_stream.broker.publisher import Publisher, open_publisher
from fifg_stream.broker.settings import KafkaSettings
from fifg_stream.broker.topics import Topic, open_topics
from fifg_stream.errors import GranuleError, InputError
from fifg_stream.formats.results import result_record
from fifg_stream.granulation.codec import decode
from fifg_stream.mining.query import Query
from fifg_stream.mining.result import Result
from fifg_stream.progress import Progress, silent
from fifg_stream.stop import Stop
from fifg_stream.store.database import open_store
from fifg_stream.store.reader import mine_store
from fifg_stream.store.summary import newest_granule
from fifg_stream.store.writer import StoreWriter

_RESULT_KEY = b"itemsets"  # one key, so that compaction keeps the latest result

log = logging.getLogger(__name__)


class _Stopped(Exception):
    """Leaves a mining round early."""


class Worker:
    def __init__(
        self, kafka: KafkaSettings, db: sqlite3.Connection, query: Query, stop: Stop, progress: Progress
    ) -> None:
        self._kafka = kafka
        self._db = db
        self._store = StoreWriter(db)
        self._query = query
        self._stop = stop
        self._progress = progress

    def run(self, interval_s: float) -> None:
        """Store granules as they come. Mine once caught up, then when there are new ones, `interval_s` apart."""
        self._start(interval_s)

    def drain(self) -> Result | None:
        """Catch up with the granule topic, then mine once. None if stopped first."""
        return self._start(None)

    def _start(self, interval_s: float | None) -> Result | None:
        try:
            return keep_trying(lambda: self._run_with_new_clients(interval_s), self._stop)
        except _Stopped:
            return None

    def _run_with_new_clients(self, interval_s: float | None) -> Result | None:
        with open_topics(self._kafka) as topics:
            topic = topics.ensure(self._kafka.granule_topic)
            first, end = topics.first_offsets(topic)[GRANULE_PARTITION], topics.end_offsets(topic)[GRANULE_PARTITION]
        cursor = self._store.cursor(topic.id)
        if cursor is None and first:
            log.warning("%s has lost its first %d records: this store begins after them", topic.name, first)
        with (
            open_follower(self._kafka, first if cursor is None else cursor) as follower,
            open_publisher(self._kafka, self._kafka.itemset_topic) as publisher,
        ):
            while follower.next_offset < end:
                self._store_next(follower, topic)
                self._report("Storing granules", min(follower.next_offset, end), end)
            if interval_s is None:
                return self._round(publisher)
            log.info("Following %s", topic.name)
            self._follow(follower, topic, publisher, interval_s)
            return None

    def _follow(self, follower: Follower, topic: Topic, publisher: Publisher, interval_s: float) -> None:
        mined_up_to, due_s = None, 0.0
        while not self._stop.requested:
            if time.monotonic() >= due_s and (newest := newest_granule(self._db)) != mined_up_to:
                try:
                    result = self._round(publisher)
                    log.info("Published %d itemsets from %d baskets", len(result), result.baskets)
                except InputError as refusal:  # granules must still be stored, and a later round may fit
                    log.error("Mining was refused: %s", refusal)
                mined_up_to, due_s = newest, time.monotonic() + interval_s
            self._store_next(follower, topic)

    def _store_next(self, follower: Follower, topic: Topic) -> None:
        """Granules and the offset after them go in one transaction, so a crash neither loses nor repeats any."""
        before, failure = follower.next_offset, None
        records = follower.poll()
        if (next_offset := follower.next_offset) == before:
            return
        with self._store.transaction():
            for offset, value in records:
                try:
                    self._store.add([decode(value)])
                except GranuleError as error:  # keep those before it, and stop there
                    next_offset, failure = offset, GranuleError(f"{topic.name}, offset {offset}: {error}")
                    break
            self._store.set_cursor(topic.id, topic.name, next_offset)
        if failure:
            raise failure

    def _round(self, publisher: Publisher) -> Result:
        result = mine_store(self._db, self._query, self._report)
        mined_ms = time.time_ns() // 1_000_000
        record = result_record(result, mined_ms)
        publisher.send(record.encode(), 0, key=_RESULT_KEY)
        publisher.flush()
        with self._store.transaction():
            self._store.set_result(mined_ms, record)
        return result

    def _report(self, stage: str, done: int, total: int | None) -> None:
        if self._stop.requested:
            raise _Stopped
        self._progress(stage, done, total)


@contextmanager
def open_worker(
    kafka: KafkaSettings, store: Path, query: Query, stop: Stop, progress: Progress = silent
) -> Iterator[Worker]:
    with open_topics(kafka) as topics:  # not retried: a broker that is away now is probably a wrong address
        topics.ensure(kafka.itemset_topic)
    with open_store(store, create=True) as db:
        yield Worker(kafka, db, query, stop, progress)
