"""Reading a store in a folder that we cannot write to.

SQLite keeps a store's latest changes in a `-wal` file, and shares its locks through a `-shm` file. A reader normally
makes whichever is missing. Where it cannot, no process has the store open, but there are no locks to keep one out.
"""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from fifg_stream.errors import FifgError


class UnlockedConnection(sqlite3.Connection):
    """A connection that cannot see a writer's changes, and so must be given up once a writer has come."""

    path: Path
    state_at_open: dict[Path, tuple[int, int]]

    def check_unchanged(self) -> None:
        """Raise `FifgError` if another process has opened the store since, or has changed it."""
        if _state(self.path) != self.state_at_open:
            raise FifgError(f"{self.path} changed while it was being read from a read-only folder: open it again")


def side_file(store: Path, suffix: str) -> Path:
    """Return the path of a file that belongs with a store, such as its `-wal` file."""
    return Path(f"{store.resolve()}{suffix}")


def is_in_read_only_folder(store: Path) -> bool:
    """Return whether the store's folder exists and this process may not write to it."""
    folder = store.resolve().parent
    return folder.is_dir() and not os.access(folder, os.W_OK)


@contextmanager
def connect_unlocked(store: Path) -> Iterator[UnlockedConnection]:
    """Connect to a store that cannot be locked, for reading only."""
    store, wal = store.resolve(), side_file(store, "-wal")
    state = _state(store)
    with ExitStack() as stack:
        if wal.exists():  # an immutable connection would leave out the changes in it
            copy = Path(stack.enter_context(TemporaryDirectory(prefix="fifg-")), store.name)
            shutil.copyfile(store, copy)
            shutil.copyfile(wal, side_file(copy, "-wal"))
            uri = f"{copy.as_uri()}?mode=ro"
        else:
            uri = f"{store.as_uri()}?mode=ro&immutable=1"
        db = sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False, factory=UnlockedConnection)
        stack.callback(db.close)
        db.path, db.state_at_open = store, state
        yield db


def _state(store: Path) -> dict[Path, tuple[int, int]]:
    """Return the size and time of the store and of its `-wal` file. A file that is missing is left out."""
    state = {}
    for path in (store, side_file(store, "-wal")):
        with suppress(FileNotFoundError):
            status = path.stat()
            state[path] = status.st_size, status.st_mtime_ns
    return state
