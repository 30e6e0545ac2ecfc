"""Mining in a process of its own, so that a round that is slow, or is killed for its memory, does not stop storing."""

import os
import pickle
import queue
import select
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from fifg_stream.errors import FifgError
from fifg_stream.output.json_text import result_record
from fifg_stream.questions.rounds import Job, Round, Rounds
from fifg_stream.runtime.clock import now_ms
from fifg_stream.store.sqlite.database import open_store
from fifg_stream.store.sqlite.snapshot import SqliteStore


@dataclass(frozen=True)
class RoundResult:
    records: dict[str | None, str]  # by segment, and last under None that of the whole selection
    mined_ms: int
    itemsets: int
    baskets: int

    @staticmethod
    def of(rounds: dict[str | None, Round]) -> "RoundResult":
        mined_ms, whole = now_ms(), rounds[None].itemsets
        records = {segment: result_record(one.itemsets, one.rules, mined_ms) for segment, one in rounds.items()}
        return RoundResult(records, mined_ms, len(whole), whole.header["baskets"])


class MiningProcess:
    """Runs one round at a time. The process stays between rounds, and is started again if it dies."""

    def __init__(self, store: Path, job: Job) -> None:
        self._job = (store.absolute(), job)
        self._process: subprocess.Popen[bytes] | None = None
        self._started_s: float | None = None
        self.last_round_s = 0.0

    @property
    def is_busy(self) -> bool:
        return self._started_s is not None

    def start(self, at_ms: int, before_ms: int | None) -> None:
        """Mine the selection as of `at_ms`, as if the store were pruned to `before_ms`."""
        if self._process is None or self._process.poll() is not None:
            self.close()
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", f"import {__name__} as rounds; rounds.serve()"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                start_new_session=True,  # Ctrl-C is for the worker, which then ends this
            )
        self._started_s = time.monotonic()
        assert self._process.stdin
        with suppress(BrokenPipeError):  # `finished` reports it
            os.write(self._process.stdin.fileno(), pickle.dumps((*self._job, at_ms, before_ms)))

    def finished(self) -> RoundResult | None:
        """The round's outcome once it has one, without waiting. Raises the cause if it was refused or failed."""
        process = self._process
        if not (process and process.stdout and self._started_s and select.select([process.stdout], [], [], 0)[0]):
            return None
        self.last_round_s, self._started_s = time.monotonic() - self._started_s, None
        try:
            outcome: RoundResult | FifgError = pickle.load(process.stdout)
        except (EOFError, pickle.UnpicklingError):
            raise FifgError(f"the mining process {_ending(process.wait())}") from None
        if isinstance(outcome, FifgError):
            raise outcome
        return outcome

    def close(self) -> None:
        if self._process:
            with self._process:
                self._process.kill()
        self._process = self._started_s = None


def _ending(status: int) -> str:
    if status == -signal.SIGKILL:
        return "was killed, perhaps for lack of memory"
    return f"ended on signal {-status}" if status < 0 else f"ended with status {status}"


def serve() -> None:
    """The mining process."""
    requests: queue.SimpleQueue[tuple[Path, Job, int, int | None]] = queue.SimpleQueue()

    def listen() -> None:
        try:
            while True:
                requests.put(pickle.load(sys.stdin.buffer))
        finally:  # the worker is gone, however it ended, so leave even in mid-round
            os._exit(0)

    def answer(outcome: RoundResult | FifgError) -> None:
        pickle.dump(outcome, sys.stdout.buffer)
        sys.stdout.buffer.flush()

    threading.Thread(target=listen, daemon=True).start()
    while True:
        store, job, at_ms, before_ms = requests.get()
        try:
            with open_store(store) as db:
                rounds = Rounds(SqliteStore(db), job)
                while True:
                    answer(RoundResult.of(rounds.mine(at_ms, before_ms)))
                    _, _, at_ms, before_ms = requests.get()
        except FifgError as error:
            answer(error)
        except MemoryError:
            answer(FifgError("out of memory"))
