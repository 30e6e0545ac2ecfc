"""TLS and SASL against a broker that demands them."""

from pathlib import Path

import pytest
import trustme
from cryptography.hazmat.primitives import serialization
from kafka.admin import ScramMechanism, UserScramCredentialUpsertion

from tests.support.broker import free_port, one_node
from tests.support.cluster import Cluster
from tests.support.process import eventually, get

pytestmark = pytest.mark.xdist_group("security")  # so that one process starts the broker

PASSWORD = "s3cret=#pass word"
LOGIN = f"sasl.username=shop\nsasl.password={PASSWORD}\n"
TRUST = "ssl.ca.location=ca.pem\n"
SASL_SSL = f"security.protocol=SASL_SSL\n{TRUST}"
PLAIN = f"{SASL_SSL}sasl.mechanism=PLAIN\n{LOGIN}"
MUTUAL = f"security.protocol=SSL\n{TRUST}ssl.certificate.location=client.pem\n"


@pytest.fixture(scope="module")
def secure(tmp_path_factory, module_broker):
    folder, authority = tmp_path_factory.mktemp("keys"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    trustme.CA().cert_pem.write_to_path(folder / "stranger.pem")
    for name, host in (("broker", "127.0.0.1"), ("client", "shop.invalid")):
        issued = authority.issue_cert(host)
        key = serialization.load_pem_private_key(issued.private_key_pem.bytes(), None)
        pkcs8 = key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        (folder / f"{name}.pem").write_bytes(pkcs8 + issued.cert_chain_pems[0].bytes())
    port, ports = free_port(), {name: free_port() for name in ("SSL", "SASL_SSL", "SASL_PLAINTEXT")}
    settings = one_node(port, free_port())
    for key in ("listeners", "advertised.listeners"):
        settings[key] += "".join(f",{name}://127.0.0.1:{number}" for name, number in ports.items())
    settings["listener.security.protocol.map"] += "".join(f",{name}:{name}" for name in ports)
    for name in ("sasl_ssl", "sasl_plaintext"):
        for mechanism, module in (("plain", "plain.Plain"), ("scram-sha-512", "scram.Scram")):
            settings[f"listener.name.{name}.{mechanism}.sasl.jaas.config"] = (
                f'org.apache.kafka.common.security.{module}LoginModule required user_shop="{PASSWORD}";'
            )
    settings |= {
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "broker.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": folder / "ca.pem",
        "ssl.client.auth": "required",
    }
    servers = module_broker(port, settings).servers
    with Cluster(servers).admin() as admin:
        admin.alter_user_scram_credentials(
            [UserScramCredentialUpsertion("shop", ScramMechanism.SCRAM_SHA_512, PASSWORD)]
        )

    def options(listener, text, host="127.0.0.1"):
        path = folder / f"{free_port()}.properties"
        path.write_text(text)
        plain = Cluster(servers)
        address = f"{host}:{ports[listener]}" if listener in ports else servers
        return plain, ["--bootstrap-servers", address, "--topic", plain.topic, "--client-config", path]

    return options


@pytest.mark.parametrize(
    ("listener", "text"),
    [
        ("SASL_SSL", PLAIN),
        ("SASL_SSL", f"{SASL_SSL}sasl.mechanism=SCRAM-SHA-512\n{LOGIN}"),
        ("SASL_PLAINTEXT", f"security.protocol=SASL_PLAINTEXT\nsasl.mechanism=SCRAM-SHA-512\n{LOGIN}"),
        ("SSL", MUTUAL),
    ],
    ids=["plain over tls", "scram over tls", "scram", "mutual tls"],
)
def test_every_command_works_and_says_no_secret(fifg, fimi, secure, listener, text):
    _, options = secure(listener, text)
    calls = [["topics"], ["replay", fimi(["tea jam"] * 50)], ["granulate", "--drain"], ["worker", "--drain"], ["skip"]]
    outcomes = [fifg.ok(*call, *options) for call in [*calls, ["status"], ["status", "--format", "json"]]]
    status = fifg.json("status", *options)
    assert (status["baskets"], status["lag"]["granulator_lag"]) == (50, 0)
    assert "s3cret" not in repr(outcomes)
    assert b"s3cret" not in Path("fifg.db").read_bytes()


def test_live_services_say_no_secret(spawn, secure):
    (cluster, options), port = secure("SASL_SSL", PLAIN), free_port()
    cluster.send([["tea", "jam"]])
    granulator = spawn("granulate", "--max-age", "100ms", "--log-format", "json", *options)
    worker = spawn("worker", "--metrics-port", port, *options)
    assert eventually(cluster.latest_result)["baskets"] == 1
    said = [granulator.log.read_text(), worker.log.read_text(), get(port, "/metrics")[1]]
    assert all(text and "s3cret" not in text for text in said)


@pytest.mark.slow
def test_each_wrong_setting_is_named_and_no_secret_is(spawn, secure):
    cases = [
        (secure("SASL_SSL", PLAIN.replace("word\n", "sword\n")), "user name and password"),
        (secure("SASL_SSL", PLAIN.replace("=PLAIN", "=SCRAM-SHA-256")), "sasl.mechanism"),
        (secure("SASL_SSL", PLAIN.replace("ca.pem", "stranger.pem")), "certificate verify failed"),
        (secure("SASL_SSL", PLAIN, host="localhost"), "Hostname mismatch"),
        (secure("SASL_SSL", "security.protocol=PLAINTEXT"), "check security.protocol"),
        (secure("SASL_PLAINTEXT", "security.protocol=PLAINTEXT"), "check security.protocol"),
        (secure("SSL", f"security.protocol=SSL\n{TRUST}"), "TLS with the broker"),
        (
            secure("SSL", MUTUAL.replace("=SSL", "=SASL_SSL") + f"sasl.mechanism=PLAIN\n{LOGIN}"),
            "check security.protocol",
        ),
        (secure("PLAINTEXT", MUTUAL), "TLS with the broker"),
    ]
    for running, cause in [(spawn("topics", *options), cause) for (_, options), cause in cases]:
        assert running.wait(60) == 1
        (line,) = running.log.read_text().splitlines()
        assert cause in line
        assert "s3cret" not in line
