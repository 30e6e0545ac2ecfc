"""Publishes baskets to the transaction topic, as tills would."""

import logging
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import cycle, takewhile

import numpy as np

from fifg_stream.broker.product_names import publish_names
from fifg_stream.broker.provisioning import ensure_topic
from fifg_stream.broker.publisher import open_publisher
from fifg_stream.broker.settings import KafkaSettings
from fifg_stream.broker.topics import open_topic_admin
from fifg_stream.errors import FifgError, InputError
from fifg_stream.matching.history import summed
from fifg_stream.model.arrays import Bools, Longs, offsets_of
from fifg_stream.model.baskets import Baskets
from fifg_stream.model.columns import ACTION, RECEIPT, SEGMENT, TIME
from fifg_stream.model.conflicts import OnConflict
from fifg_stream.model.limits import as_basket_sets
from fifg_stream.model.receipts import Action, is_sold, sold
from fifg_stream.model.times import DAY_MS, iso_time
from fifg_stream.producers.overlaps import ReceiptVersions
from fifg_stream.readers.files import File, Pipe
from fifg_stream.readers.inputs import read_baskets
from fifg_stream.readers.read_report import ReadReport
from fifg_stream.readers.settings import ReadSettings
from fifg_stream.records.writer import pack_records
from fifg_stream.runtime.clock import now_ms
from fifg_stream.runtime.progress import Interrupted, Progress, StopFlag, silent
from fifg_stream.text import counted

_MAX_BURST_S = 1.0  # after a stall, how much of the lost time a paced replay makes up
_RECEIPTS_SHOWN = 3
_LINES_OR_VOIDS = (
    "it has lines of receipts or voids, which replay cannot write. Send its records to the topic as they are, with any "
    "Kafka producer, and give the options that describe them to `fifg granulate`"
)
_CHOICES = (
    "Pass --on-conflict replace if the later file is a corrected export, merge if receipts are split over the files, "
    "skip to keep the earlier version, or add if receipt numbers are used again"
)
_SETTLED = {
    OnConflict.REPLACE: "The last file's version of each was published.",
    OnConflict.SKIP: "The first file's version of each was published.",
    OnConflict.MERGE: "The parts of each were merged, and published last.",
}

log = logging.getLogger(__name__)


class ReplayInputs:
    """The files and pipes to replay, with the files already checked.

    Publishing cannot be undone, so each file is first read through, to find any bad line and any receipt on which the
    files disagree. A pipe can be read only once. `total` is the number of baskets, or None if that is not known.
    """

    def __init__(self, inputs: Sequence[File | Pipe], settings: ReadSettings, progress: Progress) -> None:
        self._inputs = inputs
        self._settings = settings
        self._files = [source for source in inputs if isinstance(source, File)]
        versions = ReceiptVersions(settings.on_conflict)
        is_one_table = len(self._files) == 1 and settings.is_of_table  # which has each of its receipts once
        sells, sizes = [np.zeros(0, np.bool_)], [0] * len(self._files)
        for number, file in enumerate(self._files):
            for batch in self._read(file, ReadReport(file.name), progress):
                if not is_one_table:
                    versions.add(batch, sum(sizes), number)
                sells.append(is_sold(batch))
                sizes[number] += len(batch)
        self._overlaps = versions.overlaps()
        if len(self._overlaps.conflicts) and settings.on_conflict == OnConflict.REFUSE:
            raise self._refusal(offsets_of(sizes))
        is_known = len(self._files) == len(inputs) and not len(self._overlaps.parts)
        self.total = int(np.delete(np.concatenate(sells), self._overlaps.left_out).sum()) if is_known else None

    def baskets(self, kafka: KafkaSettings, stop: StopFlag) -> Iterator[Baskets]:
        """Yield the inputs' baskets in batches, until they end or a stop is requested.

        Any product names in the inputs are published on the way, ahead of their baskets where the input allows.
        """
        parts = []
        first_entry = 0
        with suppress(Interrupted):
            for source in self._inputs:
                report = ReadReport(source.name)
                for batch in self._read(source, report, stop.interruptible(silent)):
                    publish_names(kafka, report.take_names())
                    if isinstance(source, Pipe):
                        yield sold(batch)
                        continue
                    if (is_part := _among(self._overlaps.parts, first_entry, batch)).any():
                        parts.append(batch.where(is_part))
                    yield sold(batch.where(~_among(self._overlaps.left_out, first_entry, batch)))
                    first_entry += len(batch)
                publish_names(kafka, report.take_names())
                report.log()
            if parts:
                yield self._merged(Baskets.joined(parts))
            self._log_risks_and_conflicts()

    def _read(self, source: File | Pipe, report: ReadReport, progress: Progress) -> Iterator[Baskets]:
        """Yield one input's entries in batches. Refuse the input if one of them cannot go to the topic as a basket."""
        for batch in read_baskets(source, self._settings, report, progress):
            if np.isin(batch.numbers(ACTION), [Action.LINE, Action.VOID]).any():
                raise report.refusal(_LINES_OR_VOIDS)
            latest_ms = int(batch.numbers(TIME)[is_sold(batch)].max(initial=0))
            if latest_ms > now_ms() + DAY_MS:
                raise report.refusal(f"{iso_time(latest_ms)} is over a day from now, so the granulator would reject it")
            if self._settings.on_conflict == OnConflict.ADD:
                batch = batch.without(RECEIPT)
            if isinstance(source, Pipe) and len(self._inputs) > 1 and RECEIPT in batch.columns:
                report.note(
                    "A pipe is not compared with the other inputs: of two receipts with one id, the later counts."
                )
            yield batch

    def _merged(self, parts: Baskets) -> Baskets:
        """Return the baskets of the receipts that are split over files, given all their parts in the files' order."""
        order = np.argsort(self._overlaps.part_receipts, kind="stable")
        baskets = sold(summed(parts.taken(order), self._overlaps.part_receipts[order]))
        _, _, problems = as_basket_sets(baskets.offsets, baskets.items)
        for row, problem in problems.items():
            raise InputError(f"the receipt {_receipt_names(baskets)[row]} is too large once it is merged: {problem}")
        return baskets

    def _refusal(self, file_starts: Longs) -> InputError:
        """Return an error that names the first few conflicts. Only hashes were kept, so their file is read again."""
        conflicts = self._overlaps.conflicts
        number = int(np.searchsorted(file_starts, conflicts[0], "right")) - 1
        report, first_entry = ReadReport(self._files[number].name), int(file_starts[number])
        names = []
        for batch in self._read(self._files[number], report, silent):
            names += _receipt_names(batch.where(_among(conflicts[:_RECEIPTS_SHOWN], first_entry, batch)))
            first_entry += len(batch)
        earlier = [self._files[file].name for file in self._overlaps.earlier_files[: len(names)].tolist()]
        shown = ", ".join(f"{name} (also in {file})" for name, file in zip(names, earlier, strict=True))
        return report.refusal(
            f"the files disagree on the content of {counted(len(conflicts), 'receipt')}: {shown}"
            f"{' and more' if len(conflicts) > len(names) else ''}. Nothing was published. {_CHOICES}"
        )

    def _log_risks_and_conflicts(self) -> None:
        settings = self._settings
        if n_conflicts := len(self._overlaps.conflicts):
            log.info("The files disagree on %s. %s", counted(n_conflicts, "receipt"), _SETTLED[settings.on_conflict])
        is_untimed = settings.columns.basket and TIME not in settings.columns.basket_columns
        if is_untimed and settings.on_conflict != OnConflict.ADD:
            log.info(
                "On the topic, a later receipt with the same key replaces an earlier one. "
                "If receipt numbers are used again, pass --time-column or --on-conflict add."
            )


def _among(entries: Longs, first_entry: int, batch: Baskets) -> Bools:
    """Return whether each entry of a batch is among some entry numbers, which are in rising order."""
    start, stop = np.searchsorted(entries, [first_entry, first_entry + len(batch)])
    is_among = np.zeros(len(batch), np.bool_)
    is_among[entries[start:stop] - first_entry] = True
    return is_among


def _receipt_names(entries: Baskets) -> list[str]:
    """Return each entry's id for a message, with its segment if it has one."""
    pairs = zip(entries.labels(RECEIPT), entries.labels(SEGMENT), strict=True)
    return [f"{text!r} in {segment!r}" if segment else repr(text) for text, segment in pairs]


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
