"""The Prometheus metrics of the granulator and the worker."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from fifg_stream.errors import FifgError
from fifg_stream.runtime.metrics import ServiceMetrics
from fifg_stream.store.sqlite.database import open_store
from fifg_stream.store.sqlite.summary import summarise


class GranulatorMetrics(ServiceMetrics):
    """A granulator's health, its lag, and counts of what it has committed."""

    def __init__(self) -> None:
        super().__init__()
        self.baskets = self._counter("granulator_baskets", "Baskets or receipt lines committed, with any re-sends")
        self.unsold = self._counter("granulator_unsold", "Voids, returns and passed-over records committed")
        self.granules = self._counter("granulator_granules", "Granules committed", "closed_by")
        self.rejects = self._counter("granulator_rejects", "Entries committed to the rejected topic")
        self.lag = self._gauge("granulator_lag_records", "Offsets not yet read", "topic", "partition")


class WorkerMetrics(ServiceMetrics):
    """A worker's health, its lag, its mining rounds, and the contents of its store."""

    def __init__(self, store: Path) -> None:
        super().__init__()
        self.lag = self._gauge("worker_lag_records", "Offsets of the granule topic not yet read")
        self.rounds = self._counter("worker_rounds", "Mining rounds that were published")
        self.failed_rounds = self._counter("worker_failed_rounds", "Mining rounds that were refused or failed")
        self.round_seconds = self._gauge("worker_round_seconds", "How long the last round took")
        self.registry.register(_StoreGauges(store))


class _StoreGauges(Collector):
    """Gauges that read the store at each scrape, so they survive restarts and include other processes' changes."""

    def __init__(self, store: Path) -> None:
        self._store = store

    def collect(self) -> Iterator[GaugeMetricFamily]:
        with suppress(FifgError), open_store(self._store) as db:  # the worker may not have made it yet
            summary = summarise(db)
            for name, text, value in (
                ("baskets", "Baskets in the store", summary.baskets),
                ("pruned_baskets", "Baskets pruned from it", summary.pruned.baskets if summary.pruned else 0),
                ("granules", "Granules in the store", summary.granules),
                ("rejects", "Rejects that those granules cover", summary.rejects),
                ("gaps", "Ranges of records that are not counted", len(summary.gaps)),
                ("bytes", "The store's size", summary.store_bytes),
                ("last_result_timestamp_seconds", "When it was last mined, or 0", (summary.last_result_ms or 0) / 1000),
            ):
                yield GaugeMetricFamily(f"fifg_store_{name}", text, value)
