import ssl
from pathlib import Path

import pytest
import trustme
from cryptography.hazmat.primitives import serialization

from fifg_stream.broker.security import read_client_config

LOGIN = {
    "security_protocol": "SASL_PLAINTEXT",
    "sasl_mechanism": "PLAIN",
    "sasl_plain_username": "shop",
    "sasl_plain_password": "s3cret=#é x",
}
PLAIN = "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\nsasl.username=shop\nsasl.password=s3cret=#é x\n"
TLS = "security.protocol=SSL\n"


def written(text, name="client.properties"):
    path = Path(name)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        "\ufeff# from Notepad\r\n\r\n" + PLAIN.replace("\n", " \r\n").replace("protocol=", "protocol = ").rstrip(),
        "".join(f"{name}={value}\n" for name, value in LOGIN.items()),
        "security.protocol=sasl_plaintext\nsasl.mechanisms=PLAIN\nsasl.jaas.config=a.PlainLoginModule required \\\n"
        "  username='shop' \\\n  password=\"s3cret=#é x\";\n",
    ],
    ids=["librdkafka", "windows", "kafka-python", "java"],
)
def test_each_clients_way_of_writing_it_means_the_same(text):
    assert read_client_config(written(text)).kafka == LOGIN


def test_certificates_and_host_names_are_checked_unless_turned_off():
    context = read_client_config(written(TLS)).kafka["ssl_context"]
    assert (context.verify_mode, context.check_hostname) == (ssl.CERT_REQUIRED, True)
    context = read_client_config(written(f"{TLS}ssl.endpoint.identification.algorithm=none")).kafka["ssl_context"]
    assert (context.verify_mode, context.check_hostname) == (ssl.CERT_REQUIRED, False)


def test_the_registrys_settings_need_none_of_kafkas():
    trustme.CA().cert_pem.write_to_path(written("", "etc/ca.pem"))
    text = "basic.auth.user.info=key:s3:cret\nschema.registry.ssl.ca.location=ca.pem\nschema.registry.url=https://r"
    kafka, registry = read_client_config(written(text, "etc/client"))
    assert (kafka, registry.url, registry.user_info) == ({}, "https://r", "key:s3:cret")
    assert (len(registry.tls.get_ca_certs()), registry.tls.check_hostname) == (1, True)
    assert "cret" not in repr(registry)

    kafka, registry = read_client_config(written(f"{PLAIN}basic.auth.credentials.source=SASL_INHERIT"))
    assert (kafka, registry.user_info, registry.tls) == (LOGIN, "shop:s3cret=#é x", None)
    assert read_client_config(written(PLAIN)).registry.user_info is None


def test_an_encrypted_key_beside_the_file_needs_its_password(fifg):
    issued = trustme.CA().issue_cert("shop.invalid")
    key = serialization.load_pem_private_key(issued.private_key_pem.bytes(), None)
    encryption = serialization.BestAvailableEncryption(b"s3cret")
    written(key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption), "etc/k.pem")
    written(issued.cert_chain_pems[0].bytes(), "etc/c.pem")
    text = f"{TLS}ssl.certificate.location=c.pem\nssl.key.location=k.pem\n"
    assert (
        read_client_config(written(f"{text}ssl.key.password=s3cret", "etc/client")).kafka["security_protocol"] == "SSL"
    )
    for password in ("", "ssl.key.password=s3cret2"):
        outcome = fifg("status", "--client-config", written(text + password, "etc/client"), "--topic", "a/b")
        assert outcome.failed(2, "ssl.key.password")
        assert "s3cret" not in outcome.err


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "security.protocol must be one of"),
        ("s3cret", "line 1 is not name=value"),
        (f"{PLAIN}s3cret=1", "line 5 is not one of the settings"),
        (f"{PLAIN}isolation.level=read_uncommitted", "line 5 is not one of the settings"),
        (PLAIN.replace("SASL_PLAINTEXT", "s3cret"), "security.protocol must be one of"),
        (PLAIN.replace("SASL_PLAINTEXT", "SSL"), "sasl settings, which security.protocol=SSL would not use"),
        (f"{PLAIN}ssl.ca.location=ca.pem", "ssl settings, which"),
        (PLAIN.replace("=PLAIN", "=GSSAPI"), "sasl.mechanism must be one of"),
        (PLAIN.replace("sasl.username=shop", ""), "needs sasl.username"),
        (f"{TLS}ssl.ca.location=s3cret", "cannot load ssl.ca.location: No such file"),
        (f"{TLS}ssl.ca.location=client.properties", "not PEM"),
        (f"{TLS}ssl.key.location=k.pem", "needs ssl.certificate.location"),
        (f"{TLS}ssl.truststore.password=s3cret", "Java key store"),
        (f'{PLAIN}sasl.jaas.config=a required password="s3cret\\"";', "backslash"),
        ("basic.auth.user.info=s3cret", "must be USER:PASSWORD"),
        ("basic.auth.user.info=a:s3cret\nsasl.password=s3cret", "security.protocol must be one of"),
        ("basic.auth.user.info=a:s3cret\nssl.ca.location=ca.pem", "The registry's is schema.registry.ssl.ca.location"),
        ("basic.auth.credentials.source=SASL_INHERIT", "needs sasl.username"),
        ("schema.registry.ssl.ca.location=s3cret", "cannot load schema.registry.ssl.ca.location: No such file"),
        ("schema.registry.ssl.truststore.password=s3cret", "Java key store"),
        (PLAIN.encode("utf-16"), "not UTF-8"),
        ("#" * (2 << 20), "limit of 1 MiB"),
    ],
    ids=lambda value: value[-30:] if isinstance(value, str) else "bytes",
)
def test_a_bad_file_gives_one_line_with_no_secret(fifg, text, cause):
    outcome = fifg("topics", "--client-config", written(text), "--topic", "a/b")  # the topic keeps it from connecting
    assert outcome.failed(2, cause)
    assert "s3cret" not in outcome.err


@pytest.mark.parametrize("option", [("--bootstrap-servers", "shop:s3cret@kafka:9092"), ("--client-config", PLAIN)])
def test_a_secret_in_the_wrong_place_is_not_repeated(fifg, option):
    outcome = fifg("topics", *option, "--topic", "a/b")
    assert outcome.failed(2, "--client-config")
    assert "s3cret" not in outcome.err
