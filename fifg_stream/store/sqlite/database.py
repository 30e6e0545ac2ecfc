"""The one owner of the connections to a store."""

import sqlite3
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from fifg_stream.errors import FifgError, InputError
from fifg_stream.store.sqlite.checksums import damaged
from fifg_stream.store.sqlite.connection import connect, transaction


class _ThreadConnection:
    """One thread's connection. It closes by itself when the thread ends or the `Database` is dropped."""

    def __init__(self, path: Path | None, *, write: bool, create: bool) -> None:
        stack = ExitStack()
        with store_errors(path):
            self.connection = stack.enter_context(connect(path, write=write, create=create))
        self.close = weakref.finalize(self, stack.close)


class Database:
    """The connections to one store, one for each thread that uses it. With no path, the store is a temporary one.

    Code outside this package passes a `Database` around and opens transactions on it, but runs no SQL. Pickling one
    gives a reader of the same file.
    """

    def __init__(self, path: Path | None, *, write: bool = False, create: bool = False) -> None:
        self.path = path
        self.can_write = write or create
        self._absolute_path = path and path.absolute()
        self._this_thread = threading.local()
        self._this_thread.held = _ThreadConnection(path, write=self.can_write, create=create)
        self._all_threads = weakref.WeakSet([self._this_thread.held])

    @property
    def connection(self) -> sqlite3.Connection:
        """The calling thread's connection, which is made on first use."""
        held: _ThreadConnection | None = getattr(self._this_thread, "held", None)
        if held is None:
            held = self._this_thread.held = _ThreadConnection(self._shared_path(), write=self.can_write, create=False)
            self._all_threads.add(held)
        return held.connection

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> sqlite3.Cursor:
        """Run one statement on the calling thread's connection."""
        return self.connection.execute(sql, parameters)

    def transaction(self, *, write: bool = False) -> AbstractContextManager[None]:
        """Return a context that runs its block as one transaction on the calling thread's connection."""
        return transaction(self.connection, write=write)

    def close(self) -> None:
        """Close the connections of all threads."""
        for held in list(self._all_threads):
            held.close()

    def __reduce__(self) -> tuple[type["Database"], tuple[Path]]:
        return Database, (self._shared_path(),)

    def _shared_path(self) -> Path:
        if self._absolute_path is None:
            raise FifgError("a temporary store can be used only by the thread that made it")
        return self._absolute_path


@contextmanager
def open_store(path: Path | None, *, write: bool = False, create: bool = False) -> Iterator[Database]:
    """Open a store for the length of a block. `create` makes the store if it is missing, and implies `write`."""
    with store_errors(path), closing(Database(path, write=write, create=create)) as db:
        yield db


@contextmanager
def store_errors(path: Path | None) -> Iterator[None]:
    """Turn any SQLite error that leaves the block into a `FifgError` that names the store."""
    try:
        yield
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorname", "")
        if code.startswith("SQLITE_CORRUPT"):
            raise damaged(" ".join(str(error).split())) from error
        unreadable = code in ("SQLITE_NOTADB", "SQLITE_CANTOPEN")
        raise (InputError if unreadable else FifgError)(f"store {path or '(temporary)'}: {error}") from error
