"""Input files and pipes, as chunks of bytes and as sources."""

import hashlib
import os
import stat
import uuid
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from fifg_stream.errors import InputError
from fifg_stream.model.source import Source
from fifg_stream.readers.compression import CHUNK_BYTES, unpacked
from fifg_stream.readers.pipes import STANDARD_INPUT, pipe_chunks
from fifg_stream.runtime.progress import Progress, silent


@dataclass(frozen=True)
class Pipe:
    """Input that can be read only once, and so is always new."""

    path: Path

    @property
    def name(self) -> str:
        return "standard input" if self.path == STANDARD_INPUT else _printable(self.path)

    def new_source(self) -> Source:
        return Source(f"pipe:{uuid.uuid4()}", self.name)

    def content(self, progress: Progress) -> Iterator[bytes]:
        """As it arrives, with an empty chunk whenever the pipe has no more for now."""
        return unpacked(self._chunks(progress), self.name)

    def _chunks(self, progress: Progress) -> Iterator[bytes]:
        done = 0
        with _reading(self.name), closing(pipe_chunks(self.path)) as chunks:
            for chunk in chunks:
                yield chunk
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
        """By size: the ids of the content's beginnings that have these sizes, and last that of the whole."""
        digest, ids, done, sizes = hashlib.sha256(), {}, 0, sorted(prefix_sizes, reverse=True)
        for chunk in self.content(silent):
            while sizes and sizes[-1] < done + len(chunk):
                digest.update(chunk[: (size := sizes.pop()) - done])
                ids[size], chunk, done = f"file:{digest.hexdigest()}", chunk[size - done :], size
            digest.update(chunk)
            done += len(chunk)
        return ids | {done: f"file:{digest.hexdigest()}"}

    def content(self, progress: Progress) -> Iterator[bytes]:
        return unpacked(self._chunks(progress), self.name)

    def modified_ns(self) -> int:
        with _reading(self.name):
            return self.path.stat().st_mtime_ns

    def _chunks(self, progress: Progress) -> Iterator[bytes]:
        with _reading(self.name), self.path.open("rb") as file:
            while (done := file.tell()) < self.size:
                if not (chunk := file.read(min(CHUNK_BYTES, self.size - done))):
                    raise InputError(f"{self.name} shrank while it was being read")
                yield chunk
                progress(f"Reading {self.name}", file.tell(), self.size)


def find_inputs(paths: list[Path]) -> list[File | Pipe]:
    """Check every path before any is read, so that a slip in the last does not leave the first half used."""
    return [_find(path) for path in paths]


def _find(path: Path) -> File | Pipe:
    if path == STANDARD_INPUT:
        return Pipe(path)
    with _reading(_printable(path)):
        status = path.stat()
        if not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):
            return Pipe(path)
        path.open("rb").close()
    return File(path, status.st_size)


def _printable(path: Path) -> str:
    return os.fsencode(path).decode(errors="replace")


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror}") from error
