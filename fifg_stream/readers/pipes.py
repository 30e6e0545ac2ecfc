"""Reads a pipe without waiting on it for long. A thread does the reading, since Windows cannot `select` a pipe."""

import threading
import time
from collections.abc import Generator, Iterator
from contextlib import suppress
from pathlib import Path
from queue import Empty, Queue

from fifg_stream.readers.compression import decompressed
from fifg_stream.readers.streams import CHUNK_BYTES

STANDARD_INPUT = Path("-")
_GATHER_S = 0.1  # a pipe gives little at a time, and large batches are much faster
_PIECES_AHEAD = 4


def pipe_chunks(path: Path) -> Generator[bytes, None, None]:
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
