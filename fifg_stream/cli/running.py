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
class Monitoring:
    """How a service logs, and where it serves its metrics."""

    log_format: LogFormat
    metrics_host: str
    metrics_port: int | None

    def endpoint(self, metrics: "ServiceMetrics") -> AbstractContextManager[None]:
        """Return a context that serves /metrics and /health, if a port was given."""
        if self.metrics_port is None:
            return nullcontext()
        from fifg_stream.runtime.metrics import serve

        return serve(metrics, self.metrics_host, self.metrics_port)


_monitoring = partial(option, panel="Monitoring")


def _start_monitoring(
    log_format: Annotated[LogFormat, _monitoring("--log-format", "json is one object a line.")] = LogFormat.TEXT,
    metrics_port: Annotated[
        int | None, _monitoring("--metrics-port", "Serve /metrics and /health on this port.", min=1, max=65_535)
    ] = None,
    metrics_host: Annotated[str, _monitoring("--metrics-host", "The address to serve them on.")] = "127.0.0.1",
) -> Monitoring:
    """Start the log, and return the settings. As a command's first group, this is in time for the others' errors."""
    start_logging(log_format)
    return Monitoring(log_format, metrics_host or "127.0.0.1", metrics_port)  # an empty host would mean every address


MonitoringGroup = Annotated[Monitoring, OptionGroup(_start_monitoring)]


@contextmanager
def stop_in_time(exit_code: int, unfinished: str) -> Iterator[Stop]:
    """Yield a `Stop` that Ctrl-C or SIGTERM requests, and end the process soon after the signal even if it is stuck.

    A process can be stuck on a broker that is down, and ending it is as safe as any crash. `unfinished` says what that
    leaves undone. The signal arrives by a socket, because Python's handler would wait for a call into C to return.
    """
    receiver, sender = socket.socketpair()
    sender.setblocking(False)

    def watch() -> None:
        with receiver:
            if not receiver.recv(1):
                return
        time.sleep(_STOP_WITHIN_S)
        try:
            log.warning("Not finished after %d s, so stopping now: %s", _STOP_WITHIN_S, unfinished)
        finally:
            os._exit(exit_code)

    threading.Thread(target=watch, daemon=True).start()
    previous = signal.set_wakeup_fd(sender.fileno())
    try:
        with stop_on_signal() as stop:
            yield stop
    finally:
        signal.set_wakeup_fd(previous)
        sender.close()
