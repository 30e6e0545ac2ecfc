"""Publishing baskets to the transaction topic, as tills would."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import cycle, takewhile

from fifg_stream.broker.names import publish_names
from fifg_stream.broker.provisioning import ensure_topic
from fifg_stream.broker.publisher import open_publisher
from fifg_stream.broker.settings import KafkaSettings
from fifg_stream.broker.topics import open_topics
from fifg_stream.errors import FifgError, InputError
from fifg_stream.model.baskets import Baskets
from fifg_stream.model.times import DAY_MS, iso_time
from fifg_stream.readers.files import File, Pipe
from fifg_stream.readers.inputs import read_baskets
from fifg_stream.readers.read_report import ReadReport
from fifg_stream.readers.settings import ReadSettings
from fifg_stream.records.writer import pack_records
from fifg_stream.runtime.clock import now_ms
from fifg_stream.runtime.progress import Progress, silent
from fifg_stream.runtime.stop import Interrupted, Stop

_MAX_BURST_S = 1.0  # after a stall, how much of the lost time a paced replay makes up


class Replayed:
    """Files are read through once first. Publishing cannot be undone, so a bad line must be found before it starts."""

    def __init__(self, inputs: Sequence[File | Pipe], reading: ReadSettings, progress: Progress) -> None:
        self._inputs = inputs
        self._reading = reading
        files = [found for found in inputs if isinstance(found, File)]
        total = sum(len(batch) for file in files for batch in self._read(file, ReadReport(file.name), progress))
        self.total = total if len(files) == len(inputs) else None

    def baskets(self, kafka: KafkaSettings, stop: Stop) -> Iterator[Baskets]:
        """Any product names are published on the way, ahead of their baskets where the input allows."""
        with suppress(Interrupted):
            for found in self._inputs:
                for batch in self._read(found, report := ReadReport(found.name), stop.watching(silent)):
                    publish_names(kafka, report.take_names())
                    yield batch
                publish_names(kafka, report.take_names())
                report.log()

    def _read(self, found: File | Pipe, report: ReadReport, progress: Progress) -> Iterator[Baskets]:
        for batch in read_baskets(found, self._reading, report, progress):
            if batch.times_ms is not None and (latest := int(batch.times_ms.max(initial=0))) > now_ms() + DAY_MS:
                raise report.refusal(f"{iso_time(latest)} is over a day from now, so the granulator would reject it")
            yield batch


def replay(
    batches: Iterable[Baskets],
    kafka: KafkaSettings,
    stop: Stop,
    *,
    pack: int = 1,
    rate: float | None = None,
    spread: bool = False,
    total: int | None = None,
    progress: Progress = silent,
) -> int:
    """Publish in order to the first partition, or with `spread` to each in turn. Returns the number of baskets."""
    with open_topics(kafka) as topics:
        topic = ensure_topic(kafka, topics, kafka.topics[0])
    targets = cycle(topic.partitions if spread else topic.partitions[:1])
    records = pack_records(takewhile(lambda _: not stop.requested, batches), pack)
    with open_publisher(kafka, topic.name) as publisher:
        try:
            for record, baskets in _paced(records, rate, stop) if rate else records:
                if stop.requested:
                    break
                publisher.send(record, next(targets), weight=baskets)
                progress("Publishing", publisher.delivered, total)
            publisher.flush()
        except FifgError as error:
            if isinstance(error, InputError):  # a bad line in a pipe; the broker is well
                publisher.flush()
            raise type(error)(f"{error} (the first {publisher.delivered:,} baskets were published)") from error
        return publisher.delivered


def _paced(records: Iterable[tuple[bytes, int]], rate: float, stop: Stop) -> Iterator[tuple[bytes, int]]:
    due_s = time.monotonic()
    for record, baskets in records:
        due_s = max(due_s, time.monotonic() - _MAX_BURST_S) + baskets / rate
        stop.wait(due_s - time.monotonic())
        yield record, baskets
