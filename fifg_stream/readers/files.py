"""The files, folders and pipes that baskets are read from: their bytes, and the ids that a store knows them by.

A pipe is never waited on for long. A thread does the reading, since Windows cannot `select` a pipe.
"""

import hashlib
import json
import stat
import threading
import time
import uuid
from collections import deque
from collections.abc import Collection, Generator, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from queue import Empty, Queue

from fifg_stream.errors import InputError
from fifg_stream.model.source import FILE_ID, Source
from fifg_stream.readers.folders import PARQUET_MAGIC, Part, earlier_states, find_parts, name_of
from fifg_stream.readers.streams import CHUNK_BYTES, DamagedData, decompressed
from fifg_stream.runtime.progress import Progress, silent

STANDARD_INPUT = Path("-")
_GATHER_S = 0.1  # a pipe gives little at a time, and large batches are much faster
_PIECES_AHEAD = 4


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


@dataclass
class File:
    """A regular file, which is read up to the size that it had when it was found."""

    path: Path
    name: str  # for messages
    size: int
    _ids: dict[int, str] = field(default_factory=dict)  # what `source_ids` returns, once the content has been hashed

    def source_ids(self, prefix_sizes: Collection[int]) -> dict[int, str]:
        """Return the source ids of the content's prefixes of the given sizes and of the whole content, keyed by size.

        An id is a hash of decompressed bytes, so a store can tell that a file begins with one that it has counted. If
        no prefix is wanted, a file that has been read to its end is not read again.
        """
        if prefix_sizes or not self._ids:
            deque(self._hashing(self._decompressed(silent), prefix_sizes), maxlen=0)
        return self._ids

    def content(self, progress: Progress) -> Iterator[bytes]:
        """Yield the decompressed bytes in chunks, and hash them on the way unless that has been done."""
        chunks = self._decompressed(progress)
        return chunks if self._ids else self._hashing(chunks, ())

    def modified_ns(self) -> int:
        """Return the time at which the file was last changed."""
        with _input_errors(self.name):
            return self.path.stat().st_mtime_ns

    def _hashing(self, chunks: Iterator[bytes], prefix_sizes: Collection[int]) -> Iterator[bytes]:
        """Pass the content on, and record the ids of its prefixes and of the whole once it has ended."""
        digest = hashlib.sha256()
        ids = {}
        hashed = 0
        sizes_left = sorted(prefix_sizes, reverse=True)
        for chunk in chunks:
            yield chunk
            while sizes_left and sizes_left[-1] < hashed + len(chunk):
                cut = sizes_left.pop() - hashed
                digest.update(chunk[:cut])
                chunk = chunk[cut:]
                hashed += cut
                ids[hashed] = f"{FILE_ID}{digest.hexdigest()}"
            digest.update(chunk)
            hashed += len(chunk)
        self._ids = ids | {hashed: f"{FILE_ID}{digest.hexdigest()}"}

    def _decompressed(self, progress: Progress) -> Iterator[bytes]:
        with _input_errors(self.name):
            yield from decompressed(self._raw_chunks(progress))

    def _raw_chunks(self, progress: Progress) -> Iterator[bytes]:
        with self.path.open("rb") as file:
            while file.tell() < self.size:
                chunk = file.read(min(CHUNK_BYTES, self.size - file.tell()))
                if not chunk:
                    raise InputError(f"{self.name} shrank while it was being read")
                yield chunk
                progress(f"Reading {self.name}", file.tell(), self.size)


class Folder(File):
    """A folder of Parquet files, which is read as one table and which a store takes for one file."""

    def source_ids(self, prefix_sizes: Collection[int]) -> dict[int, str]:
        """Return the source ids of the folder and of its earlier states of the given sizes, keyed by size.

        An id is a hash of the parts' bytes and partition values, whatever their names and order. Parts often have the
        same length, so a part's size is here a number taken from its hash, which tells one state from another.
        """
        digests = {part: _digest_of(part) for part in find_parts(self.path)}
        sizes = {part: 1 + int.from_bytes(digest[:4]) for part, digest in digests.items()}
        ids = {}
        for state in [*earlier_states(sizes, prefix_sizes), list(sizes)]:
            digest = hashlib.sha256(b"".join(sorted(digests[part] for part in state)))
            ids[sum(sizes[part] for part in state)] = f"{FILE_ID}{digest.hexdigest()}"
        return ids

    def content(self, progress: Progress) -> Iterator[bytes]:
        """Yield only the bytes by which Parquet is recognised. Its reader opens the parts itself."""
        yield PARQUET_MAGIC + b"\x15"

    def modified_ns(self) -> int:
        """Return the sum of the parts' times of change, which differs once a part is added, changed or removed."""
        return sum(part.modified_ns for part in find_parts(self.path))


def _digest_of(part: Part) -> bytes:
    with _input_errors(name_of(part.path)), part.path.open("rb") as file:
        content = hashlib.file_digest(file, "sha256").digest()
    return hashlib.sha256(content + json.dumps(part.partitions, sort_keys=True).encode()).digest()


def find_inputs(paths: list[Path]) -> list[File | Pipe]:
    """Return the file, folder or pipe at each path.

    Every path is checked before any is read, so that a mistake in the last does not leave the first half used.
    """
    return [_find(path) for path in paths]


def _find(path: Path) -> File | Pipe:
    if path == STANDARD_INPUT:
        return Pipe(path, "standard input")
    name = name_of(path)
    with _input_errors(name):
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            find_parts(path)  # fails for a folder that is not a table
            return Folder(path, name, status.st_size)
        if not stat.S_ISREG(status.st_mode):
            return Pipe(path, name)
        path.open("rb").close()  # fails for a file that may not be read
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


def pipe_chunks(path: Path) -> Generator[bytes]:
    """Yield a pipe's decompressed bytes as they arrive, with an empty chunk whenever it has no more for the moment."""
    pieces = Queue[bytes | Exception](_PIECES_AHEAD)
    is_closed = threading.Event()
    threading.Thread(target=_fill_queue, args=(path, pieces, is_closed), daemon=True).start()
    try:
        ending = None
        while ending is None:
            chunk, ending = _gather(pieces)
            caught_up = ending is None and len(chunk) < CHUNK_BYTES and pieces.empty()
            if chunk:
                yield chunk
            if caught_up:
                yield b""
        if isinstance(ending, Exception):
            raise ending
    finally:
        is_closed.set()
        while not pieces.empty():  # the thread may be waiting for room
            pieces.get()


def _gather(pieces: Queue[bytes | Exception]) -> tuple[bytes, bytes | Exception | None]:
    """Return the bytes that arrive within a short time, and the queue's last entry if that has been reached.

    The bytes before a cut in compressed data are sound. Before any other error they may not be, so they are dropped.
    """
    chunk = bytearray()
    due_s = time.monotonic() + _GATHER_S
    while len(chunk) < CHUNK_BYTES and time.monotonic() < due_s:
        with suppress(Empty):
            piece = pieces.get(timeout=_GATHER_S)
            if isinstance(piece, Exception):
                return bytes(chunk) if isinstance(piece.__cause__, EOFError) else b"", piece
            if not piece:
                return bytes(chunk), piece
            chunk += piece
    return bytes(chunk), None


def _fill_queue(path: Path, pieces: Queue[bytes | Exception], is_closed: threading.Event) -> None:
    """Put each piece of the pipe's content on the queue. The last entry is empty, or is the error that ended it."""
    try:
        for piece in filter(None, decompressed(_raw_pieces(path), is_live=True)):
            pieces.put(piece)
            if is_closed.is_set():
                return
        pieces.put(b"")
    except Exception as error:
        pieces.put(error)


def _raw_pieces(path: Path) -> Iterator[bytes]:
    is_standard = path == STANDARD_INPUT
    with open(0 if is_standard else path, "rb", buffering=0, closefd=not is_standard) as pipe:
        while (piece := pipe.read(CHUNK_BYTES)) != b"":
            if piece is None:  # the pipe is empty, and whoever made it set it not to block
                time.sleep(0.005)
            else:
                yield piece
