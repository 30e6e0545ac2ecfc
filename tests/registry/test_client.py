"""What is made of servers that give no schema. The tests with a registry are in tests/service/test_registry.py."""

import socket
import ssl
import sys
from pathlib import Path

import pytest
import trustme

from fifg_stream.registry.client import RegistryClient, RegistryDown
from fifg_stream.registry.settings import RegistrySettings
from tests.support.broker import free_port
from tests.support.registry import Gateway, http_answer


def with_login(url):
    return url.replace("://", "://shop:s3cret@")


def outage(url):
    with pytest.raises(RegistryDown) as raised:
        RegistryClient(RegistrySettings().at(with_login(url)), 0.3).schema(1)
    assert "s3cret" not in str(raised.value)
    return str(raised.value)


@pytest.fixture
def granulate(fifg):
    """Return a function that runs a granulator, which must fail before it looks for a broker."""

    def run(url, *options):
        outcome = fifg(
            "granulate", "--schema-registry", url, "--bootstrap-servers", f"127.0.0.1:{free_port()}", *options
        )
        assert "s3cret" not in outcome.err
        return outcome

    return run


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        *((http_answer(status, b"s3cret"), f"answers {status}") for status in (408, 429, 500, 502, 503, 599)),
        (b"", "closed the connection"),
        (http_answer(200, b'{"schema": "\\"string\\""}')[:-3], "closed the connection"),
    ],
)
def test_a_server_that_cannot_answer_for_now_is_an_outage(answer, cause):
    with Gateway(answer=answer) as server:
        assert cause in outage(server.url)


def test_a_refused_connection_and_silence_are_outages():
    assert "Connection refused" in outage(f"http://127.0.0.1:{free_port()}")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        for scheme in ("http", "https"):
            assert "within 0.3 s" in outage(f"{scheme}://127.0.0.1:{silent.getsockname()[1]}")


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (http_answer(401, b"shop:s3cret"), "refused the credentials (401 Unauthorized)"),
        (http_answer(404, b"<html>s3cret"), "is not a schema registry"),
        (http_answer(404, b'{"error_code": 404}'), "is not a schema registry"),
        (http_answer(404, b"[]"), "is not a schema registry"),
        (http_answer(200, b"<html>s3cret"), "is not a schema registry"),
        (http_answer(200, b'{"schema": 5}'), "is not a schema registry"),
        (b"s3cret\r\n", "its answer is not HTTP"),
    ],
)
def test_a_server_that_cannot_be_right_stops_the_granulator_with_one_line(granulate, answer, cause):
    with Gateway(answer=answer) as server:
        assert granulate(with_login(server.url)).failed(1, cause)


def test_a_redirect_is_not_followed(granulate):
    with Gateway(answer=b"") as other, Gateway(answer=http_answer(307, header=f"Location: {other.url}")) as server:
        assert granulate(with_login(server.url)).failed(1, "redirects (307")
    assert other.requests == []


def test_the_certificate_is_checked_against_the_files_authority(granulate):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path("ca.pem")
    Path("client").write_text("schema.registry.ssl.ca.location=ca.pem")
    with Gateway(login="shop:s3cret", tls=tls) as server:
        assert granulate(server.url).failed(1, "TLS with the schema registry")
        assert granulate(server.url, "--client-config", "client").failed(1, "needs credentials")
        assert granulate(server.url.replace("https", "http"), "--client-config", "client").failed(2, "needs https")


@pytest.mark.parametrize(
    "url",
    [
        "shop:s3cret@127.0.0.1:1",
        "http://shop:1/s3cret@127.0.0.1:1",
        "http://shop:s3cret#1@127.0.0.1:1",
        "http://shop:s3cret",
        "http://127.0.0.1:1?key=s3cret",
        "http://127.0.0.1:1,http://127.0.0.1:2",
        "http://127.0.0.1:99999",
        "file:///s3cret",
    ],
)
def test_a_bad_url_is_refused_and_not_repeated(granulate, url):
    assert granulate(url).failed(2, "--schema-registry takes one URL")


def test_without_the_extra_one_line_says_what_to_install(granulate, monkeypatch):
    for name in ("fifg_stream.registry.decoder", "fifg_stream.registry.avro"):
        monkeypatch.delitem(sys.modules, name, raising=False)
    monkeypatch.setitem(sys.modules, "fastavro", None)
    assert granulate(f"http://127.0.0.1:{free_port()}").failed(2, "pip install 'fifg-stream[registry]'")
