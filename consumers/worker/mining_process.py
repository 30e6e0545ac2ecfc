"""Mining in a process of its own, so that a round that is slow, or is killed for its memory, does not stop storing."""

import os
import signal
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing import Pipe, parent_process, resource_tracker
from multiprocessing.connection import Connection
from multiprocessing.context import SpawnProcess
from pathlib import Path

from fifg_stream.errors import FifgError
from fifg_stream.output.json_text import result_record
from fifg_stream.questions.rounds import Job, Round, Rounds
from fifg_stream.runtime.clock import now_ms
from fifg_stream.store.sqlite.database import open_store
from fifg_stream.store.sqlite.snapshot import SqliteStore


@dataclass(frozen=True)
class RoundResult:
    """The result of a mining round, as the records that will be published."""

    records: dict[str | None, str]  # by segment; the whole selection's record comes last, under None
    mined_ms: int
    itemsets: int
    baskets: int

    @staticmethod
    def of(rounds: dict[str | None, Round]) -> RoundResult:
        """Encode what `Rounds.mine` returned."""
        mined_ms = now_ms()
        records = {segment: result_record(mined.itemsets, mined.rules, mined_ms) for segment, mined in rounds.items()}
        whole = rounds[None].itemsets
        return RoundResult(records, mined_ms, len(whole), whole.header["baskets"])


class MiningProcess:
    """A child process that mines one round at a time. It lives on between rounds, and is restarted if it dies."""

    def __init__(self, store: Path, job: Job) -> None:
        self._store = store.absolute()
        self._job = job
        self._process: SpawnProcess | None = None
        self._started_s: float | None = None
        self.last_round_s = 0.0

    @property
    def is_busy(self) -> bool:
        """Whether a round has been started whose outcome `finished` has not given yet."""
        return self._started_s is not None

    def start(self, at_ms: int, before_ms: int | None) -> None:
        """Start mining the selection as of `at_ms`, as if the store were pruned up to `before_ms`."""
        if self._process is None or not self._process.is_alive():
            self.close()
            self._pipe, child_pipe = Pipe()
            with child_pipe:  # once only the child has this end open, its death closes the pipe
                self._process = _spawn(child_pipe, self._store, self._job)
        self._started_s = time.monotonic()
        with suppress(ConnectionError):  # `finished` reports that the child has died
            self._pipe.send((at_ms, before_ms))

    def finished(self) -> RoundResult | None:
        """Return the round's result, or None if there is none yet. Raise `FifgError` if it was refused or failed."""
        if self._process is None or self._started_s is None or not self._pipe.poll():
            return None
        self.last_round_s = time.monotonic() - self._started_s
        self._started_s = None
        try:
            outcome: RoundResult | FifgError = self._pipe.recv()
        except EOFError, OSError:
            self._process.join()
            raise FifgError(f"the mining process {_describe_exit(self._process.exitcode or 0)}") from None
        if isinstance(outcome, FifgError):
            raise outcome
        return outcome

    def close(self) -> None:
        """Kill the child, even in the middle of a round."""
        if self._process:
            self._process.kill()
            self._process.join()
            self._pipe.close()
        self._process = self._started_s = None


def _spawn(pipe: Connection, store: Path, job: Job) -> SpawnProcess:
    """Start the child, with Ctrl-C blocked and without the current folder on its import path.

    `multiprocessing` has no option for either. The child inherits both from this process, which is changed meanwhile.
    """
    process = SpawnProcess(target=_mine_on_request, args=(pipe, store, job), daemon=True)
    import_path = sys.path
    try:
        os.putenv("PYTHONSAFEPATH", "1")  # covers the child's imports until it is given our `sys.path`
        sys.path = import_path if sys.flags.safe_path else import_path[1:]  # under `python -m`, the current folder
        resource_tracker.ensure_running()  # `start` would do this, and in doing so unblock SIGINT
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])  # Ctrl-C is for the worker, which then ends the child
        process.start()
    finally:
        os.putenv("PYTHONSAFEPATH", os.environ.get("PYTHONSAFEPATH", ""))  # `putenv` leaves `os.environ` as it was
        sys.path = import_path
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    return process


def _describe_exit(exit_code: int) -> str:
    if exit_code == -signal.SIGKILL:
        return "was killed, perhaps for lack of memory"
    return f"ended on signal {-exit_code}" if exit_code < 0 else f"ended with status {exit_code}"


def _mine_on_request(pipe: Connection, store: Path, job: Job) -> None:
    """Answer each request on the pipe with a `RoundResult` or a `FifgError`. This is the child's main function."""
    os.setsid()  # other signals to the worker's process group are not for this process either
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    with suppress(EOFError, ConnectionError):  # the worker is gone
        while True:
            request = pipe.recv()
            try:
                with open_store(store) as db:
                    rounds = Rounds(SqliteStore(db), job)  # keeps its counts from round to round, until an error
                    while True:
                        pipe.send(RoundResult.of(rounds.mine(*request)))
                        request = pipe.recv()
            except FifgError as error:
                pipe.send(error)
            except MemoryError:
                pipe.send(FifgError("out of memory"))


def _exit_with_parent() -> None:
    """End this process as soon as the worker ends, even if the worker is killed in the middle of a round."""
    parent_process().join()  # type: ignore[union-attr]  # it is None only in a main process
    os._exit(0)
