"""A real schema registry on 127.0.0.1, which is Apicurio's, and a gateway to put in front of it."""

import base64
import subprocess
import tarfile
import threading
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from tests.support.broker import CACHE, fetched_once, free_port, maven
from tests.support.process import eventually, get

VERSION = "2.3.1.Final"
PATH = "/apis/ccompat/v6"  # of its Confluent interface


class Registry(NamedTuple):
    process: subprocess.Popen
    port: int

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}{PATH}"


def registry_jar():
    """Return the path of Apicurio's program. Maven fetches it the first time."""

    def fetch(target):
        artifact = f"io.apicurio:apicurio-registry-app:{VERSION}:tar.gz:all"
        maven("dependency:copy", f"-Dartifact={artifact}", f"-DoutputDirectory={target.parent}")
        with tarfile.open(next(target.parent.glob("*.tar.gz"))) as archive:
            archive.extractall(target, filter="data")

    folder = fetched_once(CACHE / f"apicurio-{VERSION}", "a schema registry", fetch)
    return folder / f"apicurio-registry-app-{VERSION}-runner.jar"


@contextmanager
def real_registry(folder):
    """Start a registry, which keeps its schemas in memory, and yield it."""
    port, log = free_port(), folder / "registry.log"
    options = ["-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
    options += ["-Dquarkus.http.host=127.0.0.1", f"-Dquarkus.http.port={port}"]
    with log.open("w") as output:
        process = subprocess.Popen(["java", *options, "-jar", registry_jar()], cwd=folder, stdout=output, stderr=output)

    def answers():
        assert process.poll() is None, f"the registry did not start:\n{log.read_text()[-3000:]}"
        with suppress(TimeoutError):
            return "40403" in get(port, f"{PATH}/schemas/ids/1")[1]

    with process:
        try:
            eventually(answers, seconds=120)
            yield Registry(process, port)
        finally:
            process.kill()


class Gateway(ThreadingHTTPServer):
    """A reverse proxy, such as stands in front of a registry in production. It holds no schemas itself.

    With `login`, it demands that USER:PASSWORD. While `answer` is set, it sends those bytes and passes nothing on.
    """

    def __init__(self, registry_port=None, login=None, tls=None, answer=None):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.registry_port, self.login, self.answer = registry_port, login, answer
        self.requests = []  # the path of each
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}{PATH}"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def http_answer(status, body=b"", header="Server: gateway"):
    """Return the bytes of an HTTP response."""
    return f"HTTP/1.0 {status} Status\r\n{header}\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body


class _Relay(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        self.wfile.write(self._answer() if self.server.answer is None else self.server.answer)

    def _answer(self):
        login = self.server.login
        if login and self.headers["Authorization"] != f"Basic {base64.b64encode(login.encode()).decode()}":
            return http_answer(401)
        with closing(HTTPConnection("127.0.0.1", self.server.registry_port, timeout=30)) as connection:
            connection.request("GET", self.path, headers={"Accept": self.headers["Accept"]})
            response = connection.getresponse()
            return http_answer(response.status, response.read())

    def log_message(self, *_):
        pass
