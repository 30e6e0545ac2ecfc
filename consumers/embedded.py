"""The granulator and the store in one process, with no broker between them."""

import logging
import time
from collections.abc import Iterable

from fifg_stream.errors import InputError
from fifg_stream.formats.files import File, Pipe
from fifg_stream.granulation.baskets import Baskets
from fifg_stream.granulation.granulator import Granulator
from fifg_stream.granulation.granule import ClosedBy, Granule
from fifg_stream.granulation.settings import GranuleSettings
from fifg_stream.granulation.source import Source
from fifg_stream.progress import Progress, silent
from fifg_stream.stop import stop_on_signal
from fifg_stream.store.writer import StoreWriter

log = logging.getLogger(__name__)


class Embedded:
    def __init__(self, store: StoreWriter, settings: GranuleSettings) -> None:
        self._store = store
        self._settings = settings

    def add_inputs(self, inputs: Iterable[File | Pipe], progress: Progress = silent) -> None:
        for found in inputs:
            if isinstance(found, File):
                self._add_file(found, progress)
            else:
                self._add_pipe(found, progress)

    def add_batches(self, source: Source, batches: Iterable[Baskets]) -> None:
        with self._store.transaction():
            self._granulate(source, batches)

    def _add_file(self, file: File, progress: Progress) -> None:
        """All of it or none: once a bad line is mended it is another file, which would count the rest again."""
        modified_ns = file.modified_ns()
        with self._store.transaction():
            stored = self._store.files()
            ids = file.source_ids([size for _, size in stored])
            source = Source(ids[file.size], file.name)
            if self._store.ledger.mark(source) is None:
                for earlier, size in stored:
                    if ids.get(size) == earlier.id:
                        raise InputError(
                            f"{file.name} begins with all of {earlier.name}, which is counted already: "
                            f"add only the rest (from byte {size + 1} on), or use a new store"
                        )
            self._granulate(source, file.baskets(progress))
            if file.modified_ns() != modified_ns:
                raise InputError(f"{file.name} changed while it was being read: nothing was added")
            self._store.set_file_size(source, file.size)

    def _granulate(self, source: Source, batches: Iterable[Baskets]) -> None:
        if self._store.ledger.mark(source) is not None:
            log.info("%s is counted already, so it was not added again.", source.name)
            return
        granulator = Granulator(source, self._settings)
        for batch in batches:
            self._store.add(granulator.push(batch))
        self._store.add(granulator.close(ClosedBy.END))

    def _add_pipe(self, pipe: Pipe, progress: Progress) -> None:
        """As it comes: a pipe may never end, and what it gave cannot be read again."""
        granulator, added = Granulator(pipe.new_source(), self._settings), 0
        with stop_on_signal() as stop:
            try:
                for batch in pipe.baskets(progress):
                    added += self._commit(granulator.push(batch, now_s=time.monotonic()))
                    if not batch and granulator.is_overdue(time.monotonic()):
                        added += self._commit(granulator.close(ClosedBy.AGE))
                    if stop.requested:
                        break
            except InputError as error:
                added += self._commit(granulator.close(ClosedBy.END))
                raise InputError(f"{error} (the first {added:,} baskets were taken)") from error
            self._commit(granulator.close(ClosedBy.END))
        if stop.requested:
            raise KeyboardInterrupt

    def _commit(self, granules: list[Granule]) -> int:
        if not granules:
            return 0
        with self._store.transaction():
            return self._store.add(granules)
