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
from fifg_stream.formats.reading import Reading
from fifg_stream.formats.sheets import Setting
from fifg_stream.granulation.granule import Granule
from fifg_stream.granulation.settings import GranuleSettings
from fifg_stream.granulation.source import Source
from fifg_stream.mining.chunks import Passes
from fifg_stream.progress import Progress, silent
from fifg_stream.store.database import open_store, store_errors, transaction
from fifg_stream.store.following import contents_version
from fifg_stream.store.reader import Reader
from fifg_stream.store.remarks import setting_of
from fifg_stream.store.scope import Scope
from fifg_stream.store.writer import StoreWriter

if TYPE_CHECKING:
    from fifg_stream.consumers.embedded import Embedded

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
        self._passes: dict[tuple[Scope, Fraction, bool], Passes] = {}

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

    def passes(self, scope: Scope, strictness: Fraction = _PLAIN, *, with_baskets: bool = True) -> Passes:
        key = (scope, strictness, with_baskets)
        if not (passes := self._passes.pop(key, None)):
            self.progress("Reading the store", 0, None)
            passes = Passes(self.reader.shelf(scope, with_baskets=with_baskets), strictness, self.progress)
        return self._keep(key, passes)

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
                        (scope.of_segments(segment), _PLAIN, True), Passes(next(shelves)[1], _PLAIN, self.progress)
                    )
            yield segment

    def setting(self, scope: Scope, n_baskets: int, labels: Iterable[str], *asked: str) -> Setting:
        setting = setting_of(self.reader, scope, n_baskets, labels, asked)
        return replace(
            setting, names={**setting.names, **{label: self._names[label] for label in labels if label in self._names}}
        )

    @contextmanager
    def writing(self, settings: GranuleSettings) -> Iterator["Embedded"]:
        from fifg_stream.consumers.embedded import Embedded

        with self._writer() as writer:
            yield Embedded(writer, settings)

    def add(self, data: Any, reading: Reading, settings: GranuleSettings) -> None:
        from fifg_stream.formats.files import find_inputs
        from fifg_stream.formats.objects import read_objects
        from fifg_stream.formats.read_report import ReadReport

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

    def _keep(self, key: tuple[Scope, Fraction, bool], passes: Passes) -> Passes:
        self._passes = dict([*self._passes.items(), (key, passes)][-_SCOPES_KEPT:])
        return passes
