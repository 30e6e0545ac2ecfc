"""Reading a pipe without waiting on it for long. A thread does the reading, since Windows cannot `select` a pipe."""

import threading
import time
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path
from queue import Empty, Queue

from fifg_stream.readers.compression import CHUNK_BYTES

STANDARD_INPUT = Path("-")
_GATHER_S = 0.1  # a pipe gives little at a time, and large batches are much faster
_PIECES_AHEAD = 4


def pipe_chunks(path: Path) -> Generator[bytes, None, None]:
    """Yield a pipe's bytes as they arrive, with an empty chunk whenever it has no more for now."""
    pieces, is_closed = Queue[bytes | OSError](_PIECES_AHEAD), threading.Event()
    threading.Thread(target=_read_pieces, args=(path, pieces, is_closed), daemon=True).start()
    try:
        ended = False
        while not ended:
            chunk, ended = _gather(pieces)
            caught_up = not ended and len(chunk) < CHUNK_BYTES and pieces.empty()
            if chunk:
                yield chunk
            if caught_up:
                yield b""
    finally:
        is_closed.set()
        while not pieces.empty():  # the thread may be waiting for room
            pieces.get()


def _gather(pieces: Queue[bytes | OSError]) -> tuple[bytes, bool]:
    """Return what arrives within a short time, and whether the pipe has ended."""
    chunk, due_s = bytearray(), time.monotonic() + _GATHER_S
    while len(chunk) < CHUNK_BYTES and time.monotonic() < due_s:
        with suppress(Empty):
            piece = pieces.get(timeout=_GATHER_S)
            if isinstance(piece, OSError):
                raise piece
            if not piece:
                return bytes(chunk), True
            chunk += piece
    return bytes(chunk), False


def _read_pieces(path: Path, pieces: Queue[bytes | OSError], is_closed: threading.Event) -> None:
    """Put each piece of the pipe on the queue. The last is an empty one, or the error that ended the reading."""
    standard = path == STANDARD_INPUT
    try:
        with open(0 if standard else path, "rb", buffering=0, closefd=not standard) as pipe:
            piece = None
            while piece != b"" and not is_closed.is_set():
                piece = pipe.read(CHUNK_BYTES)
                if piece is None:  # the pipe is empty, and whoever made it set it not to block
                    time.sleep(0.005)
                else:
                    pieces.put(piece)
    except OSError as error:
        pieces.put(error)
