"""What a running service says of itself: its health, and its Prometheus metrics."""

import logging
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from prometheus_client import CollectorRegistry, Counter, Gauge, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from fifg_stream.errors import FifgError
from fifg_stream.store.database import open_store
from fifg_stream.store.summary import summarise

_STALE_S = 60

log = logging.getLogger(__name__)


class Vitals:
    """Written by the service's loop, and read by the endpoint's threads."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        self._fault: str | None = "starting"
        self.turned_s = 0.0
        ProcessCollector(registry=self.registry)
        self._gauge("healthy", "1 while /health answers 200").set_function(lambda: self.problem() is None)
        self._faults = self._counter("faults", "Passing faults, such as a broker outage, that were waited out")

    def turning(self, obstacle: str | None = None) -> None:
        """Note that the loop is turning and Kafka answers, and what still holds some of the work up."""
        if obstacle and obstacle != self._fault:
            log.warning("%s", obstacle)
        self._fault, self.turned_s = obstacle, time.monotonic()

    def fault(self, cause: str) -> None:
        self._fault = cause
        self._faults.inc()

    def problem(self) -> str | None:
        quiet_s = time.monotonic() - self.turned_s
        return self._fault or (f"no sign of progress for {quiet_s:.0f} s" if quiet_s > _STALE_S else None)

    def _counter(self, name: str, text: str, *labels: str) -> Counter:
        return Counter(f"fifg_{name}", text, labels, registry=self.registry)

    def _gauge(self, name: str, text: str, *labels: str) -> Gauge:
        return Gauge(f"fifg_{name}", text, labels, registry=self.registry)


class GranulatorVitals(Vitals):
    def __init__(self) -> None:
        super().__init__()
        self.baskets = self._counter("granulator_baskets", "Baskets committed")
        self.granules = self._counter("granulator_granules", "Granules committed", "closed_by")
        self.rejects = self._counter("granulator_rejects", "Entries committed to the rejected topic")
        self.lag = self._gauge("granulator_lag_records", "Offsets not yet read", "topic", "partition")


class WorkerVitals(Vitals):
    def __init__(self, store: Path) -> None:
        super().__init__()
        self.lag = self._gauge("worker_lag_records", "Offsets of the granule topic not yet read")
        self.rounds = self._counter("worker_rounds", "Mining rounds that were published")
        self.failed_rounds = self._counter("worker_failed_rounds", "Mining rounds that were refused or failed")
        self.round_seconds = self._gauge("worker_round_seconds", "How long the last round took")
        self.registry.register(_StoreGauges(store))


class _StoreGauges(Collector):
    """Read when asked for, so that they hold across restarts and count what other processes did."""

    def __init__(self, store: Path) -> None:
        self._store = store

    def collect(self) -> Iterator[GaugeMetricFamily]:
        with suppress(FifgError), open_store(self._store) as db:  # the worker may not have made it yet
            found = summarise(db)
            for name, text, value in (
                ("baskets", "Baskets in the store", found.baskets),
                ("pruned_baskets", "Baskets pruned from it", found.pruned.baskets if found.pruned else 0),
                ("granules", "Granules in the store", found.granules),
                ("rejects", "Rejects that those granules cover", found.rejects),
                ("gaps", "Ranges of records that are not counted", len(found.gaps)),
                ("bytes", "The store's size", found.store_bytes),
                ("last_result_timestamp_seconds", "When it was last mined, or 0", (found.last_result_ms or 0) / 1000),
            ):
                yield GaugeMetricFamily(f"fifg_store_{name}", text, value)
