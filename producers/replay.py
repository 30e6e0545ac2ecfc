"""Publishes baskets to the transaction topic, as tills would."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import cycle, takewhile

from fifg_stream.broker.product_names import publish_names
from fifg_stream.broker.provisioning import ensure_topic
from fifg_stream.broker.publisher import open_publisher
from fifg_stream.broker.settings import KafkaSettings
from fifg_stream.broker.topics import open_topic_admin
from fifg_stream.errors import FifgError, InputError
from fifg_stream.model.baskets import Baskets
from fifg_stream.model.times import DAY_MS, iso_time
from fifg_stream.readers.files import File, Pipe
from fifg_stream.readers.inputs import read_baskets
from fifg_stream.readers.read_report import ReadReport
from fifg_stream.readers.settings import ReadSettings
from fifg_stream.records.writer import pack_records
from fifg_stream.runtime.clock import now_ms
from fifg_stream.runtime.progress import Interrupted, Progress, StopFlag, silent

_MAX_BURST_S = 1.0  # after a stall, how much of the lost time a paced replay makes up


class ReplayInputs:
    """The files and pipes to replay, with the files already checked.

    Publishing cannot be undone, so each file is read through once to find any bad line before it starts. A pipe can be
    read only once. `total` is the number of baskets, or None if some will come from a pipe.
    """

    def __init__(self, inputs: Sequence[File | Pipe], settings: ReadSettings, progress: Progress) -> None:
        self._inputs = inputs
        self._settings = settings
        files = [source for source in inputs if isinstance(source, File)]
        total = sum(len(batch) for file in files for batch in self._read(file, ReadReport(file.name), progress))
        self.total = total if len(files) == len(inputs) else None

    def baskets(self, kafka: KafkaSettings, stop: StopFlag) -> Iterator[Baskets]:
        """Yield the inputs' baskets in batches, until they end or a stop is requested.

        Any product names in the inputs are published on the way, ahead of their baskets where the input allows.
        """
        with suppress(Interrupted):
            for source in self._inputs:
                report = ReadReport(source.name)
                for batch in self._read(source, report, stop.interruptible(silent)):
                    publish_names(kafka, report.take_names())
                    yield batch
                publish_names(kafka, report.take_names())
                report.log()

    def _read(self, source: File | Pipe, report: ReadReport, progress: Progress) -> Iterator[Baskets]:
        """Yield one input's baskets in batches. Refuse the input if a basket's time is too far in the future."""
        for batch in read_baskets(source, self._settings, report, progress):
            latest_ms = 0 if batch.times_ms is None else int(batch.times_ms.max(initial=0))
            if latest_ms > now_ms() + DAY_MS:
                raise report.refusal(f"{iso_time(latest_ms)} is over a day from now, so the granulator would reject it")
            yield batch


def replay(
    batches: Iterable[Baskets],
    kafka: KafkaSettings,
    stop: StopFlag,
    *,
    pack: int = 1,
    rate: float | None = None,
    spread: bool = False,
    total: int | None = None,
    progress: Progress = silent,
) -> int:
    """Publish baskets until they end or a stop is requested, and return how many were delivered.

    Records go in order to the topic's first partition, or with `spread` to each partition in turn. `pack` is the most
    baskets in a record, `rate` is the most baskets in a second, and `total` is only for reporting progress.
    """
    with open_topic_admin(kafka) as topics:
        topic = ensure_topic(kafka, topics, kafka.topics[0])
    partitions = cycle(topic.partitions if spread else topic.partitions[:1])
    records = pack_records(takewhile(lambda _: not stop.requested, batches), pack)
    if rate:
        records = _paced(records, rate, stop)
    with open_publisher(kafka, topic.name) as publisher:
        try:
            for record, baskets in records:
                if stop.requested:
                    break
                publisher.send(record, next(partitions), weight=baskets)
                progress("Publishing", publisher.delivered, total)
            publisher.flush()
        except FifgError as error:
            if isinstance(error, InputError):  # the fault is a pipe's and not the broker's, so deliver what was sent
                publisher.flush()
            raise type(error)(f"{error} (the first {publisher.delivered:,} baskets were published)") from error
        return publisher.delivered


def _paced(records: Iterable[tuple[bytes, int]], rate: float, stop: StopFlag) -> Iterator[tuple[bytes, int]]:
    """Yield each record with its number of baskets, waiting as needed to keep to `rate` baskets a second."""
    due_s = time.monotonic()
    for record, baskets in records:
        due_s = max(due_s, time.monotonic() - _MAX_BURST_S) + baskets / rate
        stop.wait(due_s - time.monotonic())
        yield record, baskets
