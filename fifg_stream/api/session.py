"""One connection to a store, and what has been read through it."""

import os
import uuid
import weakref
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from fifg_stream.errors import InputError
from fifg_stream.granulation.granule import Granule
from fifg_stream.granulation.settings import GranuleSettings
from fifg_stream.mining.chunks import ChunkedMiner
from fifg_stream.model.selection import Scope
from fifg_stream.model.source import Source
from fifg_stream.output.result_table import ResultContext
from fifg_stream.questions.remarks import setting_of
from fifg_stream.readers.settings import ReadSettings
from fifg_stream.runtime.progress import Progress, silent
from fifg_stream.store.sqlite.database import open_store, store_errors, transaction
from fifg_stream.store.sqlite.reader import Reader
from fifg_stream.store.sqlite.worker_state import contents_version
from fifg_stream.store.sqlite.writer import StoreWriter

if TYPE_CHECKING:
    from fifg_stream.consumers.embedded import EmbeddedPipeline

_SCOPES_KEPT = 3
_PLAIN = Fraction(1)


class Session:
    """The latest scopes stay in memory, where they fit, for as long as the store does not change."""

    def __init__(
        self, path: Path | None, *, write: bool, progress: Progress = silent, names: Mapping[str, str] | None = None
    ) -> None:
        stack = ExitStack()
        self.reader = Reader(stack.enter_context(open_store(path, create=write)))
        self.close = weakref.finalize(self, stack.close)
        self.progress = progress
        self._path = path
        self._can_write = write
        self._names = names or {}
        self._version: tuple[int, ...] = ()
        self._passes: dict[tuple[Scope, Fraction, bool], ChunkedMiner] = {}

    @contextmanager
    def looking(self) -> Iterator[Self]:
        """One unchanging view. It may be nested."""
        db = self.reader.db
        with store_errors(self._path), ExitStack() as stack:
            if not db.in_transaction:
                stack.enter_context(transaction(db))
                if (version := contents_version(db, None)) != self._version:
                    self._version, self._passes = version, {}
                    self.reader.catch_up()
            yield self

    def miner(self, scope: Scope, strictness: Fraction = _PLAIN, *, with_baskets: bool = True) -> ChunkedMiner:
        key = (scope, strictness, with_baskets)
        if not (miner := self._passes.pop(key, None)):
            self.progress("Reading the store", 0, None)
            miner = ChunkedMiner(self.reader.source(scope, with_baskets=with_baskets), strictness, self.progress)
        return self._keep(key, miner)

    def segments(self, scope: Scope) -> Iterator[str]:
        """Each is made ready to be asked about, for as long as the store stays as it was."""
        with self.looking():
            if scope.is_timed:
                self.reader.check_timed()
            version, sizes = self._version, self.reader.segment_sizes(scope)
        shelves = self.reader.shelves_by_segment(scope, sizes)
        for segment in sorted(sizes):
            with self.looking():
                if self._version == version:
                    self._keep(
                        (scope.of_segments(segment), _PLAIN, True),
                        ChunkedMiner(next(shelves)[1], _PLAIN, self.progress),
                    )
            yield segment

    def setting(self, scope: Scope, n_baskets: int, labels: Iterable[str], *asked: str) -> ResultContext:
        setting = setting_of(self.reader, scope, n_baskets, labels, asked)
        return replace(
            setting, names={**setting.names, **{label: self._names[label] for label in labels if label in self._names}}
        )

    @contextmanager
    def writing(self, settings: GranuleSettings) -> Iterator["EmbeddedPipeline"]:
        from fifg_stream.consumers.embedded import EmbeddedPipeline

        with self._writer() as writer:
            yield EmbeddedPipeline(writer, settings)

    def add(self, data: Any, reading: ReadSettings, settings: GranuleSettings) -> None:
        from fifg_stream.readers.files import find_inputs
        from fifg_stream.readers.objects import read_objects
        from fifg_stream.readers.read_report import ReadReport

        with self.writing(settings) as pipeline:
            if isinstance(data, str | os.PathLike):
                pipeline.add_inputs(find_inputs([Path(data)]), reading, self.progress)
                return
            report = ReadReport(f"the {type(data).__name__}")
            pipeline.add_batches(Source(f"python:{uuid.uuid4()}", "Python"), read_objects(data, reading, report))
            pipeline.add_names(report.names)
            report.log()

    def add_granules(self, granules: Iterable[Granule]) -> None:
        with self._writer() as writer, writer.transaction():
            writer.add(granules)

    @contextmanager
    def _writer(self) -> Iterator[StoreWriter]:
        if not self._can_write:
            raise InputError(f"{self._path} is open for reading: pass write=True to add to it")
        with store_errors(self._path):
            yield StoreWriter(self.reader.db)

    def _keep(self, key: tuple[Scope, Fraction, bool], miner: ChunkedMiner) -> ChunkedMiner:
        self._passes = dict([*self._passes.items(), (key, miner)][-_SCOPES_KEPT:])
        return miner
