"""A service's health and Prometheus metrics, and the HTTP endpoint that serves them as /health and /metrics."""

import logging
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from prometheus_client import (
    CONTENT_TYPE_PLAIN_0_0_4,
    CollectorRegistry,
    Counter,
    Gauge,
    ProcessCollector,
    generate_latest,
)

from fifg_stream.errors import FifgError
from fifg_stream.text import printable

_TEXT = "text/plain; charset=utf-8"
_STALE_S = 60  # a loop that shows no sign of life for this long is unhealthy

log = logging.getLogger(__name__)


class ServiceMetrics:
    """The health and metrics that every service has. The service's loop writes them, and the endpoint reads them."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        self._problem: str | None = "starting"  # why the service is unhealthy, if it is
        self.last_alive_s = 0.0
        ProcessCollector(registry=self.registry)
        self._gauge("healthy", "1 while /health answers 200").set_function(lambda: self.problem() is None)
        self._errors = self._counter("faults", "Passing faults, such as a broker outage, that were waited out")

    def mark_alive(self, obstacle: str | None = None) -> None:
        """Record that the loop is running and Kafka answers.

        An `obstacle` says what still blocks some of the work. It is logged once, and makes the service unhealthy.
        """
        if obstacle and obstacle != self._problem:
            log.warning("%s", obstacle)
        self._problem = obstacle
        self.last_alive_s = time.monotonic()

    def record_error(self, cause: str) -> None:
        """Count a transient error. The service is unhealthy until the next `mark_alive`."""
        self._problem = cause
        self._errors.inc()

    def problem(self) -> str | None:
        """Return why the service is unhealthy, or None if it is healthy."""
        quiet_s = time.monotonic() - self.last_alive_s
        return self._problem or (f"no sign of progress for {quiet_s:.0f} s" if quiet_s > _STALE_S else None)

    def _counter(self, name: str, text: str, *labels: str) -> Counter:
        return Counter(f"fifg_{name}", text, labels, registry=self.registry)

    def _gauge(self, name: str, text: str, *labels: str) -> Gauge:
        return Gauge(f"fifg_{name}", text, labels, registry=self.registry)


class _MetricsServer(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True

    def __init__(self, host: str, port: int, metrics: ServiceMetrics) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.metrics = metrics
        super().__init__((host, port), _MetricsHandler)

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Ignore the error. A client that hangs up is not worth logging."""


class _MetricsHandler(BaseHTTPRequestHandler):
    server: _MetricsServer
    timeout = 10

    def do_GET(self) -> None:
        status, content_type, body = self._answer(self.path.partition("?")[0])
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def _answer(self, path: str) -> tuple[HTTPStatus, str, bytes]:
        metrics = self.server.metrics
        if path == "/metrics":
            return HTTPStatus.OK, CONTENT_TYPE_PLAIN_0_0_4, generate_latest(metrics.registry)
        if path != "/health":
            return HTTPStatus.NOT_FOUND, _TEXT, b"There are /metrics and /health.\n"
        if problem := metrics.problem():
            return HTTPStatus.SERVICE_UNAVAILABLE, _TEXT, f"{printable(problem)}\n".encode()
        return HTTPStatus.OK, _TEXT, b"ok\n"

    def log_message(self, format: str, *args: Any) -> None:
        """Log nothing. A line for each scrape would drown the service's own log."""


@contextmanager
def serve(metrics: ServiceMetrics, host: str, port: int) -> Iterator[None]:
    """Serve /health and /metrics from other threads while the block runs."""
    try:
        server = _MetricsServer(host, port, metrics)
    except (OSError, TypeError) as error:  # a host name that cannot be encoded raises TypeError
        raise FifgError(f"cannot serve metrics on {host}, port {port}: {error}") from error
    with server:
        threading.Thread(target=server.serve_forever, args=[0.1], daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
