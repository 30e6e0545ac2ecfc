"""What the two services' loops share: a timer for periodic work, and retries after transient errors."""

import gc
import logging
import time
from collections.abc import Callable

from fifg_stream.errors import FifgError, TransientError, UnexplainedError
from fifg_stream.runtime.metrics import ServiceMetrics
from fifg_stream.runtime.progress import StopFlag

_FIRST_BACKOFF_S = 0.25
_LONGEST_BACKOFF_S = 2
_MAX_UNEXPLAINED_ERRORS = 10  # in a row, each within a minute of the last
_UNRELATED_AFTER_S = 60

log = logging.getLogger(__name__)


class IntervalTimer:
    """A timer that is due at once, and then again `seconds` after each time that it was found due."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._due_s = time.monotonic()

    def is_due(self) -> bool:
        """Return whether the timer is due. If it is, start the next interval."""
        if time.monotonic() < self._due_s:
            return False
        self._due_s = time.monotonic() + self._seconds
        return True


def run_with_retries[Value](attempt: Callable[[], Value], stop: StopFlag, metrics: ServiceMetrics) -> Value | None:
    """Return what `attempt` returns, calling it again after each transient error. Return None if stopped first.

    This is a service's only way to recover: each attempt starts afresh from what was committed.
    """
    backoff_s = 0.0
    unexplained = 0
    while not stop.requested:
        started_s = time.monotonic()
        try:
            return attempt()
        except TransientError as error:
            is_recent = time.monotonic() - started_s < _UNRELATED_AFTER_S
            unexplained = unexplained + 1 if isinstance(error, UnexplainedError) and is_recent else 0
            if unexplained == _MAX_UNEXPLAINED_ERRORS:
                raise FifgError(f"{error}; gave up after {unexplained} tries. The broker's log may say why") from error
            if metrics.last_alive_s > started_s:  # the service had recovered, so this is a new outage
                backoff_s = 0
            backoff_s = min(max(2 * backoff_s, _FIRST_BACKOFF_S), _LONGEST_BACKOFF_S)
            metrics.record_error(str(error))
            stopping = "stopping, and what is not committed will be read again"
            log.warning("%s; %s", error, stopping if stop.requested else f"trying again in {backoff_s:g} s")
        gc.collect()  # kafka-python leaves each refused socket open, in a reference cycle
        stop.wait(backoff_s)
    return None
