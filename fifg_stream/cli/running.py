"""What the two long-running services share: their logs, their endpoint, and how they stop."""

import logging
import os
import signal
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated

from fifg_stream.cli.groups import OptionGroup, option
from fifg_stream.cli.terminal import LogFormat, start_logging
from fifg_stream.runtime.stop import Stop, stop_on_signal

if TYPE_CHECKING:
    from fifg_stream.runtime.metrics import ServiceMetrics

INTERRUPTED = 130
_STOP_WITHIN_S = 8  # Docker allows 10 before it kills

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Watching:
    log_format: LogFormat
    metrics_host: str
    metrics_port: int | None

    def endpoint(self, metrics: "ServiceMetrics") -> AbstractContextManager[None]:
        if self.metrics_port is None:
            return nullcontext()
        from fifg_stream.runtime.metrics import serve

        return serve(metrics, self.metrics_host, self.metrics_port)


_watching = partial(option, panel="Monitoring")


def _start_watching(
    log_format: Annotated[LogFormat, _watching("--log-format", "json is one object a line.")] = LogFormat.TEXT,
    metrics_port: Annotated[
        int | None, _watching("--metrics-port", "Serve /metrics and /health on this port.", min=1, max=65_535)
    ] = None,
    metrics_host: Annotated[str, _watching("--metrics-host", "The address to serve them on.")] = "127.0.0.1",
) -> Watching:
    """As a command's first group, this starts the log in time for the other groups' errors."""
    start_logging(log_format)
    return Watching(log_format, metrics_host or "127.0.0.1", metrics_port)  # an empty host would mean every address


WatchOptions = Annotated[Watching, OptionGroup(_start_watching)]


@contextmanager
def stop_in_time(exit_code: int, unfinished: str) -> Iterator[Stop]:
    """`stop_on_signal`, and an exit soon after it even if the process is stuck, as on a broker that is down.

    That is as safe as any crash. The signal arrives by a socket, since Python's handler waits for a call into C to end.
    """
    heard, teller = socket.socketpair()
    teller.setblocking(False)

    def watch() -> None:
        with heard:
            if not heard.recv(1):
                return
        time.sleep(_STOP_WITHIN_S)
        try:
            log.warning("Not finished after %d s, so stopping now: %s", _STOP_WITHIN_S, unfinished)
        finally:
            os._exit(exit_code)

    threading.Thread(target=watch, daemon=True).start()
    previous = signal.set_wakeup_fd(teller.fileno())
    try:
        with stop_on_signal() as stop:
            yield stop
    finally:
        signal.set_wakeup_fd(previous)
        teller.close()
