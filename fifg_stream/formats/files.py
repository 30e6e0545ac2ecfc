"""Input files and pipes, as chunks of bytes and as sources."""

import hashlib
import os
import select
import stat
import time
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from fifg_stream.errors import InputError
from fifg_stream.formats.fimi import read_fimi
from fifg_stream.granulation.baskets import Baskets
from fifg_stream.granulation.source import Source
from fifg_stream.progress import Progress

_CHUNK_BYTES = 1 << 21
_GATHER_S = 0.1  # a pipe gives little at a time, and large batches are much faster
_STANDARD_INPUT = Path("-")
_TABLE_SUFFIXES = {".csv", ".tsv", ".json", ".jsonl", ".parquet", ".xls", ".xlsx"}


@dataclass(frozen=True)
class Pipe:
    """Input that can be read only once, and so is always new."""

    path: Path

    @property
    def name(self) -> str:
        return "standard input" if self.path == _STANDARD_INPUT else _printable(self.path)

    def new_source(self) -> Source:
        return Source(f"pipe:{uuid.uuid4()}", self.name)

    def baskets(self, progress: Progress) -> Iterator[Baskets]:
        """Baskets as they arrive, and an empty batch whenever the pipe has no more for now."""
        return read_fimi(self._chunks(progress), self.name)

    def _chunks(self, progress: Progress) -> Iterator[bytes]:
        standard = self.path == _STANDARD_INPUT
        with _reading(self.name), open(0 if standard else self.path, "rb", buffering=0, closefd=not standard) as pipe:
            done, ended = 0, False
            while not ended:
                chunk, due_s = bytearray(), time.monotonic() + _GATHER_S
                while not ended and len(chunk) < _CHUNK_BYTES and time.monotonic() < due_s:
                    if select.select([pipe], [], [], _GATHER_S)[0]:
                        chunk += (more := pipe.read(_CHUNK_BYTES))
                        ended = not more
                caught_up = len(chunk) < _CHUNK_BYTES and not select.select([pipe], [], [], 0)[0]
                if chunk:
                    yield bytes(chunk)
                if caught_up:
                    yield b""
                done += len(chunk)
                progress(f"Reading {self.name}", done, None)


@dataclass(frozen=True)
class File:
    """A regular file, up to the size that it had when found."""

    path: Path
    size: int

    @property
    def name(self) -> str:
        return _printable(self.path)

    def source_ids(self, prefix_sizes: Collection[int]) -> dict[int, str]:
        """The id of the content, and of the beginnings of it that have these sizes, by size."""
        digest, ids, done = hashlib.sha256(), {}, 0
        for size in sorted({self.size, *(size for size in prefix_sizes if size < self.size)}):
            for chunk in self._chunks(done, size):
                digest.update(chunk)
            ids[size], done = f"file:{digest.hexdigest()}", size
        return ids

    def baskets(self, progress: Progress) -> Iterator[Baskets]:
        for done, batch in enumerate(read_fimi(self._chunks(0, self.size), self.name, read_ahead=True), start=1):
            yield batch
            progress(f"Reading {self.name}", min(done * _CHUNK_BYTES, self.size), self.size)

    def modified_ns(self) -> int:
        with _reading(self.name):
            return self.path.stat().st_mtime_ns

    def _chunks(self, start: int, stop: int) -> Iterator[bytes]:
        with _reading(self.name), self.path.open("rb") as file:
            file.seek(start)
            while start < stop:
                if not (chunk := file.read(min(_CHUNK_BYTES, stop - start))):
                    raise InputError(f"{self.name} shrank while it was being read")
                start += len(chunk)
                yield chunk


def find_inputs(paths: list[Path]) -> list[File | Pipe]:
    """Check every path before any is read, so that a slip in the last does not leave the first half used."""
    return [_find(path) for path in paths]


def _find(path: Path) -> File | Pipe:
    if path == _STANDARD_INPUT:
        return Pipe(path)
    with _reading(_printable(path)):
        status = path.stat()
        if not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):
            return Pipe(path)
        path.open("rb").close()
    if path.suffix.lower() in _TABLE_SUFFIXES:
        raise InputError(f"{_printable(path)}: only FIMI text is read (a basket a line, items separated by spaces)")
    return File(path, status.st_size)


def _printable(path: Path) -> str:
    return os.fsencode(path).decode(errors="replace")


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror}") from error
