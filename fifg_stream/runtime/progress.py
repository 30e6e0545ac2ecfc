"""Progress reports and stop requests for slow work. The library only reports, and the command line draws the bar."""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

# Called with the stage's name, how much of it is done, and its total where that is known.
Progress = Callable[[str, int, int | None], None]


def silent(stage: str, done: int, total: int | None) -> None:
    """Ignore a progress report. This is the callback to use when nobody is watching."""


class Interrupted(Exception):
    """Raised from a progress callback to abandon long work, once a stop has been requested."""


class StopFlag:
    """A flag that says whether a stop has been requested.

    It is not a `threading.Event`, because setting one from a signal handler can deadlock.
    """

    requested = False

    def wait(self, seconds: float) -> None:
        """Sleep for some seconds, or until a stop is requested."""
        deadline = time.monotonic() + seconds
        while seconds > 0 and not self.requested:
            time.sleep(min(seconds, 0.1))
            seconds = deadline - time.monotonic()

    def interruptible(self, progress: Progress) -> Progress:
        """Return a callback that reports to `progress`, but raises `Interrupted` once a stop is requested."""

        def report(stage: str, done: int, total: int | None) -> None:
            if self.requested:
                raise Interrupted
            progress(stage, done, total)

        return report


@contextmanager
def stop_on_signal() -> Iterator[StopFlag]:
    """Yield a flag that Ctrl-C or SIGTERM sets during the block. A second signal raises `KeyboardInterrupt`.

    Only the main thread can call this, since only it can set a signal's handler.
    """
    stop = StopFlag()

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
