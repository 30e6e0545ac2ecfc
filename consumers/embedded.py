"""The granulator and the store in one process, with no broker between them."""

import logging
import time
from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import suppress

from fifg_stream.errors import InputError
from fifg_stream.granulation.granulator import SourceGranulator
from fifg_stream.granulation.granule import ClosedBy, Granule
from fifg_stream.granulation.settings import GranuleSettings
from fifg_stream.model.baskets import Baskets
from fifg_stream.model.source import Source
from fifg_stream.readers.files import File, Pipe
from fifg_stream.readers.inputs import read_baskets
from fifg_stream.readers.read_report import ReadReport
from fifg_stream.readers.settings import ReadSettings
from fifg_stream.runtime.progress import Progress, silent
from fifg_stream.runtime.stop import Interrupted, stop_on_signal
from fifg_stream.store.sqlite.writer import StoreWriter

log = logging.getLogger(__name__)


class EmbeddedPipeline:
    def __init__(self, store: StoreWriter, settings: GranuleSettings) -> None:
        self._store = store
        self._settings = settings

    def add_inputs(self, inputs: Iterable[File | Pipe], reading: ReadSettings, progress: Progress = silent) -> None:
        for found in inputs:
            report = ReadReport(found.name)
            if isinstance(found, File):
                self._add_file(found, reading, report, progress)
            else:
                self._add_pipe(found, reading, report, progress)

    def add_batches(self, source: Source, batches: Iterable[Baskets]) -> None:
        with self._store.transaction():
            if self._is_new(source):
                self._granulate(source, batches)

    def add_names(self, names: Mapping[str, str]) -> None:
        if names:
            with self._store.transaction():
                self._store.name(names)

    def _add_file(self, file: File, reading: ReadSettings, report: ReadReport, progress: Progress) -> None:
        """All of it or none: once a bad line is mended it is another file, which would count the rest again."""
        modified_ns, batches = file.modified_ns(), read_baskets(file, reading, report, progress)
        with self._store.transaction():
            source, size = self._identified(file, reading)
            if is_new := self._is_new(source):
                self._granulate(source, batches)
                if file.modified_ns() != modified_ns:
                    raise InputError(f"{file.name} changed while it was being read: nothing was added")
                self._store.set_file(source, size, reading.meaning)
            elif reading.columns.name:
                deque(batches, maxlen=0)  # for the names
            self._store.name(report.names)
        if is_new:
            report.log()

    def _identified(self, file: File, reading: ReadSettings) -> tuple[Source, int]:
        """Its source, and the size of its content."""
        stored = self._store.files()
        ids = file.source_ids({size for _, size in stored})
        source = Source(ids[max(ids)], file.name)
        if self._store.ledger.mark(source) is not None:
            if (options := self._store.options_of(source)) != reading.meaning:
                raise InputError(
                    f"{file.name} is counted already, as read with {options or 'no options'}: "
                    "to read it another way, use a new store"
                )
            return source, max(ids)
        for earlier, size in stored:
            if ids.get(size) == earlier.id:
                raise InputError(
                    f"{file.name} begins with all of {earlier.name}, which is counted already: "
                    f"add only the rest (from byte {size + 1} on, under any header), or use a new store"
                )
        return source, max(ids)

    def _is_new(self, source: Source) -> bool:
        if not (is_new := self._store.ledger.mark(source) is None):
            log.info("%s is counted already, so it was not added again.", source.name)
        return is_new

    def _granulate(self, source: Source, batches: Iterable[Baskets]) -> None:
        granulator = SourceGranulator(source, self._settings)
        for batch in batches:
            self._store.add(granulator.push(batch))
        self._store.add(granulator.close(ClosedBy.END))

    def _add_pipe(self, pipe: Pipe, reading: ReadSettings, report: ReadReport, progress: Progress) -> None:
        """As it comes: a pipe may never end, and what it gave cannot be read again."""
        granulator, added = SourceGranulator(pipe.new_source(), self._settings), 0
        with stop_on_signal() as stop:
            try:
                with suppress(Interrupted):
                    for batch in read_baskets(pipe, reading, report, stop.watching(progress)):
                        added += self._commit(granulator.push(batch, now_s=time.monotonic()))
                        if not batch and granulator.is_overdue(time.monotonic()):
                            added += self._commit(granulator.close(ClosedBy.AGE))
                        self.add_names(report.take_names())
            except InputError as error:
                added += self._commit(granulator.close(ClosedBy.END))
                raise InputError(f"{error}{f' (the first {added:,} baskets were taken)' * bool(added)}") from error
            self._commit(granulator.close(ClosedBy.END))
            self.add_names(report.take_names())
        report.log()
        if stop.requested:
            raise KeyboardInterrupt

    def _commit(self, granules: list[Granule]) -> int:
        if not granules:
            return 0
        with self._store.transaction():
            return self._store.add(granules)
