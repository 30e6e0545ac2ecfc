"""/metrics and /health over HTTP."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from fifg_stream.consumers.vitals import Vitals
from fifg_stream.errors import FifgError
from fifg_stream.formats.text import printable

_TEXT = "text/plain; charset=utf-8"


class _Server(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True

    def __init__(self, host: str, port: int, vitals: Vitals) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.vitals = vitals
        super().__init__((host, port), _Handler)

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A client that hangs up is no news."""


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 10

    def do_GET(self) -> None:
        status, kind, body = self._answer(self.path.partition("?")[0])
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def _answer(self, path: str) -> tuple[HTTPStatus, str, bytes]:
        vitals = self.server.vitals
        if path == "/metrics":
            return HTTPStatus.OK, CONTENT_TYPE_PLAIN_0_0_4, generate_latest(vitals.registry)
        if path != "/health":
            return HTTPStatus.NOT_FOUND, _TEXT, b"There are /metrics and /health.\n"
        if problem := vitals.problem():
            return HTTPStatus.SERVICE_UNAVAILABLE, _TEXT, f"{printable(problem)}\n".encode()
        return HTTPStatus.OK, _TEXT, b"ok\n"

    def log_message(self, format: str, *args: Any) -> None:
        """Scrapes would drown the service's own log."""


@contextmanager
def serve(vitals: Vitals, host: str, port: int) -> Iterator[None]:
    try:
        server = _Server(host, port, vitals)
    except (OSError, TypeError) as error:  # the second is for a name that cannot be encoded
        raise FifgError(f"cannot serve metrics on {host}, port {port}: {error}") from error
    with server:
        threading.Thread(target=server.serve_forever, args=[0.1], daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
