"""The worker's loop: it stores the granule topic, mines the store, and publishes the results to the itemset topic.

The loop is `Worker._follow`.
"""

import logging
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from fifg_stream.broker.product_names import NameFeed, open_name_feed
from fifg_stream.broker.provisioning import ensure_topic
from fifg_stream.broker.settings import KafkaSettings
from fifg_stream.broker.topics import open_topic_admin
from fifg_stream.consumers.metrics import WorkerMetrics
from fifg_stream.consumers.service_loop import IntervalTimer, run_with_retries
from fifg_stream.consumers.worker.ingester import GranuleIngester, open_ingester
from fifg_stream.consumers.worker.mining_process import MiningProcess, RoundResult
from fifg_stream.consumers.worker.result_publisher import ResultPublisher
from fifg_stream.errors import FifgError, InputError, NewerGranule, TransientError
from fifg_stream.model.source import GapError
from fifg_stream.model.times import iso_time
from fifg_stream.questions.rounds import Job, Round, Rounds
from fifg_stream.runtime.clock import ms_ago, now_ms
from fifg_stream.runtime.progress import Interrupted, Progress, StopFlag, silent
from fifg_stream.store.sqlite.change_log import forget_old_granules, revision_of, selection_version
from fifg_stream.store.sqlite.database import Database, open_store
from fifg_stream.store.sqlite.pruning import prune
from fifg_stream.store.sqlite.snapshot import SqliteStore
from fifg_stream.store.sqlite.worker_state import Stopped, set_failed_round, set_result, set_stop, worker_lock
from fifg_stream.store.sqlite.writer import set_names
from fifg_stream.text import counted

_Rounds = dict[str | None, Round]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class WorkerSettings:
    """Where a worker stores granules, what it mines and how often, and how long it keeps baskets."""

    store: Path
    job: Job
    interval_s: float
    retention_s: float | None
    names: Mapping[str, str]  # product names by label, which are stored at the start


class Worker:
    """The service behind `fifg worker`. Make one with `open_worker`."""

    def __init__(
        self,
        kafka: KafkaSettings,
        settings: WorkerSettings,
        db: Database,
        names: NameFeed,
        stop: StopFlag,
        metrics: WorkerMetrics,
        progress: Progress,
    ) -> None:
        self._kafka = kafka
        self._settings = settings
        self._db = db
        self._stop = stop
        self._metrics = metrics
        self._report = stop.interruptible(progress)
        self._inode = settings.store.stat().st_ino
        self._check_timer = IntervalTimer(kafka.timeouts.check_s)
        self._names = names
        self._publish_error: str | None = None  # why Kafka refused the last result

    def run(self) -> None:
        """Store granules until stopped. Mine once caught up, and then at each interval in which the store changes."""
        self._catch_up_then(self._follow)

    def drain(self) -> _Rounds | None:
        """Catch up with the granule topic, mine once, and return the results by segment, or None if stopped first."""
        return self._catch_up_then(self._mine_once)

    def _catch_up_then(self, then: Callable[[GranuleIngester, ResultPublisher], _Rounds | None]) -> _Rounds | None:
        """Open the clients, catch up with the granule topic, and call `then`. Start again after a transient error."""

        def with_new_clients() -> _Rounds | None:
            with (
                open_topic_admin(self._kafka) as topics,
                open_ingester(self._kafka, self._db, topics) as ingester,
                closing(ResultPublisher(self._kafka)) as publisher,
            ):
                ingester.catch_up(partial(self._on_catch_up_progress, ingester))
                self._wait_for_names()
                self._prune(self._retention_cutoff_ms())
                ensure_topic(self._kafka, topics, self._kafka.itemset_topic)
                return then(ingester, publisher)

        try:
            return run_with_retries(with_new_clients, self._stop, self._metrics)
        except Interrupted:
            return None
        except (GapError, NewerGranule) as error:
            with self._db.transaction(write=True):
                set_stop(self._db, Stopped(now_ms(), self._kafka.granule_topic, str(error)))
            raise

    def _mine_once(self, ingester: GranuleIngester, publisher: ResultPublisher) -> _Rounds:
        rounds = Rounds(SqliteStore(self._db), self._settings.job, self._report, once=True).mine(now_ms())
        self._publish(RoundResult.of(rounds), publisher)
        return rounds

    def _follow(self, ingester: GranuleIngester, publisher: ResultPublisher) -> None:
        """Run the main loop: keep storing granules, while the mining process works on one round after another."""
        log.info("Following %s", self._kafka.granule_topic)
        self._metrics.mark_alive()
        mined_version: tuple[object, ...] | None = None
        next_round_s = 0.0
        cutoff_ms = None
        revision = revision_of(self._db)  # of the store, when the last round started
        self._forget_old_granules(revision)
        ingester.keep_old_granules()
        request = self._settings.job.selection
        with closing(MiningProcess(self._settings.store, self._settings.job)) as miner:
            while not self._stop.requested:
                if miner.is_busy:
                    if not self._collect_round(miner, publisher):
                        mined_version = None  # so that the round runs again, even if the store stays the same
                    if not miner.is_busy:
                        self._prune(cutoff_ms)  # not sooner: the round reads expired baskets to subtract them
                        self._forget_old_granules(revision)
                        next_round_s = time.monotonic() + self._settings.interval_s
                elif time.monotonic() >= next_round_s:
                    at_ms, cutoff_ms = now_ms(), self._retention_cutoff_ms()
                    selection = replace(request.at(at_ms), as_if_pruned_ms=cutoff_ms)
                    version = selection_version(self._db, selection, slides=request.sliding_ms is not None)
                    if version != mined_version:
                        mined_version, revision = version, revision_of(self._db)
                        miner.start(at_ms, cutoff_ms)
                ingester.store_next()
                self._run_checks_if_due(ingester)

    def _collect_round(self, miner: MiningProcess, publisher: ResultPublisher) -> bool:
        """If the round has ended, publish its result or record its failure. Return False if it should be run again."""
        try:
            result = miner.finished()
        except FifgError as error:
            refused = isinstance(error, InputError)
            self._record_failure("Mining was refused" if refused else "Mining failed", error)
            return refused
        if result is None:
            return True
        self._metrics.round_seconds.set(miner.last_round_s)
        try:
            self._publish(result, publisher)
        except TransientError:
            raise
        except FifgError as error:
            self._record_failure("Publishing failed", error)
            self._publish_error = str(error)
            return False
        self._publish_error = None
        log.info("Published %s from %s", counted(result.itemsets, "itemset"), counted(result.baskets, "basket"))
        return True

    def _record_failure(self, what: str, error: FifgError) -> None:
        """Log and store why a round failed. The worker keeps storing granules, and a later round may succeed."""
        log.error("%s: %s", what, error)
        self._metrics.failed_rounds.inc()
        set_failed_round(self._db, now_ms(), str(error))

    def _publish(self, result: RoundResult, publisher: ResultPublisher) -> None:
        publisher.publish(result)
        set_result(self._db, result.mined_ms, result.records[None])
        self._metrics.rounds.inc()

    def _on_catch_up_progress(self, ingester: GranuleIngester, stage: str, done: int, total: int | None) -> None:
        if self._run_checks_if_due(ingester):
            self._prune(self._retention_cutoff_ms())  # so that a rebuild needs no more disk than the store did
        self._report(stage, done, total)

    def _run_checks_if_due(self, ingester: GranuleIngester) -> bool:
        """At each check interval, check the store's file and update lag, health and names. Return whether this ran."""
        if not self._check_timer.is_due():
            return False
        store = self._settings.store
        if not store.exists() or store.stat().st_ino != self._inode:
            raise FifgError(f"{store} was deleted or replaced while in use: start the worker again to rebuild it")
        self._metrics.lag.set(ingester.lag())
        if not ingester.is_blocked:
            self._metrics.mark_alive(self._publish_error)
        set_names(self._db, self._names.take_new_names())
        return True

    def _wait_for_names(self) -> None:
        """Store the names that were published before the worker started, so that its first result has them."""
        while not self._names.first_read_done.wait(0.1):
            self._report("Reading product names", 0, None)
        set_names(self._db, self._names.take_new_names())

    def _retention_cutoff_ms(self) -> int | None:
        """Return the time before which baskets have expired, or None if they never do."""
        return None if self._settings.retention_s is None else ms_ago(self._settings.retention_s)

    def _forget_old_granules(self, revision: int) -> None:
        if revision:
            with self._db.transaction(write=True):
                forget_old_granules(self._db, revision)

    def _prune(self, before_ms: int | None) -> None:
        if before_ms is None:
            return
        pruned = prune(self._db, before_ms, self._report)
        if pruned.granules:
            log.info("Pruned %s from before %s", counted(pruned.baskets, "basket"), iso_time(before_ms))


@contextmanager
def open_worker(
    kafka: KafkaSettings, settings: WorkerSettings, stop: StopFlag, metrics: WorkerMetrics, progress: Progress = silent
) -> Iterator[Worker]:
    """Check that Kafka answers, lock and open the store, and yield a worker."""
    with open_topic_admin(kafka) as topics:  # not retried: no answer at the start probably means a wrong address
        ensure_topic(kafka, topics, kafka.itemset_topic)
    with worker_lock(settings.store), open_store(settings.store, create=True) as db, open_name_feed(kafka) as names:
        set_names(db, settings.names)
        yield Worker(kafka, settings, db, names, stop, metrics, progress)
