"""Asking a loop to finish its step and stop."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from fifg_stream.runtime.progress import Progress


class Interrupted(Exception):
    """Leaves long work early."""


class Stop:
    """A plain flag, since setting a `threading.Event` from a signal handler can deadlock."""

    requested = False

    def wait(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not self.requested and (left := deadline - time.monotonic()) > 0:
            time.sleep(min(left, 0.1))

    def watching(self, progress: Progress) -> Progress:
        """Work that reports to this is `Interrupted` once the stop is requested."""

        def report(stage: str, done: int, total: int | None) -> None:
            if self.requested:
                raise Interrupted
            progress(stage, done, total)

        return report


@contextmanager
def stop_on_signal() -> Iterator[Stop]:
    """Ctrl-C or SIGTERM requests the stop. A second one does not wait for it."""
    stop = Stop()

    def handle(number: int, frame: FrameType | None) -> None:
        if stop.requested:
            raise KeyboardInterrupt
        stop.requested = True

    previous = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
