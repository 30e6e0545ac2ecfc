"""The commands that stream through Kafka: `replay`, and the two services."""

import logging
import math
from pathlib import Path
from typing import Annotated

from fifg_stream.cli.groups import Declared, option
from fifg_stream.cli.kafka_options import KafkaGroup
from fifg_stream.cli.options import (
    DEFAULT_STORE,
    FILES,
    CatalogueOption,
    Format,
    FormatOption,
    GranuleGroup,
    ItemsetGroup,
    ReadGroup,
    RuleFilterGroup,
    SeedOption,
    SelectionGroup,
    StoreOption,
    catalogue_names,
)
from fifg_stream.cli.running import INTERRUPTED, MonitoringGroup, stop_in_time
from fifg_stream.cli.terminal import LogFormat, progress_bar, start_logging
from fifg_stream.errors import InputError
from fifg_stream.model.position import MAX_RECORD_BASKETS
from fifg_stream.options.reading import RecordOptions, read_settings_of
from fifg_stream.options.values import parse_age_s, parse_duration_s
from fifg_stream.readers.settings import ReadSettings
from fifg_stream.runtime.clock import now_ms
from fifg_stream.text import counted

_READ_AGAIN = "what is not committed will be read again"

log = logging.getLogger(__name__)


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
    from fifg_stream.broker.names import publish_names
    from fifg_stream.producers import replay as producer
    from fifg_stream.producers.synthetic import SyntheticFeed
    from fifg_stream.readers.files import find_inputs

    with progress_bar() as progress:
        names = catalogue_names(catalogue, reading)
        inputs = producer.Replayed(find_inputs(files or []), reading, progress)
        with stop_in_time(INTERRUPTED, "some baskets may not have been published") as stop:
            batches = SyntheticFeed(synthetic, seed, now_ms()).baskets() if synthetic else inputs.baskets(kafka, stop)
            total = synthetic or inputs.total
            publish_names(kafka, names)
            published = producer.replay(
                batches, kafka, stop, pack=pack, rate=rate, spread=spread, total=total, progress=progress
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
) -> None:
    """Read the transaction topic, and publish a granule whenever the Col rule closes one."""
    with stop_in_time(INTERRUPTED if drain else 0, _READ_AGAIN) as stop, progress_bar() as progress:
        from fifg_stream.consumers.granulator.service import GranulatorService
        from fifg_stream.consumers.metrics import GranulatorMetrics
        from fifg_stream.records.reader import RecordReader

        metrics = GranulatorMetrics()
        with monitoring.endpoint(metrics):
            reader = RecordReader(reading.clock, reading.fields)
            totals = GranulatorService(kafka, settings, stop, metrics, reader, progress, drain=drain).run()
    baskets, granules = counted(totals.baskets, "basket"), counted(totals.granules, "granule")
    log.info("Committed %s in %s, and rejected %d", baskets, granules, totals.rejects)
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
    output: FormatOption = Format.TABLE,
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
    if monitoring.log_format is LogFormat.TEXT:
        start_logging()
    tables = {group: one.itemsets for group, one in rounds.items() if group is not None or len(rounds) == 1}
    show(tables, rounds[None].refusals, output, selecting, options["top"])
