"""The files and pipes that baskets are read from: their bytes, and the ids that a store knows them by."""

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
from fifg_stream.readers.compression import DamagedData, decompressed
from fifg_stream.readers.pipes import STANDARD_INPUT, pipe_chunks
from fifg_stream.readers.streams import CHUNK_BYTES
from fifg_stream.runtime.progress import Progress, silent


@dataclass(frozen=True)
class Pipe:
    """An input that can be read only once, and so is always new to a store."""

    path: Path
    name: str  # for messages

    def new_source(self) -> Source:
        """Return a source with an id that has never been used."""
        return Source(f"pipe:{uuid.uuid4()}", self.name)

    def content(self, progress: Progress) -> Iterator[bytes]:
        """Yield the decompressed bytes as they arrive, with an empty chunk whenever the pipe is quiet."""
        done = 0
        with _input_errors(self.name), closing(pipe_chunks(self.path)) as chunks:
            for chunk in chunks:
                yield chunk
                done += len(chunk)
                progress(f"Reading {self.name}", done, None)


@dataclass(frozen=True)
class File:
    """A regular file, which is read up to the size that it had when it was found."""

    path: Path
    name: str  # for messages
    size: int

    def source_ids(self, prefix_sizes: Collection[int]) -> dict[int, str]:
        """Return the source ids of the content's prefixes of the given sizes and of the whole content, keyed by size.

        An id is a hash of decompressed bytes, so a store can tell that a file begins with one that it has counted.
        """
        digest = hashlib.sha256()
        ids = {}
        hashed = 0
        sizes_left = sorted(prefix_sizes, reverse=True)
        for chunk in self.content(silent):
            while sizes_left and sizes_left[-1] < hashed + len(chunk):
                cut = sizes_left.pop() - hashed
                digest.update(chunk[:cut])
                chunk = chunk[cut:]
                hashed += cut
                ids[hashed] = f"file:{digest.hexdigest()}"
            digest.update(chunk)
            hashed += len(chunk)
        return ids | {hashed: f"file:{digest.hexdigest()}"}

    def content(self, progress: Progress) -> Iterator[bytes]:
        """Yield the decompressed bytes in chunks."""
        with _input_errors(self.name):
            yield from decompressed(self._raw_chunks(progress))

    def modified_ns(self) -> int:
        """Return the time at which the file was last changed."""
        with _input_errors(self.name):
            return self.path.stat().st_mtime_ns

    def _raw_chunks(self, progress: Progress) -> Iterator[bytes]:
        with self.path.open("rb") as file:
            while file.tell() < self.size:
                chunk = file.read(min(CHUNK_BYTES, self.size - file.tell()))
                if not chunk:
                    raise InputError(f"{self.name} shrank while it was being read")
                yield chunk
                progress(f"Reading {self.name}", file.tell(), self.size)


def find_inputs(paths: list[Path]) -> list[File | Pipe]:
    """Return the file or pipe at each path.

    Every path is checked before any is read, so that a mistake in the last does not leave the first half used.
    """
    return [_find(path) for path in paths]


def _find(path: Path) -> File | Pipe:
    if path == STANDARD_INPUT:
        return Pipe(path, "standard input")
    name = os.fsencode(path).decode(errors="replace")
    with _input_errors(name):
        status = path.stat()
        if not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):
            return Pipe(path, name)
        path.open("rb").close()  # fails for a folder, or for a file that may not be read
    return File(path, name, status.st_size)


@contextmanager
def _input_errors(name: str) -> Iterator[None]:
    """Turn a failure to read the named input into an `InputError`."""
    try:
        yield
    except DamagedData as error:
        raise InputError(f"{name}: {error}") from error
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror}") from error
