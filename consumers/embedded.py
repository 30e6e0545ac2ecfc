"""The granulator and the store in one process, with no broker between them."""

import logging
import time
import uuid
from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from fifg_stream.errors import InputError
from fifg_stream.granulation.granulator import SourceGranulator
from fifg_stream.granulation.granule import ClosedBy, Granule
from fifg_stream.granulation.settings import GranuleSettings
from fifg_stream.model.baskets import Baskets
from fifg_stream.model.source import Source
from fifg_stream.readers.files import File, Pipe
from fifg_stream.readers.inputs import read_baskets
from fifg_stream.readers.objects import read_objects
from fifg_stream.readers.read_report import ReadReport
from fifg_stream.readers.settings import ReadSettings
from fifg_stream.runtime.progress import Interrupted, Progress, silent, stop_on_signal
from fifg_stream.store.sqlite.database import Database
from fifg_stream.store.sqlite.writer import StoredFile, StoreWriter, set_names

_COUNTED_ALREADY = "%s is counted already, so it was not added again."

log = logging.getLogger(__name__)


def new_python_source() -> Source:
    """Return a source for baskets that a Python program gives. Each one is new, so its baskets always count."""
    return Source(f"python:{uuid.uuid4()}", "Python")


class EmbeddedPipeline:
    """Granulates baskets from files, pipes or Python, and adds the granules to a store."""

    def __init__(self, db: Database, settings: GranuleSettings, progress: Progress = silent) -> None:
        self._db = db
        self._writer = StoreWriter(db)
        self._settings = settings
        self._progress = progress

    def add_inputs(self, inputs: Iterable[File | Pipe], reading: ReadSettings) -> None:
        """Add files and pipes in order. A file that the store has counted already is passed over."""
        for file_or_pipe in inputs:
            if isinstance(file_or_pipe, File):
                self._add_file(file_or_pipe, reading)
            else:
                self._add_pipe(file_or_pipe, reading)

    def add_objects(self, data: Any, reading: ReadSettings) -> None:
        """Add a Python program's lists, dicts or frame."""
        report = ReadReport(f"the {type(data).__name__}")
        self.add_batches(new_python_source(), read_objects(data, reading, report))
        self.add_names(report.names)
        report.log()

    def add_batches(self, source: Source, batches: Iterable[Baskets]) -> None:
        """Add all of a source's baskets in one transaction, unless the store has met the source before."""
        with self._writer.transaction():
            if self._writer.ledger.mark(source) is None:
                self._granulate(source, batches)
            else:
                log.info(_COUNTED_ALREADY, source.name)

    def add_granules(self, granules: Iterable[Granule]) -> int:
        """Add granules in one transaction, and return how many of their baskets were new."""
        with self._writer.transaction():
            return self._writer.add(granules)

    def add_names(self, names: Mapping[str, str]) -> None:
        """Store product names by label."""
        set_names(self._db, names)

    def _add_file(self, file: File, reading: ReadSettings) -> None:
        """Add all of a file or none. Once a bad line is mended it is another file, and would count the rest again."""
        report, modified_ns = ReadReport(file.name), file.modified_ns()
        batches = read_baskets(file, reading, report, self._progress)
        with self._writer.transaction():
            if self._db.path is None and not self._writer.files():
                # The first file of a temporary store must be new, so it is hashed as it is read and not beforehand.
                # Its granules go under a source of their own, and the file's source only marks it as counted.
                self._granulate(Source(f"first:{uuid.uuid4()}", file.name), batches)
                new_file = self._identify(file, reading)
                if new_file and report.baskets:
                    self._writer.ledger.require_counted_to(new_file.source, 0)
            elif new_file := self._identify(file, reading):
                self._granulate(new_file.source, batches)
            if new_file:
                if file.modified_ns() != modified_ns:
                    raise InputError(f"{file.name} changed while it was being read: nothing was added")
                self._writer.add_file(new_file)
            else:
                log.info(_COUNTED_ALREADY, file.name)
                if reading.columns.name:
                    deque(batches, maxlen=0)  # read it through, only for the product names
            self.add_names(report.names)
        if new_file:
            report.log()

    def _identify(self, file: File, reading: ReadSettings) -> StoredFile | None:
        """Return a file's identity by its content, or None if it is stored already.

        Raise `InputError` if it was stored with other options, or if it begins with the whole of a stored file.
        """
        stored = self._writer.files()
        ids_by_size = file.source_ids({earlier.size for earlier in stored})
        size = max(ids_by_size)
        beginnings = [earlier for earlier in stored if ids_by_size.get(earlier.size) == earlier.source.id]
        if not beginnings:
            return StoredFile(Source(ids_by_size[size], file.name), size, reading.meaning)
        earlier = max(beginnings, key=lambda beginning: beginning.size)
        if earlier.size < size:
            raise InputError(
                f"{file.name} begins with all of {earlier.source.name}, which is counted already: "
                f"add only the rest (from byte {earlier.size + 1} on, under any header), or use a new store"
            )
        if earlier.options != reading.meaning:
            raise InputError(
                f"{file.name} is counted already, as read with {earlier.options or 'no options'}: "
                "to read it another way, use a new store"
            )
        return None

    def _granulate(self, source: Source, batches: Iterable[Baskets]) -> None:
        granulator = SourceGranulator(source, self._settings)
        for batch in batches:
            self._writer.add(granulator.push(batch))
        self._writer.add(granulator.close(ClosedBy.END))

    def _add_pipe(self, pipe: Pipe, reading: ReadSettings) -> None:
        """Commit a pipe's granules as they close. A pipe may never end, and what it gave cannot be read again."""
        report, granulator = ReadReport(pipe.name), SourceGranulator(pipe.new_source(), self._settings)
        added = 0
        with stop_on_signal() as stop:
            try:
                with suppress(Interrupted):
                    for batch in read_baskets(pipe, reading, report, stop.interruptible(self._progress)):
                        closed = granulator.push(batch, now_s=time.monotonic())
                        if not batch and granulator.is_overdue(time.monotonic()):
                            closed += granulator.close(ClosedBy.AGE)
                        added += self.add_granules(closed) if closed else 0
                        self.add_names(report.take_names())
            except InputError as error:
                added += self.add_granules(granulator.close(ClosedBy.END))
                taken = f" (the first {added:,} baskets were taken)" if added else ""
                raise InputError(f"{error}{taken}") from error
            self.add_granules(granulator.close(ClosedBy.END))
            self.add_names(report.take_names())
        report.log()
        if stop.requested:
            raise KeyboardInterrupt
