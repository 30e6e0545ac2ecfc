"""The test broker's container, as far as it can be checked with no Docker engine."""

from docker.models.containers import _create_container_args

from tests.support.broker import IMAGE, kafka_container


def test_the_engine_would_be_asked_to_publish_the_brokers_port_on_loopback_only(monkeypatch):
    monkeypatch.setattr("testcontainers.core.container.DockerClient", lambda: None)  # it would connect at once
    container = kafka_container(20_001)
    given = {"image": container.image, "ports": container.ports, "environment": container.env, "version": "1.44"}
    request = _create_container_args(given)
    assert request["image"].endswith(IMAGE)
    assert request["ports"] == [("20001", "tcp")]
    assert request["host_config"]["PortBindings"] == {"20001/tcp": [{"HostIp": "127.0.0.1", "HostPort": "20001"}]}
    assert request["environment"]["KAFKA_LISTENERS"].startswith("PLAINTEXT://0.0.0.0:20001,")
    assert request["environment"]["KAFKA_ADVERTISED_LISTENERS"] == "PLAINTEXT://127.0.0.1:20001"
