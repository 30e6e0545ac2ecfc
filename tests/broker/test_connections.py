"""The cause that is named when connecting fails. The cases that need a broker are in tests/service/test_security.py."""

import socketserver
import ssl
import threading
from contextlib import contextmanager, suppress
from dataclasses import replace

import pytest

from fifg_stream.broker import clients
from fifg_stream.broker.settings import Timeouts
from fifg_stream.errors import TransientError
from tests.support.broker import free_port
from tests.support.cluster import Cluster

TLS = {"security_protocol": "SSL", "ssl_context": ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)}


@contextmanager
def server_that_answers(answer):
    """Yield the port of a server that sends `answer` to each request and then waits. With None, it hangs up."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            # A socket left open is reset when it is collected, and the server would print that during a later test.
            with suppress(ConnectionError):
                self.request.recv(4096)
                if answer is not None:
                    self.request.sendall(answer)
                    self.request.recv(4096)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True  # kafka-python leaves a socket open after a failed handshake
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def failure(port, security):
    settings = replace(Cluster(f"127.0.0.1:{port}").settings(), security=security, timeouts=Timeouts(connect_s=0.5))
    with pytest.raises(TransientError) as raised, clients.admin(settings):
        pass
    return str(raised.value).replace(f"127.0.0.1:{port}", "HERE")


def test_a_port_on_which_nothing_listens():
    assert failure(free_port(), {}) == "no Kafka broker answers at HERE"


@pytest.mark.parametrize(
    ("answer", "security", "message"),
    [
        (b"", {}, "no Kafka broker answers at HERE"),
        (None, {}, "the broker at HERE closed the connection: check security.protocol in --client-config"),
        (b"HTTP/1.1", {}, "the broker at HERE closed the connection: check security.protocol in --client-config"),
        (b"HTTP/1.1", TLS, "TLS with the broker at HERE failed: "),
    ],
    ids=["silent", "hangs up", "not kafka", "not tls"],
)
def test_a_server_that_is_no_broker(answer, security, message):
    with server_that_answers(answer) as port:
        said = failure(port, security)
    assert said.startswith(message)
    assert "_ssl" not in said
