"""When a service's loop does things, and does them again."""

import gc
import logging
import math
import time
from collections.abc import Callable
from typing import TypeVar

from fifg_stream.errors import FifgError, TransientError, UnexplainedError
from fifg_stream.runtime.metrics import ServiceMetrics
from fifg_stream.runtime.stop import Stop

Value = TypeVar("Value")

_FIRST_BACKOFF_S = 0.25
_LONGEST_BACKOFF_S = 2
_MOST_UNEXPLAINED = 10  # in a row, each within a minute of the last
_UNRELATED_AFTER_S = 60

log = logging.getLogger(__name__)


class IntervalTimer:
    """Due at once, and then `seconds` after each time that it was."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._due_s = -math.inf

    def is_due(self) -> bool:
        if due := time.monotonic() >= self._due_s:
            self._due_s = time.monotonic() + self._seconds
        return due


def run_with_retries(attempt: Callable[[], Value], stop: Stop, metrics: ServiceMetrics) -> Value | None:
    """The one recovery path: after a passing fault, start `attempt` afresh from what was committed.

    Returns what it returns, or None if stopped first.
    """
    backoff_s, unexplained = 0.0, 0
    while not stop.requested:
        started_s = time.monotonic()
        try:
            return attempt()
        except TransientError as fault:
            is_recent = time.monotonic() - started_s < _UNRELATED_AFTER_S
            unexplained = unexplained + 1 if isinstance(fault, UnexplainedError) and is_recent else 0
            if unexplained == _MOST_UNEXPLAINED:
                raise FifgError(f"{fault}; gave up after {unexplained} tries. The broker's log may say why") from fault
            if metrics.last_alive_s > started_s:  # the service had recovered, so this is a new fault
                backoff_s = 0
            backoff_s = min(max(2 * backoff_s, _FIRST_BACKOFF_S), _LONGEST_BACKOFF_S)
            metrics.fault(str(fault))
            then = "stopping, and what is not committed will be read again"
            log.warning("%s; %s", fault, then if stop.requested else f"trying again in {backoff_s:g} s")
        gc.collect()  # kafka-python leaves each refused socket open, in a cycle
        stop.wait(backoff_s)
    return None
