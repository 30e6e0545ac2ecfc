"""The commands that stream through Kafka, which are `replay` and the two services, and how they log and stop."""

import logging
import math
import os
import signal
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from fifg_stream.cli.destination import Destination
from fifg_stream.cli.groups import Declared, OptionGroup, option
from fifg_stream.cli.kafka_options import KafkaGroup
from fifg_stream.cli.options import (
    DEFAULT_STORE,
    FILES,
    CatalogueOption,
    GranuleGroup,
    ItemsetGroup,
    PrintFormatOption,
    ReadGroup,
    RuleFilterGroup,
    SeedOption,
    SelectionGroup,
    StoreOption,
    catalogue_names,
)
from fifg_stream.cli.terminal import LogFormat, progress_bar, start_logging
from fifg_stream.errors import InputError
from fifg_stream.model.source import MAX_RECORD_BASKETS
from fifg_stream.options.declaration import parse_age_s, parse_duration_s
from fifg_stream.options.loading import RecordOptions, check_ids_can_be_matched, read_settings_of
from fifg_stream.readers.settings import ReadSettings
from fifg_stream.runtime.clock import now_ms
from fifg_stream.runtime.progress import StopFlag, stop_on_signal
from fifg_stream.text import counted

if TYPE_CHECKING:
    from fifg_stream.runtime.metrics import ServiceMetrics

INTERRUPTED = 130
_STOP_WITHIN_S = 8  # Docker allows 10 before it kills

_READ_AGAIN = "what is not committed will be read again"

log = logging.getLogger(__name__)
_monitoring = partial(option, panel="Monitoring")


@dataclass(frozen=True)
class _Monitoring:
    """How a service logs, and where it serves its metrics.

    Making one starts the log. As a command's first group, it does so in time for the other groups' errors.
    """

    log_format: Annotated[LogFormat, _monitoring("--log-format", "json is one object a line.")] = "text"
    metrics_port: Annotated[
        int | None, _monitoring("--metrics-port", "Serve /metrics and /health on this port.", min=1, max=65_535)
    ] = None
    metrics_host: Annotated[str, _monitoring("--metrics-host", "The address to serve them on.")] = "127.0.0.1"

    def __post_init__(self) -> None:
        start_logging(self.log_format)

    def endpoint(self, metrics: ServiceMetrics) -> AbstractContextManager[None]:
        """Return a context that serves /metrics and /health, if a port was given."""
        if self.metrics_port is None:
            return nullcontext()
        from fifg_stream.runtime.metrics import serve

        return serve(metrics, self.metrics_host or "127.0.0.1", self.metrics_port)  # a blank would mean every address


MonitoringGroup = Annotated[_Monitoring, OptionGroup(_Monitoring)]


@contextmanager
def stop_in_time(exit_code: int, unfinished: str) -> Iterator[StopFlag]:
    """Yield a flag that Ctrl-C or SIGTERM sets, and end the process soon after the signal even if it is stuck.

    A process can be stuck on a broker that is down, and ending it is as safe as any crash. `unfinished` says what that
    leaves undone. The signal arrives by a socket, because Python's handler would wait for a call into C to return.
    """
    receiver, sender = socket.socketpair()
    sender.setblocking(False)

    def watch() -> None:
        with receiver:
            if not receiver.recv(1):
                return
        time.sleep(_STOP_WITHIN_S)
        try:
            log.warning("Not finished after %d s, so stopping now: %s", _STOP_WITHIN_S, unfinished)
        finally:
            os._exit(exit_code)

    threading.Thread(target=watch, daemon=True).start()
    previous = signal.set_wakeup_fd(sender.fileno())
    try:
        with stop_on_signal() as stop:
            yield stop
    finally:
        signal.set_wakeup_fd(previous)
        sender.close()


def replay(
    kafka: KafkaGroup,
    reading: ReadGroup,
    files: Annotated[list[Path] | None, FILES] = None,
    catalogue: CatalogueOption = None,
    rate: Annotated[float | None, option("--rate", "Baskets a second. Default: as fast as possible.")] = None,
    pack: Annotated[int, option("--pack", "Baskets a record.", min=1, max=MAX_RECORD_BASKETS)] = 1,
    spread: Annotated[bool, option("--spread", "Use every partition in turn, not just the first.")] = False,
    synthetic: Annotated[
        int | None, option("--synthetic", "In place of files, this many baskets of the demo's feed.", min=1)
    ] = None,
    seed: SeedOption = 0,
) -> None:
    """Publish files to the transaction topic, in order."""
    if bool(files) == bool(synthetic):
        raise InputError("give either FILE... or --synthetic N")
    if len(kafka.topics) > 1:
        raise InputError("replay publishes to one topic, so give --topic once")
    if rate is not None and not 0 < rate < math.inf:
        raise InputError(f"--rate must be a number above 0, not {rate}")
    from fifg_stream.broker.product_names import publish_names
    from fifg_stream.producers import replay as producer
    from fifg_stream.producers.synthetic import SyntheticFeed
    from fifg_stream.readers.files import find_inputs

    with progress_bar() as progress:
        names = catalogue_names(catalogue, reading)
        inputs = producer.ReplayInputs(find_inputs(files or []), reading, progress)
        with stop_in_time(INTERRUPTED, "some baskets may not have been published") as stop:
            batches = SyntheticFeed(synthetic, seed, now_ms()).baskets() if synthetic else inputs.baskets(kafka, stop)
            publish_names(kafka, names)
            published = producer.replay(
                batches,
                kafka,
                stop,
                pack=pack,
                rate=rate,
                spread=spread,
                total=synthetic or inputs.total,
                progress=progress,
            )
    log.info("Published %s to %s.", counted(published, "basket"), kafka.topics[0])
    if stop.requested:
        log.info("Stopped early: the rest of the input was not published, even where it had been read.")
        raise KeyboardInterrupt


def granulate(
    monitoring: MonitoringGroup,
    kafka: KafkaGroup,
    settings: GranuleGroup,
    reading: Annotated[ReadSettings, Declared(RecordOptions, read_settings_of)],
    drain: Annotated[bool, option("--drain", "Stop at the topic's present end, closing the open granules.")] = False,
    schema_registry: Annotated[
        str | None,
        option(
            "--schema-registry",
            "Read Avro, Protobuf and JSON Schema with this registry. Credentials go in --client-config.",
            panel="Kafka",
            metavar="URL",
        ),
    ] = None,
) -> None:
    """Read the transaction topic, and publish a granule whenever the Col rule closes one."""
    check_ids_can_be_matched(settings, reading)
    with stop_in_time(INTERRUPTED if drain else 0, _READ_AGAIN) as stop, progress_bar() as progress:
        from fifg_stream.consumers.granulator.framed_records import choose_decoding
        from fifg_stream.consumers.granulator.service import GranulatorService
        from fifg_stream.consumers.metrics import GranulatorMetrics
        from fifg_stream.records.reader import RecordReader

        metrics = GranulatorMetrics()
        with monitoring.endpoint(metrics):
            decoders, prepare = choose_decoding(kafka, schema_registry, reads_keys=reading.fields.id_is_key)
            reader = RecordReader(reading.clock, reading.fields, decoders=decoders)
            service = GranulatorService(kafka, settings, stop, metrics, reader, progress, drain=drain, prepare=prepare)
            totals = service.run()
    log.info("%s", totals.summary(are_lines=reading.fields.lines))
    if drain and stop.requested:
        raise KeyboardInterrupt


def worker(
    monitoring: MonitoringGroup,
    kafka: KafkaGroup,
    options: ItemsetGroup,
    rule_options: RuleFilterGroup,
    selecting: SelectionGroup,
    store: StoreOption = DEFAULT_STORE,
    interval: Annotated[str, option("--interval", "The pause between mining rounds.", metavar="TIME")] = "10s",
    retention: Annotated[
        str | None, option("--retention", "Prune granules older than this: 90d, say. Default: never", metavar="TIME")
    ] = None,
    drain: Annotated[bool, option("--drain", "Catch up, mine once, print the result and stop.")] = False,
    catalogue: CatalogueOption = None,
    output: PrintFormatOption = "table",
) -> None:
    """Store the granule topic, mine the store at intervals, and publish its itemsets and top rules."""
    interval_s = parse_duration_s(interval, "--interval")
    retention_s = None if retention is None else parse_age_s(retention, "--retention")
    with stop_in_time(INTERRUPTED if drain else 0, _READ_AGAIN) as stop, progress_bar() as progress:
        from fifg_stream.cli.show import show
        from fifg_stream.consumers.metrics import WorkerMetrics
        from fifg_stream.consumers.worker.service import WorkerSettings, open_worker
        from fifg_stream.questions.rounds import Job

        job = Job({**options, **rule_options}, selecting.request, selecting.by)
        settings = WorkerSettings(store, job, interval_s, retention_s, catalogue_names(catalogue))
        metrics = WorkerMetrics(store)
        with open_worker(kafka, settings, stop, metrics, progress) as service, monitoring.endpoint(metrics):
            if not drain:
                service.run()
                return
            rounds = service.drain()
    if rounds is None:
        raise KeyboardInterrupt
    if monitoring.log_format == "text":
        start_logging()
    tables = {group: one.itemsets for group, one in rounds.items() if group is not None or len(rounds) == 1}
    show(tables, rounds[None].refusals, Destination(output), selecting, options["top"])
