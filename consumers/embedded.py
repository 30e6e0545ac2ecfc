"""The granulator and the store in one process, with no broker between them."""

import logging
import time
import uuid
from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any

from fifg_stream.consumers.admission import Admission
from fifg_stream.consumers.known_files import CountedAlready, begins_with_error, check_not_repeated, identify
from fifg_stream.consumers.load_summary import LoadSummary
from fifg_stream.errors import InputError, OptionsNeeded
from fifg_stream.granulation.granulator import SourceGranulator
from fifg_stream.granulation.granule import ClosedBy, Granule
from fifg_stream.granulation.settings import GranuleSettings
from fifg_stream.model.baskets import NO_TIME, Baskets, has_value
from fifg_stream.model.columns import RECEIPT
from fifg_stream.model.conflicts import OnConflict
from fifg_stream.model.source import FILE_ID, Source
from fifg_stream.model.times import DAY_MS
from fifg_stream.options.loading import check_ids_can_be_matched
from fifg_stream.readers.files import File, Pipe
from fifg_stream.readers.inputs import read_baskets
from fifg_stream.readers.objects import read_objects
from fifg_stream.readers.read_report import ReadReport
from fifg_stream.readers.settings import ReadSettings
from fifg_stream.runtime.progress import Interrupted, Progress, silent, stop_on_signal
from fifg_stream.store.sqlite.database import Database
from fifg_stream.store.sqlite.files import StoredFile, record_file, rename_only_source, source_names, sources_after
from fifg_stream.store.sqlite.pruning import free_disk_space
from fifg_stream.store.sqlite.writer import StoreWriter, set_names

_COUNTED_ALREADY = "%s is counted already, so it was not added again."
_TABLE_WINDOW_MS = 2 * DAY_MS  # a table's ids include their day, so --id-window has no bearing on them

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
        check_ids_can_be_matched(self._settings, reading)
        for file_or_pipe in inputs:
            if isinstance(file_or_pipe, File):
                self._add_file(file_or_pipe, reading)
            elif reading.columns.basket:
                self._add_piped_receipts(file_or_pipe, reading)
            else:
                self._add_pipe(file_or_pipe, reading)

    def add_objects(self, data: Any, reading: ReadSettings) -> None:
        """Add a Python program's lists, dicts or frame."""
        check_ids_can_be_matched(self._settings, reading)
        report = ReadReport(f"the {type(data).__name__}")
        self._add_at_once(new_python_source(), read_objects(data, reading, report), reading, report)

    def add_batches(self, source: Source, batches: Iterable[Baskets]) -> None:
        """Add all of a source's baskets in one transaction, unless the store has met the source before."""
        with self._writer.transaction():
            if self._writer.ledger.mark(source) is None:
                self._granulate(source, batches, self._settings)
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
        try:
            with self._writer.transaction():
                admission, summary = Admission(self._db, file.name, reading), self._new_summary()
                source = self._store_file(file, batches, admission, reading)
                if file.modified_ns() != modified_ns:
                    raise InputError(f"{file.name} changed while it was being read: nothing was added")
                self.add_names(report.names)
        except CountedAlready as counted:
            (stored_name,) = counted.args
            log.info(_COUNTED_ALREADY, file.name if stored_name == file.name else f"{file.name}, like {stored_name},")
            if reading.columns.name:
                deque(batches, maxlen=0)  # read it through, only for the product names
            self.add_names(report.names)
        else:
            free_disk_space(self._db)  # of the granules that held only duplicates
            report.log()
            summary.log(source, admission)

    def _store_file(
        self, file: File, batches: Iterable[Baskets], admission: Admission, reading: ReadSettings
    ) -> Source:
        """Store a file's baskets, and return its source. Raise `CountedAlready` if it has nothing to add."""
        if self._db.path is None and not source_names(self._db):
            # The first file of a temporary store must be new, so it is hashed as it is read and not beforehand.
            self._load(Source(FILE_ID, file.name), batches, admission, reading, reading.on_conflict)
            stored = identify(self._db, file, reading).file
            rename_only_source(self._db, stored.source)
        else:
            stored, is_stored, beginning = identify(self._db, file, reading)
            self._writer.ledger.rewind(stored.source)
            if is_stored:
                stored = self._load_again(stored, batches, admission, reading)
            else:
                self._load_new(stored.source, beginning, batches, admission, reading)
        record_file(self._db, stored)
        if not (admission.has_ids or reading.on_conflict is OnConflict.ADD):
            check_not_repeated(self._db, self._writer.granules, stored.source)
        return stored.source

    def _load_new(
        self,
        source: Source,
        beginning: StoredFile | None,
        batches: Iterable[Baskets],
        admission: Admission,
        reading: ReadSettings,
    ) -> None:
        """Load a file that is not stored. It may begin with a stored file only if ids can match all their receipts."""
        if reading.on_conflict is OnConflict.ADD:
            self._load(source, batches, admission, reading, None)
            return
        if beginning and (not beginning.has_ids or beginning.options != reading.meaning or self._settings.fuzzy_only):
            raise begins_with_error(source.name, beginning)
        self._load(source, batches, admission, reading, reading.on_conflict)
        if beginning and admission.lacks_ids:
            raise begins_with_error(source.name, beginning)

    def _load_again(
        self, stored: StoredFile, batches: Iterable[Baskets], admission: Admission, reading: ReadSettings
    ) -> StoredFile:
        """Load a stored file's receipts again, if they are to overrule others, or if some left with a removed file."""
        overrules = stored.has_ids and reading.on_conflict in (OnConflict.REPLACE, OnConflict.MERGE)
        keeps_ids = reading.on_conflict is not OnConflict.ADD and not self._settings.fuzzy_only
        if not (keeps_ids and (overrules or stored.lacks_receipts)):
            raise CountedAlready(stored.source.name)
        with_ids = (batch.where(has_value(batch.labels(RECEIPT), NO_TIME)) for batch in batches)
        self._granulate(stored.source, admission.checked(with_ids), self._settings_for(reading))
        if overrules:
            stored = stored._replace(on_conflict=reading.on_conflict)
        # To bring receipts back, the file does to earlier sources what it did before, and nothing to later ones.
        final = frozenset() if overrules else sources_after(self._db, stored.source)
        admission.check_matches(stored.source, self._writer.match_receipts(stored.on_conflict, final), refuse=False)
        return stored

    def _add_piped_receipts(self, pipe: Pipe, reading: ReadSettings) -> None:
        """Add all of a piped table of receipts, or none. The store is not locked while the pipe is being read."""
        report = ReadReport(pipe.name)
        batches = read_baskets(pipe, reading, report, self._progress)
        first = next(batches, Baskets.empty())  # which comes only once the whole table has been read
        self._add_at_once(pipe.new_source(), chain([first], batches), reading, report)

    def _add_at_once(
        self, source: Source, batches: Iterable[Baskets], reading: ReadSettings, report: ReadReport
    ) -> None:
        """Add an input that is not a file in one transaction."""
        with self._writer.transaction():
            admission, summary = Admission(self._db, report.name, reading), self._new_summary()
            self._load(source, batches, admission, reading, _rule_for_other_input(reading))
            self.add_names(report.names)
        report.log()
        summary.log(source, admission)

    def _load(
        self,
        source: Source,
        batches: Iterable[Baskets],
        admission: Admission,
        reading: ReadSettings,
        on_conflict: OnConflict | None,
    ) -> None:
        """Store an input's baskets and match its receipts. With no `on_conflict`, the input is a stream."""
        refuse = on_conflict is OnConflict.REFUSE
        self._granulate(source, admission.checked(batches, may_refuse=refuse), self._settings_for(reading))
        admission.check_matches(source, self._writer.match_receipts(on_conflict), refuse=refuse)

    def _settings_for(self, reading: ReadSettings) -> GranuleSettings:
        return replace(self._settings, id_window_ms=_TABLE_WINDOW_MS) if reading.columns.basket else self._settings

    def _new_summary(self) -> LoadSummary:
        return LoadSummary(self._db, is_fuzzy_only=self._settings.fuzzy_only)

    def _granulate(self, source: Source, batches: Iterable[Baskets], settings: GranuleSettings) -> None:
        granulator = SourceGranulator(source, settings)
        for batch in batches:
            self._writer.add(granulator.push(batch))
        self._writer.add(granulator.close(ClosedBy.END))

    def _add_pipe(self, pipe: Pipe, reading: ReadSettings) -> None:
        """Commit a pipe's granules as they close. A pipe may never end, and what it gave cannot be read again."""
        source, report, admission = pipe.new_source(), ReadReport(pipe.name), Admission(self._db, pipe.name, reading)
        granulator, summary = SourceGranulator(source, self._settings), self._new_summary()
        added = 0
        with stop_on_signal() as stop:
            try:
                with suppress(Interrupted):
                    batches = read_baskets(pipe, reading, report, stop.interruptible(self._progress))
                    for batch in admission.checked(batches):
                        if admission.has_ids and _rule_for_other_input(reading):
                            raise report.refusal(f"--on-conflict {reading.on_conflict} needs a file, and not a stream")
                        closed = granulator.push(batch, now_s=time.monotonic())
                        if not batch and granulator.is_overdue(time.monotonic()):
                            closed += granulator.close(ClosedBy.AGE)
                        added += self.add_granules(closed) if closed else 0
                        self.add_names(report.take_names())
            except InputError as error:
                added += self.add_granules(granulator.close(ClosedBy.END))
                if not added:
                    raise
                cause = error.cause if isinstance(error, OptionsNeeded) else error
                raise InputError(f"{cause} (the first {added:,} baskets were taken)") from error
            self.add_granules(granulator.close(ClosedBy.END))
            self.add_names(report.take_names())
        report.log()
        summary.log(source, admission)
        if stop.requested:
            raise KeyboardInterrupt


def _rule_for_other_input(reading: ReadSettings) -> OnConflict | None:
    """Return the rule for a pipe or Python's data. Records there are a stream, in which a later one wins by default."""
    is_stream = not reading.columns.basket and reading.on_conflict in (OnConflict.REFUSE, OnConflict.REPLACE)
    return None if is_stream else reading.on_conflict
