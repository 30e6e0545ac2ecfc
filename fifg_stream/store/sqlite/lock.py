"""The lock that allows only one worker on a store."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fifg_stream.errors import FifgError, InputError
from fifg_stream.store.sqlite.read_only import side_file


@contextmanager
def worker_lock(store: Path) -> Iterator[None]:
    """Hold a store's worker lock for the block. Raise `FifgError` if another process holds it.

    The operating system drops the lock however its holder ends, so there is never a stale one to clear. The lock is on
    a file beside the store, because closing the store's own file would drop SQLite's locks too.
    """
    try:
        lock = side_file(store, "-lock").open("a")
    except OSError as error:
        raise InputError(f"store {store}: unable to open its lock file: {error.strerror}") from error
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise FifgError(f"another worker is using {store}: stop it, or give this one its own --store") from None
        yield
